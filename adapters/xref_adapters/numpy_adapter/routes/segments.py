from xref.adapter import Bindings, composite
from xref_adapters.common.segments import routes
from xref_adapters.numpy_adapter import limits
from xref_adapters.numpy_adapter.assignment import reduce_rows

BINDINGS: Bindings = {name: composite(route) for name, route in routes(limits, reduce_rows).items()}
