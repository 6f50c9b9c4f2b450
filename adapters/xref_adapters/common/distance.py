import math
from functools import partial
from typing import Any

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.scalars import is_whole


def _cdist(norm: Compute, x1: Any, x2: Any, *, p: float) -> Any:
    need(min(len(x1.shape), len(x2.shape)) >= 2 and x1.shape[-1] == x2.shape[-1] and p >= 0)
    return norm(x1[..., :, None, :] - x2[..., None, :, :], p, -1, False)


def _pairwise_distance(
    xp: Any, norm: Compute, x1: Any, x2: Any, *, p: float, eps: float, keepdims: bool
) -> Any:
    difference = x1 - x2
    need(len(difference.shape) and not is_whole(difference))  # an integer would truncate eps
    need(not math.isnan(p) and (difference.shape[-1] or 0 <= p < math.inf))
    return norm(difference + xp.asarray(eps, difference.dtype), p, -1, keepdims)


def _cosine_similarity(xp: Any, norm: Compute, x1: Any, x2: Any, *, axis: int, eps: float) -> Any:
    def direction(x: Any, other: Any) -> Any:
        if tuple(x.shape) != tuple(other.shape):
            x = x + xp.zeros_like(other)  # broadcasts
        length = norm(x, 2, axis, True)
        return x / xp.maximum(length, xp.asarray(eps, length.dtype))

    need(eps >= 0 and (len(x1.shape) or len(x2.shape)) and not is_whole(x1))
    return xp.sum(direction(x1, x2) * direction(x2, x1), axis)


def compositions(xp: Any, norm: Compute) -> Bindings:
    """`norm(x, ord, axis, keepdims)` is the framework's norm of vectors."""
    return {
        "cdist": composite(partial(_cdist, norm)),
        "pairwise_distance": composite(partial(_pairwise_distance, xp, norm)),
        "cosine_similarity": composite(partial(_cosine_similarity, xp, norm)),
    }
