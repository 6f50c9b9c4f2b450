import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "softmax": lambda x, *, axis: torch.softmax(x, axis),
}
