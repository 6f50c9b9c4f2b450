"""ONNX Runtime's routes for casts and quantization."""

from typing import Any

import numpy as np

from xref.adapter import Bindings, need
from xref.base.arrays import packed
from xref_adapters.onnxruntime_adapter.session import CONTRIB, cast, element_type, run

_BLOCKS = (16, 32, 64, 128, 256)


def _offsets(zero_point: Any, dtype: Any) -> Any:
    """The nodes take their zero point in the quantized dtype."""
    if zero_point is None:
        return None
    numbers = zero_point.astype(np.float64)
    need((numbers.astype(dtype).astype(np.float64) == numbers).all())
    return numbers.astype(dtype)


def _quantize(
    x: Any,
    scale: Any,
    zero_point: Any,
    *,
    dtype: str,
    saturate: bool = True,
    round_mode: str = "nearest",
    **layout: int,
) -> Any:
    need(round_mode == "nearest" and (saturate or "int" not in dtype))
    attrs: dict[str, Any] = {"output_dtype": element_type(dtype), **layout}
    attrs |= {} if saturate else {"saturate": 0}
    return run("QuantizeLinear", x, scale, _offsets(zero_point, dtype), **attrs)


def _dequantize(x: Any, scale: Any, zero_point: Any, **layout: Any) -> Any:
    if "e8m0" in scale.dtype.name:
        layout["output_dtype"] = element_type("float32")
    return run("DequantizeLinear", x, scale, _offsets(zero_point, x.dtype), **layout)


def _dynamic(
    x: Any, smooth: Any, *, dtype: str, block_size: Any, scale_dtype: str | None, zero_point: str
) -> Any:
    """It has one scale for the whole tensor."""
    need(smooth is None and (dtype, zero_point) == ("uint8", "integer"))
    need(
        x.size
        and scale_dtype in (None, "float32")
        and np.ravel(block_size).tolist() == [0] * x.ndim
    )
    codes, *parameters = run("DynamicQuantizeLinear", x, outputs=3)
    return codes, *(each.reshape([1] * x.ndim) for each in parameters)


def _integer_matmul(a: Any, b: Any, a_zero_point: Any, b_zero_point: Any) -> Any:
    need(min(a.ndim, b.ndim) > 1)
    offsets = _offsets(a_zero_point, a.dtype), _offsets(b_zero_point, b.dtype)
    return run("MatMulInteger", a, b, *offsets)


def _requantized_matmul(*inputs: Any) -> Any:
    a, a_scale, a_zero_point, b, b_scale, b_zero_point, *result = inputs
    need(min(a.ndim, b.ndim) > 1)
    left = a, a_scale, _offsets(a_zero_point, a.dtype)
    return run("QLinearMatMul", *left, b, b_scale, _offsets(b_zero_point, b.dtype), *result)


def _weight_only_matmul(
    x: Any, weight: Any, scale: Any, zero_point: Any, bias: Any, *, block_size: int
) -> Any:
    """MatMulNBits takes unsigned codes column by column, each filled up to whole blocks."""
    dtype = weight.dtype.name
    need(dtype in ("int4", "uint4", "int8", "uint8") and block_size in _BLOCKS)
    need(x.ndim > 1 and weight.ndim == 2 and weight.size)
    bits, (inner, columns) = int(dtype[-1]), weight.shape
    blocks, shift = -(-inner // block_size), 0 if dtype.startswith("u") else 1 << (bits - 1)
    zero_point = np.zeros(scale.shape, weight.dtype) if zero_point is None else zero_point
    need(scale.shape == zero_point.shape == (blocks, columns))

    def by_columns(codes: Any, length: int) -> Any:
        unsigned = (codes.astype(np.int16) + shift).astype(np.uint8).T
        filled = np.pad(unsigned, [(0, 0), (0, length - len(codes))])
        return (packed(filled) if bits == 4 else filled).reshape(columns, -1)

    codes = by_columns(weight, blocks * block_size).reshape(columns, blocks, -1)
    offsets = by_columns(_offsets(zero_point, weight.dtype), blocks + blocks % (8 // bits))
    attrs: dict[str, Any] = {"K": inner, "N": columns, "bits": bits, "block_size": block_size}
    return run("MatMulNBits", x, codes, scale.T, offsets, None, bias, domain=CONTRIB, **attrs)


BINDINGS: Bindings = {
    "cast": cast,
    "quantize_linear": _quantize,
    "dequantize_linear": _dequantize,
    "dynamic_quantize_asymmetric": _dynamic,
    "integer_matmul": _integer_matmul,
    "requantized_matmul": _requantized_matmul,
    "weight_only_matmul": _weight_only_matmul,
}
