import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.indexing import routes
from xref_adapters.numpy_adapter.assignment import constant, update

BINDINGS: Bindings = routes(np, update, constant)
