import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.products import batched, of_ranks

BINDINGS: Bindings = {
    "matmul": np.matmul,
    "dot": of_ranks(np.dot, 1, 1),
    "vdot": of_ranks(np.vdot, 1, 1),
    "mv": of_ranks(np.matmul, 2, 1),
    "mm": of_ranks(np.matmul, 2, 2),
    "bmm": batched(np.matmul),
    "outer": np.linalg.outer,
    "kron": np.kron,
    "vecdot": np.linalg.vecdot,
    "cross": np.linalg.cross,
    "tensordot": np.linalg.tensordot,
    "trace": np.linalg.trace,
}
