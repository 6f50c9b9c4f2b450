"""Smooth activation functions."""

from functools import partial
from math import inf
from typing import Literal, TypeAlias

from xref.base.dtypes import INEXACT
from xref.ops.common.derivatives import at_most, with_slope, within_rounding
from xref.ops.special.error_functions import normal_density, normal_distribution
from xref.records.kinds import Kind
from xref.spec import Array, Example, Output, Value, backward, elementwise, m, require
from xref.spec.answer import Latitude
from xref.spec.operator import Convention

FAMILY = "activation"
Approximation: TypeAlias = Literal["none", "tanh"]

# Past this, a saturating factor is exactly 0 or 1 in any kernel, and its error stops growing.
_SATURATED = 64
_with_limits = partial(elementwise, nonfinite=Latitude.LIMIT)


def _slope_of_sigmoid(x: Value) -> Value:
    """The usual form is s (1 - s), which cancels on the right."""
    share = m.sigmoid(x)
    return m.through(share * m.sigmoid(-x), share)


def _complex_sigmoid(z: Value) -> Value:
    radius = m.exp(-abs(z.real))
    cosine, sine = radius * m.cos(z.imag), radius * m.sin(z.imag)
    norm = m.square(1 + cosine) + m.square(sine)
    return m.make_complex((cosine + m.where(z.real < 0, radius * radius, 1)) / norm, sine / norm)


def logistic(x: Value) -> Value:
    """The sigmoid of real numbers, with a gradient that admits the usual cancellation."""
    return with_slope(x, m.sigmoid, _slope_of_sigmoid)


@elementwise(
    dtypes=INEXACT,
    aliases=["expit", "logistic"],
    open_points="A complex input with an infinite or NaN part.",
    examples=[
        Example([0.0, 1.0, -inf, inf], gives=[0.5, 0.73105858, 0.0, 1.0]),
        Example([1j, -150 + 1.5j], of="complex64", gives=[0.5 + 0.27315124j, 0j]),
    ],
)
def sigmoid(x: Value) -> Value | Output:
    """1 / (1 + exp(-x))."""
    return Output(_complex_sigmoid(x), customary=~m.isfinite(x)) if x.is_complex else logistic(x)


def _softplus(x: Value) -> Value:
    """The textbook form takes the logarithm of a sum near 1."""
    return m.where(x > 0, x, 0) + m.through(m.log1p(m.exp(m.where(x > 0, -x, x))), 1)


def _softplus_up_to(x: Value, beta: float, threshold: float) -> Value:
    return m.where(beta * x > threshold, x, _softplus(beta * x) / beta)


def _slope_of_softplus(x: Value, *, beta: float, threshold: float) -> Value:
    return m.where(beta * x > threshold, 1, m.sigmoid(beta * x))


def _at_threshold(x: Value, *, beta: float, threshold: float) -> Array:
    return within_rounding(beta * x, threshold, threshold) & (abs(threshold) < inf)


def _unless_negligible(threshold: float) -> float:
    return inf if threshold >= 20 else threshold


_NO_THRESHOLD = "softplus stays smooth past a threshold that only guards against overflow"


@elementwise(
    variants=[{}, {"beta": 2.0, "threshold": 5.0}],
    conventions=[
        Convention(
            Kind.THRESHOLD,
            _NO_THRESHOLD,
            lambda x, *, beta, threshold: _softplus_up_to(x, beta, _unless_negligible(threshold)),
        )
    ],
    aliases=["softplus_v2"],
    open_points="Which side an input falls on within a rounding of the threshold. A beta of 0.",
    examples=[
        Example([0.0, -20.0, -inf], gives=[0.69314718, 2.0611536e-09, 0.0]),
        Example([0.5, 2.0], beta=2.0, threshold=3.0, gives=[0.65663084, 2.0]),
    ],
)
def softplus(x: Value, *, beta: float = 1.0, threshold: float = 20.0) -> Output:
    """log(1 + exp(beta x)) / beta, or x itself where beta x is above the threshold."""
    unfixed = _at_threshold(x, beta=beta, threshold=threshold) | (beta == 0)
    return Output(_softplus_up_to(x, beta, threshold), customary=unfixed)


@elementwise(examples=[Example([0.0, 20.0, -inf], gives=[-0.69314718, -2.0611536e-09, -inf])])
def logsigmoid(x: Value) -> Value:
    """The logarithm of sigmoid(x)."""
    return -_softplus(-x)


def _gated_by(x: Value, share: Value) -> Value:
    """x times a share that vanishes faster than x grows."""
    return m.where(m.isinf(x) & (share == 0), m.where(x < 0, -0.0, 0.0), x * share)


def _slope_of_gated(share: Value, rate: Value, terms: Value) -> Value:
    """The slope of x times `share`, where `rate` is x times the share's slope."""
    return m.through(share + m.where(m.isnan(rate), 0, rate), at_most(terms, _SATURATED))


def _swish(x: Value, beta: Value | float) -> Value:
    def slope(x: Value) -> Value:
        z = beta * x
        share = m.sigmoid(z)
        return _slope_of_gated(share, z * share * m.sigmoid(-z), z * share)

    return with_slope(x, lambda x: _gated_by(x, m.sigmoid(beta * x)), slope)


@_with_limits(
    variants=[{}, {"beta": 1.5}],
    aliases=["swish"],
    examples=[
        Example([1.0, -inf], gives=[0.73105858, -0.0]),
        Example([0.5], beta=2.0, gives=[0.36552929]),
    ],
)
def silu(x: Value, *, beta: float = 1.0) -> Value:
    """x sigmoid(beta x)."""
    return _swish(x, beta)


@_with_limits(aliases=["fast_gelu"], examples=[Example([1.0, -inf], gives=[0.84579577, -0.0])])
def quick_gelu(x: Value) -> Value:
    """x sigmoid(1.702 x)."""
    return _swish(x, m.lift(1702) / 1000)


def _cubic(x: Value, weight: int = 1) -> Value:
    """Twice the argument of tanh in gelu; with a weight of 3, x times the slope of that."""
    return 2 * m.sqrt(2 / m.pi()) * (x + m.lift(44715 * weight) / 10**6 * x * x * x)


@_with_limits(
    variants=[{}, {"approximate": "tanh"}],
    aliases=["gelu_v2"],
    examples=[
        Example([1.0, -6.25, -inf], gives=[0.84134475, -1.2826646e-09, -0.0]),
        Example([1.0], approximate="tanh", gives=[0.84119199]),
    ],
)
def gelu(x: Value, *, approximate: Approximation = "none") -> Value:
    """x times the normal distribution function of x, or with approximate="tanh",
    x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2."""

    def share(x: Value) -> Value:
        return m.sigmoid(_cubic(x)) if approximate == "tanh" else normal_distribution(x)

    def value(x: Value) -> Value:
        # The textbook forms add 1 to a term near -1.
        return m.through(_gated_by(x, share(x)), at_most(x / 2, _SATURATED))

    def slope(x: Value) -> Value:
        if approximate == "none":
            return _slope_of_gated(share(x), x * normal_density(x), m.lift(0.5))
        left, steepness = share(x), _cubic(x, 3)
        rate = steepness * left * m.sigmoid(-_cubic(x))
        return _slope_of_gated(left, rate, 0.5 + abs(steepness) / 4)

    return with_slope(x, value, slope)


def _share_of_mish(x: Value) -> Value:
    """tanh(softplus(x)), which is n / (n + 2) for n = e^x (e^x + 2)."""
    decay = m.exp(-abs(x))
    grown = m.where(x < 0, decay * (decay + 2), 1 + 2 * decay)
    return grown / (grown + m.where(x < 0, 2, 2 * decay * decay))


def _slope_of_mish(x: Value) -> Value:
    share = _share_of_mish(x)
    return _slope_of_gated(share, x * m.sigmoid(x) * (1 - share * share), 1 + abs(x))


@_with_limits(examples=[Example([1.0, -1.0, -inf], gives=[0.86509839, -0.30340146, -0.0])])
def mish(x: Value) -> Value:
    """x tanh(log(1 + exp(x)))."""
    return m.through(_gated_by(x, _share_of_mish(x)), at_most(x, _SATURATED))


@_with_limits(examples=[Example([1.0, -3.0, inf], gives=[0.5, -0.75, 1.0])])
def softsign(x: Value) -> Value:
    """x / (1 + |x|)."""
    return m.where(m.isinf(x), m.where(x < 0, -1, 1), x / (1 + abs(x)))


def _slope_of_softsign(x: Value) -> Value:
    """The quotient rule subtracts two terms of size 1 / (1 + |x|)."""
    inverse = 1 / (1 + abs(x))
    return m.through(inverse * inverse, 2 * inverse)


@elementwise(examples=[Example([1.0, 2**-20, -inf], gives=[0.23840584, 2**-60 / 3, -inf])])
def tanhshrink(x: Value) -> Value:
    """x - tanh(x)."""
    return x - m.tanh(x)


def _exponential_unit(x: Value, weight: Value | float, rate: Value | float) -> Value:
    """Kernels take exp(x) - 1, and rebuild the slope by adding 1 to that again."""

    def exponent(x: Value) -> Value:
        return m.where(x > 0, 0, x) * rate

    def value(x: Value) -> Value:
        return m.where(x > 0, x, weight * m.through(m.expm1(exponent(x)), 1))

    def slope(x: Value) -> Value:
        return m.where(x > 0, 1, m.through(m.exp(exponent(x)), 1) * weight * rate)

    return with_slope(x, value, slope)


@elementwise(
    variants=[{}, {"alpha": 0.5, "scale": 1.5, "input_scale": 2.0}],
    examples=[
        Example([2.0, -1.0, -inf], gives=[2.0, -0.63212056, -1.0]),
        Example([2.0, -0.5], alpha=3.0, scale=2.0, input_scale=2.0, gives=[4.0, -3.7927234]),
    ],
)
def elu(x: Value, *, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> Value:
    """scale times x where x is positive, and elsewhere times alpha (exp(input_scale x) - 1)."""
    return scale * _exponential_unit(x, alpha, input_scale)


@elementwise(
    variants=[{}, {"alpha": 1.5}],
    aliases=["celu_v2"],
    examples=[Example([2.0, -2.0], alpha=2.0, gives=[2.0, -1.2642411])],
)
def celu(x: Value, *, alpha: float = 1.0) -> Value:
    """x where x is positive, and elsewhere alpha (exp(x / alpha) - 1)."""
    require(alpha != 0, "alpha cannot be 0")
    return _exponential_unit(x, alpha, 1 / m.lift(alpha))


def _decimal(first: int, second: int) -> Value:
    """A constant from its leading digit with 15 decimals, and the next 15."""
    return (first + m.lift(second) / 10**15) / 10**15


@elementwise(examples=[Example([1.0, -1.0, -inf], gives=[1.0507010, -1.1113307, -1.7580993])])
def selu(x: Value) -> Value:
    """elu with alpha = 1.673263242354377284817042991671 and
    scale = 1.050700987355480493419334985294."""
    alpha = _decimal(1673263242354377, 284817042991671)
    return _decimal(1050700987355480, 493419334985294) * _exponential_unit(x, alpha, 1.0)


GRADIENTS = [
    backward(sigmoid, examples=[Example([2.0, 1.0], [0.0, 30.0], gives=[0.5, 9.357623e-14])]),
    backward(
        softplus,
        derivative=_slope_of_softplus,
        kinks=_at_threshold,
        conventions=[
            Convention(
                Kind.THRESHOLD,
                _NO_THRESHOLD,
                lambda grad, x, *, beta, threshold: (
                    grad * _slope_of_softplus(x, beta=beta, threshold=_unless_negligible(threshold))
                ),
            )
        ],
        aliases=["softplus_grad", "softplus_v2_grad"],
    ),
    backward(
        logsigmoid, derivative=lambda x: m.through(m.sigmoid(-x), 1), aliases=["logsigmoid_grad"]
    ),
    backward(silu, aliases=["silu_grad", "swish_backward"]),
    backward(quick_gelu, aliases=["fast_gelu_grad", "fast_gelu_backward"]),
    backward(gelu, aliases=["gelu_grad_v2", "gelu_backward_v2"]),
    backward(mish, derivative=_slope_of_mish, aliases=["mish_grad"]),
    backward(softsign, derivative=_slope_of_softsign, aliases=["softsign_grad"]),
    backward(tanhshrink, derivative=lambda x: m.through(m.square(m.tanh(x)), 1)),
    backward(
        elu, kinks=lambda x, *, alpha, scale, input_scale: (x == 0) & (alpha * input_scale != 1)
    ),
    backward(celu),
    backward(selu, kinks=lambda x: x == 0),
]
