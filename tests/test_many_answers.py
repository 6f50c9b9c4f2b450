"""The judging of answers that are one of many."""

from math import nan

import numpy as np
import pytest

from support import case, judge_of, literal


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
