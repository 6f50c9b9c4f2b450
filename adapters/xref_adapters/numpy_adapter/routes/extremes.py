import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.extremes import extremes

BINDINGS: Bindings = extremes(np, np.argmax, np.argmin)
