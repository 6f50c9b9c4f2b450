import ml_dtypes

from xref.adapter import Bindings, composite
from xref_adapters.common.segments import routes
from xref_adapters.numpy_adapter.assignment import reduce_rows

# The limits that ml_dtypes gives cover bfloat16 and float8 as well as NumPy's own dtypes.
BINDINGS: Bindings = {
    name: composite(route) for name, route in routes(ml_dtypes, reduce_rows).items()
}
