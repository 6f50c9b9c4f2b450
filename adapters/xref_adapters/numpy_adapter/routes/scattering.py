import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.naming import as_composites
from xref_adapters.common.scattering import routes
from xref_adapters.numpy_adapter.assignment import update

BINDINGS: Bindings = as_composites(routes(np, update))
