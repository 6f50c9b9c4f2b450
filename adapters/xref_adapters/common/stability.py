"""What keeps a composition's own steps from losing a result that its dtype can hold.

Every scale is a power of two, so it rounds nothing and has no gradient.
"""

import math
from typing import Any

from xref.adapter import Compute

_HEADROOM = 2.0**32  # for the number of terms in a sum


def is_float(x: Any) -> bool:
    return "float" in str(x.dtype)


def _is_narrow(x: Any) -> bool:
    return x is not None and is_float(x) and not any(n in str(x.dtype) for n in ("32", "64"))


def _is_double(x: Any) -> bool:
    return "float64" in str(x.dtype)


def cast(xp: Any, x: Any, dtype: Any) -> Any:
    return x.to(dtype) if hasattr(x, "to") else xp.asarray(x, dtype)


def in_float32(xp: Any, compute: Compute) -> Compute:
    """Computes in float32 for a narrower float, and rounds each output once."""

    def route(x: Any, *others: Any, **attrs: Any) -> Any:
        if not _is_narrow(x):
            return compute(x, *others, **attrs)
        wide = (cast(xp, t, xp.float32) if _is_narrow(t) else t for t in (x, *others))
        result = compute(*wide, **attrs)
        if any(t is not None and is_float(t) and t.dtype != x.dtype for t in others):
            return result  # in a graph, where the step's own dtype may be the wider one
        if isinstance(result, (tuple, list)):
            return tuple(cast(xp, part, x.dtype) for part in result)
        return cast(xp, result, x.dtype)

    return route


def magnitude(xp: Any, x: Any, over: Any, least: Any = None) -> Any:
    """About the largest size along these axes, or `least`. Over it, no square leaves the range."""
    sizes = xp.abs(x)
    if 0 in tuple(x.shape):
        return xp.sum(sizes, axis=over, keepdims=True) + 1
    largest = xp.amax(sizes, axis=over, keepdims=True)
    one = xp.ones_like(largest)
    largest = largest if least is None else xp.maximum(largest, one * least)
    limit = 2.0 ** (900 if _is_double(sizes) else 100)  # a gradient is multiplied by it
    largest = xp.minimum(xp.maximum(largest, one / limit), one * limit)
    return (one * 2) ** xp.floor(xp.log(largest) / math.log(2))


def damping(xp: Any, x: Any, over: Any) -> Any:
    """1, unless a sum of the squares along these axes may overflow where their mean does not."""
    total = xp.sum(xp.abs(x), axis=over, keepdims=True)
    is_large = cast(xp, total > 2.0 ** (496 if _is_double(total) else 48), total.dtype)
    return is_large * _HEADROOM + (1 - is_large)  # TensorFlow's `where` stops at rank 8


def without_overflow(xp: Any, mean: Compute, *terms: Any) -> Any:
    """`mean(*terms)`, which is linear. Where its sum overflows, the terms are scaled down."""
    plain = mean(*terms)
    if not is_float(plain) or _is_narrow(plain):
        return plain
    scaled = mean(*(x / _HEADROOM for x in terms)) * _HEADROOM
    return xp.where(xp.abs(plain) < math.inf, plain, scaled)


def scaled_norm(xp: Any, norm: Compute, x: Any, p: float, axis: Any, keepdims: bool) -> Any:
    """`norm(x, p, axis, keepdims)`, with no power that overflows or underflows."""
    if not (1 < p < math.inf and len(x.shape) and is_float(x)):
        return norm(x, p, axis, keepdims)
    unit = magnitude(xp, x, axis)
    result = norm(x / unit, p, axis, keepdims)
    return result * xp.reshape(unit, result.shape)
