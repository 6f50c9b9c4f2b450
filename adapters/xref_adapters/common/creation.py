"""Creation routes that frameworks share."""

from collections.abc import Callable
from typing import Any

from xref.adapter import Bindings, need


def span(start: float, stop: float | None) -> tuple[float, float]:
    return (0, start) if stop is None else (start, stop)


def fills(xp: Any, dtype_named: Callable[[str], Any]) -> Bindings:
    def named(dtype: str | None) -> Any:
        return dtype and dtype_named(dtype)

    def arange(*, start: float, stop: float | None, step: float, dtype: str) -> Any:
        need(step != 0)  # NumPy's refusal is a bare ZeroDivisionError, like a route's own mistake
        return xp.arange(*span(start, stop), step, dtype=named(dtype))

    return {
        "zeros": lambda *, shape, dtype: xp.zeros(shape, dtype=named(dtype)),
        "ones": lambda *, shape, dtype: xp.ones(shape, dtype=named(dtype)),
        "full": lambda *, shape, fill_value, dtype: xp.full(shape, fill_value, dtype=named(dtype)),
        "zeros_like": lambda x, *, dtype: xp.zeros_like(x, dtype=named(dtype)),
        "ones_like": lambda x, *, dtype: xp.ones_like(x, dtype=named(dtype)),
        "full_like": lambda x, *, fill_value, dtype: xp.full_like(
            x, fill_value, dtype=named(dtype)
        ),
        "meshgrid": lambda vectors, *, indexing: xp.meshgrid(*vectors, indexing=indexing),
        "arange": arange,
    }


def numpy_like(xp: Any, named: Callable[[str], Any]) -> Bindings:
    return {
        **fills(xp, named),
        "eye": lambda *, n_rows, n_cols, k, dtype: xp.eye(n_rows, n_cols, k, named(dtype)),
        "linspace": lambda *, dtype, **points: xp.linspace(**points, dtype=named(dtype)),
    }
