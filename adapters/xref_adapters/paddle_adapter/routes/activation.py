from typing import Any

import paddle
import paddle.nn.functional as F

from xref.adapter import Bindings, need
from xref_adapters.common.activation import only_with
from xref_adapters.common.naming import own, renaming


def _hardtanh(x: Any, *, min_val: float, max_val: float) -> Any:
    return F.hardtanh(x, float(min_val), float(max_val))


def _prelu(x: Any, weight: Any) -> Any:
    need(weight.ndim <= 1)
    return F.prelu(x, weight.reshape([weight.size]))


BINDINGS: Bindings = {
    **own(F, "sigmoid softplus mish softsign tanhshrink celu selu", logsigmoid="log_sigmoid"),
    **own(F, "relu relu6 leaky_relu hardswish glu softmax log_softmax"),
    "silu": only_with(F.silu, beta=1),
    "gelu": lambda x, *, approximate: F.gelu(x, approximate == "tanh"),
    "elu": only_with(F.elu, scale=1, input_scale=1),
    "hardtanh": _hardtanh,
    "threshold": F.thresholded_relu,
    "prelu": _prelu,
    "hardshrink": renaming(F.hardshrink, lambd="threshold"),
    "softshrink": renaming(F.softshrink, lambd="threshold"),
    "hardsigmoid": renaming(F.hardsigmoid, alpha="slope", beta="offset"),
    "logcumsumexp": only_with(paddle.logcumsumexp, exclusive=False, reverse=False),
}
