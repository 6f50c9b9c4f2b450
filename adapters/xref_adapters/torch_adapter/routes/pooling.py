import torch
import torch.nn.functional as F

from xref.adapter import Bindings, Compute
from xref_adapters.common.windows import (
    in_layout,
)


def _pooling(rank: int, function: Compute) -> Compute:
    return in_layout(
        torch,
        rank,
        lambda x, *, stride, **attrs: function(x, stride=[] if stride is None else stride, **attrs),
    )


BINDINGS: Bindings = {
    "avg_pool2d": _pooling(2, F.avg_pool2d),
    "avg_pool3d": _pooling(3, F.avg_pool3d),
}
