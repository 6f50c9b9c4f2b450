import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.gathering import numpy_like

BINDINGS: Bindings = numpy_like(np)
