"""Paddle's routes for products, solvers, factorisations and Fourier transforms."""

from typing import Any

import paddle
import paddle.nn.functional as F

from xref.adapter import Bindings, need
from xref_adapters.common.attributes import from_front
from xref_adapters.common.linalg import of_ranks, transforms
from xref_adapters.common.wrappers import only_with, own, renaming


def _cross(x: Any, y: Any, *, axis: int) -> Any:
    need(x.shape == y.shape and axis != 9)  # 9 is its way to say the first axis of size 3
    return paddle.cross(x, y, axis)


def _einsum(operands: list[Any], *, equation: str) -> Any:
    need(equation in (equation.lower(), equation.upper()))  # its letters have no case
    return paddle.einsum(equation, *operands)


def _tensordot(x: Any, y: Any, *, axes: Any) -> Any:
    need(isinstance(axes, int) or (len(axes) == 2 and len(axes[0]) == len(axes[1])))  # it adds some
    return paddle.tensordot(x, y, axes)


def _tensordot_of_equal_sizes(x: Any, y: Any, *, axes: Any) -> Any:
    of_x, of_y = (range(-axes, 0), range(axes)) if isinstance(axes, int) else (*axes, (), ())[:2]
    for i, j in zip(of_x, of_y, strict=False):
        sizes = {x.shape[from_front(i, x.ndim)], y.shape[from_front(j, y.ndim)]}
        need(len(sizes) == 1 or 1 not in sizes)  # it would broadcast
    return _tensordot(x, y, axes=axes)


def _linear(x: Any, weight: Any, bias: Any) -> Any:
    need(weight.ndim == 2)
    return F.linear(x, weight.T.contiguous(), bias)


def _slogdet(x: Any) -> Any:
    sign, logarithm = paddle.unbind(paddle.linalg.slogdet(x))
    # The two come in one tensor, which is complex if the sign is.
    return sign, paddle.real(logarithm) if paddle.is_complex(logarithm) else logarithm


BINDINGS: Bindings = {
    **own(paddle, "matmul mv bmm kron addmm baddbmm cdist"),
    **own(paddle.linalg, "solve inv det matrix_power svd svdvals qr cholesky eigh eigvalsh"),
    **transforms(paddle.fft),
    "dot": of_ranks(paddle.dot, 1, 1),
    "mm": of_ranks(paddle.mm, 2, 2),
    "outer": of_ranks(paddle.outer, 1, 1),
    "cross": _cross,
    "trace": lambda x, *, offset: paddle.trace(x, offset, -2, -1),
    "cosine_similarity": F.cosine_similarity,
    "tensordot": _tensordot_of_equal_sizes,
    "broadcast_tensordot": _tensordot,
    "linear": _linear,
    "matrix_norm": renaming(paddle.linalg.matrix_norm, ord="p", keepdims="keepdim"),
    "matrix_rank": only_with(paddle.linalg.matrix_rank, rtol=None),
    "einsum": _einsum,
    "slogdet": _slogdet,
    "solve_triangular": only_with(paddle.linalg.triangular_solve, left=True),
    "pairwise_distance": renaming(F.pairwise_distance, eps="epsilon", keepdims="keepdim"),
}
