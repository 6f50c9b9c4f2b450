from xref.adapter import Bindings
from xref_adapters.numpy_adapter.scipy_special import scipy_route

BINDINGS: Bindings = {
    **{name: scipy_route(name) for name in ("beta", "betaln", "betainc")},
    "igamma": scipy_route("gammainc"),
    "igammac": scipy_route("gammaincc"),
}
