"""Mistakes that kernels make, in a form that a formula can be run again with.

A step offers the mistakes that could be made in it, through `Arithmetic.mistaken`. The judge then
tries each on a part of the problem, and names one only if that reproduces the answer.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.base.backports import StrEnum
from xref.errors import Invalid
from xref.numerics.error_model import MOST_PARTIALS, PRODUCT_PRECISIONS
from xref.numerics.rounding import rounded, widest

TILES = (16, 32, 64, 128, 256, 512, 1024, 2048, 4096)
# A loop over partial sums is run for at most so many steps, and a product spelt out to this size.
_MOST_STEPS, _MOST_TERMS = 520, 1 << 21


class Cause(StrEnum):
    DROPPED_TILE = "dropped_tile"
    PADDED_TILE = "padded_tile"
    MISSING_RESCALE = "missing_rescale"
    SHIFTED_MASK = "shifted_mask"
    BOTTOM_RIGHT_MASK = "bottom_right_mask"
    EPSILON = "epsilon"
    ATTRIBUTE = "attribute"
    TRUNCATION = "truncation"
    TF32 = "tf32"
    HF32 = "hf32"
    NARROW_TOTAL = "half_precision_accumulation"
    NARROW_RESULT = "narrow_result"
    NAIVE_TOTAL = "naive_accumulation"
    ONE_PASS_VARIANCE = "one_pass_variance"
    CONSTANT = "constant"
    CONSTANT_FACTOR = "constant_factor"
    TIES_AWAY = "ties_away"
    ROUNDING_MODE = "rounding_mode"
    MISSING_CLAMP = "missing_clamp"
    CODE_RANGE = "code_range"
    ZERO_POINT = "zero_point"
    SWAPPED_NIBBLES = "swapped_nibbles"
    WRONG_SCALE = "wrong_scale"


# Their effect depends on the order of a kernel's steps.
OF_ROUNDING = (
    Cause.NARROW_TOTAL,
    Cause.NAIVE_TOTAL,
    Cause.TF32,
    Cause.HF32,
    Cause.ONE_PASS_VARIANCE,
)
OF_ANY_SUM = (Cause.DROPPED_TILE, Cause.PADDED_TILE, Cause.MISSING_RESCALE, *OF_ROUNDING)


@dataclass(frozen=True)
class Mistake:
    cause: Cause
    sentence: str
    how: tuple[Any, ...] = ()  # whatever the step needs to know to make it
    # Its effect can lie within a sound kernel's error, so it is looked for in passing answers too.
    is_subtle: bool = field(default=True, compare=False)


@lru_cache(maxsize=1024)
def of_sums(length: int, dtype: str) -> tuple[Mistake, ...]:
    return (*_totals(length, dtype), *_dropped(length, dtype))


@lru_cache(maxsize=1024)
def of_products(length: int, dtype: str) -> tuple[Mistake, ...]:
    # A long total that is added term by term errs too much to pass.
    in_order = (
        replace(mistake, is_subtle=False) if "in turn" in mistake.how and length > 256 else mistake
        for mistake in of_sums(length, dtype)
        if "lanes" not in mistake.how
    )
    return (*in_order, *(_CUT_OPERANDS if dtype == "float32" else ()))


def of_running_products(length: int, dtype: str) -> tuple[Mistake, ...]:
    if dtype not in dtypes.FLOATS or dtypes.bits_of(dtype) >= 32 or length <= MOST_PARTIALS:
        return ()
    return (
        Mistake(
            Cause.NARROW_TOTAL, f"A running product is kept in {dtype}.", (dtype, "in turn", 1)
        ),
    )


@lru_cache(maxsize=1024)
def of_exponentials(length: int) -> tuple[Mistake, ...]:
    sentence = "Running {} not rescaled when the maximum grows, in tiles of {}."
    parts = {"both": "sums are", "weights": "outputs are", "total": "totals are"}
    stale = [
        Mistake(Cause.MISSING_RESCALE, sentence.format(words, tile), (part, tile), is_subtle=False)
        for tile in TILES
        if tile < length
        for part, words in parts.items()
    ]
    return (*padded(length), *stale)


@lru_cache(maxsize=1024)
def padded(length: int) -> tuple[Mistake, ...]:
    sentence = f"{length} elements are padded with zeros to {{}}, and the padding counts."
    whole = 1 << (length - 1).bit_length()
    sizes = {-(-length // tile) * tile for tile in (*TILES, whole) if tile <= max(whole, 256)}
    return tuple(
        Mistake(Cause.PADDED_TILE, sentence.format(size), (size - length,))
        for size in sorted(sizes - {length})
    )


@lru_cache(maxsize=1024)
def of_divisors(length: int) -> tuple[Mistake, ...]:
    sentence = f"A mean of {length} elements divides by their padded number, {{}}."
    sizes = (length + mistake.how[0] for mistake in padded(length))
    return tuple(Mistake(Cause.PADDED_TILE, sentence.format(size), (size,)) for size in sizes)


SWAPPED_NIBBLES = Mistake(
    Cause.SWAPPED_NIBBLES, "The two 4-bit codes of each byte have changed places.", is_subtle=False
)
E4M3_LARGEST, FNUZ_LARGEST = 448.0, 240.0
_CONFUSED: dict[float, list[float]] = {
    E4M3_LARGEST: [FNUZ_LARGEST],
    FNUZ_LARGEST: [E4M3_LARGEST],
    127: [128],
    7: [8],
}


def of_largest_codes(largest: float) -> tuple[Mistake, ...]:
    sentence = f"The largest code is taken to be {{:g}}, not {largest:g}."
    return tuple(
        Mistake(Cause.CODE_RANGE, sentence.format(other), (other,))
        for other in _CONFUSED.get(largest, ())
    )


def of_zero_points(name: str) -> tuple[Mistake, ...]:
    return tuple(
        Mistake(Cause.ZERO_POINT, f"{name} is one too {side}.", (shift,), is_subtle=False)
        for shift, side in ((1, "high"), (-1, "low"))
    )


def of_scales(name: str, shape: tuple[int, ...]) -> tuple[Mistake, ...]:
    """A neighbour's scale is tried in both ways of ending an axis: cyclic, and held."""
    sentence = f"{name} is read from the {{}} block along its axis {{}}."
    ways = [("first", 0, "clip")]
    ways += [(*way, end) for way in (("previous", -1), ("next", 1)) for end in ("wrap", "clip")]
    return tuple(
        Mistake(Cause.WRONG_SCALE, sentence.format(which, axis), (axis, *how), is_subtle=False)
        for axis, count in enumerate(shape)
        if count > 1
        for which, *how in ways
    )


def mistaken_scales(mistake: Mistake, scales: Array) -> Array:
    axis, shift, end = mistake.how
    places = np.arange(scales.shape[axis])
    return np.asarray(scales.take(places + shift if shift else places * 0, axis, mode=end))


def _dropped(length: int, dtype: str) -> Iterator[Mistake]:
    tails = {length % tile or tile for tile in (1, 4, 8, *TILES) if tile < length}
    for tail in sorted(tails):
        which = "last" if tail == 1 else f"last {tail}"
        sentence = f"The {which} of {length} terms {'is' if tail == 1 else 'are'} left out."
        is_subtle = tail <= 32 * length * dtypes.format_of(dtype).roundoff
        yield Mistake(Cause.DROPPED_TILE, sentence, (length - tail,), is_subtle)


def _totals(length: int, dtype: str) -> Iterator[Mistake]:
    if dtype not in dtypes.FLOATS or length <= MOST_PARTIALS:
        return
    is_wide = dtypes.bits_of(dtype) >= 32
    for total in ("float16", "bfloat16") if is_wide else (dtype,):
        sentence = f"A running total is kept in {total}"
        yield Mistake(Cause.NARROW_TOTAL, f"{sentence}.", (total, "in turn", 1), not is_wide)
        for width in (4, 8, 16, 32, 64, 128, 256, 512, 1024):
            steps = -(-length // width)
            if 2 * MOST_PARTIALS <= steps <= _MOST_STEPS or (is_wide and 1 < steps < _MOST_STEPS):
                tiled = f"{sentence}, between tiles of {width}."
                yield Mistake(Cause.NARROW_TOTAL, tiled, (total, "tiles", width), not is_wide)
            if steps > MOST_PARTIALS:
                in_lanes = f"{sentence}, in {width} lanes."
                yield Mistake(Cause.NARROW_TOTAL, in_lanes, (total, "lanes", width), not is_wide)
    if is_wide and length > 64:
        sentence = f"Rounding errors pile up, as {length} terms are added one by one in {dtype}."
        yield Mistake(Cause.NAIVE_TOTAL, sentence, (dtype, "in turn", 1))


_CUT_OPERANDS = tuple(
    Mistake(
        Cause(name),
        f'The product is done in {name.upper()}; precision="{name}" (--precision {name}) accepts '
        "that.",
        (bits, rounds),
    )
    for name, bits in PRODUCT_PRECISIONS.items()
    for rounds in (False, True)
)


def mistaken_sum(mistake: Mistake, rows: Array, *, is_running: bool = False) -> Array:
    """The sums, or the running sums, along the last axis."""
    if mistake.cause is Cause.DROPPED_TILE:
        kept = np.where(np.arange(rows.shape[-1]) < mistake.how[0], rows, 0.0)
        return np.asarray(np.cumsum(kept, -1) if is_running else kept.sum(-1))
    dtype, order, width = mistake.how
    if order == "in turn":
        running = _in_turn(rows, dtype, -1)
        return running if is_running else running[..., -1]
    tiles = np.pad(rows, [*[(0, 0)] * (rows.ndim - 1), (0, -rows.shape[-1] % width)])
    tiles = tiles.reshape(*rows.shape[:-1], -1, width)
    if order == "lanes":
        lanes = _in_turn(tiles, dtype, -2)[..., -1, :]
        return np.asarray(np.cumsum(rows, -1) if is_running else lanes.sum(-1))
    totals = np.stack([*_carried(iter(np.moveaxis(tiles.sum(-1), -1, 0)), dtype)], -1)
    if not is_running:
        return totals[..., -1]
    running = np.cumsum(tiles, -1)
    running[..., 1:, :] += totals[..., :-1, None]
    return running.reshape(*rows.shape[:-1], -1)[..., : rows.shape[-1]]


def mistaken_scatter(mistake: Mistake, add_up: Callable[[Array], Any], x: Array) -> Array:
    return widest(np.asarray(add_up(x.astype(numpy_dtype(mistake.how[0])))))


def mistaken_product(mistake: Mistake, a: Array, b: Array) -> Array:
    if mistake.cause is Cause.DROPPED_TILE:
        return np.asarray(a[..., : mistake.how[0]] @ b[..., : mistake.how[0], :])
    if mistake.cause in (Cause.TF32, Cause.HF32):
        return np.asarray(_cut(a, *mistake.how) @ _cut(b, *mistake.how))
    dtype, order, width = mistake.how
    if a.size * b.shape[-1] // width > _MOST_TERMS:
        raise Invalid("too many terms to add one by one")
    if order == "tiles":
        whole = a.shape[-1] // width * width
        left = a[..., :whole].reshape(*a.shape[:-1], -1, width).swapaxes(-2, -3)
        parts = left @ b[..., :whole, :].reshape(*b.shape[:-2], -1, width, b.shape[-1])
        tail = [a[..., whole:] @ b[..., whole:, :]] if whole < a.shape[-1] else []
        *_, total = _carried(iter([*np.moveaxis(parts, -3, 0), *tail]), dtype)
        return total
    return mistaken_sum(mistake, a[..., :, None, :] * b.swapaxes(-1, -2)[..., None, :, :])


def mistaken_exponentials(mistake: Mistake, shifted: Array, peak: Array) -> tuple[Array, Array]:
    """exp(shifted) and its total along the last axis, where `shifted` is x less its `peak`."""
    weights = np.exp(shifted)
    if mistake.cause is Cause.PADDED_TILE:
        return weights, weights.sum(-1, keepdims=True) + mistake.how[0] * np.exp(-peak)
    part, tile = mistake.how
    starts = np.arange(0, shifted.shape[-1], tile)
    so_far = np.maximum.accumulate(np.maximum.reduceat(shifted, starts, -1), -1)
    so_far = np.repeat(np.where(so_far > -np.inf, so_far, 0), tile, -1)[..., : shifted.shape[-1]]
    stale = np.exp(shifted - so_far)
    total = (weights if part == "weights" else stale).sum(-1, keepdims=True)
    return weights if part == "total" else stale, total


def _in_turn(terms: Array, dtype: str, axis: int) -> Array:
    return widest(np.cumsum(terms.astype(numpy_dtype(dtype)), axis, dtype=numpy_dtype(dtype)))


def _carried(parts: Iterator[Array], dtype: str) -> Iterator[Array]:
    total: Any = 0.0
    held = numpy_dtype(dtype)
    for part in parts:
        total = np.asarray(total + part).astype(held).astype(np.float64)
        yield total


def _cut(numbers: Array, bits: int, rounds: bool) -> Array:
    """float32 numbers with only so many significant bits."""
    fraction, exponent = np.frexp(rounded(numbers, "float32"))
    whole = fraction * 2.0**bits
    return np.asarray(np.ldexp(np.rint(whole) if rounds else np.trunc(whole), exponent - bits))
