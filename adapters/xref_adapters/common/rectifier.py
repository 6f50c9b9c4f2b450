from typing import Any

from xref.adapter import Compute, need


def rectifiers(xp: Any) -> dict[str, Compute]:
    """Compositions. They select with `where`, as not every `maximum` keeps a NaN."""

    def held(x: Any, constant: float) -> Any:
        need("int" not in str(x.dtype) or float(constant).is_integer())
        return xp.asarray(constant, dtype=x.dtype)

    def clamped(x: Any, min_val: float, max_val: float) -> Any:
        need(min_val <= max_val)
        low, high = held(x, min_val), held(x, max_val)
        return xp.where(x <= low, low, xp.where(x >= high, high, x))

    def threshold(x: Any, *, threshold: float, value: float) -> Any:
        return xp.where(x <= held(x, threshold), held(x, value), x)

    def prelu(x: Any, weight: Any) -> Any:
        rank = len(x.shape)
        need(tuple(weight.shape) in ((), (1,), tuple(x.shape[1:2])))
        slopes = xp.reshape(
            weight, (*(weight.shape or (1,)), *[1] * (rank - 2)) if rank > 1 else ()
        )
        return xp.where(x > 0, x, slopes * x)

    def softshrink(x: Any, *, lambd: float) -> Any:
        need(lambd >= 0)
        return xp.where(xp.abs(x) <= lambd, xp.zeros_like(x), xp.where(x > 0, x - lambd, x + lambd))

    def hardsigmoid(x: Any, *, alpha: float = 1 / 6, beta: float = 0.5) -> Any:
        return clamped((x + 3.0) / 6 if (alpha, beta) == (1 / 6, 0.5) else alpha * x + beta, 0, 1)

    return {
        "relu6": lambda x: clamped(x, 0, 6),
        "hardtanh": clamped,
        "threshold": threshold,
        "leaky_relu": lambda x, *, negative_slope: xp.where(x > 0, x, negative_slope * x),
        "prelu": prelu,
        "hardshrink": lambda x, *, lambd: xp.where(xp.abs(x) <= lambd, xp.zeros_like(x), x),
        "softshrink": softshrink,
        "hardsigmoid": hardsigmoid,
        "hardswish": lambda x: x * hardsigmoid(x),
    }
