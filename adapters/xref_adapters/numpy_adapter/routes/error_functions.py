from xref.adapter import Bindings
from xref_adapters.numpy_adapter.scipy_special import scipy_route

BINDINGS: Bindings = {
    name: scipy_route(name)
    for name in ("erf", "erfc", "erfcx", "erfinv", "erfcinv", "ndtr", "log_ndtr", "ndtri", "dawsn")
}
