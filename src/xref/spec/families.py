"""The samples that every elementwise operator, and every operator along an axis, comes with."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from xref.base import dtypes
from xref.errors import XrefError
from xref.records.case import Input
from xref.records.literals import Scalar
from xref.spec import probes
from xref.spec.operator import Attrs
from xref.spec.probes import LENGTH
from xref.spec.sample import Sample, Shape
from xref.spec.signature import Signature


def elementwise_samples(
    signature: Signature, variants: Sequence[Attrs], more: Sequence[Sample], dtype: str
) -> Iterator[Sample]:
    count = len(signature.tensors)
    data = [n for n, tensor in enumerate(signature.tensors) if tensor.role.is_data]

    def shaped(first: Shape | Input, others: Shape | Input | None = None) -> Sample:
        return Sample(first, *[first if others is None else others] * (count - 1), **variants[0])

    yield shaped((4, 16))
    yield from (Sample(*[(LENGTH,)] * count, **attrs) for attrs in variants)
    yield shaped(()).edge("scalar")
    yield shaped((0, 3)).edge("empty")
    if count == 1:
        yield shaped((2, 1, 2, 1, 2, 1, 2, 1, 2)).edge("rank 9")
    else:
        yield shaped((4, 16), (16,))
        yield shaped((4, 16), ()).edge("scalar operand")
        for rank in (5, 6, 9):
            first, second = ((2, 1) * 5)[:rank], ((1, 2) * 5)[:rank]
            yield shaped(first, second).edge(f"alternating broadcast of rank {rank}")
        yield shaped((2, 3), (4,)).invalid("shapes that do not broadcast")
    if len(data) == 2 == count and (other := _MIXED_WITH.get(dtype)):
        yield shaped((4, 16), Input((4, 16), other)).edge("mixed dtypes")
    for attrs in variants:
        for label, columns in _value_columns(dtype, len(data)):
            shape = next(column.shape for column in columns if column)
            given = dict(zip(data, columns, strict=True))
            inputs = [given.get(n) or Input(shape) for n in range(count)]
            yield Sample(*inputs, **attrs).edge(label)
    yield from more


_TAIL_LENGTHS = (1, 9, 19, 35)  # just past each width of a vector
_MIXED_WITH = {"float32": "float16", "int32": "int16", "complex64": "float32"}


def _value_columns(dtype: str, count: int) -> Iterator[tuple[str, Sequence[Input | None]]]:
    """Values for each data operand. None leaves an operand its seeded values."""

    def column(values: Sequence[Scalar]) -> Input:
        return Input((LENGTH,), values=probes.filled(values))

    specials = probes.specials(dtype)
    if count > 1 and dtype in dtypes.COMPLEX:
        specials = specials[::7]
    grid = list(product(specials, repeat=count))
    # Apart, so that what a framework does with one sort cannot hide what it does with another.
    sorts = {
        "special values": [row for row in grid if all(map(_is_plain, row))],
        "zeros, infinities and NaN": [row for row in grid if not all(map(_is_plain, row))],
    }
    for label, rows in sorts.items():
        if rows:
            yield label, [column(values) for values in zip(*rows, strict=True)]
    if count == 2 and dtype in dtypes.FLOATS:
        for exponent in (0.5, 2.0, -1.0):
            yield f"scalar operand {exponent}", [column(specials), Input((), fill=exponent)]
    if dtype in dtypes.INTEGERS:
        yield "whole range", [Input((LENGTH,), range=dtypes.integer_range(dtype))] * count
    sets = probes.value_sets(dtype)
    for label, values in sets.items():
        for position in range(count):
            yield label, [column(values) if n == position else None for n in range(count)]
        if count > 1:
            yield f"{label} together", [column(values[n:] + values[:n]) for n in range(count)]
    if count > 1 and sets:
        extremes = [column(sets["large"]), column(sets["small"])]
        yield "large against small", (extremes * count)[:count]
        yield "small against large", (extremes * count)[1 : count + 1]
    if dtype in dtypes.FLOATS:
        edge = math.log(2) * math.frexp(dtypes.format_of(dtype).largest)[1] + 0.0625
        for length in _TAIL_LENGTHS:
            yield f"one value {length} times", [Input((length,), fill=edge)] * count
        if count == 1:
            yield "dense sweep", [Input((2051,), values=tuple(n / 32 - 32 for n in range(2051)))]


def _is_plain(value: Scalar) -> bool:
    return value != 0 and math.isfinite(abs(value))


# Past the count at which adding one more term changes nothing in the dtype itself.
_LONG = {"float16": (5000, 70_000), "bfloat16": (4096,), "float32": (1_000_000,)}


def reduction_samples(
    signature: Signature,
    variants: Sequence[Attrs],
    more: Sequence[Sample],
    empty: bool,
    long: bool,
    dtype: str,
) -> Iterator[Sample]:
    def along(axis: object, shape: Shape | Input, **attrs: object) -> Sample:
        return Sample(shape, **{**variants[0], "axis": axis, **attrs})

    def takes(axis: object) -> bool:
        try:
            return bool(signature.attributes["axis"].read(axis) == axis)
        except XrefError:
            return False

    yield from (Sample((5, 35), **{"axis": -1, **attrs}) for attrs in variants)
    yield along(0, (5, 35))
    yield along(1, (3, 9, 4))
    yield along(0, (LENGTH,))
    if "keepdims" in signature.attributes:
        yield along(-1, (5, 35), keepdims=True)
    if takes(None):
        yield along(None, (LENGTH,))
    if takes([0, 2]):
        yield along([0, 2], (3, 9, 4))
        yield along(None, (3, 9, 4))
        yield along(None, ()).edge("scalar")
        yield along([], (5, 35)).edge("no axes")
        yield along([0, 2, 4, 6, 8], (2,) * 9).edge("alternating axes of rank 9")
        yield along([1, 1], (5, 35)).invalid("an axis twice")
    yield along(0, (1, 3)).edge("axis of size 1")
    yield along(4, (2, 1, 2, 1, 3, 1, 2, 1, 2)).edge("rank 9")
    yield along(1, (0, 3)).edge("empty batch")
    nothing = along(0, (0, 3))
    yield nothing.edge("empty axis") if empty else nothing.invalid("empty axis")
    yield along(2, (5, 35)).invalid("axis out of range")
    if dtype in dtypes.FLOATS:
        yield from long_samples(lambda n, data: along(1, data(4, n)), scales=long)
    if long and dtype in dtypes.FLOATS:
        for length in _LONG.get(dtype, (4096,)):
            yield along(0, Input((length, 2), fill=0.7)).edge(f"{length} terms on the outer axis")
            yield along(1, Input((2, length), fill=0.7)).edge(f"{length} terms on the inner axis")
        if dtype == "float32" and "keepdims" in signature.attributes:
            yield along(0, Input((2**24 + 4096,), fill=0.7)).edge("more than 2^24 terms")
    yield from more


# One past a tile of 32 or 64; a multiple of every tile up to 1024; and beyond all, by an odd tail.
STRADDLING = (65, 2048, 1061)


def long_samples(sample: Callable[..., Sample], *, scales: bool = True) -> list[Sample]:
    """Varied data in rows that pass and straddle a kernel's tiles.

    `sample(length, data)` makes one, where `data(*shape)` is the input whose values matter. With
    `scales` those are also small, so that an eps shows, and far from zero, so that a mean does.
    """

    def made(length: int, ends: tuple[float, float] | None, label: str) -> Sample:
        def data(*shape: int) -> Input:
            return Input(shape, range=ends)

        return sample(length, data).edge(f"rows of {length} {label}").only(_EVERYDAY)

    samples = [made(length, None, "varied values") for length in STRADDLING]
    if scales:
        length = STRADDLING[-1]
        samples.append(made(length, (-0.004, 0.004), "small values"))
        samples.append(made(length, (1000, 1004), "values with a large mean").only(_EVERYDAY[:1]))
        samples.append(made(length, (20, 24), "values with a large mean").only(_EVERYDAY[1:]))
    return samples


_EVERYDAY = ("float32", "float16", "bfloat16")
