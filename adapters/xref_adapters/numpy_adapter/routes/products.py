import numpy as np

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "matmul": np.matmul,
}
