import numpy as np

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(np, "sin cos tan sinh cosh tanh deg2rad rad2deg"),
    **own(np, asin="arcsin", acos="arccos", atan="arctan", atan2="arctan2"),
    **own(np, asinh="arcsinh", acosh="arccosh", atanh="arctanh"),
    "tanh_backward": composite(lambda grad, x: grad * (1 - np.tanh(x) ** 2), "it has no autodiff"),
}
