import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "lgamma": torch.lgamma,
}
