"""MindSpore's routes for products, solvers, factorisations and Fourier transforms."""

from mindspore import ops

from xref.adapter import Bindings
from xref_adapters.common.linalg import batched, of_ranks, transforms
from xref_adapters.common.wrappers import own

BINDINGS: Bindings = {
    **own(ops, "matmul mv outer kron addmm addmv addr baddbmm addbmm cholesky"),
    **own(ops, "det slogdet logdet matrix_power", inv="inverse"),
    **transforms(ops),
    "mm": of_ranks(ops.matmul, 2, 2),
    "bmm": batched(ops.bmm),
    "linear": ops.dense,
    "cdist": lambda x1, x2, *, p: ops.cdist(x1, x2, float(p)),
}
