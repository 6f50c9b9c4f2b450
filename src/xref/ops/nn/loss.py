"""Losses that compare a prediction with its target element by element."""

from collections.abc import Sequence
from math import inf, log, nan, pi
from typing import Any, Literal

from typing_extensions import Unpack

from xref.ops.common.copying import result_shape
from xref.ops.common.tilings import of_loss
from xref.ops.nn._losses import Reduction, log1p_exp, reduced, signs
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, m, operator
from xref.spec.accuracy import PROPAGATED
from xref.spec.answer import Latitude
from xref.spec.checks import broadcast, require
from xref.spec.declare import Declare, Traits
from xref.spec.families import long_samples

FAMILY = "loss"
_SHAPE = (5, 35)
_OPEN = "The result where an input is infinite."


def _loss(
    more: Sequence[Sample] = (), count: int = 2, broadcasts: bool = True, **traits: Unpack[Traits]
) -> Declare:
    def shaped(shape: tuple[int, ...], **attrs: Any) -> Sample:
        return Sample(*[shape] * count, **attrs)

    stretched = Sample(*[_SHAPE] * (count - 1), (1, 35))
    samples = [
        shaped(_SHAPE, reduction="none"),
        shaped(_SHAPE),
        shaped((3, 9, 4), reduction="sum"),
        shaped(()).edge("scalar"),
        shaped((0, 3)).edge("empty"),
        shaped((70_000,)).only(["float16"]).edge("more elements than the dtype can count"),
        shaped((5000,)).only(["bfloat16", "float32"]).edge("5000 elements"),
        stretched.edge("broadcast") if broadcasts else stretched.invalid("unequal shapes"),
        Sample(*[_SHAPE] * (count - 1), (5, 4)).invalid("shapes that do not broadcast"),
        *long_samples(lambda n, data: Sample(*[data(n)] * count), scales=False),
        *more,
    ]
    usual: Traits = {"nonfinite": Latitude.LIMIT, "open_points": _OPEN, "tiling": of_loss}
    return operator(PROPAGATED, samples, **(usual | traits))


def _gap(x: Value, target: Value) -> Value:
    broadcast(x.shape, target.shape)
    return x - target


def _reduced_unless(out_of_range: Array, losses: Value, reduction: Reduction) -> Output:
    """The reduced losses, unspecified wherever an out-of-range input takes part."""
    is_open = out_of_range if reduction == "none" else bool(out_of_range.any())
    return Output(reduced(losses, reduction), open=is_open)


def _at_zero(x: Value, target: Value, **attrs: object) -> Array:
    return x == target


_X, _TARGET = [1.0, 5.0, 2.0], [1.5, 2.0, 2.0]
_EQUAL = Sample(*[Input((35,), fill=2)] * 2).edge("prediction equal to target")


@_loss([_EQUAL], aliases=["mse_loss_v2"], examples=[Example(_X, _TARGET, gives=9.25 / 3)])
def mse_loss(x: Value, target: Value, *, reduction: Reduction = "mean") -> Value:
    """(x - target)^2, reduced over all elements."""
    return reduced(m.square(_gap(x, target)), reduction)


@_loss([_EQUAL], examples=[Example(_X, _TARGET, reduction="sum", gives=3.5)])
def l1_loss(x: Value, target: Value, *, reduction: Reduction = "mean") -> Value:
    """|x - target|, reduced over all elements."""
    return reduced(abs(_gap(x, target)), reduction)


def _smoothed(gap: Value, width: float) -> Value:
    size = abs(gap)
    if width == 0:
        return size
    return m.where(size < width, m.square(gap) / width / 2, size - m.lift(width) / 2)


@_loss(
    [
        _EQUAL,
        Sample(_SHAPE, _SHAPE, beta=2.5, reduction="none"),
        Sample(_SHAPE, _SHAPE, beta=0).edge("beta of 0"),
        Sample(_SHAPE, _SHAPE, beta=-1).invalid("a negative beta"),
    ],
    examples=[Example(_X, _TARGET, beta=2, reduction="none", gives=[0.0625, 2.0, 0.0])],
)
def smooth_l1_loss(
    x: Value, target: Value, *, reduction: Reduction = "mean", beta: float = 1.0
) -> Value:
    """d^2 / (2 beta) where d = |x - target| is below beta, else d - beta / 2, reduced."""
    require(beta >= 0, "beta must not be negative")
    return reduced(_smoothed(_gap(x, target), beta), reduction)


@_loss(
    [
        _EQUAL,
        Sample(_SHAPE, _SHAPE, delta=2.5, reduction="none"),
        Sample(_SHAPE, _SHAPE, delta=0).invalid("delta of 0"),
    ],
    examples=[Example(_X, _TARGET, delta=2, reduction="none", gives=[0.125, 4.0, 0.0])],
)
def huber_loss(
    x: Value, target: Value, *, reduction: Reduction = "mean", delta: float = 1.0
) -> Value:
    """d^2 / 2 where d = |x - target| is below delta, else delta (d - delta / 2), reduced."""
    require(0 < delta < inf, "delta must be positive and finite")
    return reduced(_smoothed(_gap(x, target), delta) * delta, reduction)


mse_loss_backward = backward(
    mse_loss,
    examples=[Example(3.0, _X, _TARGET, gives=([-1.0, 6.0, 0.0], [1.0, -6.0, 0.0]))],
)
l1_loss_backward = backward(
    l1_loss,
    kinks=_at_zero,
    examples=[Example(3.0, _X, _TARGET, gives=([-1.0, 1.0, 0.0], [1.0, -1.0, 0.0]))],
)
smooth_l1_loss_backward = backward(
    smooth_l1_loss,
    kinks=lambda x, target, *, beta, reduction: (x == target) & (beta == 0),
    examples=[Example(3.0, _X, _TARGET, gives=([-0.5, 1.0, 0.0], [0.5, -1.0, 0.0]))],
)
huber_loss_backward = backward(
    huber_loss,
    examples=[Example(3.0, _X, _TARGET, delta=2, gives=([-0.5, 2.0, 0.0], [0.5, -2.0, 0.0]))],
)


@operator(
    PROPAGATED,
    [Sample(_SHAPE), Sample((5000,)), Sample(()).edge("scalar"), Sample((0, 3)).edge("empty")],
    examples=[Example([3.0, -4.0], gives=12.5)],
    tiling=of_loss,
)
def l2_loss(x: Value) -> Value:
    """Half the sum of the squares of all elements."""
    return m.square(x).sum() / 2


l2_loss_backward = backward(l2_loss, examples=[Example(2.0, [3.0, -4.0], gives=[6.0, -8.0])])


def _check_weights(x: Value, target: Value, *weights: Value | None) -> None:
    require(x.shape == target.shape, "target must have x's shape")
    for weight in weights:
        fits = weight is None or broadcast(weight.shape, x.shape) == x.shape
        require(fits, "a weight must broadcast to x's shape")


def _floored(logarithm: Value) -> Value:
    return m.where(logarithm < -100, -100, logarithm)


_SHARES = (0.02, 0.98)
_ENDS = Input((6,), values=(0, 0, 1, 1, 1e-4, 0.5)), Input((6,), values=(0, 1, 0, 1, 0, 1))


@_loss(
    [
        Sample(_SHAPE, _SHAPE, (35,)),
        Sample(*_ENDS, reduction="none").edge("certain predictions"),
    ],
    broadcasts=False,
    domain={"x": _SHARES, "target": (0, 1), "weight": (0.25, 2)},
    open_points="An x or a target outside [0, 1].",
    examples=[Example([0.5, 0.0], [1.0, 1.0], [2.0, 1.0], reduction="sum", gives=log(4) + 100)],
)
def binary_cross_entropy(
    x: Value, target: Value, weight: Value | None = None, *, reduction: Reduction = "mean"
) -> Output:
    """-weight (target log x + (1 - target) log(1 - x)), reduced. No logarithm goes below -100."""
    _check_weights(x, target, weight)
    misses = m.through(_floored(m.log1p(-x)), 1)
    losses = -(target * _floored(m.log(x)) + (1 - target) * misses)
    out_of_range = ~((x >= 0) & (x <= 1) & (target >= 0) & (target <= 1))
    return _reduced_unless(out_of_range, losses if weight is None else losses * weight, reduction)


def _nearly_certain(x: Value, target: Value, *weight: Value | None, **attrs: object) -> Array:
    """Where PyTorch puts a floor under the gradient's denominator, or says nothing."""
    return (x * (1 - x) < 2e-12) | (target < 0) | (target > 1)


binary_cross_entropy_backward = backward(
    binary_cross_entropy,
    constant=["weight"],
    kinks=_nearly_certain,
    examples=[Example(1.0, [0.2], [1.0], gives=([-5.0], [log(4)]))],
)

_SURE = Input((6,), values=(-90, -20, -9, 9, 20, 90))


@_loss(
    [
        Sample(_SHAPE, _SHAPE, (35,)),
        Sample(_SHAPE, _SHAPE, None, (35,), reduction="none"),
        Sample(_SHAPE, _SHAPE, _SHAPE, (35,), reduction="sum"),
        *(
            Sample(_SURE, Input((6,), fill=label), reduction="none").edge("large logits")
            for label in (0, 1)
        ),
    ],
    broadcasts=False,
    domain={"target": (0, 1), "weight": (0.25, 2), "pos_weight": (0.25, 4)},
    examples=[
        Example([0.0, 200.0], [1.0, 0.0], reduction="none", gives=[log(2), 200.0]),
        Example([0.0], [0.5], [2.0], [3.0], gives=log(16)),
    ],
)
def binary_cross_entropy_with_logits(
    x: Value,
    target: Value,
    weight: Value | None = None,
    pos_weight: Value | None = None,
    *,
    reduction: Reduction = "mean",
) -> Value:
    """-weight (pos_weight target log sigmoid(x) + (1 - target) log sigmoid(-x)), reduced."""
    _check_weights(x, target, weight, pos_weight)
    # Kernels write the weight of the second logarithm as 1 + (pos_weight - 1) target.
    positive = target if pos_weight is None else m.through(target * pos_weight, 1)
    losses = m.through(positive * log1p_exp(-x) + (1 - target) * log1p_exp(x), abs(x) + 1)
    return reduced(losses if weight is None else losses * weight, reduction)


binary_cross_entropy_with_logits_backward = backward(
    binary_cross_entropy_with_logits,
    constant=["weight", "pos_weight"],
    examples=[Example(1.0, [log(3)], [0.25], gives=([0.5], [-log(3)]))],
)


@_loss(
    [
        Sample(_SHAPE, _SHAPE, (1,), reduction="none"),
        Sample(_SHAPE, _SHAPE, (), alpha=0.5, gamma=3.0),
        Sample(_SURE, Input((6,), fill=1), reduction="none").edge("large logits"),
        Sample(_SHAPE, _SHAPE, (2,)).invalid("two normalizers"),
    ],
    broadcasts=False,
    domain={"target": (0, 1), "normalizer": (1, 8)},
    examples=[
        Example([0.0, 0.0], [1.0, 0.0], reduction="none", gives=[log(2) / 16, 3 * log(2) / 16]),
        Example([log(3)], [1.0], [2.0], alpha=1.0, gamma=1.0, gives=log(4 / 3) / 8),
    ],
)
def sigmoid_focal_loss(
    x: Value,
    target: Value,
    normalizer: Value | None = None,
    *,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: Reduction = "mean",
) -> Output:
    """binary_cross_entropy_with_logits times a (1 - p)^gamma / normalizer, reduced. For a target of
    1, a is alpha and p is sigmoid(x); for 0 they are 1 less those; between, they are mixed."""
    _check_weights(x, target)
    require(normalizer is None or normalizer.shape in ((), (1,)), "normalizer must be one number")
    require(0 <= alpha <= 1 and gamma >= 0, "alpha must be from 0 to 1, and gamma not negative")
    # Kernels take 1 - p by subtraction.
    missed = m.through(target * m.sigmoid(-x) + (1 - target) * m.sigmoid(x), 1)
    weight = (alpha * target + (1 - m.lift(alpha)) * (1 - target)) * m.power(missed, gamma)
    losses = weight * binary_cross_entropy_with_logits.formula(x, target, reduction="none")
    losses = losses if normalizer is None else losses / normalizer.reshape()
    return _reduced_unless((target < 0) | (target > 1), losses, reduction)


@_loss(
    [
        Sample(_SHAPE, _SHAPE, reduction="batchmean"),
        Sample(_SHAPE, Input(_SHAPE, range=(-4, 0)), log_target=True),
        Sample((6,), _ENDS[1], reduction="none").edge("targets of 0 and 1"),
    ],
    domain={"x": (-4, 0), "target": _SHARES},
    aliases=["kl_div_v2"],
    examples=[
        Example([-1.0, -2.0], [1.0, 0.0], reduction="none", gives=[1.0, 0.0]),
        Example([[-1.0, -2.0]], [[0.0, 0.0]], log_target=True, reduction="batchmean", gives=3.0),
        Example([-1.0], [-1.0], gives=nan),
    ],
)
def kl_div(
    x: Value,
    target: Value,
    *,
    reduction: Literal["mean", "sum", "none", "batchmean"] = "mean",
    log_target: bool = False,
) -> Value:
    """p (log p - x), and 0 where p is 0, for a p of target or with log_target of exp(target).
    `batchmean` divides the sum by the size of x's first axis."""
    broadcast(x.shape, target.shape)
    if log_target:
        losses = m.exp(target) * (target - x)
    else:
        losses = target * m.log(m.where(target == 0, 1, target)) - target * x
    if reduction == "batchmean":
        return losses.sum() / (x.shape[0] if x.ndim else 1)
    return reduced(losses, reduction)


kl_div_backward = backward(
    kl_div,
    kinks=lambda x, target, *, log_target, reduction: (target <= 0) & (not log_target),
    examples=[Example(2.0, [-3.0], [1.0], gives=([-2.0], [8.0]))],
)


@_loss(
    [
        Sample(_SHAPE, _SHAPE, full=True, reduction="none"),
        Sample(Input(_SHAPE, range=(0.1, 4)), _SHAPE, log_input=False, eps=0.125),
    ],
    domain={"target": (0, 6)},
    examples=[
        Example([0.0, 1.0], [3.0, 0.0], reduction="none", gives=[1.0, 2.7182818]),
        Example([1.0], [2.0], log_input=False, full=True, gives=log(4) - 1 + log(4 * pi) / 2),
    ],
)
def poisson_nll_loss(
    x: Value,
    target: Value,
    *,
    log_input: bool = True,
    full: bool = False,
    eps: float = 1e-8,
    reduction: Reduction = "mean",
) -> Value:
    """exp(x) - target x, or without log_input x - target log(x + eps), reduced. `full` adds
    Stirling's approximation of log(target!) where target is above 1."""
    broadcast(x.shape, target.shape)
    losses = m.exp(x) - target * x if log_input else x - target * m.log(x + eps)
    if full:
        count = m.where(target <= 1, 1, target)
        stirling = count * m.log(count) - count + m.log(2 * m.pi() * count) / 2
        losses = losses + m.where(target <= 1, 0, stirling)
    return reduced(losses, reduction)


poisson_nll_loss_backward = backward(
    poisson_nll_loss, constant=["target"], examples=[Example(2.0, [0.0], [3.0], gives=[-4.0])]
)


@_loss(
    [Sample(_SURE, Input((6,), fill=1), reduction="none").edge("large logits")],
    broadcasts=False,
    domain={"target": signs},
    examples=[Example([0.0, 200.0], [1.0, -1.0], reduction="none", gives=[log(2), 200.0])],
)
def soft_margin_loss(x: Value, target: Value, *, reduction: Reduction = "mean") -> Value:
    """log(1 + exp(-target x)), reduced."""
    _check_weights(x, target)
    return reduced(m.through(log1p_exp(-target * x), 1), reduction)


soft_margin_loss_backward = backward(
    soft_margin_loss, constant=["target"], examples=[Example(4.0, [log(3)], [1.0], gives=[-1.0])]
)


@_loss(
    [Sample(_SHAPE, _SHAPE, margin=2.5, reduction="none")],
    domain={"target": signs},
    open_points=f"{_OPEN} A target other than -1 and 1.",
    examples=[Example([3.0, 0.25, 2.0], [1.0, -1.0, -1.0], reduction="none", gives=[3, 0.75, 0])],
)
def hinge_embedding_loss(
    x: Value, target: Value, *, margin: float = 1.0, reduction: Reduction = "mean"
) -> Output:
    """x where target is 1 and max(0, margin - x) where it is -1, reduced."""
    result_shape(broadcast(x.shape, target.shape))
    losses = m.where(target == 1, x, m.maximum(margin - x, 0))
    return _reduced_unless(abs(target) != 1, losses, reduction)


@_loss(
    [Sample(_SHAPE, _SHAPE, _SHAPE, margin=1.5, reduction="none")],
    count=3,
    domain={"target": signs},
    examples=[Example([3.0, 3.0], [1.0, 1.0], [1.0, -1.0], margin=0.5, gives=1.25)],
)
def margin_ranking_loss(
    x1: Value, x2: Value, target: Value, *, margin: float = 0.0, reduction: Reduction = "mean"
) -> Value:
    """max(0, margin - target (x1 - x2)), reduced."""
    require(x1.ndim == x2.ndim == target.ndim, "the inputs must have the same rank")
    broadcast(x1.shape, x2.shape, target.shape)
    return reduced(m.maximum(margin - target * (x1 - x2), 0), reduction)
