"""ONNX Runtime's routes for casts and quantization."""

from typing import Any

from xref.adapter import Bindings, need
from xref_adapters.onnxruntime_adapter.session import cast, element_type, run


def _offsets(zero_point: Any, dtype: Any) -> Any:
    """The nodes take their zero point in the quantized dtype."""
    if zero_point is None:
        return None
    need((zero_point.astype(dtype) == zero_point).all())
    return zero_point.astype(dtype)


def _quantize(x: Any, scale: Any, zero_point: Any, *, dtype: str, **layout: int) -> Any:
    attrs: dict[str, Any] = {"output_dtype": element_type(dtype), **layout}
    return run("QuantizeLinear", x, scale, _offsets(zero_point, dtype), **attrs)


def _dequantize(x: Any, scale: Any, zero_point: Any, **layout: Any) -> Any:
    return run("DequantizeLinear", x, scale, _offsets(zero_point, x.dtype), **layout)


BINDINGS: Bindings = {"cast": cast, "quantize_linear": _quantize, "dequantize_linear": _dequantize}
