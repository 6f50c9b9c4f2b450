from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.numpy_adapter.scipy_special import scipy_route, scipy_special


def _mvlgamma(x: Any, *, p: int) -> Any:
    return scipy_special().multigammaln(x.astype(np.float64), p)


BINDINGS: Bindings = {
    **{name: scipy_route(name) for name in ("gamma", "digamma", "zeta")},
    "lgamma": scipy_route("gammaln"),
    "polygamma": scipy_route(lambda x, *, n: scipy_special().polygamma(n, x)),
    "mvlgamma": scipy_route(_mvlgamma),
}
