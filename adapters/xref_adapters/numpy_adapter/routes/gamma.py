from xref.adapter import Bindings, composite
from xref_adapters.numpy_adapter.scipy_special import from_scipy

BINDINGS: Bindings = {
    "lgamma": composite(from_scipy("gammaln"), "it has none, so this is SciPy's"),
}
