"""Values that find faults, derived from a dtype's format alone."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.numerics.rounding import rounded
from xref.records.literals import Scalar

# Not a multiple of any vector width, so that a kernel's body and its tail both see data.
LENGTH = 259


def specials(dtype: str) -> list[Scalar]:
    if dtype == "bool":
        return [False, True]
    if dtype in dtypes.INTEGERS:
        low, high = dtypes.integer_range(dtype)
        bits = dtypes.bits_of(dtype)
        chosen = (0, 1, 2, 3, -1, -2, bits - 1, bits, 64, 67, high // 2 + 1, high, low + 1, low)
        return [value for value in dict.fromkeys(chosen) if low <= value <= high]
    has_room_for = dtypes.format_of(dtype).has_room_for
    reals = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -3.0, math.inf, -math.inf, math.nan]
    if dtype in dtypes.COMPLEX:
        return [complex(*parts) for parts in product(reals, repeat=2)]
    return [value for value in (*reals, -0.5, 3.0, -2.0, 2.5) if has_room_for(value)]


def codes(dtype: str) -> Array:
    """Every item of a dtype of at most 16 bits, in the order of their bit patterns."""
    storage = dtypes.storage_of(dtype)
    return np.arange(2**storage.bits, dtype=storage.unsigned).view(numpy_dtype(dtype))


def magnitudes(dtype: str) -> dict[str, list[float]]:
    """Named sets of positive numbers of a floating dtype, or of a complex one's parts."""
    form = dtypes.format_of(dtype)
    top = form.largest
    highest = math.frexp(top)[1]
    edge = highest * 0.6931471805599453  # where exp overflows
    root = 2.0 ** (highest // 2)
    # Where exp(x), exp(x^2) and 2^x, or small multiples of them, stop fitting.
    thresholds = [
        centre + offset
        for centre in (edge, math.sqrt(edge), math.sqrt(2 * edge), highest)
        for offset in (-2.5, -0.75, -0.0625, -0.02, 0.0625, 0.25, 0.625, 1.75, 2.5)
    ]
    tiny = form.smallest_subnormal
    sets = {
        "tails": [4 * 1.09**step for step in range(60)],
        "small": _powers(form.min_exponent + 1, -2),
        "large": _powers(3, highest - 2),
        "overflow thresholds": [*thresholds, root * 0.75, root * 1.5, top / 2, top * 0.75, top],
        "subnormals": [tiny, 3 * tiny, *(form.smallest_normal * f for f in (1 / 64, 0.5, 0.75))],
        "next to whole numbers": [
            centre * (1 + steps * form.roundoff)
            for centre in (0.5, 1, 1.5, 2, 2.5, 3, 2.0 ** (form.precision - 1))
            for steps in (-32, -1, 0, 2, 32)
        ],
    }
    return {label: _representable(values, dtype) for label, values in sets.items()}


def value_sets(dtype: str) -> dict[str, list[Scalar]]:
    """Named sets of values with both signs; for a complex dtype on the axes and between them."""
    if dtype not in dtypes.INEXACT:
        return {}
    sets: dict[str, list[Scalar]] = {}
    signs = (1, -1) if dtypes.format_of(dtype).has_sign else (1,)
    for label, sizes in magnitudes(dtype).items():
        signed = [size * sign for size in sizes for sign in signs]
        if dtype in dtypes.COMPLEX:
            others = (0.0, -0.0, 1.5)
            sets[label] = [complex(x, other) for x in signed for other in (*others, x * 0.75)]
            sets[label] += [complex(other, x) for x in signed for other in others]
        else:
            sets[label] = list(signed)
    return sets


def filled(values: Sequence[Scalar], length: int = LENGTH) -> tuple[Scalar, ...]:
    """Exactly `length` values: repeated if there are fewer, evenly thinned if there are more."""
    if len(values) <= length:
        return tuple(values[position % len(values)] for position in range(length))
    return tuple(values[position * len(values) // length] for position in range(length))


def _powers(lowest: int, highest: int) -> list[float]:
    exponents = sorted({lowest + (highest - lowest) * step // 40 for step in range(41)})
    return [math.ldexp(1.375, exponent) for exponent in exponents]


def _representable(values: Sequence[float], dtype: str) -> list[float]:
    nearest = rounded(np.array(values, np.float64), dtype)
    return list(dict.fromkeys(nearest[np.isfinite(nearest) & (nearest > 0)].tolist()))
