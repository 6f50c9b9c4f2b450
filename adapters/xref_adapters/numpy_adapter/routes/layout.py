import numpy as np

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "broadcast_to": lambda x, *, shape: np.broadcast_to(x, shape),
}
