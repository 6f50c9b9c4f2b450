import math

from jax.scipy import special

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(special, "erf erfc erfcx erfinv ndtr log_ndtr ndtri dawsn"),
    "erfcinv": composite(lambda x: special.ndtri(x / 2) * -math.sqrt(0.5)),
}
