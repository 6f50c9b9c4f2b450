"""Zeros, the negated answer and the answer times 1.05 never pass, for any operator or gradient."""

import pytest

from planted_faults import gross_misses
from support import OPERATORS, sampled


@pytest.mark.parametrize(("dtype", "step"), [("float32", 4), ("float16", 4), ("bfloat16", 1)])
def test_no_gross_fault_passes(dtype, step):
    floating = [op for op in OPERATORS if "float32" in op.dtypes and not op.is_foreach]
    floating = sampled(floating, step)

    assert [miss for op in floating for miss in gross_misses(op, dtype, most_cases=1)] == []
