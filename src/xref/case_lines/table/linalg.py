"""Products, norms, solvers, factorisations and Fourier transforms."""

from typing import Any

from xref.case_lines.table.common import (
    Mapped,
    Rule,
    Rules,
    binary,
    each,
    listed,
    need,
    to,
    unary,
)
from xref.case_lines.table.reduction import along
from xref.case_lines.tensor import Tensor

_FIRST_AXIS_OF_THREE = 9


def _transposed(x: Tensor, flag: bool) -> Tensor:
    return x.swapped(-1, -2) if flag and x.ndim > 1 else x


def _matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Mapped:
    return to("matmul", _transposed(x, transpose_x), _transposed(y, transpose_y))


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Mapped:
    """Its weight is (inputs, outputs)."""
    need(weight.ndim == 2, "with a weight that is no matrix")
    return to("linear", x, weight.swapped(0, 1), bias)


def _tensordot(x: Tensor, y: Tensor, axes: Any = 2) -> Mapped:
    """The longer list of axes completes the shorter, and a contracted size of 1 is broadcast."""
    if isinstance(axes, int):
        if not 0 <= axes <= min(x.ndim, y.ndim):
            return to("tensordot", x, y, axes=axes)
        of_x, of_y = list(range(x.ndim - axes, x.ndim)), list(range(axes))
    else:
        need(not isinstance(axes, Tensor), "with a tensor for axes")
        lists = [axes] if not axes or isinstance(axes[0], int) else axes
        of_x, of_y = list(lists[0]), list(lists[1] if len(lists) > 1 else ())
        of_x, of_y = of_x + of_y[len(of_x) :], of_y + of_x[len(of_y) :]
    is_plain = [x.shape[n] for n in of_x] == [y.shape[n] for n in of_y]
    return to("tensordot" if is_plain else "broadcast_tensordot", x, y, axes=[of_x, of_y])


def _einsum(equation: str, *operands: Tensor) -> Mapped:
    equation = equation.lower().replace(" ", "")  # its letters have no case
    output = equation.partition("->")[2].replace(".", "")
    need(len(set(output)) == len(output), "with a subscript twice in the output")
    return to("einsum", list(operands), equation=equation)


def _inner(x: Tensor, y: Tensor) -> Mapped:
    if x.ndim and y.ndim:
        return to("tensordot", x, y, axes=[[x.ndim - 1], [y.ndim - 1]])
    return to("multiply", x, y)


def _dot(x: Tensor, y: Tensor) -> Mapped:
    if x.ndim == 2:
        need(x.shape == y.shape and "complex" not in x.dtype, "of such matrices")
        return to("vecdot", x, y)
    return to("dot", x, y)


def _vecdot(x: Tensor, y: Tensor, axis: int = -1) -> Mapped:
    need(x.ndim and x.ndim == y.ndim and x.shape[axis] == y.shape[axis], "along a broadcast axis")
    return to("vecdot", x, y, axis=axis)


def _cross(x: Tensor, y: Tensor, axis: int | None = _FIRST_AXIS_OF_THREE) -> Mapped:
    if axis in (None, _FIRST_AXIS_OF_THREE):
        axis = x.shape.index(3) if 3 in x.shape else -1
    return to("cross", x, y, axis=axis)


def _trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Mapped:
    last = [range(x.ndim)[axis1], range(x.ndim)[axis2]]
    order = (*(n for n in range(x.ndim) if n not in last), *last)
    return to("trace", Tensor(x.shape, x.dtype, x.place, order), offset=offset)


def _norm(x: Tensor, p: Any = None, axis: Any = None, keepdim: bool = False) -> Mapped:
    if isinstance(axis, list | tuple) and len(axis) == 2:
        return _matrix_norm(x, "fro" if p is None else p, axis, keepdim)
    need(axis is None or len(listed(axis)) == 1, "along so many axes")
    return along("vector_norm", x, axis, keepdim, ord=2 if p in (None, "fro") else p)


def _matrix_norm(x: Tensor, p: Any = "fro", axis: Any = (-2, -1), keepdim: bool = False) -> Mapped:
    if [range(x.ndim)[n] for n in axis] == [x.ndim - 2, x.ndim - 1]:
        return to("matrix_norm", x, ord=p, keepdims=keepdim)
    need(p == "fro", "of other axes than the last two")
    return along("vector_norm", x, axis, keepdim, ord=2)


def _solve(x: Tensor, y: Tensor, left: bool = True) -> Mapped:
    need(left, "from the right")
    return to("solve", x, y)


def _triangular_solve(
    x: Tensor, y: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Mapped:
    upper = upper != bool(transpose)
    return to(
        "solve_triangular", _transposed(x, transpose), y, upper=upper, unitriangular=unitriangular
    )


def _matrix_rank(x: Tensor, tol: Any = None, hermitian: bool = False) -> Mapped:
    need(tol is None and not hermitian, "with a tolerance, or of a Hermitian matrix")
    return to("matrix_rank", x)


def _pinv(x: Tensor, rcond: float = 1e-15, hermitian: bool = False) -> Mapped:
    need(not hermitian, "of a Hermitian matrix")
    return to("pinv", x, rtol=rcond)


def _qr(x: Tensor, mode: str = "reduced") -> Mapped:
    need(mode != "r", "without Q")
    return to("qr", x, mode=mode)


def _hermitian(op: str) -> Rule:
    def rule(x: Tensor, UPLO: str = "L") -> Mapped:
        need(UPLO in ("L", "U"), "with this UPLO")  # the seeded matrix has both triangles
        return to(op, x)

    return rule


def _along_an_axis(op: str) -> Rule:
    return lambda x, n=None, axis=-1, norm="backward": to(op, x, n=n, axis=axis, norm=norm)


def _over_two_axes(op: str) -> Rule:
    return lambda x, s=None, axes=(-2, -1), norm="backward": to(op, x, s=s, axes=axes, norm=norm)


def _over_axes(op: str) -> Rule:
    return lambda x, s=None, axes=None, norm="backward": to(op, x, s=s, axes=axes, norm=norm)


def _shift(op: str) -> Rule:
    return lambda x, axes=None: to(op, x, axes=axes)


_LINALG: Rules = {
    **each(unary, "inv det slogdet svdvals matrix_transpose"),
    **each(_hermitian, "eigh eigvalsh"),
    "norm": _norm,
    "matrix_norm": _matrix_norm,
    "vector_norm": lambda x, p=2.0, axis=None, keepdim=False: along(
        "vector_norm", x, axis, keepdim, ord=p
    ),
    "solve": _solve,
    "triangular_solve": _triangular_solve,
    "matrix_rank": _matrix_rank,
    "matrix_power": lambda x, n: to("matrix_power", x, n=n),
    "pinv": _pinv,
    "qr": _qr,
    "svd": lambda x, full_matrices=False: to("svd", x, full_matrices=full_matrices),
    "cholesky": lambda x, upper=False: to("cholesky", x, upper=upper),
}

_FFT: Rules = {
    **each(_along_an_axis, "fft ifft rfft irfft hfft ihfft"),
    **each(_over_two_axes, "fft2 ifft2 rfft2 irfft2"),
    **each(_over_axes, "fftn ifftn rfftn irfftn"),
    **each(_shift, "fftshift ifftshift"),
}

RULES: Rules = {
    **each(binary, "bmm kron"),
    "matmul": _matmul,
    "mm": lambda input, mat2: to("matmul", input, mat2),
    "mv": lambda x, vec: to("mv", x, vec),
    "dot": _dot,
    "inner": _inner,
    "outer": lambda x, y: to("outer", x.reshaped([x.size]), y.reshaped([y.size])),
    "vecdot": _vecdot,
    "cross": _cross,
    "trace": _trace,
    "tensordot": _tensordot,
    "einsum": _einsum,
    "addmm": lambda input, x, y, beta=1.0, alpha=1.0: to(
        "addmm", input, x, y, beta=beta, alpha=alpha
    ),
    "cdist": lambda x, y, p=2.0: to("cdist", x, y, p=p),
    "inverse": unary("inv"),
    "Tensor.norm": _norm,
    "nn.functional.linear": _linear,
    "nn.functional.bilinear": lambda x1, x2, weight, bias=None: to(
        "bilinear", x1, x2, weight, bias and bias.reshaped([bias.size])
    ),
    **{f"linalg.{name}": rule for name, rule in _LINALG.items()},
    **{f"fft.{name}": rule for name, rule in _FFT.items()},
}
