"""An odd attribute or an exploding shape gives an answer or a plain refusal, and nothing else."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from support import OPERATORS, case, judge_of, literal, small_cases
from xref.base.limits import ELEMENTS
from xref.engine import checked, materialise
from xref.errors import Invalid, XrefError
from xref.oracle import expect
from xref.records.case import Input
from xref.spec.cases import usual_dtype
from xref.spec.sample import Sort

# No machine grants an array of the huge sizes, so one made before its check raises MemoryError.
HUGE = [10**15, 2**63 - 1, 10**30]
SMALL = [0, -1, math.nan, math.inf, []]


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setenv(ELEMENTS.variable, "100000")


def outcome(made):
    try:
        expect(materialise(checked(made)))
    except Invalid:
        return "invalid"
    except XrefError:
        return "refused"
    except Exception as error:
        error.add_note(f"{made.op} with {made.attrs}")
        raise
    return "answered"


def ending_in(given, odd):
    return [*given[:-1], ending_in(given[-1], odd)] if given and isinstance(given, list) else odd


def with_odd_values(op, choose):
    """Ordinary cases with one attribute changed, for each attribute that is not a flag."""
    names = [
        name for name, known in op.signature.attributes.items() if known.annotation is not bool
    ]
    if not names:
        return
    ordinary = [made.case for made in small_cases(op, usual_dtype(op), [Sort.ORDINARY], 3000)]
    for name in names:
        base = next((made for made in ordinary if name in made.attrs), ordinary[0])
        for odd in choose():
            yield replace(base, attrs={**base.attrs, name: ending_in(base.attrs.get(name), odd)})


def test_no_odd_attribute_raises_anything_unplanned():
    chance = random.Random(0)
    seen = {
        outcome(made)
        for op in OPERATORS
        if not op.derivation
        for made in with_odd_values(op, lambda: (chance.choice(HUGE), chance.choice(SMALL)))
    }

    assert seen == {"answered", "invalid", "refused"}


def test_a_gradient_forbids_the_attributes_that_its_operator_does():
    """Only that of a unary operator can do without running the operator's own formula."""
    forbidden = [
        made
        for op in OPERATORS
        if op.is_backward and op.elementwise
        for made in with_odd_values(op, lambda: (0, -1, math.nan))
        if outcome(replace(made, op=op.derivation.base.name, inputs=made.inputs[1:])) == "invalid"
    ]

    assert forbidden
    assert [(made.op, made.attrs) for made in forbidden if outcome(made) != "invalid"] == []


ROW, COLUMN, LONG = Input((1, 1000)), Input((1000, 1)), Input((1000,), fill=0)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("take", [ROW, LONG], {"axis": 0}),
        ("take_along_axis", [ROW, replace(COLUMN, fill=0)], {"axis": 0}),
        ("gather_v2", [ROW, LONG], {}),
        ("gather_nd", [ROW, replace(COLUMN, fill=0)], {}),
        ("index_select", [ROW, LONG], {}),
        ("index", [ROW, (LONG,)], {}),
        ("embedding", [ROW, LONG], {}),
        ("sparse_segment_sum", [ROW, LONG, LONG], {}),
        ("scatter_update", [ROW, LONG, Input(())], {}),
        ("masked_select", [ROW, COLUMN], {}),
        ("hinge_embedding_loss", [ROW, COLUMN], {}),
        ("solve", [Input((1000, 1, 1, 1)), Input((1000, 1, 1))], {}),
        ("max_pool1d", [Input((1, 100, 200))], {"kernel_size": 100, "stride": 1}),
        ("local_response_norm", [Input((1, 1000, 1))], {"size": 1000}),
        ("grid_sample", [Input((1, 1000, 1, 1)), Input((1, 1, 1000, 2))], {"mode": "nearest"}),
        ("interpolate", [Input((1, 1, 1, 1000))], {"size": [1000, 1]}),
        ("interpolate", [Input((0, 1, 3))], {"size": 10**15}),
        ("irfft", [Input((0, 3))], {"n": 10**15}),
        ("conv_transpose1d", [Input((0, 1, 3)), Input((1, 1, 2))], {"stride": 10**15}),
    ],
)
def test_a_step_above_the_limit_is_refused(op, inputs, attrs):
    with pytest.raises(XrefError, match="above the limit"):
        expect(materialise(case(op, *inputs, **attrs)))


def test_an_integer_bound_beyond_the_dtype_is_unspecified_and_not_forbidden():
    judge = judge_of(case("clip", literal([-5, 5], "int8"), min=0, max=255))

    assert judge.verdict([np.array([0, 5], np.int8)]).status == "ok"
    assert judge.refusal_is_open


@pytest.mark.parametrize(
    ("answer", "status"), [([1, 4], "ok"), ([9, 1, 4], "differs"), ([1, 4, 9], "wrong")]
)
def test_no_differences_may_keep_what_is_prepended(answer, status):
    judge = judge_of(case("diff", literal([1, 4]), literal([9]), n=0))

    assert judge.verdict([np.array(answer, np.float32)]).status == status
