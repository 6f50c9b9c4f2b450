import math

from jax.scipy import special

from xref.adapter import Bindings, composite

BINDINGS: Bindings = {
    **{
        name: getattr(special, name)
        for name in ("erf", "erfc", "erfcx", "erfinv", "ndtr", "log_ndtr", "ndtri", "dawsn")
        if hasattr(special, name)  # erfcx and dawsn are recent
    },
    "erfcinv": composite(lambda x: special.ndtri(x / 2) * -math.sqrt(0.5)),
}
