from typing import Any

import torch.nn.functional as F

from xref.adapter import Bindings
from xref_adapters.common.normalization import normalized_shape_of


def _layer_norm(x: Any, weight: Any, bias: Any, *, normalized_shape: Any, eps: float) -> Any:
    shape = normalized_shape_of(x, normalized_shape, weight, bias)
    return F.layer_norm(x, shape, weight, bias, eps)


BINDINGS: Bindings = {
    "layer_norm": _layer_norm,
}
