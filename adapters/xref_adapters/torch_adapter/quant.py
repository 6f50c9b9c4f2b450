"""PyTorch's routes for casts and quantization."""

from typing import Any

import torch

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import from_front
from xref_adapters.common.conversion import clamped_cast, plain_cast
from xref_adapters.common.quant import Quantizer, is_per_tensor, result_dtype
from xref_adapters.common.wrappers import native_first
from xref_adapters.torch_adapter.casting import astype, dtype_named, limits_of

_QUANTIZED = {"int8": torch.qint8, "uint8": torch.quint8}
_WIDE = (torch.float32, torch.float16, torch.bfloat16)
_GROUPS = (32, 64, 128, 256)


def _offsets(scale: Any, zero_point: Any, dtype: Any = torch.int64) -> Any:
    """The zero points in the dtype that a function takes, where the cast changes none of them."""
    if zero_point is None:
        return torch.zeros(scale.shape, dtype=dtype)
    need("int" in str(zero_point.dtype) and is_per_tensor(zero_point) == is_per_tensor(scale))
    offsets = zero_point.to(dtype)
    need(offsets.tolist() == zero_point.tolist())
    return offsets


def _quantize(
    x: Any, scale: Any, zero_point: Any, *, axis: int, block_size: int, dtype: str, **rounding: Any
) -> Any:
    need(not rounding)
    need(x.dtype == torch.float32 and dtype in _QUANTIZED and not block_size)
    offsets, kind = _offsets(scale, zero_point), _QUANTIZED[dtype]
    if is_per_tensor(scale):
        return torch.quantize_per_tensor(x, scale.item(), offsets.item(), kind).int_repr()
    return torch.quantize_per_channel(x, scale, offsets, from_front(axis, x.ndim), kind).int_repr()


def _fake(x: Any, scale: Any, zero_point: Any, *, axis: int, quant_min: int, quant_max: int) -> Any:
    need(x.dtype != torch.float64)  # its scale is float32 by definition
    scale, ends = scale.float(), (quant_min, quant_max)
    if is_per_tensor(scale):
        offset = _offsets(scale, zero_point).item()
        return torch.fake_quantize_per_tensor_affine(x, scale.item(), offset, *ends)
    offsets, axis = _offsets(scale, zero_point, torch.int32), from_front(axis, x.ndim)
    return torch.fake_quantize_per_channel_affine(x, scale, offsets, axis, *ends)


def _scaled_matmul(
    a: Any,
    b: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any,
    *,
    block_size: int,
    alpha: float,
    out_dtype: str = "",
) -> Any:
    """It takes float32 scales for both tensors, or for all rows and columns."""
    need(a.ndim == b.ndim == 2 and alpha == 1 and a.is_floating_point() and b.is_floating_point())
    dtype = dtype_named(out_dtype or result_dtype(scale_a))
    need(dtype in _WIDE and scale_a.dtype in _WIDE and scale_b.dtype == scale_a.dtype)
    need(bias is None or bias.dtype == dtype)
    if scale_a.numel() != 1 or scale_b.numel() != 1:
        rows, columns = a.shape[0], b.shape[1]
        need(scale_a.shape in ((rows,), (rows, 1)) and scale_b.shape in ((columns,), (1, columns)))
        scale_a, scale_b = scale_a.reshape(rows, 1), scale_b.reshape(1, columns)
    scales = (scale.float().contiguous() for scale in (scale_a, scale_b))
    return torch._scaled_mm(a.contiguous(), b.T.contiguous().T, *scales, bias, out_dtype=dtype)


def _integer_matmul(a: Any, b: Any, *zero_points: Any) -> Any:
    need(all(x is None for x in zero_points) and a.ndim == b.ndim == 2)
    return torch._int_mm(a, b)


def _weight_only_matmul(
    x: Any, weight: Any, scale: Any, zero_point: Any, bias: Any, *, block_size: int
) -> Any:
    """The kernel for 8 bits takes a scale for each column, and that for 4 bits takes groups."""
    need(x.ndim == weight.ndim == 2 and bias is None and zero_point is None)
    need(weight.dtype == torch.int8 and scale.dtype == x.dtype)
    # The kernel crashes on memory that is not aligned as PyTorch's own is.
    (inner, columns), x = weight.shape, x.contiguous().clone()
    if scale.shape in ((columns,), (1, columns)):
        return torch._weight_int8pack_mm(x, weight.T.contiguous(), scale.reshape(-1).contiguous())
    need(x.is_cpu and block_size in _GROUPS and scale.shape == (inner / block_size, columns))
    # PyTorch has no 4-bit tensors, so such codes come as int8. It stores each with 8 added.
    need(columns % 16 == 0 and ((weight >= -8) & (weight < 8)).all())
    packed = torch._convert_weight_to_int4pack_for_cpu(weight.T.contiguous().int() + 8, 1)
    pairs = torch.stack([scale, torch.zeros_like(scale)], -1).contiguous()
    return torch._weight_int4pack_mm_for_cpu(x, packed, block_size, pairs)


def _grouped_matmul(x: Any, weight: Any, offsets: Any) -> Any:
    need(x.ndim == 2 and weight.ndim == 3 and offsets.int().tolist() == offsets.tolist())
    return torch._grouped_mm(x, weight, offsets.int())


_NATIVE: dict[str, Compute] = {
    "quantize_linear": _quantize,
    "fake_quantize": _fake,
    "scaled_matmul": _scaled_matmul,
    "integer_matmul": _integer_matmul,
    "weight_only_matmul": _weight_only_matmul,
    "grouped_matmul": _grouped_matmul,
}

BINDINGS: Bindings = {
    "cast": [plain_cast(astype), clamped_cast(astype, torch.clamp, limits_of)],
    **native_first(
        _NATIVE, Quantizer(torch, astype, limits_of, torch.amax, overflows=False).routes()
    ),
}
WITH_OUT_DTYPE: Bindings = {"scaled_matmul": _scaled_matmul}
