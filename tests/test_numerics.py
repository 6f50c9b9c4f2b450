"""Rounding and arithmetic, against MPFR and exact fractions."""

import math
from fractions import Fraction

import gmpy2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import exact
from xref.base import dtypes
from xref.base.arrays import numpy_dtype
from xref.numerics.rounding import convert, rounded, widest

NARROW = ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.mark.parametrize("dtype", NARROW)
def test_rounding_is_right_at_and_beside_every_midpoint(dtype):
    bits = dtypes.bits_of(dtype)
    numbers = widest(np.arange(2 ** (bits - 1), dtype=f"uint{bits}").view(numpy_dtype(dtype)))
    numbers = numbers[np.isfinite(numbers)]
    below, above = numbers[:-1], numbers[1:]
    midpoints = (below + above) / 2

    assert np.array_equal(rounded(np.nextafter(midpoints, 0), dtype), below)
    assert np.array_equal(rounded(-np.nextafter(midpoints, np.inf), dtype), -above)
    even = np.where(np.arange(len(below)) % 2 == 0, below, above)
    assert np.array_equal(rounded(midpoints, dtype), even)


@pytest.mark.parametrize(
    ("value", "dtype", "nearest"),
    [(65519.9, "float16", 65504), (65520, "float16", math.inf), (464, "float8_e4m3fn", 448)],
)
def test_overflow_begins_at_the_last_midpoint(value, dtype, nearest):
    assert rounded(np.array([value], float), dtype)[0] == nearest


@seeded
@given(st.integers(25, 62), st.integers(-1, 1), st.sampled_from(["float32", "bfloat16"]))
def test_a_large_integer_is_rounded_once(exponent, nudge, dtype):
    precision = dtypes.format_of(dtype).precision
    value = 2**exponent + 2 ** (exponent - precision) + nudge

    converted = widest(convert(np.array([value, -value]), dtype))

    assert converted.tolist() == [float(gmpy2.mpfr(n, precision)) for n in (value, -value)]


@seeded
@given(st.lists(st.floats(-1e300, 1e300), max_size=12))
def test_a_float64_sum_is_the_exact_one_rounded_once(values):
    assert exact("sum", np.array(values, float)) == float(sum(map(Fraction, values)))


@pytest.mark.parametrize("spread", [0, 300])
def test_a_float64_matrix_product_is_the_exact_one_rounded_once(spread):
    random = np.random.default_rng(0)
    a, b = (
        np.ldexp(random.normal(size=shape), random.integers(-spread, spread + 1, shape))
        for shape in ((30, 70), (70, 30))
    )

    product = exact("matmul", a, b)

    for i, j in random.integers(0, 30, (20, 2)):
        terms = (Fraction(x) * Fraction(y) for x, y in zip(a[i], b[:, j], strict=True))
        assert product[i, j] == float(sum(terms))


@seeded
@given(*[st.integers(-(2**63), 2**63 - 1)] * 2)
def test_integers_are_exact_and_wrap(x, y):
    assert exact("multiply", np.int64(x), np.int64(y)).item() == (x * y + 2**63) % 2**64 - 2**63


@pytest.mark.parametrize(
    ("pair", "common"),
    [
        (("int8", "uint8"), "int16"),
        (("uint32", "int8"), "int64"),
        (("uint8", "int32"), "int32"),
        (("float16", "bfloat16"), "float32"),
        (("float64", "complex64"), "complex128"),
        (("int64", "float16"), "float16"),
        (("bool", "uint8"), "uint8"),
    ],
)
def test_promotion(pair, common):
    assert dtypes.promote(pair) == dtypes.promote(pair[::-1]) == common


@pytest.mark.parametrize("spelling", ["f32", "FP32", "float", "DT_FLOAT", "torch.float32"])
def test_dtype_spellings(spelling):
    assert dtypes.canonical(spelling) == "float32"


@pytest.mark.parametrize("terms", [3, 40, 2000])
def test_a_sum_that_float64_puts_on_a_midpoint_is_still_rounded_once(terms):
    values = np.zeros(terms, np.float32)
    values[:3] = 1, 2.0**-24, 2.0**-70

    assert exact("sum", values) == np.float32(1 + 2.0**-23)
    assert exact("matmul", values[None], np.ones((terms, 1), np.float32)) > 1
