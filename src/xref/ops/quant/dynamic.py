"""Quantization with scales that are worked out from the data, block by block."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np

from xref.base import dtypes
from xref.numerics import mistakes
from xref.numerics.codes import Coding, RoundMode, coded, misplaced
from xref.numerics.rounding import rounded
from xref.ops.common.registers import in_registers, register_dtype
from xref.ops.quant._scales import (
    CODES,
    FLOAT_CODES,
    NEAR_TIES,
    WIDE_FLOATS,
    at_least_16_bits,
    codes_output,
    coding_of,
    quotient,
    require_codes,
    shifted,
    spread,
)
from xref.spec import (
    Array,
    DType,
    Example,
    Input,
    Operator,
    Output,
    Sample,
    Sizes,
    Value,
    m,
    operator,
    require,
)
from xref.spec.accuracy import PROPAGATED
from xref.spec.problem import Problem
from xref.spec.signature import Parameter, Role
from xref.spec.tiling import Tiling

FAMILY = "dynamic_quantization"

_SHAPE, _BLOCKS = (5, 35), (4, 64)
_E8M0, _E4M3, _E2M1 = "float8_e8m0fnu", "float8_e4m3fn", "float4_e2m1fn"
_INTEGERS = tuple(name for name in CODES if name in dtypes.INTEGERS)
_SIGNED = tuple(name for name in CODES if name not in dtypes.UNSIGNED)
_ZEROS = Input((2, 4), values=(0, 0, 0, 0, 1, -2, 0, 3))
_OPEN = (
    "The scale of a block of zeros, or of one with a NaN or an infinity, and the codes of the "
    f"latter. A scale below the normal range of float32. {NEAR_TIES}"
)


@dataclass(frozen=True)
class _Blocks:
    """A tensor's shape, and the length of a block along each axis."""

    shape: tuple[int, ...]
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], block_size: Sizes) -> "_Blocks":
        given = block_size if isinstance(block_size, list) else [block_size]
        require(len(given) <= len(shape), f"block_size has more entries than x's {len(shape)} axes")
        require(min(given, default=-1) >= 0, "block_size must be neither empty nor negative")
        pairs = zip([1] * (len(shape) - len(given)) + given, shape, strict=True)
        return cls(shape, tuple(max(min(size or length, length), 1) for size, length in pairs))

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(
            -(-length // size) for length, size in zip(self.shape, self.sizes, strict=True)
        )

    def largest(self, x: Value) -> Value:
        """Of each block. A short last block is filled with copies of its last element."""

        def in_rows(array: Array) -> Array:
            lacking = [(0, -length % n) for length, n in zip(self.shape, self.sizes, strict=True)]
            array = np.pad(array, lacking, "edge") if np.any(lacking) else array
            split = array.reshape(
                [n for pair in zip(self.counts, self.sizes, strict=True) for n in pair]
            )
            order = [*range(0, split.ndim, 2), *range(1, split.ndim, 2)]
            return np.asarray(split.transpose(order).reshape(*self.counts, math.prod(self.sizes)))

        return m.amax(m.move(in_rows, x), -1)[..., 0]

    def spread(self, parameter: Value) -> Value:
        return spread(parameter, self.shape, self.sizes)


def _by_blocks(x: Array, *others: Array | None, block_size: Sizes, **attrs: Any) -> Tiling:
    """Whole blocks, and whole rows unless x is a vector."""
    blocks = _Blocks.of(x.shape, block_size)
    cut = [
        axis
        for axis in range(max(x.ndim - 1, 1))
        if x.shape[axis] % blocks.sizes[axis] == 0 and blocks.counts[axis] > 1
    ]
    labels = [f"axis {axis}" if axis in cut else None for axis in range(x.ndim)]
    lengths = {f"axis {axis}": blocks.counts[axis] for axis in cut}
    return Tiling([labels] * (1 + len(others)), [labels], lengths=lengths)


class _Quantized(list[Output]):
    """Codes and then their scales, with the way to the codes from any scales."""

    def __init__(self, codes: Callable[..., Output], *scales: Output) -> None:
        super().__init__([codes(*map(_as_stored, scales)), *scales])
        self.codes = codes

    def with_scales(self, given: Sequence[Array | None]) -> list[Output]:
        pairs = zip(self[1:], given, strict=True)
        return [self.codes(*(_as_stored(*pair) for pair in pairs)), *self[1:]]


def _as_stored(scale: Output, given: Array | None = None) -> Value:
    """A kernel may go on with a wide scale as it had it before the store, but not with a code."""
    assert isinstance(scale.value, Value)
    if scale.coding:
        return coded(scale.value, scale.coding) if given is None else m.exactly(given)
    assert scale.dtype
    if given is None:
        stored = m.exactly(rounded(scale.value.nearest(), scale.dtype))
        stored = stored.with_error(scale.value.error)
    else:
        stored = m.exactly(given)
    size = np.nan_to_num(np.abs(stored.nearest()), posinf=0)
    if given is not None:  # however it got a power of two that is exactly right, nothing was lost
        size = np.where((stored == scale.value) & (np.frexp(size)[0] == 0.5), 0, size)
    form = dtypes.format_of(scale.dtype)
    store = np.where(size > 0, np.maximum(size, form.smallest_normal), 0) * form.roundoff
    held = m.uncertain(stored, np.minimum(store, size * 2.0**-24), store / 2)
    return stored.with_error(stored.error + held.error)


@cache
def _given_its_scales(op: Operator, count: int) -> Operator:
    def formula(*inputs: Any, **attrs: Any) -> list[Output]:
        quantized: _Quantized = op.formula(*inputs[:-count], **attrs)
        return quantized.with_scales(inputs[-count:])

    scales = (Parameter(f"output {n + 1}", Role.CODES, optional=True) for n in range(count))
    signature = replace(op.signature, tensors=(*op.signature.tensors, *scales))
    return replace(op, formula=formula, signature=signature, with_scales_of=None)


def _with_scales_of(problem: Problem, answer: Sequence[Array | None]) -> Problem | None:
    codes, *scales = answer
    if codes is None or all(scale is None for scale in scales):
        return None
    op = _given_its_scales(problem.op, len(scales))
    return replace(problem, op=op, inputs=(*problem.inputs, *scales))


_TRAITS: dict[str, Any] = {
    "dtypes": WIDE_FLOATS,
    "works_in": at_least_16_bits,
    "tiling": _by_blocks,
    "with_scales_of": _with_scales_of,
    "open_points": _OPEN,
}


def _smoothed(x: Value, smooth: Value | None) -> Value:
    if smooth is None:
        return x
    require(smooth.shape == x.shape[-1:], f"smooth must have the shape {list(x.shape[-1:])}")
    return x * smooth


def _scale_output(scale: Value, dtype: str | None, is_unfixed: Array) -> Output:
    dtype = dtype or register_dtype()
    require(dtype in WIDE_FLOATS, f"scale_dtype must be one of {', '.join(WIDE_FLOATS)}")
    is_normal = scale >= dtypes.format_of(register_dtype()).smallest_normal
    return Output(scale, customary=is_unfixed | ~is_normal, dtype=dtype)


def _codes(
    x: Value,
    blocks: _Blocks,
    coding: Coding,
    scale: Value,
    is_finite: Array,
    offset: Value | None = None,
) -> Output:
    """Where a block's scale leaves nothing of it, or is no number, any codes will do."""
    smallest = dtypes.format_of(register_dtype()).smallest_normal
    is_usable = is_finite & m.isfinite(scale) & (scale >= smallest)
    steps = quotient(x, blocks.spread(misplaced(m.where(is_usable, scale, 1))))
    steps = steps if offset is None else shifted(steps, blocks.spread(offset))
    if is_usable.all():
        return codes_output(steps, coding)
    is_open, is_spoilt = (blocks.spread(m.exactly(~mask)) != 0 for mask in (is_usable, is_finite))
    return codes_output(m.where(is_open, 0, steps), coding, is_spoilt | (is_open & (x != 0)))


def _largest_code(coding: Coding) -> float:
    mistake = m.mistaken(*mistakes.of_largest_codes(coding.high))
    return float(mistake.how[0]) if mistake else coding.high


@operator(
    PROPAGATED,
    [
        Sample(_SHAPE),
        Sample(_SHAPE, (35,)),
        Sample(_SHAPE, dtype=_E4M3),
        Sample(_SHAPE, dtype="float8_e5m2", block_size=[0, 0]),
        Sample(_BLOCKS, dtype=_E4M3, block_size=[2, 16]),
        Sample(_BLOCKS, dtype="int4", block_size=32, scale_dtype="bfloat16"),
        Sample((2, 3, 35), block_size=8, round_mode="half_away"),
        Sample(_ZEROS).edge("a row of zeros"),
        Sample(_ZEROS, min_scale=0.001).edge("a least scale"),
        Sample((0, 3)).edge("empty"),
        Sample(_SHAPE, (5,)).invalid("smooth of another length"),
        Sample(_SHAPE, block_size=[1, 1, 8]).invalid("more block sizes than axes"),
    ],
    domain={"smooth": (0.5, 2)},
    aliases=["quantize_per_token"],
    examples=[
        Example(
            [[63.5, -1.25, 10.0], [0.0, 254.0, 3.0]],
            gives=([[127, -2, 20], [0, 127, 2]], [[0.5], [2]]),
        ),
        Example(
            [1.0, 448.0, 3.0, 7.0],
            [1.0, 2.0, 1.0, 1.0],
            dtype=_E4M3,
            block_size=2,
            gives=([0.5, 448, 192, 448], [2, 1 / 64]),
        ),
    ],
    **_TRAITS,
)
def dynamic_quantize(
    x: Value,
    smooth: Value | None = None,
    *,
    dtype: DType = "int8",
    block_size: Sizes = 0,
    scale_dtype: DType | None = None,
    min_scale: float = 0.0,
    round_mode: RoundMode = "nearest",
) -> list[Output]:
    """The codes of h / scale, and scale, where h is x * smooth, and a block's scale is its largest
    |h| over the largest code, or min_scale if that is more. block_size gives a block's length along
    each of the last axes, with 0 for all of it: by default each row is a block. scale has x's rank,
    and is in at least float32 by default."""
    require_codes(dtype, _SIGNED)
    blocks, coding = _Blocks.of(x.shape, block_size), coding_of(dtype, round_mode)
    h = _smoothed(x, smooth)
    largest = blocks.largest(abs(h))
    scale = m.rounded_again(largest / m.exactly(np.asarray(_largest_code(coding))))
    scale = m.maximum(scale, min_scale) if min_scale else scale
    return _Quantized(
        lambda stored: _codes(h, blocks, coding, stored, m.isfinite(largest)),
        _scale_output(scale, scale_dtype, ~m.isfinite(largest)),
    )


@operator(
    PROPAGATED,
    [
        Sample(_SHAPE),
        Sample(_SHAPE, block_size=[0, 0]),
        Sample(_SHAPE, (35,), dtype="int8", zero_point="float"),
        Sample(_BLOCKS, dtype="uint4", block_size=32, scale_dtype="float16"),
        Sample(Input(_SHAPE, range=(1, 3))).edge("no negative value"),
        Sample(_ZEROS).edge("a row of zeros"),
        Sample((0, 3)).edge("empty"),
        Sample(_SHAPE, dtype=_E4M3).invalid("floating codes"),
    ],
    domain={"smooth": (0.5, 2)},
    examples=[
        Example([-10.0, 0.0, 3.0, 500.0], gives=([0, 5, 7, 255], [2], [5])),
        Example(
            [1.0, 4.0, 511.0],
            dtype="int8",
            zero_point="float",
            gives=([-128, -126, 127], [2], [-128.5]),
        ),
    ],
    **_TRAITS,
)
def dynamic_quantize_asymmetric(
    x: Value,
    smooth: Value | None = None,
    *,
    dtype: DType = "uint8",
    block_size: Sizes = 0,
    scale_dtype: DType | None = None,
    zero_point: Literal["integer", "float"] = "integer",
) -> list[Output]:
    """Codes, scales and zero points, by blocks as in dynamic_quantize. The range of a block's h is
    spread over all the codes. With an "integer" zero point that range includes 0, and the codes are
    quantize_linear's. A "float" one is the largest code less the largest h / scale, and is added
    before the rounding."""
    require_codes(dtype, _INTEGERS)
    blocks, coding = _Blocks.of(x.shape, block_size), coding_of(dtype)
    h = _smoothed(x, smooth)
    low, high = -blocks.largest(-h), blocks.largest(h)
    if zero_point == "integer":
        low, high = m.minimum(low, 0), m.maximum(high, 0)
    width = high - low
    is_finite, is_empty = m.isfinite(width), width == 0
    steps = m.exactly(np.asarray(coding.high - coding.low))
    scale = m.where(is_empty, 1, m.rounded_again(width / steps))
    scales = _scale_output(scale, scale_dtype, ~is_finite | is_empty)
    is_unfixed = np.asarray(scales.customary)
    if zero_point == "float":
        offset = coding.high - quotient(high, _as_stored(scales))
        return _Quantized(
            lambda stored, offset: _codes(h, blocks, coding, stored, is_finite, offset),
            scales,
            Output(offset, customary=is_unfixed, dtype=scales.dtype),
        )

    def codes(stored: Value, whole: Value) -> Output:
        # Where the answer does not show it, a zero point in doubt leaves its codes in doubt.
        each = blocks.spread(whole)
        found = _codes(h, blocks, replace(coding, zero_point=each.nearest()), stored, is_finite)
        assert isinstance(found.value, Value)
        return replace(found, value=found.value.with_error(found.value.error + each.error))

    whole = codes_output(shifted(-quotient(low, _as_stored(scales)), m.lift(coding.low)), coding)
    return _Quantized(codes, scales, replace(whole, customary=is_unfixed))


@operator(
    PROPAGATED,
    [
        Sample(_BLOCKS),
        Sample(_BLOCKS, dtype=_E2M1),
        Sample(_SHAPE, dtype="float8_e5m2", scale_mode="ceil"),
        Sample((64, 3), dtype="float6_e2m3fn", block_size=[32, 1]),
        Sample(_BLOCKS, dtype=_E2M1, round_mode="half_away"),
        Sample(_BLOCKS, dtype="float6_e3m2fn", round_mode="floor"),
        Sample(_ZEROS).edge("a block of zeros"),
        Sample((0, 32)).edge("empty"),
        Sample(_BLOCKS, dtype="uint8").invalid("unsigned codes"),
    ],
    examples=[
        Example([15.0, 5.0, -0.5, 7.0], dtype=_E2M1, gives=([6, 2, -0.0, 4], [2])),
        Example([15.0, 5.0], dtype=_E2M1, scale_mode="ceil", gives=([4, 1], [4])),
        Example([3.0, -0.5], dtype="int8", gives=([96, -16], [2])),
    ],
    **_TRAITS,
)
def mx_quantize(
    x: Value,
    *,
    dtype: DType = _E4M3,
    block_size: Sizes = 32,
    scale_mode: Literal["floor", "ceil"] = "floor",
    round_mode: RoundMode = "nearest",
) -> list[Output]:
    """OCP's microscaling: the saturated codes of x / scale, and each block's scale, a power of two
    in float8_e8m0fnu. With "floor", that gives the block's largest |x| the exponent of the largest
    code. With "ceil", it is the least with which nothing saturates. An int8 code counts 64ths."""
    require_codes(dtype, (*FLOAT_CODES, "int8"))
    blocks, coding = _Blocks.of(x.shape, block_size), coding_of(dtype, round_mode)
    largest, unit = blocks.largest(abs(x)), 2.0**-6 if dtype == "int8" else 1.0
    top = _largest_code(coding) * unit
    top = 2.0 ** math.floor(math.log2(top)) if scale_mode == "floor" else top
    of_scales = coding_of(_E8M0, scale_mode)
    with in_registers():
        ratio = quotient(largest, m.exactly(np.asarray(top)))
    is_finite = m.isfinite(largest)
    ratio = m.where(is_finite, ratio, np.nan)
    is_unfixed = (largest == 0) | m.isinf(largest)

    def codes(stored: Value) -> Output:
        scale = stored.with_data(stored.data * unit)
        with in_registers():
            return _codes(x, blocks, coding, scale, is_finite)

    return _Quantized(codes, Output(ratio, customary=is_unfixed, coding=of_scales))


@operator(
    PROPAGATED,
    [
        Sample(_BLOCKS, ()),
        Sample(_BLOCKS),
        Sample(_SHAPE, ()),
        Sample((32, 32), (), block_size=[16, 16]),
        Sample(_ZEROS).edge("a block of zeros"),
        Sample(Input(_BLOCKS, range=(-0.02, 0.02))).edge("subnormal scales"),
        Sample(_ZEROS, min_scale=2**-6).edge("a least scale"),
        Sample((0, 16)).edge("empty"),
        Sample(_BLOCKS, (4,)).invalid("several global scales"),
    ],
    domain={"global_scale": (0.01, 0.1)},
    examples=[Example([19.0, -3.0, 1.0], 0.5, gives=([6, -1, 0.5], [6.5]))],
    **_TRAITS,
)
def nvfp4_quantize(
    x: Value, global_scale: Value | None = None, *, block_size: Sizes = 16, min_scale: float = 0.0
) -> list[Output]:
    """The float4_e2m1fn codes of x / (scale * global_scale), and each block's scale, which is its
    largest |x| / (6 global_scale), or min_scale if that is more, saturated to float8_e4m3fn."""
    blocks, coding = _Blocks.of(x.shape, block_size), coding_of(_E2M1)
    require(global_scale is None or global_scale.size == 1, "global_scale must be one number")
    overall = m.lift(1) if global_scale is None else global_scale.reshape()
    require(np.all((overall > 0) & m.isfinite(overall)), "global_scale must be positive and finite")
    largest = blocks.largest(abs(x))
    ratio, is_finite = quotient(m.rounded_again(largest / 6), overall), m.isfinite(largest)
    ratio = m.maximum(ratio, min_scale) if min_scale else ratio
    is_unfixed = ~is_finite | (ratio == 0)
    return _Quantized(
        lambda stored: _codes(
            x, blocks, coding, stored if global_scale is None else stored * overall, is_finite
        ),
        Output(ratio, customary=is_unfixed, coding=coding_of(_E4M3)),
    )
