"""The distinct elements of a tensor. Each NaN is distinct, and the two zeros are one."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import nan

import numpy as np

from xref.base.dtypes import ALL, BOOL, FLOATS, NUMBERS, REALS
from xref.ops.common.copying import flat
from xref.ops.reduction._ordering import TIES, comparable, count_unequal
from xref.spec import Array, Example, Input, Output, Sample, Value, operator
from xref.spec.accuracy import SELECTED
from xref.spec.answer import Claim
from xref.spec.declare import Declare

FAMILY = "sets"
_SAMPLES = [
    Sample((5, 35)),
    Sample(TIES).only(NUMBERS),
    Sample(Input((8,), values=(1, 1, 0, 0, 0, 1, 0, 0))),
    Sample(Input((6,), values=(nan, nan, 0.0, -0.0, 1, nan))).only(FLOATS).edge("NaN and zeros"),
    Sample(()).edge("scalar"),
    Sample((0, 3)).edge("empty"),
]


def _distinct(x: Value, parts: Sequence[str]) -> list[Output]:
    keys = x.nearest().ravel()
    _, first, inverse, counts = np.unique(keys, True, True, True, equal_nan=False)
    found = {"indices": first, "inverse": inverse.reshape(x.shape), "counts": counts}
    any_order = len(first) > 1
    return [
        Output(flat(x)[first], by_property=any_order),
        *(Output(found[part], is_index=True, by_property=any_order) for part in parts),
    ]


def _in_some_order(
    parts: Sequence[str], answer: Sequence[Array], expected: Sequence[Array], x: Array
) -> Iterator[Claim]:
    values, keys = comparable(answer[0]), comparable(x).ravel()
    got, want = (dict(zip(parts, side[1:], strict=True)) for side in (answer, expected))
    order = np.argsort(values, kind="stable")
    yield Claim(
        "the values are the distinct elements",
        count_unequal(values[order], comparable(expected[0])),
    )
    if "counts" in got:
        miscounted = np.count_nonzero(got["counts"][order] != want["counts"])
        yield Claim("each count is that of its value", miscounted)
    if "indices" in got:
        numbers = values[order] == values[order]
        late = np.count_nonzero((got["indices"][order] != want["indices"]) & numbers)
        late += len(np.setdiff1d(want["indices"], got["indices"]))
        yield Claim("each index is the first position of its value", late)
    if "inverse" in got:
        inverse = got["inverse"].ravel()
        outside = np.count_nonzero((inverse < 0) | (inverse >= len(values)))
        yield Claim(
            "the inverse indices rebuild x", outside or count_unequal(values[inverse], keys)
        )


def _unique(parts: Sequence[str], gives: object) -> Declare:
    return operator(
        SELECTED,
        _SAMPLES,
        dtypes=ALL,
        signed_zero=False,
        verify=partial(_in_some_order, parts),
        open_points="The order of the values. Which zero stands for both.",
        examples=[Example([[3.0, nan], [3.0, nan], [0.0, -0.0]], gives=gives)],
    )


_VALUES, _INVERSE, _COUNTS = [0.0, 3.0, nan, nan], [[1, 2], [1, 3], [0, 0]], [2, 2, 1, 1]


@_unique([], _VALUES)
def unique_values(x: Value) -> list[Output]:
    """The distinct elements of x."""
    return _distinct(x, [])


@_unique(["counts"], (_VALUES, _COUNTS))
def unique_counts(x: Value) -> list[Output]:
    """The distinct elements of x, and how often each occurs."""
    return _distinct(x, ["counts"])


@_unique(["inverse"], (_VALUES, _INVERSE))
def unique_inverse(x: Value) -> list[Output]:
    """The distinct elements of x, and the position among them of each element of x."""
    return _distinct(x, ["inverse"])


@_unique(["indices", "inverse", "counts"], (_VALUES, [4, 0, 1, 3], _INVERSE, _COUNTS))
def unique_all(x: Value) -> list[Output]:
    """The distinct elements, their first positions in the flattened x, the position among them of
    each element of x, and how often each occurs."""
    return _distinct(x, ["indices", "inverse", "counts"])


@operator(
    SELECTED,
    _SAMPLES,
    dtypes=REALS + BOOL,
    signed_zero=False,
    examples=[Example([3.0, 3.0, 1.0, 3.0], gives=([3.0, 1.0, 3.0], [0, 0, 1, 2], [2, 1, 1]))],
)
def unique_consecutive(x: Value) -> tuple[Value, Output, Output]:
    """One element of each run of equal ones in the flattened x, the run that each element of x
    belongs to, and the length of each run."""
    elements = flat(x)
    starts = np.ones(x.size, bool)
    starts[1:] = elements[1:] != elements[:-1]
    runs = np.cumsum(starts) - 1
    return (
        elements[starts],
        Output(runs.reshape(x.shape), is_index=True),
        Output(np.bincount(runs), is_index=True),
    )
