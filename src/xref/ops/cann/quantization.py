"""Quantization as CANN has it: with scales that multiply, or in its own layouts of scales."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from xref.base import dtypes
from xref.numerics.codes import RoundMode, exact_by_powers_of_two
from xref.ops.cann import fused, positive, statistic
from xref.ops.quant._scales import codes_output, coding_of, require_codes, shifted
from xref.ops.quant.dynamic import dynamic_quantize, dynamic_quantize_asymmetric, mx_quantize
from xref.spec import Array, DType, Input, Output, Sample, Value, axis_of, m, require

_SHAPE, _BLOCKS = (6, 36), (4, 96)
_WIDE = Input(_SHAPE, range=(-100, 100))
_TIES = Input((8,), values=(-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 1000, -1000))
_E4M3, _E5M2, _E2M1 = "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"
_DIRECTED = ("floor", "ceil", "trunc")
_TRAITS: dict[str, Any] = {"dtypes": ("float16", "bfloat16", "float32")}


def _scaled(x: Value, scale: Value) -> Value:
    return exact_by_powers_of_two(x * scale, x, scale, scale.data)


def _codes(x: Value, dtype: str, round_mode: RoundMode) -> Output:
    """Whether a float saturates is a mode of the device, so a value beyond its range is open."""
    require_codes(dtype)
    coding = coding_of(dtype, round_mode)
    if dtype in dtypes.INTEGERS:
        return codes_output(x, coding)
    return codes_output(x, coding, ~(abs(x) <= coding.high))


def _laid_out(scale: Output, layout: Callable[[Array], Array]) -> Output:
    assert isinstance(scale.value, Value)
    customary = layout(np.broadcast_to(np.asarray(scale.customary), scale.value.shape))
    return replace(scale, value=m.move(layout, scale.value), customary=customary)


@fused(
    Sample(_WIDE, positive(36), (36,)),
    Sample(_WIDE, positive(1), sqrt_mode=True),
    Sample(_WIDE, positive(6, 1), (6, 1), axis=-2),
    Sample(Input((6, 6), range=(-100, 100)), positive(6), axis=-2),
    Sample(_SHAPE, positive(36), dtype="int4"),
    *(Sample(_WIDE, positive(36), dtype=dtype) for dtype in (_E4M3, _E5M2)),
    *(Sample(_WIDE, positive(36), round_mode=mode) for mode in _DIRECTED),
    Sample(_TIES, Input((1,), fill=1)).edge("ties and saturation"),
    **_TRAITS,
)
def ascend_quant_v2(
    x: Value,
    scale: Value,
    offset: Value | None = None,
    *,
    sqrt_mode: bool = False,
    round_mode: RoundMode = "nearest",
    dtype: DType = "int8",
    axis: int = -1,
) -> Output:
    """The codes of x * scale + offset, with the scale twice in sqrt_mode. Both lie along axis."""
    axis = axis_of(axis, x.ndim)

    def along_axis(parameter: Value) -> Value:
        require(parameter.size in (1, x.shape[axis]), "scale and offset must fit the axis")
        return parameter.reshape(parameter.size, *[1] * (x.ndim - axis - 1))

    steps = _scaled(x, along_axis(scale))
    steps = _scaled(steps, along_axis(scale)) if sqrt_mode else steps
    steps = steps if offset is None else shifted(steps, along_axis(offset))
    return _codes(steps, dtype, round_mode)


@fused(
    Sample(_WIDE, scale=0.75, offset=3.25),
    Sample(_WIDE, scale=1.25, offset=-1.5, sqrt_mode=True),
    Sample(_SHAPE, scale=1.75, offset=0.25, dtype="int4"),
    *(Sample(_WIDE, scale=0.75, offset=0.25, dtype=dtype) for dtype in (_E4M3, _E5M2)),
    *(Sample(_WIDE, scale=0.75, offset=0.25, round_mode=mode) for mode in _DIRECTED),
    Sample(_TIES, scale=1.0, offset=0.0).edge("ties and saturation"),
    **_TRAITS,
)
def ascend_quant(
    x: Value,
    *,
    scale: float,
    offset: float,
    sqrt_mode: bool = False,
    round_mode: RoundMode = "nearest",
    dtype: DType = "int8",
) -> Output:
    """As ascend_quant_v2, with one scale and one offset, which are held in float32."""
    numbers = (m.exactly(np.array([number], np.float32)) for number in (scale, offset))
    rounding = {"sqrt_mode": sqrt_mode, "round_mode": round_mode, "dtype": dtype}
    codes: Output = ascend_quant_v2.formula(x, *numbers, **rounding)
    return codes


@fused(
    *(Sample(_WIDE, statistic(1, low=0.5, high=4), dtype=dtype) for dtype in (_E4M3, _E5M2)),
    **_TRAITS,
)
def quant_max(x: Value, scale: Value, *, dtype: DType = _E5M2) -> list[Output | Value]:
    """The codes of x * scale, and the largest |x|."""
    require(scale.size == 1, "scale must be one number")
    return [_codes(_scaled(x, scale.reshape()), dtype, "nearest"), m.amax(abs(x).reshape(-1), 0)]


@fused(
    Sample(_SHAPE),
    Sample((2, 3, 36), positive(36), dtype="int4"),
    Sample((2, 6, 36), positive(6), quant_mode="perchannel"),
    Sample(_SHAPE, positive(36), quant_mode="pertensor"),
    *(Sample(_SHAPE, dtype=dtype, is_symmetrical=True) for dtype in ("int8", _E4M3, _E5M2)),
    **_TRAITS,
)
def dynamic_quant_v2(
    x: Value,
    smooth_scales: Value | None = None,
    *,
    dtype: DType = "int8",
    is_symmetrical: bool = False,
    quant_mode: Literal["pertoken", "perchannel", "pertensor"] = "pertoken",
) -> list[Output]:
    """Codes, scales and, unless it is symmetrical, offsets: for each row, for each column of a
    matrix, or for the tensor. The scales lack the axes that they span."""
    require(x.ndim > 1, "x must be a matrix or more")
    sizes = {"pertoken": [0], "perchannel": [0, 1], "pertensor": [0] * x.ndim}[quant_mode]
    spanned = tuple(axis - len(sizes) for axis, size in enumerate(sizes) if not size)
    if smooth_scales is not None:
        shape = (x.shape[-2], 1) if quant_mode == "perchannel" else x.shape[-1:]
        require(smooth_scales.shape == shape[:1], f"smooth_scales must have {shape[0]} elements")
        x = x * smooth_scales.reshape(*shape)
    attrs = {"dtype": dtype, "block_size": sizes, "scale_dtype": "float32"}
    if is_symmetrical:
        codes, *scales = dynamic_quantize.formula(x, **attrs)
    else:
        codes, *scales = dynamic_quantize_asymmetric.formula(x, zero_point="float", **attrs)
        # The published formula divides by zero where all the values are equal.
        codes = replace(codes, open=np.broadcast_to(codes.open | scales[0].customary, x.shape))
    return [codes, *(_laid_out(scale, lambda array: array.squeeze(spanned)) for scale in scales)]


@fused(
    Sample(_SHAPE),
    *(Sample((2, 3, 36), positive(36), dtype=dtype) for dtype in ("int8", "int4", _E4M3, _E5M2)),
    Sample(Input((2, 4), values=(0, 0, 0, 0, 1, -2, 0, 3))).edge("a row of zeros"),
    **_TRAITS,
)
def dynamic_quant(
    x: Value, smooth_scales: Value | None = None, *, dtype: DType = "int8"
) -> list[Output]:
    """dynamic_quant_v2, symmetrical and for each row."""
    return list(dynamic_quant_v2.formula(x, smooth_scales, dtype=dtype, is_symmetrical=True))


@fused(
    *(Sample(_BLOCKS, dtype=dtype) for dtype in (_E2M1, _E4M3, _E5M2)),
    Sample((70, 4), axis=0),
    Sample(_BLOCKS, blocksize=64, dtype=_E4M3, scale_mode="ceil"),
    *(Sample(_BLOCKS, round_mode=mode) for mode in ("half_away", "floor")),
    Sample(Input((2, 32), fill=255)).edge("just below a power of two"),
    **_TRAITS,
)
def dynamic_mx_quant(
    x: Value,
    *,
    axis: int = -1,
    round_mode: RoundMode = "nearest",
    dtype: DType = _E2M1,
    blocksize: int = 32,
    scale_mode: Literal["floor", "ceil"] = "floor",
) -> list[Output]:
    """mx_quantize along an axis. Neighbouring scales form pairs along a new last axis, and the
    partner of an odd one is open."""
    axis = axis_of(axis, x.ndim)
    require(blocksize > 0, "blocksize must be positive")
    sizes = [blocksize, *[1] * (x.ndim - axis - 1)]
    codes, scale = mx_quantize.formula(
        x, dtype=dtype, block_size=sizes, scale_mode=scale_mode, round_mode=round_mode
    )
    count = scale.value.shape[axis]
    pairs = np.arange(count + count % 2).reshape(-1, 2)

    def in_pairs(array: Array) -> Array:
        return np.moveaxis(array.take(pairs, axis, mode="clip"), axis + 1, -1)

    scale = _laid_out(scale, in_pairs)
    is_filler = (pairs == count).reshape(len(pairs), *sizes[1:], 2)
    return [codes, replace(scale, open=np.broadcast_to(is_filler, scale.value.shape))]
