"""Answers that look like defects and are none, on the real frameworks."""

from math import nan

import numpy as np
import pytest

from support import case, exact, judge_of, literal, trail, wrong_in
from xref.base import dtypes
from xref.errors import Invalid, XrefError
from xref.ops import catalogue
from xref.records.case import Input
from xref.spec.cases import example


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


@pytest.mark.parametrize("op", ["exp_backward", "conv1d", "tanh_grad", "xlogy", "silu_backward"])
def test_a_complex_case_that_xref_lacks_is_not_called_invalid(compare, op):
    with pytest.raises(XrefError, match=f"no exact answer for {op} in complex64"):
        compare(case(op, *[Input((2, 2, 2), "complex64")] * 2))


def test_complex_numbers_can_be_equal_but_have_no_order(compare):
    pair = literal([1j, 2, 1], "complex64"), literal([2, 1j, 3], "complex64")

    assert exact("isin", *(np.complex64(each.values) for each in pair)).tolist() == [1, 1, 0]
    assert compare(case("isin", *pair), ["numpy"]).references["numpy"].status == "ok"
    assert compare(case("less", *pair), ["numpy"]).references["numpy"].status == "accepts_invalid"


def test_a_64_bit_attribute_keeps_every_digit():
    assert exact("add_scalar", np.array([0]), value=2**53 + 1).tolist() == [2**53 + 1]


LARGE_AND_HALF = (literal([2**53 + 1], "int64"), literal([0.5, 1.5], "float16"))


@pytest.mark.parametrize(
    ("op", "reference", "if_promoted"),
    [("broadcast_arrays", "torch", "wrong"), ("meshgrid", "numpy", "differs")],
)
def test_each_copy_keeps_its_own_dtype(compare, op, reference, if_promoted):
    made = case(op, LARGE_AND_HALF)
    judge = judge_of(made)
    whole, halves = (output.array for output in judge.expectation.outputs)

    assert (whole.dtype, halves.dtype) == ("int64", "float16")
    assert whole.ravel().tolist() == [2**53 + 1] * 2
    assert trail(compare(made, [reference]), reference) == [("native", "ok")]
    assert judge.verdict([np.full_like(halves, np.inf), halves]).status == if_promoted


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["bool", "int8"])
@pytest.mark.parametrize("op", ["polar", "complex"])
def test_integer_parts_are_judged_in_the_answers_dtype(op, dtype):
    judge = judge_of(case(op, Input((1,), dtype, fill=1), Input((1,), dtype, fill=0)))

    assert judge.verdict([np.array([1], np.complex64)]).status == "ok"
    assert judge.verdict([np.array([1 + 1j], np.complex64)]).status == "wrong"


@pytest.mark.parametrize("dtype", dtypes.INEXACT)
def test_a_shift_of_floats_is_invalid(dtype):
    with pytest.raises(Invalid, match="not defined"):
        judge_of(example(catalogue.find("bitwise_left_shift"), dtype))


@pytest.mark.parametrize(("wide", "narrow"), [("float64", "float32"), ("float32", "float16")])
@pytest.mark.parametrize(
    ("op", "wide_inputs", "attrs"),
    [
        ("cosine_similarity", 1, {}),
        ("kl_div", 1, {"reduction": "none"}),
        ("sgd_step", 2, {"lr": 1, "momentum": 0.9}),
    ],
)
def test_a_narrow_operand_may_be_worked_on_in_its_own_dtype(
    compare, op, wide_inputs, attrs, wide, narrow
):
    inputs = [*[Input((5, 35), wide)] * wide_inputs, Input((5, 35), narrow)]

    verdict = compare(case(op, *inputs, **attrs), ["torch"]).references["torch"].attempts[0].verdict

    assert (verdict.status, verdict.kind) == ("differs", "promotion")


@pytest.mark.parametrize(
    ("op", "second", "error", "status"),
    [
        ("mse_loss", "float32", 2**-24, "differs"),
        ("mse_loss", "float32", 2**-12, "wrong"),
        ("mse_loss", "float64", 2**-24, "wrong"),
        ("add", "float32", 2**-24, "wrong"),  # its promotion is specified
        ("clip", "float32", 2**-24, "wrong"),  # a copy loses nothing
    ],
)
def test_only_open_promotion_excuses_a_narrow_rounding(op, second, error, status):
    judge = judge_of(case(op, literal([3.1], "float64"), literal([1.0], second)))
    (right,) = (output.array for output in judge.expectation.outputs)

    assert judge.verdict([np.asarray(right * (1 + error))]).status == status


@pytest.mark.parametrize(
    ("x", "norm_type", "gradient", "status"),
    [
        # No window holds the last element, so the result does not depend on it. PyTorch gives NaN.
        ([1.0, 1.0, -5.0], 0.5, [2, 2, 0], "wrong"),
        ([1.0, -1.0, 5.0], 1.5, [nan, nan, 0], "ok"),
        # PyTorch documents a gradient of zero wherever the powers sum to zero.
        ([0.0, 0.0, 5.0], 2, [0, 0, 0], "ok"),
        ([1.0, -1.0, 5.0], 3, [0, 0, 0], "ok"),
        ([1.0, -1.0, 5.0], 1, [1, 1, 0], "differs"),
    ],
)
def test_the_gradient_of_lp_pool_at_its_edges(compare, x, norm_type, gradient, status):
    inputs = literal([[1.0]]), literal([x])
    made = case("lp_pool1d_backward", *inputs, norm_type=norm_type, kernel_size=2)

    np.testing.assert_array_equal(judge_of(made).expectation.outputs[0].array, [gradient])
    assert compare(made, ["torch"]).references["torch"].status == status


ALONG_A_SCALAR = {
    "torch": """
        softmax softmin log_softmax logsumexp logcumsumexp cummax cummin sort_with_indices topk
        kthvalue mode aminmax max_with_indices min_with_indices arg_max_with_value
        arg_min_with_value var_mean std_mean median nanmedian quantile nanquantile nansum nanmean
        softmax_backward topk_backward max_with_indices_backward
    """,
    "numpy": "nanprod nanvar nanstd nanmax nanmin nanargmax nanargmin",
}


@pytest.mark.parametrize(
    ("reference", "op"), [(name, op) for name, ops in ALONG_A_SCALAR.items() for op in ops.split()]
)
def test_a_scalar_has_an_axis_where_the_source_gives_it_one(compare, reference, op):
    signature = catalogue.find(op).signature
    inputs = [literal(1.5)] * len(signature.tensors)
    attrs = {name: 1 for name in ("k", "q") if name in signature.attributes}

    for axis in (0, -1):
        result = compare(case(op, *inputs, axis=axis, **attrs), [reference])
        assert not result.reason and trail(result, reference) == [("native", "ok")]
    with pytest.raises(Invalid, match="axis 1 is out of range for rank 0"):
        judge_of(case(op, *inputs, axis=1, **attrs))


def test_a_scalars_axes_can_be_swapped():
    assert exact("swapaxes", 1.5, axis1=0, axis2=-1).tolist() == 1.5


@pytest.mark.parametrize("op", ["sum", "argmax", "sort"])
def test_the_array_api_gives_a_scalar_no_axis(op):
    with pytest.raises(Invalid, match="out of range for rank 0"):
        exact(op, 1.5, axis=0)


def test_a_bound_beyond_an_integer_dtype_is_left_open():
    beyond, inside = (judge_of(case("clip", literal([5], "int8"), max=top)) for top in (255, 127))
    wrapped = [np.array([-1], np.int8)]

    assert (beyond.verdict(wrapped).status, inside.verdict(wrapped).status) == ("differs", "wrong")


def test_gradients_may_come_in_three_dtypes(compare):
    inputs = [Input((9,), dtype) for dtype in ("float64", "float16", "float32", "float64")]

    assert not wrong_in(compare(case("addcmul_backward", *inputs), ["torch"]))


@pytest.mark.parametrize("op", ["broadcast_arrays", "meshgrid"])
def test_no_route_promotes_what_keeps_its_dtype(compare, op):
    assert not wrong_in(compare(case(op, LARGE_AND_HALF)))


def test_real_eigenvalues_are_narrowed_after_widening(compare):
    assert not wrong_in(compare(case("eig", literal([[4.0, 1.0], [0.0, 3.0]])), ["numpy"]))


@pytest.mark.parametrize(("op", "attrs"), [("softmin", {}), ("topk", {"k": 1, "largest": False})])
def test_a_composition_that_needs_an_axis_declines_a_scalar(compare, op, attrs):
    references = compare(case(op, literal(1.5), **attrs), ["tf", "jax"]).references

    assert {standing.status for standing in references.values()} == {"missing"}


IMAGE, TENTH = Input((1, 1, 4, 5)), literal(0.1, "float64")
OTHER_CONVENTIONS = [
    ("torch", "promotion", case("add", Input((3,)), TENTH)),
    ("torch", "promotion", case("equal", literal([0.1]), TENTH)),
    ("torch", "promotion", case("multiply", literal([1e-3], "float16"), literal(1e6))),
    ("torch", "promotion", case("add", literal([100], "int8"), literal(100, "int64"))),
    ("torch", "output_dtype", case("conv1d", Input((1, 3, 9), "int8"), Input((2, 3, 3), "int8"))),
    ("numpy", "output_dtype", case("nanmax", Input((5,), "int32"))),
    ("numpy", "output_dtype", case("nansum", literal([2**60 + 127] * 3 + [5], "int64"))),
    ("tf", "limit", case("cast", literal([1j], "complex64"), dtype="bool")),
    *(
        ("torch", "recomputed_scale", case("interpolate", IMAGE, scale_factor=factors, mode=mode))
        for factors, mode in [([1.1, 1.5], "bilinear"), ([2.2, 1.5], "nearest")]
    ),
]


@pytest.mark.parametrize(("name", "kind", "made"), OTHER_CONVENTIONS)
def test_a_frameworks_own_convention_differs(compare, name, kind, made):
    first = compare(made, [name]).references[name].attempts[0]

    assert (first.route, first.status, first.kind) == ("native", "differs", kind)


@pytest.mark.parametrize(
    ("made", "answer"),
    [
        (case("add", literal([1.0]), TENTH), np.float32([1.2])),
        (case("add", literal([1.0]), literal([0.1], "float64")), np.float32([1.1])),
        (case("add", literal([1], "int8"), TENTH), np.int8([1])),
        (case("nansum", literal([100, 100], "int8")), np.int8(127)),
        (case("nansum", literal([2**60, 2**60], "int64")), np.int64(2**60)),
        (case("mean", literal([100, 100], "int8")), np.int8(-28)),
    ],
)
def test_those_conventions_excuse_nothing_else(made, answer):
    assert judge_of(made).verdict([np.asarray(answer)]).status == "wrong"


BIG, UNIT, BYTES = literal([2**24 + 1], "int32"), literal(1.0), Input((2, 2), "uint8")
WHOLE_NUMBERS = [
    case("dequantize_linear", BIG, UNIT, literal(2**24, "int32")),
    case("fake_quantize", literal([3.0]), UNIT, literal(2**30, "int32"), quant_max=2**31 - 1),
    case("addmm", BYTES, BYTES, BYTES, alpha=-1),
]


@pytest.mark.parametrize("made", WHOLE_NUMBERS, ids=lambda made: made.op)
def test_a_composition_keeps_whole_numbers_whole(compare, made):
    assert trail(compare(made, ["numpy"]), "numpy") == [("composite", "ok")]


@pytest.mark.parametrize("op", ["unsorted_segment_min", "unsorted_segment_max"])
def test_what_depends_on_the_dtypes_range_is_not_widened(compare, op):
    made = case(op, literal([7], "uint64"), literal([1], "int64"), num_segments=2)

    assert not wrong_in(compare(made, ["torch"]))
