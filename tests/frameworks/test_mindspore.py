import subprocess

import pytest

from adapter_checks import KNOWN, standing
from support import case, literal
from xref.runtime.pool import references_named


def test_its_environment_has_numpy_1_26(mindspore):
    command = [mindspore.python, "-c", "import numpy; print(numpy.__version__)"]

    assert subprocess.check_output(command, text=True).startswith("1.26.")


@pytest.mark.parametrize("name", ["pool_strided_view", "mul_no_nan_six_dimensions"])
def test_it_runs_beside_the_four_main_references(engine, mindspore, name):
    result = engine.compare(KNOWN[name], [*references_named(None), mindspore])

    found = result.references[mindspore.name]
    assert (found.version, found.attempts[0].route, found.status) == ("2.10.0", "native", "ok")
    assert [each.usable for each in result.references.values()] == [True] * 5


ROW, ONE = literal([5.0, 6.0]), literal([1.0])
OTHER_MEANINGS = [
    case("gather", ROW, literal([-1], "int64")),
    *(case(op, ROW, literal([2], "int64"), ONE) for op in ("scatter", "scatter_add")),
    case("searchsorted", literal([[1.0, 2.0]]), literal([[1.5]])),
    *(case(op, ROW, literal([-1], "int64"), ONE) for op in ("scatter", "scatter_add")),
    case("index_select", ROW, literal([-1], "int64")),
    case("signbit", literal([-0.0])),
]


@pytest.mark.parametrize("made", OTHER_MEANINGS, ids=lambda made: made.op)
def test_it_is_not_blamed_where_its_function_means_something_else(engine, mindspore, made):
    found = standing(engine, mindspore, made)

    assert found.status == "missing" and not found.adapter_errors


SAME_MEANINGS = [
    case("index_select", ROW, literal([1, 0], "int64")),
    case("signbit", literal([-1.0, 0.0, 1.0])),
    case("cast", literal([1 + 1j, 0], "complex64"), dtype="bool"),
]


@pytest.mark.parametrize("made", SAME_MEANINGS, ids=lambda made: made.op)
def test_it_is_judged_where_the_meanings_agree(engine, mindspore, made):
    assert standing(engine, mindspore, made).status == "ok"


BEYOND_FLOAT32 = literal([2**24 + 1], "int32")
WITH_NUMBERS = [
    case("hardtanh", BEYOND_FLOAT32, min_val=0, max_val=2**30),
    case("threshold", BEYOND_FLOAT32, threshold=2**24, value=7),
    case("addcmul", *[literal([1.5], "float64")] * 3, value=0.3),
    case("addcmul", *[literal([3], "int8")] * 3, value=2),
]


@pytest.mark.parametrize("made", WITH_NUMBERS, ids=lambda made: made.op)
def test_a_number_does_not_narrow_the_tensor_beside_it(engine, mindspore, made):
    assert standing(engine, mindspore, made).status == "ok"


@pytest.mark.parametrize(("weight", "route"), [(ROW, "native"), (ONE, "composite")])
def test_a_weight_that_the_adapter_broadcasts_is_a_composition(engine, mindspore, weight, route):
    made = case("binary_cross_entropy", literal([0.25, 0.5]), literal([1.0, 0.0]), weight)

    first = standing(engine, mindspore, made).attempts[0]

    assert (first.route, first.status) == (route, "ok")
