from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.numpy_adapter.scipy_special import scipy_route, scipy_special


def _i1(x: Any) -> Any:
    """SciPy's i1 overflows with exp(|x|), which is before its result does."""
    x = x.astype(np.float64, casting="same_kind")
    plain, root = scipy_special().i1(x), np.exp(np.abs(x) / 2)
    return np.where(np.isinf(plain) & np.isfinite(x), scipy_special().i1e(x) * root * root, plain)


BINDINGS: Bindings = {
    "i0": [np.i0, scipy_route("i0")],
    "i1": [scipy_route("i1"), scipy_route(_i1)],
    **{name: scipy_route(name) for name in ("i0e", "i1e")},
    **{f"bessel_{name}": scipy_route(name) for name in ("j0", "j1", "y0", "y1")},
    **{f"modified_bessel_{name}": scipy_route(name) for name in ("k0", "k1")},
    **{f"scaled_modified_bessel_{name}": scipy_route(f"{name}e") for name in ("k0", "k1")},
    "spherical_bessel_j0": scipy_route(
        lambda x: scipy_special().spherical_jn(0, x.astype(np.float64))
    ),
}
