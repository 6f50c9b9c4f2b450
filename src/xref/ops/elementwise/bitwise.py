"""Operators on the bits of integers, and on truth values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from xref.base import dtypes
from xref.numerics.rounding import convert
from xref.spec import Array, Example, Input, Output, Sample, Value, elementwise, m, require
from xref.spec.accuracy import EXACT
from xref.spec.operator import Operator
from xref.spec.sample import Samples, samples_for
from xref.spec.signature import Raw

FAMILY = "bitwise"
_bitwise = partial(elementwise, EXACT, dtypes=dtypes.INTEGERS + dtypes.BOOL)
_logical = partial(elementwise, EXACT, dtypes=dtypes.BOOL, tolerates=dtypes.NUMBERS)
_BITS = [12, -1], [10, 5]
_TRUTHS = [False, False, True, True], [False, True, False, True]


def _promoted(*operands: Array) -> list[Array]:
    return [convert(operand, m.dtype()) for operand in operands]


@_bitwise(examples=[Example(*_BITS, gives=[8, 5])])
def bitwise_and(x: Raw, y: Raw) -> Array:
    """The bits that are set in both x and y, in two's complement."""
    return np.asarray(np.bitwise_and(*_promoted(x, y)))


@_bitwise(examples=[Example(*_BITS, gives=[14, -1])])
def bitwise_or(x: Raw, y: Raw) -> Array:
    """The bits that are set in x or y, in two's complement."""
    return np.asarray(np.bitwise_or(*_promoted(x, y)))


@_bitwise(examples=[Example(*_BITS, gives=[6, -6])])
def bitwise_xor(x: Raw, y: Raw) -> Array:
    """The bits that are set in just one of x and y, in two's complement."""
    return np.asarray(np.bitwise_xor(*_promoted(x, y)))


@_bitwise(
    aliases=["invert", "bitwise_not"],
    examples=[Example([0, 5], gives=[-1, -6]), Example([0, 5], gives=[255, 250], of="uint8")],
)
def bitwise_invert(x: Raw) -> Array:
    """x with every bit flipped."""
    return ~x


@elementwise(
    EXACT,
    dtypes=dtypes.INTEGERS,
    widens=False,
    aliases=["popcount"],
    examples=[Example([0, 7, -1, -128], gives=[0, 3, 8, 1], of="int8")],
)
def population_count(x: Raw) -> Array:
    """How many bits of x are set in two's complement, as uint8."""
    octets = np.ascontiguousarray(x).view(np.uint8).reshape(*x.shape, x.itemsize)
    return np.asarray(np.unpackbits(octets, axis=-1).sum(axis=-1, dtype=np.uint8))


def _shift_samples(usual: Samples, dtype: str) -> Iterator[Sample]:
    """The usual samples with counts that are not negative, and then one whose counts are."""
    if dtype in dtypes.INEXACT:
        return
    for sample in samples_for(usual, dtype):
        x, count = sample.inputs
        assert isinstance(count, Input)
        if count.values:
            count = replace(count, values=tuple(max(int(n.real), 0) for n in count.values))
        elif count.range:
            count = replace(count, range=(0, dtypes.bits_of(dtype) - 1))
        yield sample.but(inputs=(x, count))
    yield Sample((3,), Input((3,), fill=-1)).invalid("a negative count").only(dtypes.SIGNED)


def _with_valid_counts(op: Operator) -> Operator:
    return replace(op, samples=partial(_shift_samples, op.samples))


_shift = partial(
    elementwise,
    EXACT,
    dtypes=dtypes.INTEGERS,
    domain={"count": (0, 7)},
    open_points="A shift by the dtype's width or more.",
)


def _counts(count: Value) -> tuple[Value, Array]:
    """The counts, no larger than matters, and where they reach the dtype's width."""
    require(not (count < 0).any(), "a shift count must not be negative")
    width = dtypes.bits_of(m.dtype())
    return m.minimum(count, width), count >= width


@_with_valid_counts
@_shift(
    aliases=["left_shift"],
    examples=[Example([3, -1, 3], [2, 7, 6], gives=[12, -128, -64], of="int8")],
)
def bitwise_left_shift(x: Value, count: Value) -> Output:
    """x times 2 to the power count. Bits that leave the dtype are lost."""
    count, too_far = _counts(count)
    return Output(m.on_integers(lambda a, n: a << n, x, count), customary=too_far)


@_with_valid_counts
@_shift(aliases=["right_shift"], examples=[Example([13, -13], [2, 2], gives=[3, -4])])
def bitwise_right_shift(x: Value, count: Value) -> Output:
    """x over 2 to the power count, rounded down: the sign bit is kept."""
    count, too_far = _counts(count)
    return Output(m.on_integers(lambda a, n: a >> n, x, count), customary=too_far)


@_logical(aliases=["and"], examples=[Example(*_TRUTHS, gives=[False, False, False, True])])
def logical_and(x: Raw, y: Raw) -> Array:
    """Whether both x and y are true."""
    return convert(x, "bool") & convert(y, "bool")


@_logical(aliases=["or"], examples=[Example(*_TRUTHS, gives=[False, True, True, True])])
def logical_or(x: Raw, y: Raw) -> Array:
    """Whether x or y is true."""
    return convert(x, "bool") | convert(y, "bool")


@_logical(aliases=["xor"], examples=[Example(*_TRUTHS, gives=[False, True, True, False])])
def logical_xor(x: Raw, y: Raw) -> Array:
    """Whether just one of x and y is true."""
    return convert(x, "bool") ^ convert(y, "bool")


@_logical(aliases=["not"], examples=[Example([False, True], gives=[True, False])])
def logical_not(x: Raw) -> Array:
    """Whether x is false."""
    return ~convert(x, "bool")
