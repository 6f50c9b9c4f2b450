import numpy as np

from xref_adapters.common.linalg import factorisations

BINDINGS = factorisations(np.linalg)
