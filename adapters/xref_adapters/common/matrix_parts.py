"""Routes for diagonals and bands that frameworks share."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need


def _band_part(xp: Any, x: Any, *, num_lower: int, num_upper: int) -> Any:
    need(x.ndim >= 2)
    x = x if num_lower < 0 else xp.triu(x, -num_lower)
    return x if num_upper < 0 else xp.tril(x, num_upper)


def _tensor_diag(xp: Any, x: Any) -> Any:
    need(x.ndim >= 1)
    return xp.diagflat(x).reshape(tuple(x.shape) * 2)


def _tensor_diag_part(xp: Any, x: Any) -> Any:
    half = tuple(x.shape[: x.ndim // 2])
    need(half and tuple(x.shape) == half * 2)
    return xp.diagonal(x.reshape(math.prod(half), math.prod(half))).reshape(half)


def composites(xp: Any) -> Bindings:
    return {
        "matrix_band_part": composite(lambda x, **counts: _band_part(xp, x, **counts)),
        "tensor_diag": composite(lambda x: _tensor_diag(xp, x)),
        "tensor_diag_part": composite(lambda x: _tensor_diag_part(xp, x)),
    }


def numpy_like(xp: Any, assigned: Callable[[Any, Any, Any], Any]) -> Bindings:
    """`assigned(x, subscript, values)` is a copy of x with these elements replaced."""

    def set_diag(x: Any, diagonal: Any, *, k: int) -> Any:
        need(x.ndim >= 2 and x.dtype == diagonal.dtype)
        rows, columns = np.nonzero(np.eye(x.shape[-2], x.shape[-1], k))
        need(diagonal.shape == (*x.shape[:-2], len(rows)))
        return assigned(x, (..., rows, columns), diagonal)

    def diag_embed(x: Any, *, offset: int, axis1: int, axis2: int) -> Any:
        need(x.ndim >= 1 and (axis1 - axis2) % (x.ndim + 1))
        size = x.shape[-1] + abs(offset)
        matrices = set_diag(xp.zeros((*x.shape[:-1], size, size), x.dtype), x, k=offset)
        return xp.moveaxis(matrices, (-2, -1), (axis1, axis2))

    return {
        **composites(xp),
        "diagonal": lambda x, **attrs: xp.diagonal(x, **attrs),
        "tril": lambda x, *, k: xp.tril(x, k),
        "triu": lambda x, *, k: xp.triu(x, k),
        "diag": lambda x, *, offset: xp.diag(x, offset),
        "diagflat": lambda x, *, offset: xp.diagflat(x, offset),
        "diag_embed": composite(diag_embed),
        "matrix_set_diag": composite(set_diag),
    }
