from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, need
from xref_adapters.common.interpolation import Resizing, interpolations, of_any_rank
from xref_adapters.tf_adapter import xp


def _resize(x: Any, **attrs: Any) -> Any:
    way = Resizing(x.shape[1:-1], **attrs)
    need(x.shape.rank == 4 and way.follows_sizes)
    if way.mode.startswith("nearest"):
        centred = way.mode == "nearest-exact"
        return tf.raw_ops.ResizeNearestNeighbor(
            images=x, size=way.counts, half_pixel_centers=centred
        )
    # Its result is float32 by definition, and its bicubic is another function.
    need(way.mode == "bilinear" and x.dtype.is_floating and x.dtype != tf.float64)
    resized = tf.raw_ops.ResizeBilinear(
        images=x,
        size=way.counts,
        align_corners=way.align_corners,
        half_pixel_centers=not way.align_corners,
    )
    return tf.cast(resized, x.dtype)


_GATHERED = interpolations(xp)
BINDINGS: Bindings = {
    **_GATHERED,
    "interpolate": [of_any_rank(xp, _resize, last=True), _GATHERED["interpolate"]],
}
