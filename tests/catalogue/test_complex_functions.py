"""The complex elementary functions against MPC, which rounds each part correctly."""

import math
from itertools import product

import gmpy2
import numpy as np
import pytest

from support import exact

NAMES = "exp log sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
SIZES = (0.0, 1e-20, 1e-3, 0.5, 1 - 2**-30, 1.0, 1.5, 30.0, math.inf)
PARTS = (*SIZES, *(-size for size in SIZES), math.nan)
GRID = np.array([complex(*parts) for parts in product(PARTS, repeat=2)])
# MPC follows an older C there, with NaN for a part that the array API standard fixes.
NEWER = {
    "tanh": (GRID.real == 0) & ~np.isfinite(GRID.imag),
    "tan": (GRID.imag == 0) & ~np.isfinite(GRID.real),
    "acosh": (GRID.real == 0) & np.isnan(GRID.imag),
}


def by_mpc(function, points):
    with gmpy2.context(precision=192):
        return np.array([complex(function(gmpy2.mpc(z))) for z in points])


def assert_same_parts(ours, theirs):
    np.testing.assert_array_equal(ours.real, theirs.real)
    np.testing.assert_array_equal(ours.imag, theirs.imag)


@pytest.mark.parametrize("name", NAMES.split())
def test_both_parts_are_correctly_rounded_on_either_side_of_every_cut(name):
    points = GRID[~NEWER.get(name, np.zeros(GRID.shape, bool))]
    ours, theirs = exact(name, points), by_mpc(getattr(gmpy2, name), points)
    unsigned = ~np.isfinite(points) & np.isnan(theirs)  # an infinity beside a NaN
    for part in (ours.real, ours.imag, theirs.real, theirs.imag):
        part[unsigned] = abs(part[unsigned])
    assert_same_parts(ours, theirs)


@pytest.mark.parametrize(
    ("name", "plainly"),
    [
        ("expm1", lambda z: gmpy2.exp(z) - 1),
        ("log1p", lambda z: gmpy2.log(gmpy2.mpc(z.real + 1, z.imag))),
    ],
)
def test_the_forms_for_small_arguments_keep_both_parts(name, plainly):
    points = GRID[np.isfinite(GRID)]
    assert_same_parts(exact(name, points), by_mpc(plainly, points))


def test_a_huge_part_beside_a_tiny_one():
    z = np.array([1e300 + 1e-300j])
    assert exact("tanh", z)[0] == 1
    assert exact("asinh", z)[0] == pytest.approx(math.log(2e300), rel=1e-15)


@pytest.mark.parametrize(
    ("name", "z", "wanted"),
    [
        ("tanh", complex(0, math.inf), complex(0, math.nan)),
        ("tanh", complex(0, math.nan), complex(0, math.nan)),
        ("tan", complex(math.inf, 0), complex(math.nan, 0)),
        ("acosh", complex(0, math.nan), complex(math.nan, math.pi / 2)),
        ("expm1", complex(-math.inf, math.inf), complex(-1, 0)),
        ("expm1", complex(math.inf, 0), complex(math.inf, 0)),
        ("expm1", complex(math.nan, 0), complex(math.nan, 0)),
        ("log1p", complex(-math.inf, 2), complex(math.inf, math.pi)),
        ("log1p", complex(math.nan, math.inf), complex(math.inf, math.nan)),
        ("sqrt", complex(math.nan, math.inf), complex(math.inf, math.inf)),
        ("sqrt", complex(-math.inf, -2), complex(0, -math.inf)),
    ],
)
def test_special_cases_of_the_array_api_standard(name, z, wanted):
    assert_same_parts(exact(name, np.array([z])), np.array([wanted]))
