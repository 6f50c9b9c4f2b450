from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, need
from xref_adapters.common.interpolation import Resizing, interpolations, of_any_rank

_METHODS = {
    "nearest-exact": "NEAREST",
    "linear": "LINEAR",
    "bilinear": "LINEAR",
    "trilinear": "LINEAR",
    "bicubic": "CUBIC_PYTORCH",  # which older releases lack
}


def _resize(x: Any, **attrs: Any) -> Any:
    way = Resizing(x.shape[2:], **attrs)
    method = getattr(jax.image.ResizeMethod, _METHODS.get(way.mode, ""), None)
    need(method is not None and way.follows_sizes and not way.align_corners)
    return jax.image.resize(x, (*x.shape[:2], *way.counts), method, antialias=False)


_GATHERED = interpolations(jnp)
BINDINGS: Bindings = {
    **_GATHERED,
    "interpolate": [of_any_rank(jnp, _resize), _GATHERED["interpolate"]],
}
