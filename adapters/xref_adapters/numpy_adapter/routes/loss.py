import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.loss import compositions
from xref_adapters.numpy_adapter.casting import like

BINDINGS: Bindings = compositions(np, lambda x: np.logaddexp(np.zeros_like(x), x), like)
