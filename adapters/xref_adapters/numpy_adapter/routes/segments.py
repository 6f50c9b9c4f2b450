from xref.adapter import Bindings
from xref_adapters.common.naming import as_composites
from xref_adapters.common.segments import routes
from xref_adapters.numpy_adapter import limits
from xref_adapters.numpy_adapter.assignment import reduce_rows

BINDINGS: Bindings = as_composites(routes(limits, reduce_rows))
