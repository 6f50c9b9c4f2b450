from functools import partial
from typing import Any

import ml_dtypes
import tensorflow as tf

from xref.adapter import Bindings, need
from xref_adapters.common.normalization import Norms, on_channels
from xref_adapters.tf_adapter import xp


def _batch_norm(
    x: Any, mean: Any, var: Any, weight: Any, bias: Any, *, training: bool, eps: float, **_: Any
) -> Any:
    need(not training and mean is not None and var is not None and x.shape.rank > 1)
    need(all(t is None or t.shape == x.shape[-1:] for t in (mean, var, weight, bias)))
    return tf.nn.batch_normalization(x, mean, var, bias, weight, eps)


def _normalize(x: Any, *, p: float, axis: Any, eps: float) -> Any:
    need(p == 2 and eps >= 0 and x.dtype.is_floating)
    # It bounds the sum of squares, so the dtype must hold the square of any eps that it holds.
    form = ml_dtypes.finfo(x.dtype.as_numpy_dtype)
    need(eps < float(form.smallest_subnormal) or float(form.tiny) <= eps * eps <= float(form.max))
    return tf.math.l2_normalize(x, axis, epsilon=eps * eps)


def _local_response(x: Any, *, size: int, alpha: float, beta: float, k: float) -> Any:
    need(x.shape.rank == 4 and size % 2)
    return tf.nn.local_response_normalization(x, size // 2, k, alpha / size, beta)


_COMPOSED = Norms(
    xp, partial(tf.nn.moments, keepdims=True), lambda x, y: x * tf.math.rsqrt(y)
).routes()
_NATIVE = {
    "batch_norm": on_channels(xp, _batch_norm, last=True),
    "normalize": _normalize,
    "local_response_norm": on_channels(xp, _local_response, last=True),
}
BINDINGS: Bindings = {
    **_COMPOSED,
    **{name: [native, _COMPOSED[name]] for name, native in _NATIVE.items()},
}
