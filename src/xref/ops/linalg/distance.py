"""Distances and angles between vectors."""

import math
from functools import partial
from math import inf

import numpy as np

from xref.records.kinds import Kind
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, m, operator
from xref.spec.accuracy import PROPAGATED
from xref.spec.checks import axis_of, broadcast, require
from xref.spec.operator import Convention
from xref.spec.tiling import Tiling, along_axis, numbered

FAMILY = "distance"


def _norm(x: Value, p: float) -> Value:
    """The p-norm along the last axis."""
    if p == 0:
        return m.exactly((x != 0).astype(np.int8)).sum(-1)
    if p == 1 or x.shape[-1] == 0:
        return abs(x).sum(-1)
    if p == 2:
        return m.sqrt((x * x).sum(-1))
    extreme = m.amax(abs(x), -1) if p > 0 else -m.amax(-abs(x), -1)
    if abs(p) == inf:
        return extreme[..., 0]
    # High powers would leave even float64's range.
    scale = m.where(m.isfinite(extreme) & (extreme != 0), Value(extreme.data), 1)
    return m.power(m.power(abs(x) / scale, p).sum(-1), 1 / m.lift(p)) * scale[..., 0]


def _by_pairs(x1: Array, x2: Array, *, p: float) -> Tiling:
    batch = broadcast(x1.shape[:-2], x2.shape[:-2])
    labels, elements = numbered(len(batch)), math.prod((*batch, *x1.shape[-2:], x2.shape[-2]))
    inputs = [[*labels, "row", None], [*labels, "column", None]]
    return Tiling(inputs, [[*labels, "row", "column"]], elements)


def _distance(difference: Value, p: float) -> Output:
    undefined = p == 0 and m.isnan(difference).any(-1)
    return Output(_norm(difference, p), customary=undefined)


@operator(
    PROPAGATED,
    [
        Sample((5, 19), (7, 19)),
        *(Sample((5, 19), (7, 19), p=p) for p in (0, 0.5, 1, 3, inf)),
        Sample((2, 1, 5, 4), (3, 2, 4)),
        Sample((26, 3), (5, 3)),
        Sample(*[Input((26, 3), range=(200, 204))] * 2).edge("close points far from the origin"),
        Sample((0, 3), (5, 3)).edge("no points"),
        Sample((3, 0), (2, 0)).edge("no coordinates"),
        Sample(Input((2, 4099), fill=1), Input((1, 4099), fill=0), p=1).edge("long vectors"),
        Sample((5, 19), (7, 18)).invalid("lengths that differ"),
        Sample((5, 19), (7, 19), p=-1).invalid("a negative p"),
    ],
    open_points="Whether a NaN counts for p = 0. Euclidean distances at infinity.",
    examples=[
        Example([[0.0, 0.0], [3.0, 0.0]], [[3.0, 4.0]], gives=[[5.0], [4.0]]),
        Example([[0.0, 0.0]], [[3.0, 4.0]], p=3, gives=[[4.49794145]]),
    ],
    tiling=_by_pairs,
    long=lambda n, data: Sample(data(4, n), data(4, n)),
)
def cdist(x1: Value, x2: Value, *, p: float = 2.0) -> Output:
    """The p-norm of the difference between each row of x1 and each row of x2. The axes before the
    last two broadcast."""
    require(min(x1.ndim, x2.ndim) >= 2, "x1 and x2 must have at least two axes")
    require(x1.shape[-1] == x2.shape[-1], "the rows of x1 and x2 differ in length")
    require(p >= 0, "p must not be negative")
    broadcast(x1.shape[:-2], x2.shape[:-2])
    difference = x1[..., :, None, :] - x2[..., None, :, :]
    if p != 2:
        return _distance(difference, p)
    # Kernels expand the square, to use a matrix product.
    terms = (x1 * x1).sum(-1)[..., :, None] + (x2 * x2).sum(-1)[..., None, :]
    distance = m.sqrt(m.through((difference * difference).sum(-1), terms))
    return Output(distance, limit=m.isinf(terms))


@operator(
    PROPAGATED,
    [
        Sample((5, 19), (5, 19)),
        Sample((5, 19), (19,), p=1, keepdims=True),
        Sample((5, 19), (5, 19), p=3, eps=0.5),
        Sample((5, 19), (5, 19), p=inf),
        Sample((0, 3), (0, 3)).edge("no points"),
        Sample(Input((2, 4099), fill=1), Input((4099,), fill=0)).edge("long vectors"),
        Sample((5, 19), (5, 18)).invalid("lengths that differ"),
    ],
    open_points="Whether a NaN counts for p = 0.",
    examples=[Example([[4.0, 5.0]], [[2.0, 2.0]], eps=1, gives=[5.0])],
    tiling=partial(along_axis, axis=-1),
    long=lambda n, data: Sample(data(8, n), data(8, n)),
)
def pairwise_distance(
    x1: Value, x2: Value, *, p: float = 2.0, eps: float = 1e-6, keepdims: bool = False
) -> Output:
    """The p-norm of x1 - x2 + eps along the last axis."""
    shape = broadcast(x1.shape, x2.shape)
    require(p == p, "p must be a number")
    require(shape[-1:] != (0,) or 0 <= p < inf, "empty vectors have no such norm")
    difference = (x1 - x2 + eps).reshape(*shape or (1,))
    return _distance(difference[..., None, :] if keepdims and shape else difference, p)


def _vectors(x1: Value, x2: Value, axis: int) -> list[Value]:
    shape = broadcast(x1.shape, x2.shape) or (1,)
    return [x.broadcast_to(shape).moveaxis(axis_of(axis, len(shape)), -1) for x in (x1, x2)]


def _product_clamped(x1: Value, x2: Value, *, axis: int, eps: float) -> Value:
    a, b = _vectors(x1, x2, axis)
    return (a * b).sum(-1) / m.maximum(_norm(a, 2) * _norm(b, 2), eps)


@operator(
    PROPAGATED,
    [
        Sample((5, 19), (5, 19)),
        Sample((5, 19), (5, 19), axis=0),
        Sample((2, 5, 19), (19,), axis=-1),
        Sample((5, 19), (5, 19), eps=10).edge("norms below eps"),
        Sample((5, 19), (5, 1)).edge("vectors that broadcast"),
        Sample(Input((5, 19), fill=0), (5, 19)).edge("zero vectors"),
        Sample((0, 3), (0, 3)).edge("no vectors"),
        Sample(*[Input((2, 4099), fill=1)] * 2).edge("long vectors"),
        Sample((5, 19), (5, 18)).invalid("lengths that differ"),
    ],
    conventions=[
        Convention(Kind.EPSILON, "eps bounds the product of the norms, not each", _product_clamped)
    ],
    examples=[
        Example([[3.0, 4.0]], [[2.0, 0.0]], gives=[0.6]),
        Example([[3.0, 4.0]], [[2.0, 0.0]], eps=4, gives=[0.3]),
    ],
    tiling=partial(along_axis, keepdims=False),
    long=lambda n, data: Sample(data(8, n), data(8, n)),
)
def cosine_similarity(x1: Value, x2: Value, *, axis: int = 1, eps: float = 1e-8) -> Value:
    """x1 . x2 / (max(|x1|, eps) max(|x2|, eps)) along an axis, after broadcasting."""
    require(eps >= 0, "eps must not be negative")
    a, b = (x / m.maximum(_norm(x, 2), eps)[..., None] for x in _vectors(x1, x2, axis))
    return (a * b).sum(-1)


def _some_norm_is_clamped(x1: Value, x2: Value, *, axis: int, eps: float) -> Array:
    a, b = _vectors(x1, x2, axis)
    clamped = (_norm(a, 2) <= eps) | (_norm(b, 2) <= eps)
    return np.expand_dims(clamped, axis) if x1.ndim or x2.ndim else clamped


cosine_similarity_backward = backward(cosine_similarity, kinks=_some_norm_is_clamped)
