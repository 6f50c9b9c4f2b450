"""MindSpore's routes for special functions."""

import mindspore
from mindspore import ops

from xref.adapter import Bindings
from xref_adapters.common.wrappers import own

BINDINGS: Bindings = {
    **own(ops, "sinc logit xlogy xdivy erf erfc erfinv"),
    **own(ops, "lgamma digamma mvlgamma zeta igamma igammac"),
    "polygamma": lambda x, *, n: ops.polygamma(mindspore.Tensor(n), x),
    **own(ops, "bessel_j0 bessel_j1 bessel_y0 bessel_y1"),
    **own(ops, i0="bessel_i0", i0e="bessel_i0e", i1="bessel_i1", i1e="bessel_i1e"),
    **own(ops, modified_bessel_k0="bessel_k0", scaled_modified_bessel_k0="bessel_k0e"),
    **own(ops, modified_bessel_k1="bessel_k1", scaled_modified_bessel_k1="bessel_k1e"),
}
