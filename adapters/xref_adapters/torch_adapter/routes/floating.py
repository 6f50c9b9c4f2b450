from typing import Any

import torch

from xref.adapter import Bindings, need
from xref_adapters.common.naming import own


def _ldexp(x: Any, exponent: Any) -> Any:
    need(not exponent.is_floating_point())  # it would be a fractional power, another operator
    return torch.ldexp(x, exponent)


BINDINGS: Bindings = {
    **own(torch, "isnan isinf isfinite isposinf isneginf signbit copysign"),
    **own(torch, "nan_to_num nextafter frexp"),
    "ldexp": _ldexp,
}
