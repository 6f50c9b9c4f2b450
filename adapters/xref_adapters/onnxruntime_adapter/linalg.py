"""ONNX Runtime's routes for products, solvers, factorisations and Fourier transforms."""

from typing import Any

from xref.adapter import Bindings, need
from xref_adapters.common.linalg import batched, of_ranks
from xref_adapters.onnxruntime_adapter.session import node, run

_matmul = node("MatMul")


def _linear(x: Any, weight: Any, bias: Any) -> Any:
    need(x.ndim == weight.ndim == 2)
    return run("Gemm", x, weight, bias, transB=1)


BINDINGS: Bindings = {
    "matmul": _matmul,
    "dot": of_ranks(_matmul, 1, 1),
    "mv": of_ranks(_matmul, 2, 1),
    "mm": of_ranks(_matmul, 2, 2),
    "bmm": batched(_matmul),
    "addmm": lambda x, a, b, *, alpha, beta: run(
        "Gemm", a, b, x, alpha=float(alpha), beta=float(beta)
    ),
    "linear": _linear,
    "einsum": lambda operands, *, equation: run("Einsum", *operands, equation=equation),
    "det": node("Det"),
}
