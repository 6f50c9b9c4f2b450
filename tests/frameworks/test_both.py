import pytest

from adapter_checks import KNOWN, covered, on_an_absent_device, run_script_of, standing
from support import case, literal


@pytest.fixture(params=["paddle", "mindspore"])
def reference(request):
    return request.getfixturevalue(request.param)


def test_its_own_functions_cover_150_operators(engine, reference):
    assert len(covered(engine, reference)) >= 150


def test_its_autodiff_gives_gradients(engine, reference):
    names = covered(engine, reference, "backward")

    assert {"add_backward", "multiply_backward", "matmul_backward"} <= set(names)


def test_its_complex_gradients_are_conjugated_as_specified(engine, reference):
    made = case("fft_backward", *[literal([1 + 2j, 3 - 1j, 2 + 5j], "complex64")] * 2)

    assert standing(engine, reference, made).status == "ok"


def test_bfloat16_goes_in_and_comes_out(engine, reference):
    made = case("reshape", literal([1.5, -0.25], "bfloat16"), shape=[2, 1])

    found = standing(engine, reference, made)

    assert found.attempts[-1].route in ("native", "bit_view") and found.usable


def test_an_absent_device_is_unavailable(engine, reference):
    found = on_an_absent_device(engine, reference)

    assert found.status == "unavailable" and "no device npu:7" in found.message


def test_the_script_of_a_finding_fails_without_xref(engine, reference):
    ran = run_script_of(engine, reference, KNOWN["mean_int32"])

    assert ran.returncode == 1 and "AssertionError" in ran.stderr, ran.stderr
