import numpy as np

from xref_adapters.common.linalg import spectral_functions

BINDINGS = spectral_functions(np.linalg)
