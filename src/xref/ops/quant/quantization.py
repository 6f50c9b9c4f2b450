"""Linear quantization: codes that count steps of a scale from a zero point."""

from dataclasses import replace
from functools import partial
from math import inf, nan
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import dtype_of
from xref.numerics.codes import Coding, RoundMode, coded, misplaced
from xref.numerics.rounding import widest
from xref.ops.common.copying import along
from xref.ops.quant._scales import (
    FLOAT_CODES,
    NEAR_TIES,
    at_least_16_bits,
    codes_output,
    coding_of,
    miscounted,
    numbers_of,
    quotient,
    require_codes,
    require_zero_point,
    shifted,
)
from xref.records.kinds import Kind
from xref.spec import (
    Array,
    Codes,
    Convention,
    DType,
    Example,
    Index,
    Input,
    Latitude,
    Output,
    Sample,
    Value,
    axis_of,
    m,
    operator,
    require,
)
from xref.spec.accuracy import PROPAGATED, ROUNDED
from xref.spec.tiling import Tiling, numbered

FAMILY = "quantization"

_SHAPE = (5, 35)
_DOMAIN = {"scale": (0.02, 0.1), "zero_point": (0, 100)}
_TIES = Input((8,), values=(-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 1000, -1000))
_ONE = Input((), fill=1)
_EVERYDAY = ["float32", "float16", "bfloat16"]
_E4M3 = "float8_e4m3fn"
_BEYOND = Input((8,), "float32", (1, 17, 19, 464, 465, -1e6, inf, nan))
_SMALL = [name for name in (*FLOAT_CODES, "int4", "uint4") if name not in dtypes.OF_EN_DTYPES]


def _for_each_element(
    shape: tuple[int, ...], scale: Value, zero_point: Array | None, axis: int, block_size: int
) -> tuple[Value, Array]:
    """The scale and zero point of each element, from those of the tensor, an axis or blocks."""
    zero_point = np.zeros(scale.shape, np.int64) if zero_point is None else zero_point
    require(block_size >= 0, "block_size must not be negative")
    if scale.shape in ((), (1,)) and zero_point.shape in ((), (1,)) and not block_size:
        return scale.reshape(), zero_point.reshape(())
    require(zero_point.shape == scale.shape, "zero_point must have the shape of scale")
    axis = axis_of(axis, len(shape))
    index: Any
    if block_size:
        wanted = (*shape[:axis], -(-shape[axis] // block_size), *shape[axis + 1 :])
        index = along(axis, np.arange(shape[axis]) // min(block_size, shape[axis] + 1))
    else:
        wanted, index = (shape[axis],), (slice(None), *[None] * (len(shape) - axis - 1))
    require(scale.shape == wanted, f"scale must be one number or have the shape {list(wanted)}")
    return misplaced(scale)[index], zero_point[index]


def _by_scales(x: Array, scale: Array, zero_point: Array | None, **attrs: Any) -> Tiling:
    if scale.size == 1 and not attrs.get("block_size"):
        return Tiling([numbered(x.ndim)], [numbered(x.ndim)])
    axis = axis_of(attrs["axis"], x.ndim)
    labels = numbered(x.ndim, but=[axis])
    return Tiling([labels] * (3 if attrs.get("block_size") else 1), [labels])


def _steps(
    x: Value, scale: Value, zero_point: Array | None, coding: Coding, axis: int, block_size: int
) -> tuple[Value, Value, Array]:
    """How many steps of its scale each element lies from zero, that scale, and its zero point."""
    if zero_point is not None:
        require_zero_point(zero_point, coding)
    scale, offset = _for_each_element(x.shape, scale, zero_point, axis, block_size)
    return quotient(x, scale), scale, offset


def _quantized(
    x: Value,
    scale: Value,
    zero_point: Array | None,
    *,
    axis: int,
    block_size: int,
    dtype: str,
    saturate: bool,
    round_mode: RoundMode,
    shifts_first: bool = False,
) -> Output:
    require_codes(dtype)
    coding = coding_of(dtype, round_mode)
    steps, _, offset = _steps(x, scale, zero_point, coding, axis, block_size)
    if dtype in dtypes.FLOATS:
        if not (saturate or dtypes.format_of(dtype).saturates):
            coding = replace(coding, low=-inf, high=inf)
        return codes_output(shifted(steps, m.exactly(offset)), coding)
    require(saturate, "integer codes always saturate")
    if not shifts_first:
        return codes_output(steps, replace(coding, zero_point=widest(offset)))
    total = shifted(steps, m.exactly(offset))  # it rounds too, except at a tie
    is_tie = np.abs(np.fmod(steps.nearest(), 1)) == 0.5
    return codes_output(m.where(is_tie, steps.with_data(total.data), total), coding)


@operator(
    PROPAGATED,
    [
        Sample(_SHAPE, (), ()),
        Sample(_SHAPE, (), dtype="int8"),
        Sample(_SHAPE, (35,), (35,), dtype="int8"),
        Sample(_SHAPE, (5,), (5,), axis=0, dtype="int16"),
        Sample(_SHAPE, (5, 5), (5, 5), block_size=8),
        *(Sample(_SHAPE, (35,), dtype=dtype).only(_EVERYDAY) for dtype in _SMALL),
        Sample(_TIES, _ONE, Input((), fill=3), dtype="int8").edge("ties and saturation"),
        *(
            Sample(_TIES, _ONE, dtype="int8", round_mode=mode).edge(f"rounded by {mode}")
            for mode in ("half_away", "trunc", "floor", "ceil")
        ),
        *(
            Sample(_BEYOND, _ONE, dtype=dtype, saturate=saturate)
            .edge(f"to {dtype} with saturate={saturate}")
            .only(["float32"])
            for dtype in (_E4M3, "float8_e5m2", "float8_e4m3fnuz")
            for saturate in (True, False)
        ),
        Sample((0, 3), ()).edge("empty"),
        Sample(_SHAPE, (5,)).invalid("a scale of another length"),
    ],
    domain=_DOMAIN,
    works_in=at_least_16_bits,
    passed_if_set=["saturate", "round_mode"],
    aliases=["quantize"],
    conventions=[
        Convention(
            Kind.ZERO_POINT_FIRST,
            "zero_point is added before the rounding to even",
            partial(_quantized, shifts_first=True),
        )
    ],
    open_points=f"The code for a NaN, in a dtype that has none. {NEAR_TIES}",
    examples=[
        Example([1.0, 3.0, 5.0, 600.0, -9.0], 2.0, 1, gives=[1, 3, 3, 255, 0]),
        Example([[6.0, -6.0]], [2.0, 3.0], dtype="int8", gives=[[3, -2]]),
        Example([1.0, 500.0], 1.0, dtype=_E4M3, gives=[1, 448]),
        Example([2.5, -2.5, 9.0], 1.0, dtype="int4", round_mode="half_away", gives=[3, -3, 7]),
    ],
    tiling=_by_scales,
)
def quantize_linear(
    x: Value,
    scale: Value,
    zero_point: Codes | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    dtype: DType = "uint8",
    saturate: bool = True,
    round_mode: RoundMode = "nearest",
) -> Output:
    """x / scale rounded to even, plus zero_point, saturated to dtype (which zero_point's own dtype
    does not choose). scale and zero_point are for the tensor, for each slice along axis, or for
    each block of block_size along it. To a floating dtype, the sum is rounded, and without
    `saturate` overflows as a cast does."""
    rounding: dict[str, Any] = {"dtype": dtype, "saturate": saturate, "round_mode": round_mode}
    return _quantized(x, scale, zero_point, axis=axis, block_size=block_size, **rounding)


@operator(
    ROUNDED,
    [
        Sample(Input(_SHAPE, "int8"), (), Input((), "int8")),
        Sample(Input(_SHAPE, "uint8"), (35,), Input((35,), "uint8")),
        Sample(Input(_SHAPE, "int32"), (5,), axis=0),
        Sample(Input(_SHAPE, "int8"), (5, 5), Input((5, 5), "int8"), block_size=8),
        *(Sample(Input(_SHAPE, dtype), (35,)).only(_EVERYDAY) for dtype in _SMALL),
        Sample(Input((2,), "int8", (-128, 127)), (), Input((), "int8", fill=127)).edge("both ends"),
        Sample(Input((0, 3), "int8"), ()).edge("empty"),
        Sample(Input(_SHAPE, "int8"), (5,)).invalid("a scale of another length"),
    ],
    domain=_DOMAIN,
    works_in=lambda common, attrs: "float32" if common == "float8_e8m0fnu" else common,
    aliases=["dequantize"],
    examples=[Example([0, 3, 255], 0.5, 128, gives=[-64, -62.5, 63.5])],
    tiling=_by_scales,
)
def dequantize_linear(
    x: Codes, scale: Value, zero_point: Codes | None = None, *, axis: int = 1, block_size: int = 0
) -> Value:
    """(x - zero_point) * scale, in scale's dtype, or in float32 if that is float8_e8m0fnu. Both
    are laid out as for quantize_linear."""
    allowed = (
        dtypes.INTEGERS if dtype_of(x) in dtypes.INTEGERS else (*dtypes.INTEGERS, *FLOAT_CODES)
    )
    for name, codes in (("x", x), ("zero_point", zero_point)):
        if codes is not None:
            require(dtype_of(codes) in allowed, f"{name} cannot be of dtype {dtype_of(codes)}")
    scale, offset = _for_each_element(x.shape, scale, zero_point, axis, block_size)
    if dtypes.bits_of(dtype_of(x)) == 64:  # float64 may hold the difference, and not the codes
        x, offset = np.asarray(x.astype(np.int64) - offset.astype(np.int64)), np.zeros(())
    return m.unrounded(numbers_of(x) - miscounted(m.exactly(offset))) * scale


@operator(
    PROPAGATED,
    [
        Sample(_SHAPE, (), ()),
        Sample(_SHAPE, (35,), (35,), quant_min=0, quant_max=255),
        Sample(_SHAPE, (5,), axis=0, quant_min=-8, quant_max=7),
        Sample(_TIES, _ONE, Input((), fill=3)).edge("ties and saturation"),
        Sample((0, 3), ()).edge("empty"),
        Sample(_SHAPE, (), quant_min=1, quant_max=0).invalid("an empty range"),
    ],
    domain=_DOMAIN,
    nonfinite=Latitude.CUSTOMARY,
    aliases=["fake_quantize_per_tensor_affine", "fake_quantize_per_channel_affine"],
    open_points=f"Any NaN or infinity. {NEAR_TIES}",
    examples=[Example([0.3, 1.25, 99.0], 0.5, 2, quant_min=0, quant_max=7, gives=[0.5, 1, 2.5])],
    tiling=_by_scales,
)
def fake_quantize(
    x: Value,
    scale: Value,
    zero_point: Index | None = None,
    *,
    axis: int = 1,
    quant_min: int = -128,
    quant_max: int = 127,
) -> Value:
    """x quantized to the integers from quant_min to quant_max, and dequantized again."""
    require(-(2**53) < quant_min <= quant_max < 2**53, "quant_min to quant_max is no usable range")
    coding = replace(coding_of("int64"), low=quant_min, high=quant_max)
    steps, scale, offset = _steps(x, scale, zero_point, coding, axis, 0)
    codes = coded(steps, replace(coding, zero_point=widest(offset)))
    return codes.with_data(codes.data - m.exactly(offset).data).with_gradient() * scale
