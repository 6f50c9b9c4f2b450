import torch
import torch.nn.functional as F

from xref.adapter import Bindings, composite
from xref_adapters.common.activation import only_with, smooth_activations

_SHARED = smooth_activations(torch, torch.sigmoid, F.softplus, torch.expm1)

BINDINGS: Bindings = {
    "sigmoid": torch.sigmoid,
    "softplus": F.softplus,
    "logsigmoid": F.logsigmoid,
    "silu": [only_with(F.silu, beta=1), composite(_SHARED["silu"], "its silu has no beta")],
    "quick_gelu": composite(_SHARED["quick_gelu"]),
    "gelu": F.gelu,
    "mish": F.mish,
    "softsign": F.softsign,
    "tanhshrink": F.tanhshrink,
    "elu": lambda x, *, alpha, scale, input_scale: torch.ops.aten.elu(x, alpha, scale, input_scale),
    "celu": F.celu,
    "selu": F.selu,
}
