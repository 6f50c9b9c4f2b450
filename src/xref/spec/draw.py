"""Seeded input values, the same on every machine."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.errors import XrefError
from xref.numerics.rounding import complex_from, convert, widest

_CHUNK = 1 << 18


@dataclass
class Draw:
    """The source of one input's values, with the rest of the case for a domain to consult.

    Only the generator's raw bits and IEEE arithmetic are used: NumPy's distributions may change
    between releases, and its library functions between processors.
    """

    shape: tuple[int, ...]
    dtype: str
    shapes: Mapping[str, tuple[int, ...]]  # of the case's tensors, by parameter name
    attrs: Mapping[str, Any]
    seed: tuple[int, ...]
    _bits: np.random.PCG64 = field(init=False)

    def __post_init__(self) -> None:
        self._bits = np.random.PCG64(list(self.seed))

    def uniform(self, low: float, high: float) -> Array:
        """Values from low to high, both included, in the input's shape and dtype."""
        result = np.empty(self.shape, numpy_dtype(self.dtype))
        flat = result.reshape(-1)
        for start in range(0, flat.size, _CHUNK):
            count = min(_CHUNK, flat.size - start)
            flat[start : start + count] = convert(self._between(low, high, count), self.dtype)
        return result

    def decades(self, low: float, high: float) -> Array:
        """Values from low to high whose magnitudes cover the whole of a floating dtype."""
        if self.dtype not in dtypes.FLOATS:
            return self.uniform(low, high)
        form, count = dtypes.format_of(self.dtype), math.prod(self.shape)
        powers = np.array([float(f"1e{exponent}") for exponent in range(-307, 309)])
        powers = powers[(form.smallest_normal <= powers) & (powers <= form.largest)]
        scales = powers[self._bits.random_raw(count) % np.uint64(len(powers))]
        values = np.clip(self._reals(-1, 1, count) * scales, low, high)
        return convert(values, self.dtype).reshape(self.shape)

    def sprinkled(self, values: Array, specials: Array) -> Array:
        """Replaces a quarter of the values, with each special at least once where there is room."""
        flat = values.reshape(-1)
        count = min(flat.size, max(flat.size // 4, specials.size))
        if count and specials.size:
            # One place in each of `count` stretches, so that none is written twice.
            starts = (
                np.arange(count + 1, dtype=np.uint64) * np.uint64(flat.size) // np.uint64(count)
            )
            places = starts[:-1] + self._bits.random_raw(count) % np.diff(starts)
            first = int(self._bits.random_raw()) % specials.size
            flat[places] = specials[(np.arange(count) + first) % specials.size]
        return flat.reshape(self.shape)

    def usual(self) -> Array:
        return self.uniform(-4, 4) if self.dtype in dtypes.INEXACT else self.uniform(-100, 100)

    def nonzero(self) -> Array:
        values = self.usual()
        return np.where(widest(values) == 0, np.ones_like(values), values)

    def below(self, limit: int) -> Array:
        """Indices into an axis of this size."""
        return self.uniform(0, max(limit - 1, 0))

    def _between(self, low: float, high: float, count: int) -> Array:
        if self.dtype in dtypes.COMPLEX:
            return complex_from(self._reals(low, high, count), self._reals(low, high, count))
        if self.dtype in dtypes.FLOATS:
            return self._reals(low, high, count)
        least, most = dtypes.integer_range(self.dtype)
        first, last = max(math.ceil(low), least), min(math.floor(high), most)
        if first > last:
            raise XrefError(f"range [{low}, {high}] holds no {self.dtype} value")
        offsets = self._bits.random_raw(count)
        if last - first + 1 < 2**64:
            offsets %= np.uint64(last - first + 1)
        values = offsets + np.uint64(first % 2**64)
        return np.asarray(values if self.dtype == "uint64" else values.view(np.int64))

    def _reals(self, low: float, high: float, count: int) -> Array:
        form = dtypes.format_of(self.dtype)
        if low > form.largest or high < form.lowest:
            raise XrefError(f"range [{low}, {high}] holds no {self.dtype} value")
        low, high = max(low, form.lowest), min(high, form.largest)
        share = (self._bits.random_raw(count) >> np.uint64(11)) * 2.0**-53
        return np.asarray(np.clip(low * (1 - share) + high * share, low, high))


# Where an input's seeded values come from: a range, or a function of the draw.
Domain: TypeAlias = tuple[float, float] | Callable[[Draw], Array]


def values_in(domain: Domain, draw: Draw) -> Array:
    if callable(domain):
        return convert(np.asarray(domain(draw)), draw.dtype)
    low, high = domain
    if draw.dtype not in dtypes.INEXACT:  # such a range may hold no integer
        least, most = dtypes.integer_range(draw.dtype)
        low, high = min(math.floor(low), most), max(math.ceil(high), least)
        if domain[0] > 0 and low == 0:
            low = 1
    return draw.uniform(low, high)
