import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "maximum": torch.maximum,
    "where": torch.where,
}
