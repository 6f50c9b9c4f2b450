from typing import Any

from mindspore import ops

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.activation import only_with
from xref_adapters.common.naming import own, renaming


def _with_floats(function: Compute) -> Compute:
    """Its float attributes refuse a Python integer."""
    return lambda x, **attrs: function(x, **{name: float(value) for name, value in attrs.items()})


def _prelu(x: Any, weight: Any) -> Any:
    need(weight.ndim <= 1)
    return ops.prelu(x, weight.reshape(weight.size))


BINDINGS: Bindings = {
    **own(ops, "sigmoid logsigmoid gelu mish softsign tanhshrink selu relu relu6 hardswish"),
    **own(ops, "glu softmax softmin log_softmax"),
    **{
        op: _with_floats(function)
        for op, function in own(ops, "softplus celu hardtanh hardshrink softshrink").items()
    },
    "silu": only_with(ops.silu, beta=1),
    "elu": only_with(_with_floats(ops.elu), scale=1, input_scale=1),
    "leaky_relu": renaming(ops.leaky_relu, negative_slope="alpha"),
    "threshold": lambda x, *, threshold, value: ops.threshold(x, threshold, value),
    "hardsigmoid": only_with(ops.hardsigmoid, alpha=1 / 6, beta=0.5),
    "prelu": _prelu,
    "logcumsumexp": only_with(ops.logcumsumexp, exclusive=False, reverse=False),
}
