"""Quantisation, ONNX's and ONNX Runtime's own."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, unpacked
from xref.onnx.nodes import activations, layout
from xref.onnx.nodes.elementwise import dtype_numbered
from xref.onnx.nodes.spatial import Window, average_pool
from xref.onnx.steps import Result, SomeRows, Tensor, Translations, cast, only, plus, run, several

_UINT8 = 2  # ONNX's number for it
_QUOTIENT_ERROR = 4 * 2.0**-24  # a range, its scale, that one's reciprocal and a product


def _quantize(
    x: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    output_dtype: int = 0,
    saturate: int = 1,
    precision: int = 0,
    **attrs: Any,
) -> Result:
    dtype = dtype_numbered(output_dtype or _UINT8) if zero_point is None else zero_point.dtype.name
    only(
        not precision or dtype_numbered(precision) == scale.dtype.name,
        "it divides in another dtype",
    )
    attrs |= {"saturate": bool(saturate)} if "float8" in dtype else {}
    return run("quantize_linear", x, scale, zero_point, dtype=dtype, **attrs)


def _dequantize(
    x: Array, scale: Array, *zero_point: Array, output_dtype: int = 0, **attrs: Any
) -> Tensor:
    found = run("dequantize_linear", x, scale, *zero_point, **attrs)
    if not output_dtype or (dtype := dtype_numbered(output_dtype)) == scale.dtype.name:
        return found
    if scale.itemsize == 1 or dtype == "float32":  # which holds the scale
        return run("dequantize_linear", x, scale.astype(dtype), *zero_point, **attrs)
    return cast(found, dtype)


def _dynamic_quantize(x: Array) -> list[Result]:
    only(x.ndim, "its input is a scalar")
    codes, *parameters = several(3, "dynamic_quantize_asymmetric", x, block_size=[0] * x.ndim)
    return [codes, *(each.reshape(()) for each in parameters)]


def _requantized(x: Result, scale: Array, zero_point: Array) -> Tensor:
    """Spelt out in floats, as only so does a graph carry the error of x across a tie."""
    low, high = dtypes.integer_range(zero_point.dtype.name)
    steps = run("round", run("divide", x, scale.reshape(())))
    codes = run("add_scalar", steps, value=zero_point.item())
    return cast(run("clip", codes, min=low, max=high), zero_point.dtype)


def _integer_conv(
    x: Array,
    w: Array,
    of_x: Array | None = None,
    of_w: Array | None = None,
    *,
    group: int = 1,
    **attrs: Any,
) -> Result:
    """The product of each group's filters and its windows, which are the columns of a matrix."""
    window, rank = Window.of_filters(x, w, attrs), x.ndim - 2
    padded = window.padded(x, 0 if of_x is None else of_x.item())
    views: Any = np.lib.stride_tricks.sliding_window_view(
        padded, window.spans, tuple(range(2, x.ndim))
    )
    views = views[(..., *(slice(None, None, n) for n in (*window.strides, *window.dilations)))]
    sizes = views.shape[2 : 2 + rank]
    in_order = views.transpose(0, 1, *range(2 + rank, 2 + 2 * rank), *range(2, 2 + rank))
    columns = in_order.reshape(len(x), group, prod(w.shape[1:]), prod(sizes))
    filters = w.reshape(group, -1, prod(w.shape[1:]))
    offsets = of_w if of_w is None or of_w.size == 1 else of_w.reshape(group, -1, 1)
    return run("integer_matmul", filters, columns, offsets, of_x).reshape((len(x), len(w), *sizes))


def _scaled(total: Tensor, first: Tensor, second: Array) -> Result:
    return run("multiply", cast(total, second.dtype), run("multiply", first, second))


def _linear_conv(
    x: Array,
    x_scale: Array,
    of_x: Array,
    w: Array,
    w_scale: Array,
    of_w: Array,
    scale: Array,
    zero_point: Array,
    bias: Array | None = None,
    **attrs: Any,
) -> Tensor:
    by_channel = (-1, *[1] * (x.ndim - 2))
    total = plus(
        _integer_conv(x, w, of_x, of_w, **attrs), None if bias is None else bias.reshape(by_channel)
    )
    return _requantized(_scaled(total, x_scale, w_scale.reshape(by_channel)), scale, zero_point)


def _product_to_float(
    a: Tensor,
    b: Array,
    a_scale: Tensor,
    b_scale: Array,
    of_a: Any = None,
    of_b: Any = None,
    bias: Any = None,
) -> Tensor:
    return plus(_scaled(run("integer_matmul", a, b, of_a, of_b), a_scale, b_scale), bias)


def _dynamic_product(
    a: Array, b: Array, b_scale: Array, of_b: Any = None, bias: Any = None
) -> SomeRows:
    """It quantizes A as DynamicQuantizeLinear does, and shows none of the codes. One that may go
    either way moves a whole row of the product, so such a row is left open."""
    only(a.any() and np.isfinite(a).all() and b.ndim == 2, "its scale is open, or B is no matrix")
    low, high = np.asarray(a.min(initial=0)), np.asarray(a.max(initial=0))
    step = (float(high) - float(low)) / 255
    quotients = a.astype(np.float64) / step
    rows = (np.abs(quotients % 1 - 0.5) > np.abs(quotients) * _QUOTIENT_ERROR).all(-1)
    only(rows.any(), "each of its rows has a code within rounding of a tie")
    least = round(float(low) / step)
    codes = np.clip(np.rint(quotients[rows]) - least, 0, 255).astype(np.uint8)
    scale = run("divide_scalar", run("subtract", high, low), value=255)
    product = _product_to_float(codes, b, scale, b_scale, np.array(-least, np.uint8), of_b, bias)
    return SomeRows(product, np.asarray(rows))


def _gemm(
    a: Array,
    a_scale: Array,
    of_a: Array,
    b: Array,
    b_scale: Array,
    of_b: Array,
    c: Array | None = None,
    *result: Array,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    total = plus(run("integer_matmul", a.T if transA else a, b.T if transB else b, of_a, of_b), c)
    y = _scaled(total, a_scale, b_scale)
    y = y if alpha == 1 else run("multiply_scalar", y, value=alpha)
    return _requantized(y, *result) if result else y


def _between_codes(
    compute: Callable[..., Result], count: int, *inputs: Any, **attrs: Any
) -> Tensor:
    """A function of so many tensors. Each has a scale and a zero point, and so has the result."""
    given: list[Any] = [*inputs, None]
    tensors = [run("dequantize_linear", *given[n : n + 3]) for n in range(0, 3 * count, 3)]
    scale, zero_point = given[3 * count : 3 * count + 2]
    zero_point = np.zeros((), inputs[0].dtype) if zero_point is None else zero_point
    return _requantized(compute(*tensors, **attrs), scale, zero_point)


def _global_average(x: Result, *, channels_last: int = 0) -> Result:
    return run("mean", x, axis=[n - channels_last for n in range(2, x.ndim)], keepdims=True)


def _average_pool(x: Any, *, channels_last: int = 0, **attrs: Any) -> Result:
    only(not channels_last, "its channels come last")
    return average_pool(x, **attrs)


def _softmax(x: Result, *, opset: int, axis: int = -1) -> Result:
    only(opset >= 13 or axis in (-1, x.ndim - 1), "it takes several axes for one")
    return run("softmax", x, axis=axis)


def _concat(scale: Array, zero_point: Array, *parts: Array, axis: int) -> Tensor:
    joined = partial(layout.NODES["Concat"], axis=axis)
    return _between_codes(joined, len(parts) // 3, *parts, scale, zero_point)


def _weights_in_blocks(
    a: Array,
    b: Array,
    scales: Array,
    zero_points: Array | None = None,
    groups: Array | None = None,
    bias: Array | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Result:
    """Its codes are stored column by column, each filled up to whole blocks."""
    only(bits in (4, 8) and groups is None, "its weights have 2 bits, or are reordered")
    # Levels 2, 3 and 4 let it round A to float16, bfloat16 and int8.
    is_full = accuracy_level < 2 or (accuracy_level, a.dtype.name) == (2, "float16")
    only(is_full, "its accuracy_level lets it round its input")
    blocks = -(-K // block_size)

    def by_rows(stored: Array, length: int) -> Any:
        columns = stored.reshape(N, -1)
        is_packed = bits == 4 and stored.dtype == np.uint8
        return (unpacked(columns, "uint4") if is_packed else columns)[:, :length].T

    codes = by_rows(b, K)
    middle = np.full((blocks, N), 1 << (bits - 1), codes.dtype)
    offsets = middle if zero_points is None else by_rows(zero_points, blocks)
    return run(
        "weight_only_matmul",
        a,
        codes,
        by_rows(scales, blocks),
        offsets,
        bias,
        block_size=block_size,
    )


NODES: Translations = {
    "ConvInteger": _integer_conv,
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": _dynamic_quantize,
    "MatMulInteger": partial(run, "integer_matmul"),
    "QLinearConv": _linear_conv,
    "QLinearMatMul": partial(run, "requantized_matmul"),
    "QuantizeLinear": _quantize,
    "com.microsoft.DequantizeLinear": _dequantize,
    "com.microsoft.DynamicQuantizeMatMul": _dynamic_product,
    "com.microsoft.MatMulIntegerToFloat": _product_to_float,
    "com.microsoft.MatMulNBits": _weights_in_blocks,
    "com.microsoft.QGemm": _gemm,
    "com.microsoft.QLinearAdd": partial(_between_codes, partial(run, "add"), 2),
    "com.microsoft.QLinearAveragePool": partial(_between_codes, _average_pool, 1),
    "com.microsoft.QLinearConcat": _concat,
    "com.microsoft.QLinearGlobalAveragePool": partial(_between_codes, _global_average, 1),
    "com.microsoft.QLinearLeakyRelu": partial(_between_codes, activations.NODES["LeakyRelu"], 1),
    "com.microsoft.QLinearMul": partial(_between_codes, partial(run, "multiply"), 2),
    "com.microsoft.QLinearSigmoid": partial(_between_codes, partial(run, "sigmoid"), 1),
    "com.microsoft.QLinearSoftmax": partial(_between_codes, _softmax, 1),
    "com.microsoft.QuantizeLinear": _quantize,
}
