"""PyTorch's routes for casts and quantization."""

from typing import Any

import torch

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import from_front
from xref_adapters.common.conversion import clamped_cast, plain_cast
from xref_adapters.common.quant import Quantizer, is_per_tensor
from xref_adapters.common.wrappers import native_first
from xref_adapters.torch_adapter.casting import astype, limits_of

_QUANTIZED = {"int8": torch.qint8, "uint8": torch.quint8}


def _offsets(scale: Any, zero_point: Any, dtype: Any = torch.int64) -> Any:
    """The zero points in the dtype that a function takes, where the cast changes none of them."""
    if zero_point is None:
        return torch.zeros(scale.shape, dtype=dtype)
    need("int" in str(zero_point.dtype) and is_per_tensor(zero_point) == is_per_tensor(scale))
    offsets = zero_point.to(dtype)
    need(offsets.tolist() == zero_point.tolist())
    return offsets


def _quantize(
    x: Any, scale: Any, zero_point: Any, *, axis: int, block_size: int, dtype: str
) -> Any:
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


_NATIVE: dict[str, Compute] = {"quantize_linear": _quantize, "fake_quantize": _fake}


BINDINGS: Bindings = {
    "cast": [plain_cast(astype), clamped_cast(astype, torch.clamp, limits_of)],
    **native_first(_NATIVE, Quantizer(torch, torch.Tensor.to).routes()),
}
