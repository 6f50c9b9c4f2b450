import numpy as np

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "exp": np.exp,
    "log": np.log,
}
