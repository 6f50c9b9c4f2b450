"""Where in an output the errors lie."""

import math
from dataclasses import dataclass

import numpy as np

from xref.base.arrays import Array
from xref.judge.outputs import ExaminedOutput
from xref.judge.statistics import rms_limit, sums_along

_LISTED = 8


@dataclass(frozen=True)
class Place:
    words: str
    is_tail: bool


def place_of(output: ExaminedOutput, *, only_wrong: bool = False) -> Place | None:
    """That of all the error, or of the wrong elements; None for all over, or here and there."""
    shape, size = output.expected.shape, output.expected.size
    wrong, first = _wrong_along(output)
    hot = [
        np.flatnonzero(counts) if only_wrong else _hot(squares, counts, size)
        for squares, counts in zip(output.along, wrong, strict=True)
    ]
    if not shape or not all(map(len, hot)):
        return None
    count, extent = int(wrong[0].sum()), math.prod(map(len, hot))
    narrow = [axis for axis, length in enumerate(shape) if len(hot[axis]) <= length / 2]
    is_flat_tail = first >= size / 2 and count >= 0.75 * (size - first) > 0
    if is_flat_tail and extent <= 4 * (size - first):
        return Place(f"the last {size - first} of {size} elements", is_tail=True)
    # Scattered elements pick some indices of each axis too, but do not fill what those span.
    ragged = [axis for axis, indices in enumerate(hot) if not _is_run(indices)]
    if ragged:
        is_filled = (
            ragged == narrow[:1] == narrow and len(shape) > 1 and (not count or count >= extent / 2)
        )
    else:
        is_filled = len(shape) > 1 or len(hot[0]) > 1
    if not (narrow and is_filled) or (extent == 1 and hot[-1][0] < shape[-1] - 1):
        return None
    (axis, *others), last = narrow, len(shape) - 1
    is_tail = (
        not others and _is_tail(hot[axis], shape[axis]) and (len(hot[axis]) > 1 or axis == last)
    )
    if is_tail and output.names[axis].startswith("axis"):
        return Place(f"the last {len(hot[axis])} of {shape[axis]} places on axis {axis}", True)
    return Place(", ".join(_named(output.names[n], hot[n]) for n in narrow), is_tail)


def _wrong_along(output: ExaminedOutput) -> tuple[list[Array], int]:
    """The number of wrong elements at each index of each axis, and the flat place of the first."""
    shape, first = output.expected.shape, output.expected.size
    counts = [np.zeros(length) for length in shape]
    for found in output.regions if shape else ():
        if found.wrong is not None:
            mask = found.wrong_elements()
            ones = mask.astype(np.float32 if mask.size < 2**24 else np.float64)  # counts exactly
            for axis, sums in enumerate(sums_along(ones)):
                counts[axis][found.region[axis]] += sums
            local = np.unravel_index(mask.argmax(), mask.shape)
            index = [n + part.start for n, part in zip(local, found.region, strict=True)]
            first = min(first, int(np.ravel_multi_index(index, shape)))
    return counts, first


def _hot(squares: Array, wrong: Array, size: int) -> Array:
    """The indices of an axis at which there are wrong elements, or errors too large as a whole."""
    count = size // len(squares)
    is_large = squares > count * rms_limit(count, len(squares)) ** 2
    # Where a few indices hold nearly all the error, the others show what is usual in this answer.
    usual = float(np.quantile(squares, 0.25))
    stands_out = squares > 2 * usual + 0.05 * (squares.max() - usual) + 8 * math.sqrt(count)
    return np.flatnonzero((wrong > 0) | is_large | stands_out)


def _is_run(indices: Array) -> bool:
    return bool(indices[-1] - indices[0] < 1.5 * len(indices))


def _is_tail(indices: Array, length: int) -> bool:
    return bool(len(indices) == length - indices[0])


def _named(name: str, indices: Array) -> str:
    if len(indices) > 2 and _is_run(indices):
        listed = f"{indices[0]} to {indices[-1]}"
    else:
        listed = ", ".join(map(str, indices[:_LISTED])) + ", ..." * (len(indices) > _LISTED)
    if name.startswith("axis"):
        return f"index {listed} of {name}"
    plural = name + ("es" if name.endswith("ch") else "s")
    return f"{name if len(indices) == 1 else plural} {listed}"
