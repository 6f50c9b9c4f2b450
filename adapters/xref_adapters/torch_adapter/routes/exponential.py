import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "exp": torch.exp,
    "log": torch.log,
}
