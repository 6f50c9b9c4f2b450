"""Answers that look like defects and are none, on the real frameworks."""

from math import nan

import numpy as np
import pytest

from support import case, exact, judge_of, literal, wrong_in
from xref.errors import XrefError
from xref.model.case import Input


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


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        (
            "scatter_reduce",
            [literal([1.0, 2.0]), literal([0, 0], "int64"), literal([nan, 3.0])],
            {"reduce": "amax"},
        ),
        ("unsorted_segment_sum", [Input((3, 4, 5)), Input((3, 4))], {"num_segments": 2}),
    ],
)
def test_a_route_adds_no_fault_of_its_own(compare, op, inputs, attrs):
    references = compare(case(op, *inputs, **attrs)).references

    assert {standing.status for standing in references.values()} == {"ok"}


def test_the_gradient_of_the_maximum_of_nothing_may_be_refused(compare):
    result = compare(case("max_backward", Input((3,)), Input((0, 3)), axis=0))

    assert {s.status for s in result.references.values()} <= {"ok", "differs", "missing"}


def test_sixteen_bit_roundings_of_the_textbook_formula_are_not_wrong(compare):
    slope = case("hardswish_backward", *(literal([x], "float16") for x in (-0.6187, -1.3232)))

    assert not wrong_in(compare(slope))
    assert not wrong_in(compare(case("sinc", literal([-3.006], "float16"))))


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("scatter_update", [Input((5, 7)), Input((3,), fill=-1), Input((3, 7))]),
        ("scatter_nd_add", [Input((5, 7)), Input((3, 1)), Input((1, 7))]),
        ("quick_gelu", [Input((3,), "complex64")]),
    ],
)
def test_a_composition_that_answers_an_invalid_case_is_no_finding(compare, op, inputs):
    result = compare(case(op, *inputs), ["torch"])

    assert result.reason and result.references["torch"].status == "missing"


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("layer_norm", [Input((5, 35), "float16"), Input((35,), "float32")]),
        ("addcmul", [Input((35,), "float32"), Input((35,), "float32"), Input((35,), "float64")]),
        ("rms_norm", [Input((5, 35), "uint8", range=(100, 200))]),
    ],
)
def test_a_composition_gets_its_inputs_in_one_dtype(compare, op, inputs):
    assert compare(case(op, *inputs), ["numpy"]).references["numpy"].status == "ok"


@pytest.mark.parametrize(("op", "attrs"), [("polygamma", {"n": -2}), ("softshrink", {"lambd": -1})])
def test_a_gradient_is_invalid_where_its_operator_is(compare, op, attrs):
    assert compare(case(f"{op}_backward", Input((3,)), Input((3,)), **attrs), ["numpy"]).reason


def test_a_complex_gradient_that_xref_lacks_is_not_called_invalid(compare):
    with pytest.raises(XrefError, match="no exact answer for exp_backward in complex64"):
        compare(case("exp_backward", *[Input((3,), "complex64")] * 2))


def test_a_64_bit_attribute_keeps_every_digit():
    assert exact("add_scalar", [0], value=2**53 + 1).tolist() == [2**53 + 1]
