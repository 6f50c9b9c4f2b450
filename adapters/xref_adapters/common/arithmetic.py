from typing import Any

from xref.adapter import Route, composite


def masked_arithmetic(xp: Any) -> dict[str, Route]:
    def unless_zero(y: Any, result: Any) -> Any:
        return xp.where(y == xp.zeros_like(y), xp.zeros_like(result), result)

    return {
        "mul_no_nan": composite(lambda x, y: unless_zero(y, x * y), "multiplies and masks"),
        "div_no_nan": composite(lambda x, y: unless_zero(y, x / y), "divides and masks"),
    }


def squared_difference(xp: Any) -> Route:
    def compute(x: Any, y: Any) -> Any:
        gap = x - y
        return gap * (xp.conj(gap) if "complex" in str(gap.dtype) else gap)

    return composite(compute)
