"""NumPy's routes for special functions."""

from typing import Any

import numpy as np

from xref.adapter import Bindings, Route, composite
from xref_adapters.common.special import clamped_logit, xdivy
from xref_adapters.numpy_adapter.scipy_special import from_scipy, scipy_route, scipy_special


def _scipy_routes(names: str = "", **renamed: str) -> dict[str, Route]:
    """`names` lists the functions that bear the operator's name."""
    spellings = {name: name for name in names.split()} | renamed
    return {op: scipy_route(name) for op, name in spellings.items()}


def _mvlgamma(x: Any, *, p: int) -> Any:
    return scipy_special().multigammaln(x.astype(np.float64), p)


def _i1(x: Any) -> Any:
    """SciPy's i1 overflows with exp(|x|), which is before its result does."""
    x = x.astype(np.float64, casting="same_kind")
    plain, root = scipy_special().i1(x), np.exp(np.abs(x) / 2)
    return np.where(np.isinf(plain) & np.isfinite(x), scipy_special().i1e(x) * root * root, plain)


BINDINGS: Bindings = {
    "sinc": np.sinc,
    "logit": scipy_route(clamped_logit(np, from_scipy("logit"))),
    "xdivy": composite(xdivy(np)),
    **_scipy_routes("xlogy xlog1py entr expi exp1 spence"),
    **_scipy_routes("erf erfc erfcx erfinv erfcinv ndtr log_ndtr ndtri dawsn"),
    **_scipy_routes("gamma digamma zeta", lgamma="gammaln"),
    "polygamma": scipy_route(lambda x, *, n: scipy_special().polygamma(n, x)),
    "mvlgamma": scipy_route(_mvlgamma),
    **_scipy_routes("beta betaln betainc", igamma="gammainc", igammac="gammaincc"),
    "i0": [np.i0, scipy_route("i0")],
    "i1": [scipy_route("i1"), scipy_route(_i1)],
    **_scipy_routes("i0e i1e", bessel_j0="j0", bessel_j1="j1", bessel_y0="y0", bessel_y1="y1"),
    **_scipy_routes(modified_bessel_k0="k0", scaled_modified_bessel_k0="k0e"),
    **_scipy_routes(modified_bessel_k1="k1", scaled_modified_bessel_k1="k1e"),
    "spherical_bessel_j0": scipy_route(
        lambda x: scipy_special().spherical_jn(0, x.astype(np.float64))
    ),
}
