from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common.activation import only_with
from xref_adapters.onnxruntime_adapter.session import like, node, nodes, operand, reshape, run


def _elu(x: Any, *, alpha: float, scale: float, input_scale: float) -> Any:
    need(input_scale == 1)
    if scale == 1:
        return run("Elu", x, alpha=float(alpha))
    return run("Selu", x, alpha=float(alpha), gamma=float(scale))


def _prelu(x: Any, weight: Any) -> Any:
    need(weight.shape in ((), (1,), x.shape[1:2]))
    return run(
        "PRelu", x, reshape(weight, [weight.size, *[1] * (x.ndim - 2)] if x.ndim > 1 else [])
    )


def _without_nan(x: Any) -> Any:
    """ONNX defines these nodes as 0 wherever their comparisons fail, as they do for NaN."""
    need(not np.isnan(x).any())
    return x


def _shrink(x: Any, lambd: float, bias: float) -> Any:
    need(lambd >= 0)
    return run("Shrink", _without_nan(x), lambd=float(lambd), bias=float(bias))


def _threshold(x: Any, *, threshold: float, value: float) -> Any:
    need(value == 0)
    return run("ThresholdedRelu", _without_nan(x), alpha=float(threshold))


def _hardtanh(x: Any, *, min_val: float, max_val: float) -> Any:
    need(min_val <= max_val)  # Clip gives the other order a meaning
    return run("Clip", x, like(x, min_val), like(x, max_val))


BINDINGS: Bindings = {
    **nodes("Relu Sigmoid Softsign Mish Selu Gelu HardSwish Softmax Hardmax"),
    "log_softmax": node("LogSoftmax"),
    "softplus": only_with(node("Softplus"), beta=1, threshold=20),
    "silu": composite(
        lambda x, *, beta: run("Mul", x, run("Sigmoid", run("Mul", x, operand(x, beta))))
    ),
    "elu": _elu,
    "celu": lambda x, *, alpha: run("Celu", x, alpha=float(alpha)),
    "leaky_relu": lambda x, *, negative_slope: run("LeakyRelu", x, alpha=float(negative_slope)),
    "hardsigmoid": lambda x, *, alpha, beta: run(
        "HardSigmoid", x, alpha=float(alpha), beta=float(beta)
    ),
    "prelu": _prelu,
    "relu6": lambda x: _hardtanh(x, min_val=0, max_val=6),
    "hardtanh": _hardtanh,
    "threshold": _threshold,
    "hardshrink": lambda x, *, lambd: _shrink(x, lambd, 0),
    "softshrink": lambda x, *, lambd: _shrink(x, lambd, lambd),
}
