"""Products, distances, factorisations and Fourier transforms."""

from typing import Any

from xref_adapters.common.tracing import (
    is_inexact,
)
from xref_adapters.torch_adapter.tracing.aten.call import (
    Call,
    Rule,
    Rules,
    direct,
    each,
    in_result_dtype,
    unpromoted,
)
from xref_adapters.torch_adapter.tracing.builder import with_size

# ATen's own transforms number the scalings: by 1, by 1 / sqrt(n) and by 1 / n.
_FORWARD_NORMS = ("backward", "ortho", "forward")


def _tensordot(call: Call) -> Any:
    axes = [call["dims_self"], call["dims_other"]]
    x, y = call["self"], call["other"]
    if any(x.shape[i] != y.shape[j] for i, j in zip(*axes, strict=True)):
        return NotImplemented  # it broadcasts
    return call.node("tensordot", [x, y], axes=axes)


def _affine(op: str, factors: str) -> Rule:
    rule = in_result_dtype(op, f"self {factors}", "beta alpha")
    return lambda call: (
        NotImplemented if isinstance(call["beta"] + call["alpha"], complex) else rule(call)
    )


def _grouped_mm(call: Call) -> Any:
    x, weight, offsets = call["self"], call["mat2"], call["offs"]
    if (len(x.shape), len(weight.shape)) != (2, 3) or not offsets or call["bias"]:
        return NotImplemented
    return call.node("grouped_matmul", [*call.operand([x, weight]), offsets])


def _pdist(call: Call) -> Any:
    """The part of `cdist` above the diagonal, row by row."""
    graph, x = call.graph, call.x
    count = x.shape[0]
    if count < 2:
        return graph.full(0, call.dtype, call.shape)
    (square,) = graph.call("cdist", [x, x], {"p": call["p"]}, ((count, count), x.dtype))
    flat = graph.reshape(square, [count * count])
    rows = [graph.narrow(flat, 0, n * count + n + 1, count - n - 1) for n in range(count - 1)]
    return graph.concat(rows, 0)


def _solve(call: Call) -> Any:
    x, b = call["A"], call["B"]
    if not call["left"]:
        return NotImplemented
    if len(b.shape) == 1 or b.shape != x.shape[:-1]:
        return call.node("solve", [x, b])
    columns = call.graph.reshape(b, (*b.shape, 1))  # to PyTorch this b is a batch of vectors
    (solved,) = call.graph.call("solve", [x, columns], {}, (columns.shape, b.dtype))
    return call.graph.reshape(solved, call.shape)


def _from_triangle(op: str) -> Rule:
    """PyTorch reads one triangle of a matrix that the catalogue takes whole."""

    def rule(call: Call) -> Any:
        graph, x = call.graph, call.x
        upper = call["upper"] or call["UPLO"] == "U"
        half, side = ("triu", 1) if upper else ("tril", -1)
        rank = len(x.shape)
        mirror = graph.permute(graph.apply(half, x, k=side), [*range(rank - 2), -1, -2])
        if "complex" in x.dtype:
            mirror = graph.apply("conj", mirror)
        whole = graph.apply("add", graph.apply(half, x), mirror)
        return call.nodes(op, [whole], **call.attrs("upper"))

    return rule


def _transform(op: str, attrs: str) -> Rule:
    def rule(call: Call) -> Any:
        x = call.x if is_inexact(call.x.dtype) else call.operand(call.x, "float32")
        return call.node(op, [x], **call.attrs(attrs))

    return rule


def _complex_to_complex(call: Call) -> Any:
    op, norms = ("fftn", _FORWARD_NORMS) if call["forward"] else ("ifftn", _FORWARD_NORMS[::-1])
    return call.node(op, [call.x], axes=call["dim"], norm=norms[call["normalization"]])


def _real_to_complex(call: Call) -> Any:
    op, norm = "rfftn" if call["onesided"] else "fftn", _FORWARD_NORMS[call["normalization"]]
    return call.node(op, [call.x], axes=call["dim"], norm=norm)


def _complex_to_real(call: Call) -> Any:
    axes, norm = call["dim"], _FORWARD_NORMS[::-1][call["normalization"]]
    sizes = with_size([call.shape[axis] for axis in axes], -1, call["last_dim_size"])
    return call.node("irfftn", [call.x], s=sizes, axes=axes, norm=norm)


RULES: Rules = {
    "matmul": in_result_dtype("matmul", "self other"),
    **each("mm _int_mm", in_result_dtype("mm", "self mat2")),
    "_grouped_mm": _grouped_mm,
    "bmm": in_result_dtype("bmm", "self mat2"),
    "mv": in_result_dtype("mv", "self vec"),
    "dot": in_result_dtype("dot", "self tensor"),
    "vdot": in_result_dtype("vdot", "self other"),
    "outer": in_result_dtype("outer", "self vec2"),
    "kron": in_result_dtype("kron", "self other"),
    "linalg_cross": in_result_dtype("cross", "self other", "axis=dim"),
    "trace": in_result_dtype("trace"),
    "tensordot": _tensordot,
    "einsum": in_result_dtype("einsum", "tensors", "equation"),
    "linear": in_result_dtype("linear", "input weight bias"),
    "bilinear": in_result_dtype("bilinear", "input1 input2 weight bias"),
    "addmm": _affine("addmm", "mat1 mat2"),
    "addmv": _affine("addmv", "mat vec"),
    "addr": _affine("addr", "vec1 vec2"),
    "addbmm": _affine("addbmm", "batch1 batch2"),
    "baddbmm": _affine("baddbmm", "batch1 batch2"),
    **each("cdist _cdist_forward", direct("cdist", "x1 x2", "p")),
    "_pdist_forward": _pdist,
    "pairwise_distance": in_result_dtype("pairwise_distance", "x1 x2", "p eps keepdims=keepdim"),
    "cosine_similarity": in_result_dtype("cosine_similarity", "x1 x2", "axis=dim eps"),
    "linalg_inv": direct("inv", "A"),
    "inverse": direct("inv"),
    "linalg_det": direct("det", "A"),
    "logdet": direct("logdet"),
    "linalg_slogdet": unpromoted("slogdet", "A"),
    "linalg_solve": _solve,
    "linalg_solve_triangular": direct("solve_triangular", "self B", "upper left unitriangular"),
    "linalg_matrix_power": direct("matrix_power", "self", "n"),
    "linalg_svdvals": unpromoted("svdvals", "A"),
    "linalg_cholesky": _from_triangle("cholesky"),
    "linalg_eigvalsh": _from_triangle("eigvalsh"),
    **{
        f"fft_{op}": _transform(op, "n axis=dim norm")
        for op in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
    },
    **{
        f"fft_{op}{rank}": _transform(op + rank, "s axes=dim norm")
        for op in ("fft", "ifft", "rfft", "irfft")
        for rank in "2n"
    },
    "_fft_c2c": _complex_to_complex,
    "_fft_r2c": _real_to_complex,
    "_fft_c2r": _complex_to_real,
}
