"""Kept defects of reductions and losses, and the judging of answers that are one of many."""

from importlib.resources import files
from math import nan
from pathlib import Path

import numpy as np
import pytest

from support import case, judge_of, literal
from xref.files.cases import read_cases

FILE = Path(str(files("xref_cases") / "reductions_defects.toml"))
CASES = {entry.name: entry.case for entry in read_cases([FILE])}
CULPRITS = {
    "soft_margin_loss_large_logit": "torch",
    "soft_margin_loss_backward_large_logit": "torch",
    "median_of_an_odd_count": "jax",
    "var_without_freedom": "numpy torch",
    "cumulative_sum_bfloat16": "numpy tf jax",
    "prod_bfloat16": "numpy torch tf",
    "nansum_bfloat16": "numpy",
    "vector_norm_bfloat16": "numpy",
}


@pytest.mark.parametrize("name", CASES)
def test_just_the_culprits_are_wrong(compare, name):
    references = compare(CASES[name]).references

    wrong = {
        ref for ref, found in references.items() if any(a.status == "wrong" for a in found.attempts)
    }
    assert wrong == set(CULPRITS[name].split())


@pytest.mark.parametrize(
    ("values", "first", "inverse", "counts", "status"),
    [
        ([3, nan, 1], [0, 1, 3], [0, 1, 0, 2], [2, 1, 1], "ok"),
        ([3, nan, 1], [2, 1, 3], [0, 1, 0, 2], [2, 1, 1], "wrong"),
        ([3, nan, 1], [0, 1, 3], [0, 1, 2, 2], [2, 1, 1], "wrong"),
        ([3, nan, 1], [0, 1, 3], [0, 1, 0, 2], [1, 1, 2], "wrong"),
        ([3, nan, 3], [0, 1, 3], [0, 1, 0, 2], [2, 1, 1], "wrong"),
    ],
)
def test_distinct_elements_may_come_in_any_order(values, first, inverse, counts, status):
    judge = judge_of(case("unique_all", literal([3.0, nan, 3.0, 1.0])))

    answer = [np.array(values, np.float32), *map(np.array, (first, inverse, counts))]
    assert judge.verdict(answer).status == status


@pytest.mark.parametrize(
    ("indices", "stable", "status"),
    [([1, 2, 0], False, "ok"), ([1, 2, 0], True, "wrong"), ([0, 1, 2], False, "wrong")],
)
def test_only_a_stable_sort_fixes_the_order_of_ties(indices, stable, status):
    judge = judge_of(case("argsort", literal([5.0, 1.0, 5.0]), stable=stable))

    assert judge.verdict([np.array(indices)]).status == status


@pytest.mark.parametrize(("answer", "status"), [(3, "ok"), (5.5, "differs"), (8, "wrong")])
def test_the_median_of_an_even_count(answer, status):
    judge = judge_of(case("median", literal([8.0, 1.0, 3.0, 20.0])))

    assert judge.verdict([np.array(answer, np.float32)]).status == status


def test_one_of_equal_maxima_gets_the_whole_gradient(compare):
    result = compare(case("max_with_indices_backward", literal(4.0), literal([1.0, 7.0, 7.0])))

    assert {result.references[name].status for name in ("torch", "tf", "jax")} == {"ok"}
