from math import inf

import pytest

from adapter_checks import KNOWN, standing
from support import case, literal
from xref.records.case import Input


def test_the_mean_of_no_integers_is_the_smallest_integer(engine, paddle):
    found = standing(engine, paddle, KNOWN["mean_empty_int64"])

    assert (found.version, found.status) == ("3.3.1", "wrong")
    assert int(found.attempts[0].verdict.worst.actual) == -(2**63)


def test_uint16_is_not_taken_for_bfloat16(engine, paddle):
    given = case("negative", literal([1, 2], "uint16"))
    asked = case("cast", literal([1.0, 2.0]), dtype="uint16")

    assert [standing(engine, paddle, made).status for made in (given, asked)] == ["missing"] * 2


def test_a_gradient_that_it_lacks_is_a_refusal_and_not_a_zero(engine, paddle):
    made = case("lerp_backward", *(literal([value]) for value in (1.0, 1.0, -3.0, 0.5)))

    assert standing(engine, paddle, made).status == "unsupported"


def test_operands_are_broadcast_for_a_function_that_would_read_past_them(engine, paddle):
    made = case("igammac", literal([[1.0, 2.0], [3.0, 1.5]]), literal([1.0, 2.0]))

    first = standing(engine, paddle, made).attempts[0]

    assert first.route == "composite" and first.status in ("ok", "imprecise")


SCORES, ONE, LAST = literal([[1.0, 2.0], [4.0, 3.0]]), literal([1.0]), literal([-1], "int64")
ROW, POINT = literal([5.0, 6.0]), literal([[-1]], "int64")
OTHER_MEANINGS = [
    case("cross_entropy", SCORES, literal([0, -100], "int64")),
    case("cross_entropy", SCORES, literal([[0], [1]], "int64")),
    case("huber_loss", ONE, ONE, delta=-1),
    case("smooth_l1_loss", ONE, ONE, beta=-1),
    case("cross", Input((3,)), Input((3,)), axis=9),
    *(case(op, ROW, LAST) for op in ("gather", "index_select")),
    *(case(op, ROW, LAST, ONE) for op in ("scatter", "scatter_add", "index_add")),
    case("scatter_nd_add", ROW, POINT, ONE),
    case("scatter_nd", POINT, ONE, shape=[2]),
    *(case("einsum", (SCORES,), equation=equation) for equation in ("aA->Aa", "Ba")),
    case("logit", literal([-1.0, 2.0]), eps=0),
    case("searchsorted", ROW, literal([-inf])),
    case("bucketize", literal([inf]), literal([1.0, inf])),
]


@pytest.mark.parametrize("made", OTHER_MEANINGS, ids=lambda made: made.op)
def test_it_is_not_blamed_where_its_function_means_something_else(engine, paddle, made):
    found = standing(engine, paddle, made)

    assert found.status == "missing" and not found.adapter_errors


IMAGES = Input((2, 5, 7, 4))
ITS_OWN = [
    case("cross_entropy", SCORES, literal([0, 1], "int64"), ignore_index=1),
    case("meshgrid", (ONE, ROW), indexing="xy"),
    case("avg_pool2d", IMAGES, kernel_size=[2, 3], padding=1, data_format="NHWC"),
    case("max_pool1d", Input((2, 5, 4)), kernel_size=2, data_format="NWC"),
    case("adaptive_avg_pool2d", IMAGES, output_size=[None, 3], data_format="NHWC"),
    case("conv2d", IMAGES, Input((3, 4, 2, 3)), padding="same", data_format="NHWC"),
    case("conv_transpose2d", IMAGES, Input((4, 3, 2, 3)), stride=2, data_format="NHWC"),
    case("einsum", (SCORES,), equation="BA"),
    case("logit", literal([0.0, 0.5, 1.0]), eps=0),
    case("bucketize", literal([5.0]), ROW, right=True),
    case("slogdet", literal([[1j, 2], [3, 1]], "complex64")),
]


@pytest.mark.parametrize("made", ITS_OWN, ids=lambda made: made.op)
def test_attributes_are_translated(engine, paddle, made):
    first = standing(engine, paddle, made).attempts[0]

    assert (first.route, first.status) == ("native", "ok")


@pytest.mark.parametrize(("weight", "status"), [(None, "wrong"), (literal([1.0] * 4), "ok")])
def test_its_gradient_of_group_norm_is_right_only_with_a_weight(engine, paddle, weight, status):
    made = case("group_norm_backward", Input((2, 4, 3)), Input((2, 4, 3)), weight, num_groups=2)

    assert standing(engine, paddle, made).status == status


def test_its_channels_last_kernels_are_the_ones_that_run(engine, paddle):
    made = case("conv2d", IMAGES, Input((3, 5, 2, 2)), data_format="NHWC")  # x has 4 channels

    refusal = standing(engine, paddle, made).attempts[0].verdict.message

    assert "[2, 5, 7, 4]" in refusal and "NHWC" in refusal
