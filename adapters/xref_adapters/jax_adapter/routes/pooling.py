from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.pooling import average_pooling
from xref_adapters.common.windows import (
    Pooling,
)


def _window_sums(x: Any, pooling: Pooling) -> Any:
    window, stride = (1, 1, *pooling.kernel), (1, 1, *pooling.stride)
    margins = [(0, 0), (0, 0), *pooling.margins]
    return jax.lax.reduce_window(x, np.zeros((), x.dtype), jax.lax.add, window, stride, margins)


BINDINGS: Bindings = {
    f"avg_pool{rank}d": average_pooling(jnp, rank, _window_sums) for rank in (2, 3)
}
