"""What the terms of a sum are like, as far as that decides how it rounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.numerics import arrays

_SAMPLED, _BLOCKS, _LANES = 24, 8, 16
# Below this many multiplications, float32 saves less than the conversion costs.
_WORTH_FLOAT32 = 1 << 20


@dataclass(frozen=True)
class Sums:
    """Sums of `count` terms each: along `axes`, or with none of scattered elements."""

    count: Array | int
    axes: tuple[int, ...] | None = None
    keepdims: bool = False
    is_running: bool = False

    def rows(self, x: Array) -> Array:
        """x with the terms of each sum along its last axis."""
        assert self.axes is not None
        moved = np.moveaxis(x, self.axes, range(-len(self.axes), 0))
        kept = moved.shape[: x.ndim - len(self.axes)]
        return moved.reshape(*kept, math.prod(moved.shape[len(kept) :]))

    def of_rows(self, column: Any) -> Any:
        """One number for each of `rows`, in a shape that broadcasts with the sums."""
        assert self.axes is not None
        return np.expand_dims(column, self.axes) if self.keepdims or self.is_running else column

    def independent(self, size: int) -> int:
        """How many of so many results err independently. Running sums share their errors."""
        return size // max(most_of(self.count), 1) if self.is_running else size

    def alike(self, x: Array) -> Any:
        if most_of(self.count) <= _LANES or not x.size:
            return 0.0
        if self.axes is None:
            return alike(x.reshape(-1), 0)[0]
        return self.of_rows(alike(self.rows(x), -1)[..., 0])

    def adverse_order(self, x: Array, roundoff: float) -> tuple[Any, Any]:
        """The root mean square of the partial sums, where the terms go in order or in lanes; and
        the total of the terms that are too small to change such a sum."""
        if self.axes is None or not x.size:
            return 0.0, None
        rows = np.nan_to_num(self.rows(arrays.to_float64(x)), posinf=0, neginf=0)
        if self.is_running:
            running = np.abs(np.cumsum(rows, -1))
            tiny = np.where(np.abs(rows) < running * roundoff, rows, 0)
            results = np.maximum.accumulate(running, -1) / 2, np.abs(np.cumsum(tiny, -1))
            swing, lost = (np.moveaxis(array, -1, self.axes[0]) for array in results)
            return swing, lost
        length = rows.shape[-1]
        running = np.cumsum(np.add.reduceat(rows, _edges(length)[:-1], -1), -1)
        whole = rows[..., : length - length % _LANES]
        lanes = whole.reshape(*rows.shape[:-1], length // _LANES, _LANES).sum(-2)
        swing = np.maximum(_root_mean_square(running), _root_mean_square(lanes) / math.sqrt(3))
        largest = np.abs(running).max(-1, keepdims=True)
        lost = np.abs(rows.sum(-1, where=np.abs(rows) < largest * roundoff))
        return self.of_rows(swing), self.of_rows(lost)


@dataclass(frozen=True)
class Share:
    of_size: Any


def most_of(count: Array | int) -> int:
    return count if isinstance(count, int) else int(np.max(count, initial=0))


def alike(x: Array, axis: int) -> Array:
    """Roughly the chance that two elements along an axis, which is kept, are equal and not zero."""
    length = x.shape[axis]
    sample = np.moveaxis(x, axis, -1)[..., sampled(length)]
    if sample.dtype == object or sample.dtype.kind == "c":
        sample = arrays.magnitude(sample)
    return np.expand_dims(repeats(arrays.to_float64(sample), length), axis)


def repeats(sample: Array, length: int) -> Any:
    """The same, from the `sampled` elements of rows of this length."""
    ranked = np.sort(sample, -1)
    count = ((ranked[..., 1:] == ranked[..., :-1]) & (ranked[..., 1:] != 0)).sum(-1)
    by_chance = 3 * (length >= _SAMPLED)  # a narrow dtype has few numbers to choose from
    share = np.maximum(count - by_chance, 0) / max(ranked.shape[-1] - 1 - by_chance, 1)
    return share * share


def squares_and_swing(a: Array, b: Array, squared: Callable[[Array], Any]) -> tuple[Array, Any]:
    """Of a matrix product: the sums of its terms' squares, and the root mean square of its partial
    sums, where the terms go in order."""
    swings = not (arrays.is_complex(a) or arrays.is_complex(b)) and a.shape[-1] > _LANES
    if swings and _is_worth_float32(a, b):
        left, right = a.astype(np.float32), b.astype(np.float32)
        swing = _swing(left, right)
        squares = np.square(left, out=left) @ np.square(right, out=right)
        if _fits_float32(swing) and _fits_float32(squares):
            return squares.astype(np.float64), swing.astype(np.float64)
    squares = rough_product(a, None, b, None, 1.0, squared)
    squares = squares.astype(np.float64) if squares.dtype == np.float32 else squares
    if not swings:
        return squares, 0.0
    finite = (np.nan_to_num(arrays.to_float64(x), posinf=0, neginf=0) for x in (a, b))
    return squares, np.nan_to_num(_swing(*finite), posinf=0)


def _is_worth_float32(a: Array, b: Array) -> bool:
    is_large = b.size > 0 and a.size * b.shape[-1] >= _WORTH_FLOAT32
    return is_large and a.dtype == b.dtype == np.float64


def _fits_float32(sizes: Array) -> bool:
    return bool(sizes.min() > 1e-30 and sizes.max() < 1e30)


def _swing(left: Array, right: Array) -> Any:
    edges = _edges(left.shape[-1])[::2]
    running: Any = 0.0
    largest: Any = 0.0
    for start, stop in pairwise(edges[:-1]):
        running = running + left[..., start:stop] @ right[..., start:stop, :]
        largest = np.maximum(largest, np.abs(running))
    return largest / 2


def rough_product(
    a: Array,
    of_a: Array | Share | None,
    b: Array,
    of_b: Array | None,
    own: float,
    size: Callable[[Array], Any],
) -> Array:
    """own A B + of_a B + A of_b, where A and B are the `size` of a and b.

    It needs range at times, and precision never, so a large one is in float32 if that holds it.
    """

    def combined(held: Callable[[Array], Array], multiply: Callable[[Array, Array], Any]) -> Array:
        left, right = size(held(a)), size(held(b))
        if of_a is None:
            mixed = None if of_b is None else held(of_b) + right * own
            return np.asarray(
                multiply(left, right) * own if mixed is None else multiply(left, mixed)
            )
        if isinstance(of_a, Share):
            total = multiply(left * (held(np.asarray(of_a.of_size)) + own), right)
        else:
            total = multiply(held(of_a) + left * own, right)
        return np.asarray(total if of_b is None else total + multiply(left, held(of_b)))

    if _is_worth_float32(a, b):
        product = combined(lambda x: x.astype(np.float32), np.matmul)
        if _fits_float32(product):
            return product
    return combined(lambda x: x, _in_range)


def _in_range(a: Array, b: Array) -> Any:
    rough = [np.asarray(array, np.float64) for array in (a, b)]
    if object in (a.dtype, b.dtype) and any(
        (((x > 1e150) & (exact != np.inf)) | ((x < 1e-150) & (exact != 0))).any()
        for x, exact in zip(rough, (a, b), strict=True)
    ):
        return np.matmul(a, b)
    return np.matmul(*(np.where(np.isfinite(x), x, 0.0) for x in rough))


@lru_cache(maxsize=256)
def sampled(length: int) -> Array:
    """Positions that follow no period."""
    if length <= _SAMPLED:
        return np.arange(length)
    return np.sort(np.random.default_rng(0).choice(length, _SAMPLED, replace=False))


def _edges(length: int) -> Array:
    return np.arange(_BLOCKS + 1) * length // _BLOCKS


def _root_mean_square(rows: Array) -> Any:
    return np.hypot.reduce(rows, -1) / math.sqrt(rows.shape[-1])
