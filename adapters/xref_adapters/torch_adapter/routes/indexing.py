import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "scatter_add": lambda x, index, src, *, axis: torch.scatter_add(x, axis, index, src),
}
