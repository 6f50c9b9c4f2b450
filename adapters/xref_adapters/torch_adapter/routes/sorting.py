import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "topk": lambda x, *, k, axis, largest: torch.topk(x, k, axis, largest),
}
