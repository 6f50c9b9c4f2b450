import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.layout import numpy_like

BINDINGS: Bindings = numpy_like(np)
