from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.pooling import RANKS, average_pooling, lowest, poolings
from xref_adapters.common.windows import Pooling, in_layout


def _window_sums(x: Any, pooling: Pooling) -> Any:
    window, stride = (1, 1, *pooling.kernel), (1, 1, *pooling.stride)
    margins = [(0, 0), (0, 0), *pooling.margins]
    return jax.lax.reduce_window(x, np.zeros((), x.dtype), jax.lax.add, window, stride, margins)


def _maximum(x: Any, **geometry: Any) -> Any:
    pooling = Pooling(x.shape[2:], **geometry)
    return jax.lax.reduce_window(
        x,
        np.array(lowest(x.dtype), x.dtype),
        jax.lax.max,
        (1, 1, *pooling.kernel),
        (1, 1, *pooling.stride),
        [(0, 0), (0, 0), *pooling.margins],
        window_dilation=(1, 1, *pooling.dilation),
    )


_GATHERED = poolings(jnp)
BINDINGS: Bindings = {
    **_GATHERED,
    **{f"avg_pool{rank}d": average_pooling(jnp, rank, _window_sums) for rank in RANKS},
    **{
        f"max_pool{rank}d": [in_layout(jnp, rank, _maximum), _GATHERED[f"max_pool{rank}d"]]
        for rank in RANKS
    },
}
