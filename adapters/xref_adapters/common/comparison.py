from typing import Any

from xref.adapter import Route, composite, need
from xref_adapters.common.scalars import constant


def bounds(xp: Any, x: Any, lower: Any, upper: Any, *, min: Any, max: Any) -> tuple[Any, Any]:
    """The bounds of `clip` as tensors, or None."""
    need((lower is None or min is None) and (upper is None or max is None))
    return (
        lower if min is None else constant(xp, x, min),
        upper if max is None else constant(xp, x, max),
    )


def masked_fill(xp: Any) -> Route:
    return composite(lambda x, mask, *, value: xp.where(mask, constant(xp, x, value), x))


def heaviside(xp: Any) -> Route:
    def compute(x: Any, values: Any) -> Any:
        zero = xp.zeros_like(x)
        return xp.where(x == zero, values, xp.where(x > zero, xp.ones_like(x), zero))

    return composite(compute, "its own function changes this dtype")
