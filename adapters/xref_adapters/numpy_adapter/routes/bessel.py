import numpy as np

from xref.adapter import Bindings
from xref_adapters.numpy_adapter.scipy_special import scipy_route, scipy_special

BINDINGS: Bindings = {
    "i0": [np.i0, scipy_route("i0")],
    **{name: scipy_route(name) for name in ("i1", "i0e", "i1e")},
    **{f"bessel_{name}": scipy_route(name) for name in ("j0", "j1", "y0", "y1")},
    **{f"modified_bessel_{name}": scipy_route(name) for name in ("k0", "k1")},
    **{f"scaled_modified_bessel_{name}": scipy_route(f"{name}e") for name in ("k0", "k1")},
    "spherical_bessel_j0": scipy_route(
        lambda x: scipy_special().spherical_jn(0, x.astype(np.float64))
    ),
}
