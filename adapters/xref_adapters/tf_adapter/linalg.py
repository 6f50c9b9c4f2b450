"""TensorFlow's routes for products, solvers, factorisations and Fourier transforms."""

import math
from collections.abc import Mapping
from functools import partial
from math import inf, prod
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common import linalg as shared
from xref_adapters.common.reduction import count_along
from xref_adapters.common.wrappers import native_if, only_with, own
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.reduction import low_order_norm


def _matmul(x: Any, y: Any) -> Any:
    """tf.matmul takes no vectors, so they become matrices for the call."""
    left, right = x[None] if x.shape.rank == 1 else x, y[:, None] if y.shape.rank == 1 else y
    added = [-2] * (x.shape.rank == 1) + [-1] * (y.shape.rank == 1)
    product = tf.matmul(left, right)
    return tf.squeeze(product, added) if added else product


def _vecdot(x: Any, y: Any, *, axis: int) -> Any:
    shared.need_equal_vectors(x, y, axis)
    rows, columns = xp.moveaxis(tf.math.conj(x), axis, -1), xp.moveaxis(y, axis, -1)
    return tf.matmul(rows[..., None, :], columns[..., None])[..., 0, 0]


def _cross(x: Any, y: Any, *, axis: int) -> Any:
    shared.need_equal_vectors(x, y, axis)
    shape = tf.broadcast_static_shape(x.shape, y.shape)
    vectors = (xp.moveaxis(tf.broadcast_to(t, shape), axis, -1) for t in (x, y))
    return xp.moveaxis(tf.linalg.cross(*vectors), -1, axis)


def _trace(x: Any, *, offset: int) -> Any:
    return tf.linalg.trace(x[..., max(-offset, 0) :, max(offset, 0) :] if offset else x)


def _vector_norm(x: Any, p: float, axis: int, keepdims: bool) -> Any:
    if p <= 0:
        return low_order_norm(x, ord=p, axis=axis, keepdims=keepdims)
    need(p < math.inf or count_along(x, axis))  # its largest of nothing is -inf
    return tf.norm(x, p, axis, keepdims)


def _solve(x: Any, b: Any) -> Any:
    if b.shape.rank == 1:
        return _solve(x, b[:, None])[..., 0]
    batch = tf.broadcast_static_shape(x.shape[:-2], b.shape[:-2])
    return tf.linalg.solve(*(tf.broadcast_to(t, batch + t.shape[-2:]) for t in (x, b)))


def _solve_triangular(x: Any, b: Any, *, upper: bool, left: bool, unitriangular: bool) -> Any:
    need(left and not unitriangular)
    return tf.linalg.triangular_solve(x, b, lower=not upper)


def _any_triangular(x: Any, b: Any, *, upper: bool, left: bool, unitriangular: bool) -> Any:
    need((unitriangular or not left) and min(x.shape.rank, b.shape.rank) >= 2)
    if unitriangular:
        x = tf.linalg.set_diag(x, tf.ones(x.shape[:-1], x.dtype))
    if left:
        return tf.linalg.triangular_solve(x, b, lower=not upper)
    adjoint = tf.linalg.triangular_solve(x, tf.linalg.adjoint(b), lower=not upper, adjoint=True)
    return tf.linalg.adjoint(adjoint)


def _slogdet(x: Any) -> Any:
    """The logarithm of a complex determinant's magnitude comes as a complex number."""
    sign, logarithm = tf.linalg.slogdet(x)
    return sign, tf.math.real(logarithm)


def _logdet(x: Any) -> Any:
    sign, logarithm = tf.linalg.slogdet(x)
    return tf.where(sign < 0, tf.constant(float("nan"), logarithm.dtype), logarithm)


def _matrix_power(x: Any, *, n: int) -> Any:
    need(x.shape.rank >= 2 and x.shape[-1] == x.shape[-2])
    if n == 0:
        return tf.eye(x.shape[-1], batch_shape=x.shape[:-2].as_list(), dtype=x.dtype)
    power = base = tf.linalg.inv(x) if n < 0 else x
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power @ base if bit == "1" else power @ power
    return power


def _svd(x: Any, *, full_matrices: bool) -> Any:
    s, u, v = tf.linalg.svd(x, full_matrices)
    return u, s, tf.linalg.adjoint(v)


def _cholesky(x: Any, *, upper: bool) -> Any:
    lower = tf.linalg.cholesky(x)
    return tf.linalg.adjoint(lower) if upper else lower


def _eigh(x: Any) -> Any:
    """The eigenvalues of a complex matrix come as complex numbers."""
    values, vectors = tf.linalg.eigh(x)
    return tf.math.real(values), vectors


def _counted_rank(x: Any, *, rtol: float | None) -> Any:
    need(rtol is not None and rtol >= 0)
    values = tf.linalg.svd(x, compute_uv=False)
    return tf.math.count_nonzero(values > values[..., :1] * rtol, -1)


_NORM_ORDERS = ("fro", 1, 2, inf)


def _matrix_norm(x: Any, *, keepdims: bool, ord: float | str) -> Any:
    """The norm of a complex matrix comes as a complex number."""
    need(shared.norm_order(ord) in _NORM_ORDERS)
    return tf.math.real(tf.norm(x, shared.norm_order(ord), (-2, -1), keepdims))


def _other_norm(x: Any, *, keepdims: bool, ord: float | str) -> Any:
    order = shared.norm_order(ord)
    need(order in ("nuc", -1, -2, -inf) and x.shape.rank >= 2)
    if order in ("nuc", -2):
        terms = tf.linalg.svd(x, compute_uv=False)
    else:
        terms = tf.reduce_sum(tf.abs(x), -2 if order == -1 else -1)
    norm = tf.reduce_sum(terms, -1) if order == "nuc" else tf.reduce_min(terms, -1)
    return norm[..., None, None] if keepdims else norm


# tf.signal transforms the last one to three axes, and only the inverse divides.
_FFT_KERNELS: Mapping[str, tuple[Compute, ...]] = {
    "fft": (tf.signal.fft, tf.signal.fft2d, tf.signal.fft3d),
    "ifft": (tf.signal.ifft, tf.signal.ifft2d, tf.signal.ifft3d),
    "rfft": (tf.signal.rfft, tf.signal.rfft2d, tf.signal.rfft3d),
    "irfft": (tf.signal.irfft, tf.signal.irfft2d, tf.signal.irfft3d),
}
_OPPOSITE_NORM = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _fft_lengths(kind: str, x: Any, s: Any, axes: Any) -> dict[int, int]:
    """The length of the full sequence along each transformed axis."""
    rank = x.shape.rank
    axes = range(-(rank if s is None else len(s)), 0) if axes is None else axes
    need(axes and all(-rank <= axis < rank for axis in axes))
    lengths = [x.shape[axis] for axis in axes]
    if kind == "irfft":
        lengths[-1] = 2 * (lengths[-1] - 1)
    if s is not None:
        need(len(s) == len(axes))
        lengths = [usual if n == -1 else n for usual, n in zip(lengths, s, strict=True)]
    by_axis = {axis % rank: n for axis, n in zip(axes, lengths, strict=True)}
    need(len(by_axis) == len(axes) and min(lengths) > 0)
    return by_axis


def _has_fft_kernel(kind: str, x: Any, lengths: dict[int, int], norm: str) -> bool:
    last = list(range(x.shape.rank - len(lengths), x.shape.rank))
    whole = "r" in kind or all(x.shape[axis] == n for axis, n in lengths.items())
    return len(lengths) <= 3 and list(lengths) == last and whole and norm == "backward"


def _by_kernel(kind: str, x: Any, sizes: list[int]) -> Any:
    kernel = _FFT_KERNELS[kind][len(sizes) - 1]
    if kind != "rfft" and x.dtype.is_floating:  # it would cast float64 to complex64
        x = tf.complex(x, tf.zeros_like(x))
    return kernel(x, sizes) if "r" in kind else kernel(x)


def _native_fft(kind: str, x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    lengths = _fft_lengths(kind, x, s, axes)
    need(_has_fft_kernel(kind, x, lengths, norm))
    return _by_kernel(kind, x, list(lengths.values()))


def _fft_along(kind: str, x: Any, axis: int, n: int) -> Any:
    x = xp.moveaxis(x, axis, -1)
    if "r" not in kind:
        x = x[..., :n]
        x = tf.concat([x, tf.zeros([*x.shape[:-1], n - x.shape[-1]], x.dtype)], -1)
    return xp.moveaxis(_by_kernel(kind, x, [n]), -1, axis)


def _axis_by_axis(kind: str, x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    lengths = _fft_lengths(kind, x, s, axes)
    *others, last = lengths
    for axis in [*others, last] if kind == "irfft" else [last, *others]:
        x = _fft_along(kind if axis == last else kind.replace("r", ""), x, axis, lengths[axis])
    power = {"backward": 0, "ortho": 0.5, "forward": 1}[norm] * (1 if kind[0] == "i" else -1)
    return x * prod(lengths.values()) ** power if power else x


def _composed_fft(kind: str, x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    need(not _has_fft_kernel(kind, x, _fft_lengths(kind, x, s, axes), norm))
    return _axis_by_axis(kind, x, s=s, axes=axes, norm=norm)


def _of_an_axis(compute: Compute, x: Any, *, n: int | None, axis: int, norm: str) -> Any:
    need(n != -1)
    return compute(x, s=None if n is None else [n], axes=[axis], norm=norm)


def _of_a_plane(compute: Compute, x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    return compute(x, s=s, axes=[-2, -1] if axes is None else axes, norm=norm)


def _fft_routes(kind: str, form: Compute | None = None) -> list[Compute | Route]:
    native, composed = (
        partial(form, partial(way, kind)) if form else partial(way, kind)
        for way in (_native_fft, _composed_fft)
    )
    return [native, composite(composed, "tf.signal has no other axes, lengths or norms")]


def _hfft(x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    return _axis_by_axis("irfft", tf.math.conj(x), s=s, axes=axes, norm=_OPPOSITE_NORM[norm])


def _ihfft(x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    return tf.math.conj(_axis_by_axis("rfft", x, s=s, axes=axes, norm=_OPPOSITE_NORM[norm]))


def _frequencies(cycles: Any, n: int, d: float, dtype: str) -> Any:
    need(n > 0 and tf.as_dtype(dtype).is_floating)
    # A long transform's n, and the counts, do not fit a narrow dtype.
    return tf.cast(tf.cast(cycles, tf.float64) / xp.asarray(n * d, tf.float64), dtype)


def _fftfreq(*, n: int, d: float, dtype: str) -> Any:
    return _frequencies((tf.range(n) + n // 2) % n - n // 2, n, d, dtype)


BINDINGS: Bindings = {
    "matmul": native_if(
        lambda x, y: 1 not in (x.shape.rank, y.shape.rank), _matmul, "its matmul takes no vectors"
    ),
    "dot": shared.of_ranks(lambda x, y: tf.tensordot(x, y, 1), 1, 1),
    "vdot": [
        shared.of_ranks(tf.experimental.numpy.vdot, 1, 1),
        composite(
            shared.of_ranks(lambda x, y: tf.tensordot(tf.math.conj(x), y, 1), 1, 1),
            "its NumPy API knows only NumPy's own dtypes",
        ),
    ],
    "mv": shared.of_ranks(tf.linalg.matvec, 2, 1),
    "mm": shared.of_ranks(tf.matmul, 2, 2),
    "bmm": shared.batched(tf.matmul),
    "outer": shared.of_ranks(tf.experimental.numpy.outer, 1, 1),
    "kron": tf.experimental.numpy.kron,
    "vecdot": composite(_vecdot),
    "cross": native_if(
        lambda x, y, *, axis: x.shape == y.shape, _cross, "its cross does not broadcast"
    ),
    "tensordot": tf.tensordot,
    "broadcast_tensordot": shared.broadcast_tensordot(xp, tf.tensordot),
    "trace": native_if(lambda x, *, offset: not offset, _trace, "its trace has no offset"),
    **shared.affine_products(xp, _matmul),
    "einsum": shared.by_equation(tf.einsum),
    **shared.distances(xp, _vector_norm),
    "solve": native_if(
        lambda x, b: b.shape.rank > 1 and x.shape[:-2] == b.shape[:-2],
        _solve,
        "its solve takes no vectors and does not broadcast",
    ),
    "solve_triangular": [
        _solve_triangular,
        composite(_any_triangular, "it solves from the left, and reads the diagonal"),
    ],
    **own(tf.linalg, "inv det"),
    "slogdet": _slogdet,
    "logdet": composite(_logdet, "tf.linalg.logdet is not NaN for every negative determinant"),
    "matrix_power": composite(_matrix_power),
    "svd": _svd,
    "svdvals": lambda x: tf.linalg.svd(x, compute_uv=False),
    "qr": lambda x, *, mode: tf.linalg.qr(x, full_matrices=mode == "complete"),
    "cholesky": _cholesky,
    "eigh": _eigh,
    "eigvalsh": lambda x: tf.math.real(tf.linalg.eigvalsh(x)),
    **own(tf.linalg, "eig eigvals"),
    "matrix_rank": [
        only_with(tf.linalg.matrix_rank, rtol=None),
        composite(_counted_rank, "its tolerance is not relative"),
    ],
    "pinv": lambda x, *, rtol: tf.linalg.pinv(x, rtol),
    "matrix_norm": [_matrix_norm, composite(_other_norm, "tf.norm lacks this order")],
    **{kind: _fft_routes(kind, _of_an_axis) for kind in _FFT_KERNELS},
    **{f"{kind}2": _fft_routes(kind, _of_a_plane) for kind in _FFT_KERNELS},
    **{f"{kind}n": _fft_routes(kind) for kind in _FFT_KERNELS},
    "hfft": composite(partial(_of_an_axis, _hfft)),
    "ihfft": composite(partial(_of_an_axis, _ihfft)),
    **own(tf.signal, "fftshift ifftshift"),
    "fftfreq": composite(_fftfreq),
    "rfftfreq": composite(lambda *, n, d, dtype: _frequencies(tf.range(n // 2 + 1), n, d, dtype)),
}
