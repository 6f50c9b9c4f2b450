"""The shipped cases on the real frameworks, at the versions in constraints.txt."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

import trial_adapters
from support import case, is_older, judge_of, trail
from xref.engine import Target
from xref.files.cases import read_cases
from xref.records.case import Input

FILE = Path(str(files("xref_cases") / "known_behaviour.toml"))
CASES = {entry.name: entry.case for entry in read_cases([FILE])}
BROADCAST = {"tf": ("unsupported", "broadcast_rank")}
INTEROP = {"torch": ("unsupported", "dtype_interop")}
FLUSHED = dict.fromkeys(["tf", "jax"], ("differs", "subnormal_flush"))
EMPTY_INTEGERS = {"torch": ("differs", "open_refusal"), "tf": ("wrong", "nan_handling")}
TWICE = ("wrong", "double_rounding")
NO_KERNEL = ("unsupported", "no_kernel")
OK = ("ok", None)
EVERYONE_OK = dict.fromkeys(["numpy", "torch", "tf", "jax"], OK)

# The first attempt of the references that each case is about, and the right values if they are few.
OBSERVED = {
    "mul_no_nan_six_dimensions": (EVERYONE_OK | BROADCAST, None),
    "multiply_six_dimensions": (BROADCAST, None),
    "add_six_dimensions": (BROADCAST, None),
    "broadcast_to_six_dimensions": (BROADCAST, None),
    "mul_no_nan_five_dimensions": (EVERYONE_OK, None),
    "mul_no_nan_int32": ({"tf": NO_KERNEL}, [10, -12, 0]),
    "foreach_tanh_bfloat16": (INTEROP, None),
    "cast_to_bfloat16": (INTEROP, None),
    "negative_stride": ({"torch": ("unsupported", "layout")}, None),
    "multiply_subnormal": (EVERYONE_OK | FLUSHED, [2 * float(np.float32(1e-40))]),
    "mul_no_nan_infinity_by_subnormal": (FLUSHED, ["inf"]),
    "sum_bfloat16_ones": ({"numpy": ("wrong", "accumulation"), "jax": OK}, [4096]),
    "mean_float16_ones": ({"tf": ("wrong", "overflow")}, [1]),
    "cast_float64_to_bfloat16": ({"tf": TWICE, "numpy": OK} | INTEROP, [1.0078125]),
    "cast_float64_to_float16": ({"tf": TWICE, "torch": TWICE, "numpy": OK}, [1.0009765625]),
    "mean_empty_int32": (EVERYONE_OK | EMPTY_INTEGERS, ["nan"]),
    "mean_empty_int64": (EVERYONE_OK | EMPTY_INTEGERS, ["nan"]),
    "mean_empty_complex64": (EVERYONE_OK | {"tf": ("wrong", "nan_handling")}, ["nan+nanj"]),
    "mean_int32": ({"tf": ("differs", "truncation"), "numpy": OK, "jax": OK}, [1.5]),
    "pool_strided_view": (EVERYONE_OK, None),
    "avg_pool3d_float16": ({"torch": NO_KERNEL}, None),
    "avg_pool3d_bfloat16": (INTEROP, None),
    "avg_pool3d_backward_bfloat16_many_windows": ({"tf": ("wrong", "accumulation")}, None),
    "avg_pool3d_backward_bfloat16": ({"tf": OK}, None),
    "avg_pool3d_backward_float16": ({"tf": NO_KERNEL}, None),
    "avg_pool3d_backward_float64": ({"tf": NO_KERNEL}, None),
    "add_large_int64": (EVERYONE_OK, [2**40 + 1]),
    "add_float64": (EVERYONE_OK, [0.1]),
}


@pytest.mark.parametrize("name", CASES)
def test_each_failure_is_found_and_a_right_golden_comes_out(compare, name):
    first_attempts, values = OBSERVED[name]
    nobody_is_right = name == "cast_float64_to_bfloat16" and is_older("ml_dtypes", "0.7")
    if nobody_is_right:
        first_attempts = {**first_attempts, "numpy": ("wrong", "double_rounding")}

    result = compare(CASES[name])

    found = {ref: (s.status, s.attempts[0].kind) for ref, s in result.references.items()}
    assert {ref: found[ref] for ref in first_attempts} == first_attempts
    assert (result.best.reference == "exact") == nobody_is_right
    assert judge_of(result.case).verdict(result.golden).status == "ok"
    if values:
        assert result.to_json()["expected"][0]["values"] == values


def test_a_preferred_reference_is_used_through_its_workaround(compare):
    result = compare(CASES["mul_no_nan_six_dimensions"], prefer=["tensorflow"])

    assert trail(result, "tf") == [("native", "unsupported"), ("xla", "ok")]
    assert result.best.to_json() == {"reference": "tf", "route": "xla"}
    assert result.groups == [["numpy", "torch", "tf", "jax"]]


def test_a_later_preference_that_needs_no_workaround_comes_first(compare):
    result = compare(CASES["mul_no_nan_six_dimensions"], prefer=["tf", "jax"])

    assert result.best.reference == "jax"


def test_pytorch_takes_bfloat16_as_bits(compare):
    result = compare(CASES["foreach_tanh_bfloat16"], prefer=["torch"])

    assert trail(result, "torch") == [("native", "unsupported"), ("bit_view", "ok")]
    assert [output.dtype.name for output in result.golden] == ["bfloat16"] * 2


def test_a_value_reached_by_a_workaround_is_judged_too(compare):
    result = compare(CASES["cast_float64_to_bfloat16"], ["torch"])

    assert trail(result, "torch") == [("native", "unsupported"), ("bit_view", "wrong")]
    assert result.best.reference == "exact"


def test_a_missing_kernel_shows_behind_a_failed_conversion(compare):
    attempts = compare(CASES["avg_pool3d_bfloat16"], ["torch"]).references["torch"].attempts

    assert [a.kind for a in attempts] == ["dtype_interop", "no_kernel", None]


def test_groups_show_a_tie_that_no_vote_could_settle(compare):
    assert compare(CASES["multiply_subnormal"]).groups == [["numpy", "torch"], ["tf", "jax"]]


def test_agreement_against_the_exact_answer_is_flagged(compare):
    huge = case("mean", Input((3,), "float32", fill=3e38))

    assert compare(huge).all_agree_against_exact
    assert not compare(CASES["add_float64"]).all_agree_against_exact


@pytest.mark.parametrize("name", ["add_large_int64", "add_float64"])
def test_jax_without_x64_is_caught_narrowing(engine, name):
    result = engine.compare(CASES[name], [trial_adapters.reference("jax_32_bit")])

    assert result.references["jax_32_bit"].attempts[0].kind == "output_dtype"


def test_an_invalid_case_shows_who_refuses_and_who_accepts(compare):
    result = compare(case("avg_pool2d", Input((1, 1, 3, 3), "float32"), kernel_size=4))

    assert (result.valid, result.expected, result.best) == (False, None, None)
    assert result.references["torch"].status == "ok"
    assert result.references["tf"].status == "accepts_invalid"


TARGET = Target(max_rank=8, dtypes=["float16", "float32", "bfloat16", "int32"])


@pytest.mark.parametrize(
    ("shape", "dtype", "valid"),
    [
        ((1,) * 9, "float32", False),
        ((2,), "bool", False),
        ((2,), "float64", False),
        ((2,), "complex128", False),
        ((1,) * 8, "float32", True),
        ((), "float16", True),
        ((0, 3), "int32", True),
    ],
)
def test_a_targets_limits_narrow_validity_and_fault_no_framework(compare, shape, dtype, valid):
    tensor = Input(shape, dtype)

    result = compare(case("mul_no_nan", tensor, tensor), target=TARGET)

    assert result.valid == valid
    assert valid or not result.has_finding
