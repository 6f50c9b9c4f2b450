"""PyTorch's routes for products, solvers, factorisations and Fourier transforms."""

from typing import Any

import torch
import torch.nn.functional as F

from xref.adapter import Bindings, composite, need
from xref_adapters.common import linalg as shared
from xref_adapters.common.attributes import number
from xref_adapters.common.wrappers import own
from xref_adapters.torch_adapter.casting import dtype_named


def _vecdot(x: Any, y: Any, *, axis: int) -> Any:
    return torch.linalg.vecdot(x, y, dim=axis)


def _summed_products(x: Any, y: Any, *, axis: int) -> Any:
    shared.need_equal_vectors(x, y, axis)
    products = x.conj() * y
    return products.sum(axis, dtype=products.dtype)


def _trace(x: Any, *, offset: int) -> Any:
    need(x.ndim <= 2 and offset == 0)
    return torch.trace(x)


def _addr(x: Any, vec1: Any, vec2: Any, *, beta: float, alpha: float) -> Any:
    # Beside integers it refuses 2.0, which is only another spelling of 2.
    return torch.addr(x, vec1, vec2, beta=number(x, beta), alpha=number(x, alpha))


def _solve_for_matrices(x: Any, b: Any) -> Any:
    need(b.ndim >= 2 and b.shape == x.shape[:-1])
    return torch.linalg.solve(x, b[None])


BINDINGS: Bindings = {
    **own(torch, "matmul dot vdot mv mm bmm outer kron"),
    "vecdot": [_vecdot, composite(_summed_products, "torch.linalg.vecdot takes no integers")],
    "cross": lambda x, y, *, axis: torch.linalg.cross(x, y, dim=axis),
    "tensordot": lambda x, y, *, axes: torch.tensordot(x, y, axes),
    "broadcast_tensordot": lambda x, y, *, axes: torch.tensordot(x, y, axes),
    "trace": [
        _trace,
        composite(
            lambda x, *, offset: torch.linalg.diagonal(x, offset=offset).sum(-1),
            "torch.trace takes the main diagonal of one matrix",
        ),
    ],
    **own(torch, "addmm addmv baddbmm addbmm"),
    "addr": _addr,
    **own(F, "linear bilinear"),
    "einsum": shared.by_equation(torch.einsum),
    "cdist": torch.cdist,
    "pairwise_distance": lambda x1, x2, *, p, eps, keepdims: F.pairwise_distance(
        x1, x2, p, eps, keepdims
    ),
    "cosine_similarity": lambda x1, x2, *, axis, eps: F.cosine_similarity(x1, x2, axis, eps),
    **shared.solvers(torch),
    "solve": [
        torch.linalg.solve,
        composite(_solve_for_matrices, "to it, a b of this shape is a batch of vectors"),
    ],
    "logdet": torch.logdet,
    "solve_triangular": torch.linalg.solve_triangular,
    **shared.factorisations(torch.linalg),
    **own(torch.linalg, "matrix_rank pinv"),
    "matrix_norm": lambda x, *, keepdims, ord: torch.linalg.matrix_norm(
        x, shared.norm_order(ord), keepdim=keepdims
    ),
    **shared.transforms(torch.fft),
    "fftfreq": lambda *, n, d, dtype: torch.fft.fftfreq(n, d, dtype=dtype_named(dtype)),
    "rfftfreq": lambda *, n, d, dtype: torch.fft.rfftfreq(n, d, dtype=dtype_named(dtype)),
}
