import numpy as np

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import number
from xref_adapters.numpy_adapter.casting import like

BINDINGS: Bindings = {
    **own(np, "sqrt cbrt hypot", pow="power"),
    "pow_scalar": lambda x, *, exponent: like(x, x ** number(x, exponent)),
    "rsqrt": composite(lambda x: 1 / np.sqrt(x)),
}
