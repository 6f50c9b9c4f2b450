from typing import Any

import torch
import torch.nn.functional as F

from xref.adapter import Bindings, need
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.interpolation import of_any_rank


def _interpolate(
    x: Any, *, size: Any, align_corners: bool | None, recompute_scale_factor: bool, **attrs: Any
) -> Any:
    # It would round and clamp the blend to uint8, which is another operator.
    need(x.dtype != torch.uint8 or attrs["mode"] not in ("bilinear", "bicubic"))
    # It refuses these two even when they are false or have no effect.
    recompute = recompute_scale_factor and size is None
    size = None if size is None else per_axis(size, x.ndim - 2)
    return F.interpolate(
        x, size, align_corners=align_corners or None, recompute_scale_factor=recompute, **attrs
    )


BINDINGS: Bindings = {
    "interpolate": of_any_rank(torch, _interpolate),
    "grid_sample": F.grid_sample,
    "affine_grid": F.affine_grid,
}
