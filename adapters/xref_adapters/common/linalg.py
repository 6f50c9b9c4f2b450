"""Shared routes for products, solvers, factorisations and Fourier transforms."""

import math
from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common import attributes
from xref_adapters.common.attributes import is_whole
from xref_adapters.common.stability import in_float32, is_float, magnitude, scaled_norm
from xref_adapters.common.wrappers import own


def of_ranks(compute: Compute, *ranks: int) -> Compute:
    """`compute` for operands of these ranks. For others it means another operator."""

    def restricted(*tensors: Any) -> Any:
        need(tuple(len(tensor.shape) for tensor in tensors) == ranks)
        return compute(*tensors)

    return restricted


def batched(matmul: Compute) -> Compute:
    def bmm(x: Any, y: Any) -> Any:
        need(len(x.shape) == len(y.shape) == 3 and x.shape[0] == y.shape[0])
        return matmul(x, y)

    return bmm


def need_equal_vectors(x: Any, y: Any, axis: int) -> None:
    """A product of elements would broadcast a vector of one element."""
    need(all(-len(t.shape) <= axis < len(t.shape) for t in (x, y)))
    need(x.shape[axis] == y.shape[axis] and (axis < 0 or len(x.shape) == len(y.shape)))


def by_equation(einsum: Compute) -> Compute:
    return lambda operands, *, equation: einsum(equation, *operands)


def _plus(product: Any, addend: Any) -> Any:
    if addend is None:
        return product
    total = product + addend
    need(tuple(total.shape) == tuple(product.shape))  # only the addend may broadcast
    return total


def _times(xp: Any, factor: float, x: Any) -> Any:
    if "int" in x.dtype.name:  # the product wraps, so the factor may
        need(factor % 1 == 0 and abs(factor) < 2**63)
        factor = np.int64(factor).astype(x.dtype.name).item()
    return x if factor == 1 else x * xp.asarray(factor, x.dtype)


def _scaled_sum(
    xp: Any, multiply: Compute, x: Any, a: Any, b: Any, *, beta: float, alpha: float
) -> Any:
    addend = _times(xp, beta, x) if beta else xp.zeros_like(x)
    return _plus(_times(xp, alpha, multiply(a, b)), addend)


def _linear(xp: Any, matmul: Compute, x: Any, weight: Any, bias: Any) -> Any:
    need(len(weight.shape) in (1, 2))
    return _plus(matmul(x, xp.transpose(weight)), bias)


def _bilinear(xp: Any, matmul: Compute, x1: Any, x2: Any, weight: Any, bias: Any) -> Any:
    need(len(x1.shape) and len(x2.shape) and tuple(x1.shape[:-1]) == tuple(x2.shape[:-1]))
    need(tuple(weight.shape[1:]) == (x1.shape[-1], x2.shape[-1]))
    need(bias is None or tuple(bias.shape) == tuple(weight.shape[:1]))
    terms = x1.shape[-1] * x2.shape[-1]
    pairs = xp.reshape(x1[..., :, None] * x2[..., None, :], (*x1.shape[:-1], terms))
    return _linear(xp, matmul, pairs, xp.reshape(weight, (weight.shape[0], terms)), bias)


def affine_products(xp: Any, matmul: Compute) -> Bindings:
    def summed_bmm(a: Any, b: Any) -> Any:
        need(a.shape[0] == b.shape[0] and a.shape[2] == b.shape[1])
        count, rows, inner = a.shape
        left = xp.reshape(xp.moveaxis(a, 0, 1), (rows, count * inner))
        return matmul(left, xp.reshape(b, (count * inner, b.shape[2])))

    products = {
        "addmm": of_ranks(matmul, 2, 2),
        "addmv": of_ranks(matmul, 2, 1),
        "addr": of_ranks(lambda a, b: a[:, None] * b, 1, 1),
        "baddbmm": batched(matmul),
        "addbmm": of_ranks(summed_bmm, 3, 3),
    }
    return {
        **{
            name: composite(in_float32(xp, partial(_scaled_sum, xp, f)))
            for name, f in products.items()
        },
        "linear": composite(in_float32(xp, partial(_linear, xp, matmul))),
        "bilinear": composite(in_float32(xp, partial(_bilinear, xp, matmul))),
    }


def _cdist(norm: Compute, x1: Any, x2: Any, *, p: float) -> Any:
    need(min(len(x1.shape), len(x2.shape)) >= 2 and x1.shape[-1] == x2.shape[-1] and p >= 0)
    return norm(x1[..., :, None, :] - x2[..., None, :, :], p, -1, False)


def _pairwise_distance(
    xp: Any, norm: Compute, x1: Any, x2: Any, *, p: float, eps: float, keepdims: bool
) -> Any:
    difference = x1 - x2
    need(len(difference.shape) and not is_whole(difference))  # an integer would truncate eps
    need(not math.isnan(p) and (difference.shape[-1] or 0 <= p < math.inf))
    return norm(difference + xp.asarray(eps, difference.dtype), p, -1, keepdims)


def _cosine_similarity(xp: Any, norm: Compute, x1: Any, x2: Any, *, axis: int, eps: float) -> Any:
    def direction(x: Any, other: Any) -> Any:
        if tuple(x.shape) != tuple(other.shape):
            x = x + xp.zeros_like(other)  # broadcasts
        unit = magnitude(xp, x, axis, least=eps) if is_float(x) else 1
        length = norm(x / unit, 2, axis, True)
        return x / unit / xp.maximum(length, xp.asarray(eps, length.dtype) / unit)

    need(eps >= 0 and (len(x1.shape) or len(x2.shape)) and not is_whole(x1))
    return xp.sum(direction(x1, x2) * direction(x2, x1), axis)


def distances(xp: Any, norm: Compute) -> Bindings:
    """`norm(x, ord, axis, keepdims)` is the framework's norm of vectors."""
    scaled = partial(scaled_norm, xp, norm)
    computes = {
        "cdist": partial(_cdist, scaled),
        "pairwise_distance": partial(_pairwise_distance, xp, scaled),
        "cosine_similarity": partial(_cosine_similarity, xp, norm),
    }
    return {name: composite(in_float32(xp, compute)) for name, compute in computes.items()}


def norm_order(order: float | str) -> float | str:
    """Frameworks look a matrix norm's order up among integers, infinities and two words."""
    if order in ("fro", "nuc"):
        return order
    number = float(order)
    return int(number) if number.is_integer() else number


def _logdet(xp: Any, x: Any) -> Any:
    sign, logarithm = xp.linalg.slogdet(x)
    return xp.where(sign < 0, float("nan"), logarithm)


def solvers(xp: Any) -> Bindings:
    return {
        **own(xp.linalg, "solve inv det slogdet matrix_power"),
        "logdet": composite(partial(_logdet, xp)),
    }


def factorisations(linalg: Any) -> Bindings:
    names = ("svd", "svdvals", "qr", "cholesky", "eigh", "eigvalsh", "eig", "eigvals")
    return {name: getattr(linalg, name) for name in names}


def _of_matrices(compute: Compute) -> Compute:
    """`compute` for stacks of matrices. For a vector it means another operator."""

    def restricted(x: Any, **attrs: Any) -> Any:
        need(len(x.shape) >= 2)
        return compute(x, **attrs)

    return restricted


def _along_an_axis(transform: Compute) -> Compute:
    return lambda x, *, n, axis, norm: transform(x, n, axis, norm)


def _over_axes(transform: Compute, usual: tuple[int, ...] | None = None) -> Compute:
    return lambda x, *, s, axes, norm: transform(x, s, usual if axes is None else axes, norm)


def _shifting(shift: Compute) -> Compute:
    return lambda x, *, axes: shift(x, attributes.axes(axes))


def transforms(fft: Any) -> Bindings:
    """Routes through an `fft` namespace that takes NumPy's arguments in NumPy's order."""
    fast = ("fft", "ifft", "rfft", "irfft")
    return {
        **{name: _along_an_axis(getattr(fft, name)) for name in (*fast, "hfft", "ihfft")},
        **{f"{name}n": _over_axes(getattr(fft, f"{name}n")) for name in fast},
        **{f"{name}2": _over_axes(getattr(fft, f"{name}2"), (-2, -1)) for name in fast},
        "fftshift": _shifting(fft.fftshift),
        "ifftshift": _shifting(fft.ifftshift),
    }


def broadcast_tensordot(xp: Any, tensordot: Compute) -> Route:
    def summed(x: Any, axis: int) -> Any:
        wide = xp.astype(x, "float32") if x.dtype.name.endswith("float16") else x
        return xp.astype(xp.sum(wide, axis, keepdims=True), x.dtype)

    def route(x: Any, y: Any, *, axes: Any) -> Any:
        of_x, of_y = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
        for i, j in zip(of_x, of_y, strict=False):
            i, j = attributes.from_front(i, len(x.shape)), attributes.from_front(j, len(y.shape))
            if x.shape[i] != y.shape[j] and 1 in (x.shape[i], y.shape[j]):
                x, y = (x, summed(y, j)) if x.shape[i] == 1 else (summed(x, i), y)
        return tensordot(x, y, axes)

    return composite(route, "its tensordot does not broadcast")


def numpy_like(xp: Any) -> Bindings:
    linalg = xp.linalg
    return {
        "matmul": xp.matmul,
        "dot": of_ranks(xp.dot, 1, 1),
        "vdot": of_ranks(xp.vdot, 1, 1),
        "mv": of_ranks(xp.matmul, 2, 1),
        "mm": of_ranks(xp.matmul, 2, 2),
        "bmm": batched(xp.matmul),
        "kron": xp.kron,
        "outer": linalg.outer,
        "vecdot": linalg.vecdot,
        "cross": linalg.cross,
        "tensordot": linalg.tensordot,
        "broadcast_tensordot": broadcast_tensordot(xp, xp.tensordot),
        "trace": linalg.trace,
        "einsum": by_equation(xp.einsum),
        **solvers(xp),
        **factorisations(linalg),
        "matrix_rank": _of_matrices(linalg.matrix_rank),
        "pinv": linalg.pinv,
        "matrix_norm": lambda x, *, keepdims, ord: linalg.matrix_norm(
            x, keepdims=keepdims, ord=norm_order(ord)
        ),
        **transforms(xp.fft),
    }
