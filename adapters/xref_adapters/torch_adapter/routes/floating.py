import torch

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(torch, "isnan isinf isfinite isposinf isneginf signbit copysign"),
    **own(torch, "nan_to_num nextafter ldexp frexp"),
}
