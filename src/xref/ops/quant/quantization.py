"""Linear quantization: integers that count steps of a scale from a zero point."""

from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from xref.base import dtypes
from xref.ops.common.copying import along
from xref.records.kinds import Kind
from xref.spec import (
    Array,
    Convention,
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
Quantized: TypeAlias = Literal["int8", "uint8", "int16", "uint16"]

_SHAPE = (5, 35)
_DOMAIN = {"scale": (0.02, 0.1), "zero_point": (0, 100)}
_TIES = Input((8,), values=(-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 1000, -1000))
_ONE = Input((), fill=1)
_NEAR_TIES = "A quotient within rounding of a tie may go either way, unless it is exact."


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
    return scale[index], zero_point[index]


def _by_scales(x: Array, scale: Array, zero_point: Array | None, **attrs: Any) -> Tiling:
    if scale.size == 1 and not attrs.get("block_size"):
        return Tiling([numbered(x.ndim)], [numbered(x.ndim)])
    axis = axis_of(attrs["axis"], x.ndim)
    labels = numbered(x.ndim, but=[axis])
    return Tiling([labels] * (3 if attrs.get("block_size") else 1), [labels])


def _steps(
    x: Value, scale: Value, zero_point: Array, low: int, high: int, shifts_first: bool = False
) -> Value:
    """How many steps of scale each element lies from zero, as far as the range reaches."""
    require(
        ((low <= zero_point) & (zero_point <= high)).all(), f"zero_point must be {low} to {high}"
    )
    # The second rounding is that of a kernel which multiplies by the reciprocal.
    quotient = m.rounded_again(x / scale)
    exact = np.abs(np.frexp(scale.nearest())[0]) == 0.5  # a power of two
    if shifts_first:  # the sum rounds too, except at a tie
        exact = exact & (np.abs(np.fmod(quotient.nearest(), 1)) == 0.5)
        quotient = quotient + m.exactly(zero_point)
    whole = m.rint(m.where(exact, Value(quotient.data), quotient))
    if shifts_first:
        whole = whole.with_data(whole.data - m.exactly(zero_point).data)
    return m.clip(whole, m.exactly(low - zero_point), m.exactly(high - zero_point))


def _quantized(
    x: Value,
    scale: Value,
    zero_point: Array | None,
    *,
    axis: int,
    block_size: int,
    dtype: Quantized,
    shifts_first: bool = False,
) -> Output:
    scale, offset = _for_each_element(x.shape, scale, zero_point, axis, block_size)
    steps = _steps(x, scale, offset, *dtypes.integer_range(dtype), shifts_first)
    undefined = m.isnan(steps)
    steps = m.where(undefined, 0, steps)
    return Output(steps.with_data(steps.data + m.exactly(offset).data), undefined, dtype=dtype)


@operator(
    PROPAGATED,
    [
        Sample(_SHAPE, (), ()),
        Sample(_SHAPE, (), dtype="int8"),
        Sample(_SHAPE, (35,), (35,), dtype="int8"),
        Sample(_SHAPE, (5,), (5,), axis=0, dtype="int16"),
        Sample(_SHAPE, (5, 5), (5, 5), block_size=8),
        Sample(_TIES, _ONE, Input((), fill=3), dtype="int8").edge("ties and saturation"),
        Sample((0, 3), ()).edge("empty"),
        Sample(_SHAPE, (5,)).invalid("a scale of another length"),
    ],
    domain=_DOMAIN,
    aliases=["quantize"],
    conventions=[
        Convention(
            Kind.ZERO_POINT_FIRST,
            "zero_point is added before the rounding to even",
            partial(_quantized, shifts_first=True),
        )
    ],
    open_points=f"The integer for a NaN. {_NEAR_TIES}",
    examples=[
        Example([1.0, 3.0, 5.0, 600.0, -9.0], 2.0, 1, gives=[1, 3, 3, 255, 0]),
        Example([[6.0, -6.0]], [2.0, 3.0], dtype="int8", gives=[[3, -2]]),
    ],
    tiling=_by_scales,
)
def quantize_linear(
    x: Value,
    scale: Value,
    zero_point: Index | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    dtype: Quantized = "uint8",
) -> Output:
    """x / scale rounded to even, plus zero_point, saturated to dtype (which zero_point's own dtype
    does not choose). scale and zero_point are for the tensor, for each slice along axis, or for
    each block of block_size along it."""
    return _quantized(x, scale, zero_point, axis=axis, block_size=block_size, dtype=dtype)


@operator(
    ROUNDED,
    [
        Sample(Input(_SHAPE, "int8"), (), Input((), "int8")),
        Sample(Input(_SHAPE, "uint8"), (35,), Input((35,), "uint8")),
        Sample(Input(_SHAPE, "int32"), (5,), axis=0),
        Sample(Input(_SHAPE, "int8"), (5, 5), Input((5, 5), "int8"), block_size=8),
        Sample(Input((2,), "int8", (-128, 127)), (), Input((), "int8", fill=127)).edge("both ends"),
        Sample(Input((0, 3), "int8"), ()).edge("empty"),
        Sample(Input(_SHAPE, "int8"), (5,)).invalid("a scale of another length"),
    ],
    domain=_DOMAIN,
    aliases=["dequantize"],
    examples=[Example([0, 3, 255], 0.5, 128, gives=[-64, -62.5, 63.5])],
    tiling=_by_scales,
)
def dequantize_linear(
    x: Index, scale: Value, zero_point: Index | None = None, *, axis: int = 1, block_size: int = 0
) -> Value:
    """(x - zero_point) * scale, in scale's dtype. Both are laid out as for quantize_linear."""
    scale, offset = _for_each_element(x.shape, scale, zero_point, axis, block_size)
    return m.exactly(np.asarray(x - offset)) * scale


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
    open_points=f"Any NaN or infinity. {_NEAR_TIES}",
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
    scale, offset = _for_each_element(x.shape, scale, zero_point, axis, 0)
    return _steps(x, scale, offset, quant_min, quant_max) * scale
