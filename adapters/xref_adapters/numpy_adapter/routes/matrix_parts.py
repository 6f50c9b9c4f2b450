import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.matrix_parts import numpy_like
from xref_adapters.numpy_adapter.assignment import assigned

BINDINGS: Bindings = numpy_like(np, assigned)
