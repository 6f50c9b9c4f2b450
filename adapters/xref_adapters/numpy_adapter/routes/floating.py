import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(np, "isnan isinf isfinite isposinf isneginf signbit copysign"),
    **own(np, "nan_to_num nextafter ldexp frexp"),
}
