"""The real ONNX Runtime."""

from math import inf, nan

import pytest

from adapter_checks import KNOWN, covered, on_an_absent_device, run_script_of, standing
from support import case, literal
from xref.records.case import Input
from xref.runtime.pool import references_named


@pytest.fixture(scope="module")
def runtime():
    return references_named(["onnxruntime"])[0]


def test_the_further_frameworks_run_only_when_asked_for():
    assert [reference.name for reference in references_named(None)] == [
        "numpy",
        "torch",
        "tf",
        "jax",
    ]


def test_its_own_nodes_cover_120_operators(engine, runtime):
    assert len(covered(engine, runtime)) >= 120


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float16"])
def test_narrow_floats_go_in_and_come_out(engine, runtime, dtype):
    widened = case("cast", literal([1.5, -0.25], dtype), dtype="float32")
    narrowed = case("cast", literal([1.5, -0.25]), dtype=dtype)

    assert [standing(engine, runtime, made).status for made in (widened, narrowed)] == ["ok", "ok"]


def test_it_has_no_gradients(engine, runtime):
    made = case("tanh_backward", literal([1.0]), literal([0.5]))

    assert standing(engine, runtime, made).status == "missing"


def test_an_absent_device_is_unavailable(engine, runtime):
    found = on_an_absent_device(engine, runtime)

    assert found.status == "unavailable" and "no device npu:7" in found.message


def test_the_script_of_a_finding_fails_without_xref(engine, runtime):
    ran = run_script_of(engine, runtime, KNOWN["mean_int32"])

    assert ran.returncode == 1 and "AssertionError" in ran.stderr, ran.stderr


def half(value):
    return literal([value], "float16")


def trail_of(engine, runtime, made):
    found = standing(engine, runtime, made)
    assert not found.adapter_errors
    return [(attempt.route, attempt.status) for attempt in found.attempts]


INEXPRESSIBLE = [
    case("multiply_scalar", half(1e-3), value=1e5),
    case("multiply_scalar", half(1e4), value=1e-8),
    case("divide_scalar", half(100), value=1e5),
    case("add_scalar", half(-6e4), value=1e5),
    case("nonzero", literal(1.0)),
    case("pad", Input((1, 2, 3)), pad=[4, 0], mode="circular"),
    case("mean", Input((0, 3)), axis=0),
    case("logsumexp", Input((0,), "int32")),
    *(case(op, literal([nan])) for op in ("hardshrink", "softshrink")),
    case("threshold", literal([nan]), threshold=1, value=0),
    case("pow", literal([2], "int32"), literal([40], "int64")),
    case("pow", half(2), literal([0.3])),
    case("addmm", *[literal([[3.0]], "float64")] * 3, alpha=0.1),
    case("batch_norm", Input((3, 1), "float64"), *[literal([1e-4], "float64")] * 2, eps=1e-5),
]


@pytest.mark.parametrize("made", INEXPRESSIBLE, ids=lambda made: made.op)
def test_it_is_not_blamed_where_the_node_would_mean_something_else(engine, runtime, made):
    assert trail_of(engine, runtime, made) == []


ONE_NODE = [
    case("multiply_scalar", half(4), value=0.1),
    case("pow_scalar", half(-1), exponent=2049),
    case("group_norm", Input((2, 4, 5), "float64"), num_groups=2, eps=2**-16),
    case("max_pool1d", Input((1, 2, 5)), kernel_size=2, stride=0),  # invalid, and so refused
    case("full", shape=[2], fill_value=1.5, dtype="bfloat16"),
    case("all", literal([True, False], "bool")),
    case("sum", literal([1, 2], "int32"), dtype="int32"),
    case("clip", literal([inf, -inf]), min=0),
    case("clip", literal([inf, -inf], "float16"), max=0),
    case("clip", literal([inf, -inf]), literal(0.0)),
    case("mean", Input((0, 3)), axis=1),
    case("logsumexp", Input((0,))),
    case("pow", literal([2.0], "float64"), literal([3.0])),
    case("addmm", *[literal([[3.0]], "float64")] * 3, alpha=0.25),
]


@pytest.mark.parametrize("made", ONE_NODE, ids=lambda made: made.op)
def test_attributes_reach_the_node_unchanged(engine, runtime, made):
    assert trail_of(engine, runtime, made) == [("native", "ok")]


INTEGERS = literal([1, 2], "int32")


@pytest.mark.parametrize(
    ("made", "native"),
    [
        *((case(op, INTEGERS), ["differs"]) for op in ("sum", "prod", "cumulative_sum")),
        (case("add_n", (INTEGERS, INTEGERS)), ["unsupported"]),
        (case("sum", INTEGERS, dtype="float32"), []),
        *((case(op, INTEGERS), []) for op in ("all", "any", "logical_not")),
    ],
)
def test_several_nodes_are_a_composition(engine, runtime, made, native):
    expected = [*(("native", status) for status in native), ("composite", "ok")]

    assert trail_of(engine, runtime, made) == expected
