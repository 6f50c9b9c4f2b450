"""Losses over scores for classes."""

from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from math import inf, log, nan
from operator import mul
from typing import Any

import numpy as np

from xref.numerics.exponentials import log_of_total, peak_of
from xref.numerics.mistakes import Cause, Mistake
from xref.numerics.rounding import widest
from xref.ops.common.derivatives import at_most
from xref.ops.nn._losses import Reduction, reduced
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, m, operator, require
from xref.spec.accuracy import PROPAGATED
from xref.spec.answer import Latitude
from xref.spec.draw import Domain, Draw
from xref.spec.signature import Index
from xref.spec.tiling import Part, Spans, Tiling, numbered

FAMILY = "class_loss"
_BY_ALL_TARGETS = Mistake(
    Cause.ATTRIBUTE, "The mean divides by the number of all targets, ignored ones too."
)


def _log_shares(logits: Value) -> Value:
    """log_softmax along the last axis."""
    require(logits.ndim > 0 and logits.shape[-1] > 0, "there must be at least one class")
    peak = peak_of(logits, -1)
    shifted = (logits - peak).constant()
    logs = shifted - log_of_total(shifted, peak, -1, stable=False)
    # Kernels also subtract the peak and the logarithm together.
    logs = m.through(logs, at_most(peak, 1024), is_shared=True)
    # Kernels form the shares before they scale them, which matters where a share underflows.
    pullback = (logits, lambda g: g - m.exp(logs) * g.sum(-1, keepdims=True))
    return logs.with_gradient(pullback)


def _picked(scores: Value, classes: Array) -> Value:
    wanted = list(scores.shape[:-1])
    require(list(classes.shape) == wanted, f"the classes must have the shape {wanted}")
    count = scores.shape[-1]
    require(np.all((classes >= 0) & (classes < count)), f"a class is outside 0 to {count - 1}")
    return m.take_along_axis(scores, classes[..., None], -1)[..., 0]


def _classes_last(x: Value) -> Value:
    require(x.ndim > 0, "x must have at least one dimension")
    scores = x.moveaxis(min(x.ndim - 1, 1), -1)
    require(scores.shape[-1] > 0, "there must be at least one class")
    return scores


def _likelihood_loss(
    scores: Value,
    target: Array,
    weight: Value | None,
    ignore_index: int,
    reduction: Reduction,
    smoothing: float = 0,
) -> Value:
    count, kept = scores.shape[-1], target != ignore_index
    require(weight is None or weight.shape == (count,), f"weight must have the shape [{count}]")
    classes = np.where(kept, target, 0)
    weighted = scores if weight is None else scores * weight
    losses = -_picked(weighted, classes)
    if smoothing:
        losses = losses * (1 - m.lift(smoothing)) - weighted.sum(-1) * smoothing / count
    losses = m.where(kept, losses, 0)
    if reduction != "mean":
        return reduced(losses, reduction)
    if m.mistaken(_BY_ALL_TARGETS):
        return m.mean(losses)
    counted = kept.sum() if weight is None else m.where(kept, weight[classes], 0).sum()
    return losses.sum() / (counted if kept.any() else nan)  # 0 / 0 would be done again in MPFR


def _by_targets(x: Array, target: Array, weight: Array | None, **attrs: Any) -> Tiling | None:
    if x.ndim < 2:
        return None
    places = ["row", *numbered(x.ndim - 1)[1:]]
    inputs = [["row", None, *places[1:]], places]
    if attrs["reduction"] != "mean":
        return Tiling(inputs, [places if attrs["reduction"] == "none" else ()])

    @cache
    def divisor() -> Fraction:
        kept = target[target != attrs["ignore_index"]]
        if weight is None or not np.all((kept >= 0) & (kept < weight.size)):
            return Fraction(kept.size)
        classes, counts = np.unique(kept, return_counts=True)
        weights = widest(weight.reshape(-1)[classes]).tolist()
        return sum(map(mul, map(Fraction, weights), counts.tolist()), Fraction())

    def adjust(part: Part, spans: Spans) -> Part:
        total = Fraction(target.size) if m.mistaken(_BY_ALL_TARGETS) else divisor()
        return replace(part.with_attrs(reduction="sum"), scale=1 / total) if total else part

    is_finite = weight is None or np.isfinite(widest(weight)).all()
    return Tiling(inputs, [()], adjust=adjust) if is_finite else None


def _by_rows(logits: Array, labels: Array) -> Tiling:
    rows = numbered(logits.ndim - 1)
    return Tiling([[*rows, None], [*rows, *[None] * (labels.ndim == logits.ndim)]], [rows])


def _a_class(draw: Draw) -> Array:
    shape = draw.shapes["x"]
    return draw.below(shape[min(len(shape) - 1, 1)])


_SCORES, _BATCH = (9, 35), (9,)
_SOME_IGNORED = Input(_BATCH, values=(3, 0, 34, 3, 7, 1, 3, 20, 8))
_SAMPLES = [
    Sample(_SCORES, _BATCH, reduction="none"),
    Sample(_SCORES, _BATCH),
    Sample(_SCORES, _BATCH, (35,)),
    Sample(_SCORES, _SOME_IGNORED, (35,), ignore_index=3),
    Sample(_SCORES, _SOME_IGNORED, ignore_index=3, reduction="sum"),
    Sample((2, 5, 3, 4), (2, 3, 4), (5,), reduction="none"),
    Sample((35,), ()).edge("no batch"),
    Sample((9, 1), _BATCH).edge("one class"),
    Sample((0, 5), (0,)).edge("empty batch"),
    Sample(_SCORES, Input(_BATCH, fill=-100)).edge("everything ignored"),
    Sample((5000, 2), (5000,)).edge("a batch of 5000"),
    Sample(_SCORES, Input(_BATCH, fill=35)).invalid("a class out of range"),
    Sample(_SCORES, Input(_BATCH, fill=-1)).invalid("a negative class"),
    Sample(_SCORES, (8,)).invalid("a target of another shape"),
    Sample(_SCORES, _BATCH, (34,)).invalid("a weight of another size"),
]
_DOMAIN: dict[str, Domain] = {"target": _a_class, "weight": (0.25, 2)}
_ROWS = [[-1.0, -2.0], [-3.0, -4.0], [nan, nan]]
_EVEN_ODDS = [[0.0, log(3)], [5.0, 5.0]]
_OPEN = "The result where a score is +inf, or a score of -inf leaves it infinite."
_of_logits = partial(
    operator, PROPAGATED, nonfinite=Latitude.LIMIT, open_points=_OPEN, masked=["logits"]
)


@operator(
    PROPAGATED,
    _SAMPLES,
    domain=_DOMAIN,
    examples=[Example(_ROWS, [1, 0, -100], [3.0, 1.0], gives=2.75)],
    tiling=_by_targets,
    long=lambda n, data: Sample(data(n, 4), (n,)),
)
def nll_loss(
    x: Value,
    target: Index,
    weight: Value | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
) -> Value:
    """-weight[t] x[n, t, ...] for each target t that is not ignore_index, else 0, reduced. The
    mean divides by the sum of those weights. A vector x has no batch axis."""
    return _likelihood_loss(_classes_last(x), target, weight, ignore_index, reduction)


@_of_logits(
    [
        *_SAMPLES,
        Sample(_SCORES, _BATCH, label_smoothing=0.1),
        Sample(_SCORES, _SOME_IGNORED, (35,), ignore_index=3, label_smoothing=0.25),
        Sample(_SCORES, _BATCH, label_smoothing=1.5).invalid("label_smoothing above 1"),
    ],
    domain=_DOMAIN,
    aliases=["cross_entropy_loss"],
    examples=[
        Example(_EVEN_ODDS, [0, 1], reduction="none", gives=[log(4), log(2)]),
        Example([0.0, log(3)], 0, label_smoothing=0.5, gives=log(4) - log(3) / 4),
        Example([0.0, -inf], 0, gives=0.0),
    ],
    tiling=_by_targets,
    long=lambda n, data: Sample(data(8, n), (8,), reduction="none"),
    masked=["x"],
)
def cross_entropy(
    x: Value,
    target: Index,
    weight: Value | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
    label_smoothing: float = 0.0,
) -> Value:
    """nll_loss of log_softmax over the classes. A share label_smoothing of each target is spread
    evenly over all classes."""
    require(0 <= label_smoothing <= 1, "label_smoothing must be from 0 to 1")
    scores = _log_shares(_classes_last(x))
    return _likelihood_loss(scores, target, weight, ignore_index, reduction, label_smoothing)


def _nothing_counts(x: Value, target: Array, *weight: object, **attrs: object) -> Array:
    return np.asarray(attrs["reduction"] == "mean" and np.all(target == attrs["ignore_index"]))


nll_loss_backward = backward(
    nll_loss,
    constant=["weight"],
    kinks=_nothing_counts,
    examples=[Example(4.0, _ROWS[:2], [1, 0], [3.0, 1.0], gives=[[0.0, -1.0], [-3.0, 0.0]])],
)
cross_entropy_backward = backward(
    cross_entropy,
    constant=["weight"],
    kinks=_nothing_counts,
    examples=[Example(8.0, _EVEN_ODDS, [0, 1], gives=[[-3.0, 3.0], [2.0, -2.0]])],
)


def _distributions(draw: Draw) -> Array:
    """Rows whose shares sum to 1 in every dtype."""
    ranks = np.argsort(draw.usual().real.astype(float), -1, kind="stable")
    return np.asarray((ranks == 0) * 0.75 + (ranks == draw.shape[-1] - 1) * 0.25)


@_of_logits(
    [
        Sample(_SCORES, _SCORES),
        Sample((2, 3, 5), (2, 3, 5)),
        Sample((35,), (35,)).edge("no batch"),
        Sample((0, 5), (0, 5)).edge("empty batch"),
        Sample(_SCORES, (9, 34)).invalid("labels of another shape"),
    ],
    domain={"labels": _distributions},
    open_points=f"{_OPEN} Labels that do not sum to 1.",
    examples=[Example(_EVEN_ODDS, [[0.5, 0.5], [0.0, 1.0]], gives=[log(4) - log(3) / 2, log(2)])],
    tiling=_by_rows,
    long=lambda n, data: Sample(data(8, n), (8, n)),
)
def softmax_cross_entropy_with_logits(logits: Value, labels: Value) -> Output:
    """The sum of -labels log_softmax(logits) along the last axis."""
    require(labels.shape == logits.shape, "labels must have the shape of logits")
    losses = -(labels * _log_shares(logits)).sum(-1)
    return Output(losses, customary=abs(labels.sum(-1) - 1) > 2.0**-6)


@_of_logits(
    [
        Sample(_SCORES, _BATCH),
        Sample((2, 3, 5), (2, 3)),
        Sample((35,), ()).edge("no batch"),
        Sample((0, 5), (0,)).edge("empty batch"),
        Sample(_SCORES, Input(_BATCH, fill=35)).invalid("a class out of range"),
        Sample(_SCORES, (8,)).invalid("labels of another shape"),
    ],
    domain={"labels": lambda draw: draw.below(draw.shapes["logits"][-1])},
    examples=[Example(_EVEN_ODDS, [0, 1], gives=[log(4), log(2)])],
    tiling=_by_rows,
    long=lambda n, data: Sample(data(8, n), (8,)),
)
def sparse_softmax_cross_entropy_with_logits(logits: Value, labels: Index) -> Value:
    """-log_softmax(logits) along the last axis, at the class that each label names."""
    return -_picked(_log_shares(logits), labels)


_GRADIENT = [[-3.0, 3.0], [1.0, -1.0]]
softmax_cross_entropy_with_logits_backward = backward(
    softmax_cross_entropy_with_logits,
    constant=["labels"],
    kinks=lambda logits, labels: labels.sum(-1, keepdims=True) != 1,
    examples=[Example([4.0, 2.0], _EVEN_ODDS, [[1.0, 0.0], [0.0, 1.0]], gives=_GRADIENT)],
)
sparse_softmax_cross_entropy_with_logits_backward = backward(
    sparse_softmax_cross_entropy_with_logits,
    examples=[Example([4.0, 2.0], _EVEN_ODDS, [0, 1], gives=_GRADIENT)],
)
