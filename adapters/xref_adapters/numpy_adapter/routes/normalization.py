from typing import Any

import numpy as np

from xref.adapter import Bindings, composite
from xref_adapters.common.normalization import scale_and_shift, trailing_axes
from xref_adapters.numpy_adapter.casting import like


def _layer_norm(x: Any, weight: Any, bias: Any, *, normalized_shape: Any, eps: float) -> Any:
    over = trailing_axes(x, normalized_shape, weight, bias)
    spread = np.sqrt(np.var(x, over, keepdims=True) + eps)
    return like(x, scale_and_shift((x - np.mean(x, over, keepdims=True)) / spread, weight, bias))


BINDINGS: Bindings = {
    "layer_norm": composite(_layer_norm),
}
