import torch

from xref.adapter import Bindings, Compute


def _along(function: Compute) -> Compute:
    return lambda x, *, axis, keepdims, **attrs: function(x, dim=axis, keepdim=keepdims, **attrs)


BINDINGS: Bindings = {
    "sum": _along(torch.sum),
    "mean": _along(torch.mean),
    "max": _along(torch.amax),
    "argmax": _along(torch.argmax),
}
