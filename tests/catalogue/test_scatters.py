"""Updates that collide, where the generic tests have no single answer to corrupt."""

from math import nan

import numpy as np
import pytest

from support import case, exact, judge_of, literal
from xref.records.result import Status

X, INDEX = literal([1.0, 2.0, 3.0]), literal([0, 0, 0, 1], "int64")
UPDATES = literal([5.0, nan, -0.0, 7.0])
INDICES = {
    "scatter": INDEX,
    "index_copy": INDEX,
    "index_put": (INDEX,),
    "scatter_update": INDEX,
    "scatter_nd_update": literal([[0], [0], [0], [1]], "int64"),
}


@pytest.mark.parametrize("op", INDICES)
@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ([5.0, 7.0, 3.0], Status.OK),
        ([nan, 7.0, 3.0], Status.OK),
        ([-0.0, 7.0, 3.0], Status.OK),
        ([0.0, 7.0, 3.0], Status.WRONG),
        ([1.0, 7.0, 3.0], Status.WRONG),
        ([7.0, 7.0, 3.0], Status.WRONG),
        ([5.0, 2.0, 3.0], Status.WRONG),
        ([5.0, 7.0, 0.0], Status.WRONG),
    ],
)
def test_any_one_of_the_updates_may_stay_and_nothing_else(op, answer, status):
    judge = judge_of(case(op, X, INDICES[op], UPDATES))
    assert judge.verdict([np.array(answer, np.float32)]).status is status


@pytest.mark.parametrize(
    ("reduce", "ufunc"), [("prod", np.multiply), ("amax", np.maximum), ("amin", np.minimum)]
)
def test_groups_of_every_size_are_reduced_whole(reduce, ufunc):
    random = np.random.default_rng(0)
    index = random.permutation(np.repeat(np.arange(20), np.arange(20)))
    x, src = (random.integers(-(2**62), 2**62, size) | 1 for size in (20, index.size))
    wanted = x.copy()
    ufunc.at(wanted, index, src)
    np.testing.assert_array_equal(exact("scatter_reduce", x, index, src, reduce=reduce), wanted)
