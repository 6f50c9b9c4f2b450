import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.indexing import routes
from xref_adapters.common.naming import as_composites
from xref_adapters.numpy_adapter.assignment import constant, update

_ROUTES = routes(np, update, constant)
BINDINGS: Bindings = {**as_composites(_ROUTES), "index_put": _ROUTES["index_put"]}
