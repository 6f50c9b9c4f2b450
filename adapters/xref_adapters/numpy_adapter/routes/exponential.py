import numpy as np

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own
from xref_adapters.numpy_adapter.casting import like
from xref_adapters.numpy_adapter.scipy_special import scipy_route

BINDINGS: Bindings = {
    **own(np, "exp expm1 exp2 log log1p log2 log10 logaddexp logaddexp2"),
    "exp10": [scipy_route("exp10"), composite(lambda x: like(x, np.power(10.0, x)))],
}
