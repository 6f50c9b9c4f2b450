from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common.attributes import axes
from xref_adapters.common.reduction import reductions
from xref_adapters.numpy_adapter.casting import dtype_named, like


def _mean_backward(grad: Any, x: Any, *, axis: Any, keepdims: bool) -> Any:
    need(grad.shape == np.zeros_like(x, bool).any(axes(axis), keepdims=keepdims).shape)
    if not keepdims and axis is not None:
        grad = np.expand_dims(grad, axes(axis))
    return np.broadcast_to(like(grad, grad / (x.size // max(grad.size, 1))), x.shape)


BINDINGS: Bindings = {
    **reductions(np, dtype_named),
    "mean_backward": composite(_mean_backward, "it has no autodiff"),
}
