"""Activations, softmax and their gradients, composed of elementwise steps."""

from typing import Any

from xref.adapter import Compute, Route, composite, need
from xref_adapters.common.wrappers import only_with


def smooth_activations(
    xp: Any, sigmoid: Compute, softplus: Compute, expm1: Compute
) -> dict[str, Compute]:
    """Compositions, given the framework's sigmoid, log(1 + exp(x)) and exp(x) - 1."""

    def elu(x: Any, *, alpha: float, scale: float, input_scale: float) -> Any:
        left = xp.where(x > 0, xp.zeros_like(x), x)
        return scale * xp.where(x > 0, x, alpha * expm1(input_scale * left))

    def celu(x: Any, *, alpha: float) -> Any:
        need(alpha != 0)
        return elu(x, alpha=alpha, scale=1.0, input_scale=1 / alpha)

    def scaled_softplus(x: Any, *, beta: float, threshold: float) -> Any:
        return xp.where(beta * x > threshold, x, softplus(beta * x) / beta)

    return {
        "elu": elu,
        "celu": celu,
        "softplus": scaled_softplus,
        "silu": lambda x, *, beta: x * sigmoid(beta * x),
        "quick_gelu": lambda x: x * sigmoid(1.702 * x),
        "mish": lambda x: x * xp.tanh(softplus(x)),
        "tanhshrink": lambda x: x - xp.tanh(x),
    }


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


def gated_units(sigmoid: Compute, silu: Compute, gelu: Compute, relu: Compute) -> dict[str, Route]:
    def unit(activation: Compute, gate: int = 0) -> Route:
        def route(x: Any, *, axis: int, **attrs: Any) -> Any:
            rank = len(x.shape)
            need(-rank <= axis < rank and x.shape[axis] % 2 == 0)
            before, half = (slice(None),) * (axis % rank), x.shape[axis] // 2
            halves = x[(*before, slice(half))], x[(*before, slice(half, None))]
            return activation(halves[gate], **attrs) * halves[1 - gate]

        return composite(route)

    return {"glu": unit(sigmoid, 1), "swiglu": unit(silu), "geglu": unit(gelu), "reglu": unit(relu)}


def hardmax(xp: Any) -> Compute:
    def route(x: Any, *, axis: int) -> Any:
        rank = len(x.shape)
        need(-rank <= axis < rank)
        if 0 in tuple(x.shape):
            return x
        positions = xp.reshape(xp.arange(x.shape[axis]), (-1, *[1] * (rank - axis % rank - 1)))
        chosen = positions == xp.expand_dims(xp.argmax(x, axis), axis)
        return xp.where(chosen, xp.ones_like(x), xp.zeros_like(x))

    return route


def in_any_direction(xp: Any, scan: Compute) -> Compute:
    """logcumsumexp with `exclusive` and `reverse`, from `scan(x, axis)`, which has neither."""

    def route(x: Any, *, axis: int, exclusive: bool, reverse: bool) -> Any:
        need(-x.ndim <= axis < x.ndim)
        totals = scan(xp.flip(x, (axis,)) if reverse else x, axis % x.ndim)
        if exclusive:
            before = (slice(None),) * (axis % x.ndim)
            nothing = xp.full_like(totals[(*before, slice(1))], -float("inf"))
            totals = xp.concatenate([nothing, totals[(*before, slice(-1))]], axis)
        return xp.flip(totals, (axis,)) if reverse else totals

    return route


def running_logsumexp(xp: Any, scan: Compute) -> list[Compute | Route]:
    return [
        only_with(lambda x, *, axis: scan(x, axis), exclusive=False, reverse=False),
        composite(in_any_direction(xp, scan), "its own runs one way only"),
    ]


# Only whole constants: a Python float would widen bfloat16 in NumPy.
OUTPUT_GRADIENTS = {
    "tanh_grad": composite(lambda y, dy: dy * (1 - y * y)),
    "sigmoid_grad": composite(lambda y, dy: dy * y * (1 - y)),
    "sqrt_grad": composite(lambda y, dy: dy / 2 / y),
    "rsqrt_grad": composite(lambda y, dy: -dy / 2 * y * y * y),
    "reciprocal_grad": composite(lambda y, dy: -dy * y * y),
}
