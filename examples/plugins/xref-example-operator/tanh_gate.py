"""An operator of your own, with its gradient, and its routes in two of the frameworks."""

from xref.adapter import Routes, composite
from xref.spec import Example, Latitude, Value, backward, elementwise, m


@elementwise(nonfinite=Latitude.LIMIT, examples=[Example([0.0, 1.0], gives=[0.0, 0.7615942])])
def tanh_gate(x: Value, *, gain: float = 1.0) -> Value:
    """x times the hyperbolic tangent of gain * x."""
    return x * m.tanh(gain * x)


tanh_gate_backward = backward(tanh_gate)
routes = [Routes("numpy", f"{__name__}:in_numpy"), Routes("torch", f"{__name__}:in_torch")]


def in_numpy():
    import numpy as np

    return {"tanh_gate": composite(lambda x, *, gain: x * np.tanh(x.dtype.type(gain) * x))}


def in_torch():
    import torch

    return {"tanh_gate": composite(lambda x, *, gain: x * torch.tanh(gain * x))}
