import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.creation import numpy_like
from xref_adapters.numpy_adapter.casting import dtype_named

BINDINGS: Bindings = numpy_like(np, dtype_named)
