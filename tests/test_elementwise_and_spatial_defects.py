"""Kept defects, and answers that look like defects and are none, on the real frameworks."""

from importlib.resources import files
from math import nan
from pathlib import Path

import numpy as np
import pytest

from support import case, judge_of, literal
from xref.files.cases import read_cases
from xref.model.case import Input

FILES = [files("xref_cases") / f"{name}_defects.toml" for name in ("elementwise", "spatial")]
CASES = {entry.name: entry.case for entry in read_cases([Path(str(file)) for file in FILES])}
CULPRITS = {
    "floor_divide_two_negatives": "jax",
    "remainder_exact_multiple": "torch tf jax",
    "fmod_huge_quotient": "torch",
    "hypot_backward_equal_operands": "tf",
    "logaddexp_backward_equal_operands": "tf",
    "isclose_to_infinity": "tf",
    "reciprocal_large": "tf",
    "pow_scalar_minus_zero": "torch",
    "cbrt_subnormal": "tf jax",
    "clip_bfloat16": "numpy",
    "avg_pool2d_bfloat16": "jax",
    "conv2d_empty_batch": "tf",
    "max_pool3d_backward_near_tie": "tf",
    "local_response_norm_nan": "tf",
    "adam_step_large_gradient": "tf",
}
# Which kernel runs here depends on the processor's vector instructions.
BY_PROCESSOR = {"reciprocal_large", "fmod_huge_quotient", "conv2d_empty_batch"}


def wrong_in(result):
    assert not any(standing.adapter_errors for standing in result.references.values())
    return {
        name
        for name, standing in result.references.items()
        if any(attempt.status == "wrong" for attempt in standing.attempts)
    }


@pytest.mark.parametrize("name", CULPRITS)
def test_just_the_culprits_are_wrong(compare, name):
    wrong, culprits = wrong_in(compare(CASES[name])), set(CULPRITS[name].split())

    assert wrong == culprits or (name in BY_PROCESSOR and not wrong)


def test_a_float16_accumulator_is_named(compare):
    (attempt, *_) = compare(CASES["avg_pool2d_float16"], ["tf"]).references["tf"].attempts

    assert (attempt.status, attempt.kind) == ("wrong", "accumulation")


@pytest.mark.parametrize("op", ["adagrad_step", "rmsprop_step"])
def test_a_step_may_follow_its_overflowed_state(compare, op):
    result = compare(case(op, literal([1.0]), literal([1e30]), literal([1.0])))

    assert {standing.status for standing in result.references.values()} == {"differs"}


def test_one_to_the_power_nan_is_left_open():
    made = case("pow", literal([1.0]), literal([nan]))
    judge = judge_of(made)
    (one,) = (output.array for output in judge.expectation.outputs)

    assert one.tolist() == [1]
    assert judge.verdict([one * nan]).status == "differs"


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("polar", [Input((9,), "float32"), Input((9,), "float16")]),
        ("sqrt_grad", [literal([0.75]), literal([3e38])]),
        ("grid_sample", [Input((0, 2, 4, 5), "float32"), Input((0, 3, 4, 2), "float32")]),
    ],
)
def test_a_composition_adds_no_fault_of_its_own(compare, op, inputs):
    references = compare(case(op, *inputs)).references

    assert (references["numpy"].status, references["jax"].status) == ("ok", "ok")


def test_frexp_from_the_bits_in_tensorflow(compare):
    result = compare(case("frexp", literal([12.0, -0.0, -1e-30, nan])), ["tf"])

    assert result.references["tf"].status == "ok"


@pytest.mark.parametrize(
    ("answer", "status"), [([3, 5, 5], "ok"), ([4, 4, 6], "differs"), ([4, 5, 7], "wrong")]
)
def test_quantized_ties_beside_an_odd_zero_point(answer, status):
    made = case("quantize_linear", literal([0.5, 1.5, 2.5]), literal(1.0), literal(3, "int64"))

    assert judge_of(made).verdict([np.array(answer, np.uint8)]).status == status


def test_a_phase_too_large_to_resolve_is_left_open(compare):
    assert not wrong_in(compare(case("exp2", literal([1.5 + 1e11j], "complex64"))))
