from jax.scipy import special

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = own(special, "beta betaln betainc", igamma="gammainc", igammac="gammaincc")
