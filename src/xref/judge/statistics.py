"""Tests of an answer's errors, each measured in deviations of a sound kernel's, as a whole.

Every limit is passed by a sound kernel with a probability below about e^-12.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.numerics import terms
from xref.numerics.error_model import REACH
from xref.numerics.rounding import ulp, widest

# The root mean square that the least accurate sound kernels reach is about 1.
LIMIT = 1.3
_SURPRISE = 12
_BLOCK = (16, 32)  # rows and columns
# In unit roundoffs: the bias that second-order effects and tensor cores' accumulators leave.
_BIAS, _BIAS_OF_A_FUNCTION = 0.25, 2.0


def worst_limit(count: int) -> float:
    """The deviations that the worst of so many elements may be off by."""
    return REACH + 0.4 * math.log(max(count, 1))


@dataclass(frozen=True)
class Sharing:
    """How far elements err together, because one rounded value went into several of them."""

    elements: float = 1.0  # to each independent error, weighed by its share of the variance
    of_all: float = 0.0  # the share of the variance that is common to all
    is_bounded: bool = False  # that share is a few roundings', and so has a shorter tail

    def dependence(self, count: int, alike: float) -> float:
        """The reciprocal of the number of independent errors among so many elements."""
        return min(max(self.elements, 1) / count + self.of_all + alike, 1.0)


@dataclass(frozen=True)
class Subset:
    """Some elements, whose errors are tested by their root mean square."""

    name: str  # completes "The error "
    mean_square: float
    count: int
    rivals: int  # the subsets of its sort
    alike: float  # the chance that two of its elements are equal, and so round alike
    index: tuple[int, ...]  # of an element in it, or near it

    def limit(self, sharing: Sharing) -> float:
        tail = replace(sharing, of_all=sharing.of_all / 2) if sharing.is_bounded else sharing
        return rms_limit(self.count, self.rivals, tail.dependence(self.count, self.alike))

    def failure(self, sharing: Sharing) -> str | None:
        """Says so if the errors are too large."""
        rms, limit = math.sqrt(self.mean_square), self.limit(sharing)
        if rms <= limit:
            return None
        sentence = f"The error {self.name} is {rms:.3g} times a sound kernel's, in root mean square"
        return f"{sentence}; the limit is {limit:.3g}."


def rms_limit(count: int, rivals: int = 1, dependence: float | None = None) -> float:
    """From the tail of a sum of squares (Laurent and Massart)."""
    surprise = _SURPRISE + math.log(rivals)
    spread = 1 + 2 * math.sqrt(surprise / count) / LIMIT**2
    square = LIMIT**2 * spread + 2 * surprise * (dependence or 1 / count)
    return min(math.sqrt(square), worst_limit(rivals))


@dataclass(frozen=True)
class Moments:
    """Sums over the elements of z, the error, and h, the exact answer, both in deviations."""

    count: int = 0
    z: float = 0.0
    zz: float = 0.0
    zh: float = 0.0
    hh: float = 0.0

    @classmethod
    def of(cls, z: Array, h: Array) -> "Moments":
        z, h = z.reshape(-1), h.reshape(-1)
        products = (float(np.vdot(a, b).real) for a, b in ((z, z), (z, h), (h, h)))
        count = np.count_nonzero((h != 0) | (z != 0))
        return cls(int(count), float(z.sum().real), *products)

    @property
    def mean_square(self) -> float:
        return self.zz / max(self.count, 1)

    def __add__(self, other: "Moments") -> "Moments":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Moments(*(a + b for a, b in pairs))

    def bias(self, roundoff: float, of_function: bool, dependence: float) -> str | None:
        """Says so if the answer is scaled or shifted more than errors without a direction are."""
        if not self.hh:
            return None
        chance, typical = 5 * math.sqrt(dependence), math.sqrt(self.count / self.hh) / roundoff
        scale = self.zh / self.hh / roundoff
        # Where the deviation is many roundoffs, so are the effects of second order.
        limit = (_BIAS_OF_A_FUNCTION if of_function else _BIAS) + chance * typical
        limit += 0.6 * max(typical - 3, 0)
        if abs(scale) > limit:
            towards = "away from" if scale > 0 else "towards"
            sentence = f"It is biased {towards} zero by {abs(scale):.2g} unit roundoffs"
            return f"{sentence}; the limit is {limit:.2g}."
        shift, limit = self.z / self.count, chance + (1.0 if of_function or typical > 3 else 0.3)
        if abs(shift) > limit:
            sentence = f"It is too {'high' if shift > 0 else 'low'} by {abs(shift):.2g} times a "
            return f"{sentence}sound kernel's error, on average; the limit is {limit:.2g}."
        return None


@dataclass(frozen=True)
class Spread:
    """How the squared errors of a region lie."""

    subsets: Sequence[Subset]  # the worst row and the worst block
    along: Sequence[Array]  # their sums at each index of each axis

    @classmethod
    def of(
        cls, squares: Array, exact: Array, dtype: str, origin: Sequence[int], size: int
    ) -> "Spread":
        """`size` is that of the whole output, and `origin` the region's first index in it."""
        shape = squares.shape
        matrix = squares.reshape(-1, shape[-1])
        blocks = np.add.reduceat(matrix, np.arange(0, shape[-1], _BLOCK[1]), 1)
        rows = blocks.sum(1)
        blocks = np.add.reduceat(blocks, np.arange(0, len(rows), _BLOCK[0]), 0)

        def subset(
            name: str, total: float, first: int, column: int, height: int, width: int
        ) -> Subset:
            values = exact.reshape(matrix.shape)[first : first + height, column : column + width]
            local: list[Any] = (
                [*np.unravel_index(first, shape[:-1]), column] if len(shape) > 1 else [column]
            )
            index = [int(n) + start for n, start in zip(local, origin, strict=True)]
            mean_square, rivals = float(total) / values.size, max(size // values.size, 1)
            alike = alike_in(values, dtype) if mean_square > LIMIT**2 else 0.0
            return Subset(name, mean_square, values.size, rivals, alike, tuple(map(int, index)))

        row = int(rows.argmax())
        down, across = map(int, np.unravel_index(blocks.argmax(), blocks.shape))
        subsets = [
            subset("in its worst row", rows[row], row, 0, 1, shape[-1]),
            subset(
                "in its worst block",
                blocks[down, across],
                down * _BLOCK[0],
                across * _BLOCK[1],
                *_BLOCK,
            ),
        ]
        return cls(subsets, sums_along(squares))


def sums_along(squares: Array) -> list[Array]:
    """Their sums at each index of each axis."""
    matrix = squares.reshape(-1, squares.shape[-1])
    down, across = (np.ones(length, squares.dtype) for length in matrix.shape)
    rows = (matrix @ across).reshape(squares.shape[:-1])
    return [*(rows.sum(_others(axis, rows.ndim)) for axis in range(rows.ndim)), down @ matrix]


def slices(along: Sequence[Array], names: Sequence[str]) -> Iterator[tuple[int, int, Subset]]:
    """For each axis of a whole output, the index at which the errors are largest."""
    size = math.prod(map(len, along))
    for axis, sums in enumerate(along):
        if 1 < len(sums) < size:
            place, count = int(sums.argmax()), size // len(sums)
            index = tuple(
                place if other == axis else int(s.argmax()) for other, s in enumerate(along)
            )
            name = f"in its worst {names[axis]}"
            yield (
                axis,
                place,
                Subset(name, float(sums[place]) / count, count, len(sums), 0.0, index),
            )


def alike_in(exact: Array, dtype: str) -> float:
    """The chance that two of these numbers are so nearly equal that they round alike."""
    if exact.size < 2:
        return 0.0
    sample = widest(exact.flat[terms.sampled(exact.size)])
    step = ulp(np.abs(sample), dtype) / 16
    return float(terms.repeats(np.rint(np.abs(sample) / step) * step, exact.size))


def _others(axis: int, rank: int) -> tuple[int, ...]:
    return tuple(other for other in range(rank) if other != axis)
