import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.blocks import composites

BINDINGS: Bindings = composites(np, np.pad)
