from typing import Any

from xref.adapter import Compute, need

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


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


def only_with(function: Compute, **fixed: Any) -> Compute:
    """The route for a function that lacks some attributes, and acts as if they had these values."""

    def route(*tensors: Any, **attrs: Any) -> Any:
        need(all(attrs.pop(name) == value for name, value in fixed.items()))
        return function(*tensors, **attrs)

    return route
