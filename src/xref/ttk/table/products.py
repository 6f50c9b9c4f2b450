"""CANN's matrix products and distances."""

from xref.base.dtypes import FLOATS, INEXACT
from xref.ttk.kernel import Kernel, Remark
from xref.ttk.links import idle, number, only
from xref.ttk.table.shared import NOT_EMPTY, ONE_SHAPE, rank, unconfirmed

_MATRICES = Remark("a vector", lambda problem: min(a.ndim for a in problem.data()[:2]) < 2)
_ALL_MATRICES = Remark(
    "a rank other than 2", lambda problem: any(a.ndim != 2 for a in problem.data())
)
_ROW_OF_BIAS = Remark(
    "a bias that is not one row",
    lambda problem: any(bias.shape != problem.data()[1].shape[:1] for bias in problem.data()[2:]),
)
_FULL_PRECISION = only(enable_hf32=False, offset_x=0)
_MAT_MUL = [_FULL_PRECISION, idle(opImplMode=1), only(transpose_x1=False)]

KERNELS = [
    Kernel("dot", "dot", "input_x input_y"),
    Kernel("ger", "outer", "x1 x2"),
    Kernel(
        "trace", "trace", dtypes=[*INEXACT, "int8", "int16", "int32", "int64"], limits=[rank(2)]
    ),
    Kernel("cdist", "cdist", "x1 x2", [number("p", 2.0)]),
    Kernel(
        "cosine_similarity",
        "cosine_similarity",
        "input_x1 input_x2",
        [number("dim", 1, "axis"), number("eps", 1e-8)],
        limits=[ONE_SHAPE, NOT_EMPTY],
    ),
    unconfirmed(
        "mat_mul_v3",
        "mm",
        "x1 x2 -bias? -offset_w?",
        [*_MAT_MUL, only(transpose_x2=False)],
        dtypes=FLOATS,
    ),
    unconfirmed(
        "mat_mul_v3",
        "linear",
        "x1 x2 bias? -offset_w?",
        [*_MAT_MUL, only(False, transpose_x2=True)],
        dtypes=FLOATS,
        limits=[rank(2), _MATRICES, _ROW_OF_BIAS],
    ),
    unconfirmed(
        "batch_mat_mul_v3",
        "matmul",
        "x1 x2 -bias? -offset_w?",
        [_FULL_PRECISION, only(adj_x1=False, adj_x2=False)],
        dtypes=FLOATS,
        limits=[_MATRICES],
    ),
    unconfirmed(
        "gemm_v3",
        "addmm",
        "a:1 b:2 c:0",
        [
            number("alpha", 1.0),
            number("beta", 1.0),
            only(transpose_a=False, transpose_b=False, enable_hf32=False),
        ],
        dtypes=FLOATS,
        limits=[
            _ALL_MATRICES,
            Remark("a factor of 0", lambda p: 0 in (p.attrs["alpha"], p.attrs["beta"])),
        ],
    ),
]
