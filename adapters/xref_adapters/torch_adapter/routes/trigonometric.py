import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "tanh": torch.tanh,
}
