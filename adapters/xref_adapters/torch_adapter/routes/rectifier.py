import torch
import torch.nn.functional as F

from xref.adapter import Bindings, composite
from xref_adapters.common.activation import only_with

BINDINGS: Bindings = {
    "relu": torch.relu,
    "relu6": F.relu6,
    "hardtanh": F.hardtanh,
    "threshold": F.threshold,
    "leaky_relu": F.leaky_relu,
    "prelu": F.prelu,
    "hardshrink": F.hardshrink,
    "softshrink": F.softshrink,
    "hardsigmoid": [
        only_with(F.hardsigmoid, alpha=1 / 6, beta=0.5),
        composite(
            lambda x, *, alpha, beta: torch.clamp(alpha * x + beta, 0, 1),
            "its hardsigmoid has no attributes",
        ),
    ],
    "hardswish": F.hardswish,
}
