import numpy as np

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "svd": np.linalg.svd,
}
