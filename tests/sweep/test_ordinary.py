"""Which failures count as being on ordinary input."""

from math import inf

import pytest

from support import case, literal
from xref.commands.sweep.ordinary import is_ordinary
from xref.commands.sweep.records import Occurrence
from xref.commands.sweep.sections import Section, section_of


@pytest.mark.parametrize(
    ("op", "attrs", "is_so"),
    [
        ("vector_norm", {"ord": 3.0}, True),
        ("vector_norm", {"ord": inf}, True),
        ("vector_norm", {"ord": 100.0}, False),
        ("roll", {"shift": [100]}, True),
        ("roll", {"shift": [2**32 + 1]}, False),
    ],
)
def test_an_attribute_may_be_extreme(op, attrs, is_so):
    assert is_ordinary(case(op, literal([1.0, 2.0]), **attrs)) is is_so


@pytest.mark.parametrize(
    ("x", "actual", "is_so"), [(-1.0, -0.0, True), (-0.0, -0.0, False), (-0.0, 1.0, True)]
)
def test_a_sign_of_zero_that_needs_a_minus_zero_is_extreme(x, actual, is_so):
    worst = {"inputs": {"x": x, "y": 0.5}, "expected": 0.0, "actual": actual}

    assert is_ordinary(case("remainder", literal([x]), literal([0.5])), worst) is is_so


@pytest.mark.parametrize(
    ("dtype", "expected", "error", "section"),
    [
        ("bfloat16", 0.0, 3e-6, Section.NARROW),
        ("bfloat16", 40.0, 1.0, Section.NARROW),
        ("bfloat16", 0.5, 0.5, Section.ORDINARY),
        ("float32", 0.0, 3e-6, Section.ORDINARY),
    ],
)
def test_what_cancellation_leaves_in_16_bits_is_narrow(dtype, expected, error, section):
    verdict = {"worst": {"expected": expected, "error": error}}
    seen = Occurrence("id", "jax", "wrong", "wrong_value", "native", {}, verdict, 1)

    assert section_of(seen, dtype, ordinary=True, documented=False) is section
