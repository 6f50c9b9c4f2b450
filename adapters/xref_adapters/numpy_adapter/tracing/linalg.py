"""The rules for products, for numpy.linalg and for numpy.fft."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from xref.base.graph import Symbol
from xref_adapters.common.tracing import Unsupported
from xref_adapters.numpy_adapter.tracing.stand_in import real
from xref_adapters.numpy_adapter.tracing.step import NumpyStep, Rule, only, plain


def _factors(step: NumpyStep, *arrays: Any) -> tuple[list[Symbol], str]:
    """A product of booleans is a count, cast back."""
    dtype = "int64" if step.dtype == "bool" else step.dtype
    return [step.tensor(x, dtype) for x in arrays], dtype


def _product(
    op: str, step: NumpyStep, a: Any, b: Any, *, dtype: Any = None, **attrs: Any
) -> Symbol:
    if not attrs.keys() <= {"axis", "axes"} or (op == "matmul" and attrs):
        raise Unsupported(f"with {', '.join(attrs)}")
    tensors, dtype = _factors(step, a, b)
    if op in ("outer", "vdot"):
        tensors = [*map(step.graph.flatten, tensors)]
    return step.graph.op(op, tensors, step.shape, dtype, **plain(attrs))


def _tensordot(step: NumpyStep, a: Any, b: Any, axes: Any = 2) -> Symbol:
    axes = plain(axes)
    axes = axes if isinstance(axes, int) else [np.ravel(side).astype(int) for side in axes]
    return _product("tensordot", step, a, b, axes=axes)


def _dot(step: NumpyStep, a: Any, b: Any, *, over_last_axes: bool = False) -> Symbol:
    ranks = np.ndim(real(a)), np.ndim(real(b))
    if 0 in ranks:
        return step.graph.elementwise("multiply", [step.operand(a), step.operand(b)], step.dtype)
    if ranks[1] <= (1 if over_last_axes else 2):
        return _product("matmul", step, a, b)
    return _tensordot(step, a, b, [[ranks[0] - 1], [ranks[1] - (1 if over_last_axes else 2)]])


def _einsum(
    step: NumpyStep, equation: Any, *operands: Any, optimize: Any = False, dtype: Any = None
) -> Symbol:
    if not isinstance(equation, str):
        raise Unsupported("with lists of axes")
    tensors, dtype = _factors(step, *operands)
    return step.graph.op("einsum", [tensors], step.shape, dtype, equation=equation.replace(" ", ""))


def _inexact(step: NumpyStep, x: Any) -> Symbol:
    """In the precision of the result, and complex if it was."""
    is_double = step.dtype in ("float64", "complex128", "int64")
    if np.iscomplexobj(real(x)):
        return step.tensor(x, "complex128" if is_double else "complex64")
    return step.tensor(x, "float64" if is_double else step.dtype.replace("complex64", "float32"))


def _of_matrix(op: str, step: NumpyStep, a: Any) -> Sequence[Symbol]:
    return step.emit_all(op, _inexact(step, a))


def _hermitian(op: str, step: NumpyStep, a: Any, UPLO: str = "L") -> Sequence[Symbol]:
    only("UPLO", UPLO, "L")
    return _of_matrix(op, step, a)


def _qr(step: NumpyStep, a: Any, mode: str = "reduced") -> Sequence[Symbol]:
    only("mode", mode, "reduced", "complete")
    return step.emit_all("qr", step.cast(a), mode=mode)


def _svd(
    step: NumpyStep, a: Any, full_matrices: Any = True, compute_uv: Any = True
) -> Sequence[Symbol]:
    if not compute_uv:
        return _of_matrix("svdvals", step, a)
    return step.emit_all("svd", step.cast(a), full_matrices=bool(full_matrices))


def _vector_norm(
    step: NumpyStep, x: Any, *, axis: Any = None, keepdims: Any = False, ord: Any = 2
) -> Symbol:
    attrs = {"axis": axis, "keepdims": bool(keepdims), "ord": ord}
    return step.emit("vector_norm", _inexact(step, x), **attrs)


def _norm(
    step: NumpyStep, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False
) -> Symbol:
    rank = np.ndim(real(x))
    axes = [n % rank for n in np.ravel(range(rank) if axis is None else plain(axis)).tolist()]
    if ord in (None, "fro") or len(axes) == 1:
        order = 2 if ord in (None, "fro") else ord
        return _vector_norm(step, x, axis=axis, keepdims=keepdims, ord=order)
    matrices = step.graph.permute(_inexact(step, x), [*sorted({*range(rank)} - {*axes}), *axes])
    return step.graph.op("matrix_norm", [matrices], matrices.shape[:-2], step.dtype, ord=plain(ord))


def _matrix_power(step: NumpyStep, a: Any, n: Any) -> Symbol:
    return step.emit("matrix_power", step.cast(a), n=n)


def _pinv(step: NumpyStep, a: Any, rcond: Any = 1e-15) -> Symbol:
    return step.emit("pinv", step.cast(a), rtol=rcond)


def _transformed(op: str, step: NumpyStep, a: Any, norm: Any, **attrs: Any) -> Symbol:
    x = _inexact(step, a)
    if not (op.startswith("rfft") or op == "ihfft" or "complex" in x.dtype):
        x = step.graph.cast(x, "complex128" if x.dtype == "float64" else "complex64")
    return step.emit(op, x, norm=norm or "backward", **attrs)


def _fft(
    op: str, step: NumpyStep, a: Any, n: Any = None, axis: Any = -1, norm: Any = None
) -> Symbol:
    return _transformed(op, step, a, norm, n=n, axis=axis)


def _fftn(
    op: str, step: NumpyStep, a: Any, s: Any = None, axes: Any = None, norm: Any = None
) -> Symbol:
    return _transformed(op, step, a, norm, s=s, axes=axes)


def _solve(step: NumpyStep, a: Any, b: Any) -> Symbol:
    return step.emit("solve", step.cast(a), step.cast(b))


RULES: dict[str, Rule] = {
    **{op: partial(_product, op) for op in ("matmul", "outer", "vdot", "vecdot", "kron", "cross")},
    "dot": lambda step, a, b: _dot(step, a, b),
    "inner": lambda step, a, b: _dot(step, a, b, over_last_axes=True),
    "tensordot": _tensordot,
    "einsum": _einsum,
    **{f"linalg.{op}": partial(_product, op) for op in ("matmul", "outer", "vecdot", "cross")},
    **{
        f"linalg.{op}": partial(_of_matrix, op)
        for op in ("cholesky", "det", "inv", "slogdet", "svdvals", "matrix_rank")
    },
    **{f"linalg.{op}": partial(_hermitian, op) for op in ("eigh", "eigvalsh")},
    "linalg.qr": _qr,
    "linalg.svd": _svd,
    "linalg.norm": _norm,
    "linalg.vector_norm": _vector_norm,
    "linalg.matrix_power": _matrix_power,
    "linalg.pinv": _pinv,
    "linalg.solve": _solve,
    **{f"fft.{op}": partial(_fft, op) for op in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")},
    **{
        f"fft.{op}{rank}": partial(_fftn, f"{op}{rank}")
        for op in ("fft", "ifft", "rfft", "irfft")
        for rank in "2n"
    },
}
