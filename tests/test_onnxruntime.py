"""The real ONNX Runtime."""

import pytest

from adapter_checks import KNOWN, covered, on_an_absent_device, run_script_of, standing
from support import case, literal
from xref.pool import references_named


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
