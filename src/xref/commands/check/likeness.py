"""Rough measures, on a sample, of whether a dump has anything to do with an answer."""

import numpy as np

from xref.base.arrays import Array
from xref.numerics.rounding import widest

_SAMPLED = 4096
_WEAK_CORRELATION = 0.5


def is_mostly_near(actual: Array, expected: Array) -> bool:
    """Zeros do not count, as padding is made of them too."""
    got, want = _finite_sample(actual, expected)
    with np.errstate(all="ignore"):
        near = np.isclose(got, want, rtol=0.05, atol=0)[want != 0]
    return bool(2 * np.count_nonzero(near) > near.size)


def is_unrelated(actual: Array, expected: Array) -> bool:
    """Whether it follows the answer no better than the answer for other inputs would."""
    got, want = _finite_sample(actual, expected)
    if not want.size:
        return False
    chance = 3 / np.sqrt(want.size)  # three standard errors of a correlation
    with np.errstate(all="ignore"):
        near, by_chance = (
            np.isclose(each, want, rtol=1e-2, atol=0).mean() for each in (got, np.roll(got, 1))
        )
        if near > 0.9 or near > by_chance + chance / 2:
            return False
        # By rank, so that one wild value cannot hide that the rest agree.
        ranks = [np.searchsorted(np.sort(each.real), each.real) for each in (got, want)]
        correlation = np.asarray(np.corrcoef(ranks))[0, 1] if want.size > 2 else 0
    return not abs(correlation) > min(max(chance, _WEAK_CORRELATION), 0.99)


def _finite_sample(actual: Array, expected: Array) -> tuple[Array, Array]:
    size = expected.size
    places = np.random.default_rng(0).choice(size, min(size, _SAMPLED), replace=False)
    got, want = (widest(np.asarray(array.flat[places])) for array in (actual, expected))
    finite = np.isfinite(got) & np.isfinite(want)
    return got[finite], want[finite]
