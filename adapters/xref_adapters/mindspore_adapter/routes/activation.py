from typing import Any

from mindspore import ops

from xref.adapter import Bindings, need
from xref_adapters.common.activation import only_with
from xref_adapters.common.naming import own, renaming
from xref_adapters.common.scalars import number


def _hardtanh(x: Any, *, min_val: float, max_val: float) -> Any:
    # Beside a Python float, an integer tensor would pass through float32.
    return ops.hardtanh(x, number(x, min_val), number(x, max_val))


def _threshold(x: Any, *, threshold: float, value: float) -> Any:
    return ops.threshold(x, number(x, threshold), number(x, value))


def _prelu(x: Any, weight: Any) -> Any:
    need(weight.ndim <= 1)
    return ops.prelu(x, weight.reshape(weight.size))


BINDINGS: Bindings = {
    **own(ops, "sigmoid logsigmoid gelu mish softsign tanhshrink selu relu relu6 hardswish"),
    **own(ops, "glu softmax softmin log_softmax"),
    **own(ops, "softplus celu hardshrink softshrink"),
    "hardtanh": _hardtanh,
    "silu": only_with(ops.silu, beta=1),
    "elu": only_with(ops.elu, scale=1, input_scale=1),
    "leaky_relu": renaming(ops.leaky_relu, negative_slope="alpha"),
    "threshold": _threshold,
    "hardsigmoid": only_with(ops.hardsigmoid, alpha=1 / 6, beta=0.5),
    "prelu": _prelu,
    "logcumsumexp": only_with(ops.logcumsumexp, exclusive=False, reverse=False),
}
