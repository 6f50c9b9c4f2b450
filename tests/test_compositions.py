"""An adapter's composition is as stable as a careful user's, and never hides a function."""

import pytest

from support import case, literal
from xref.records.case import Input

HUGE = literal([[2e25, -1e25, 5e25, -3e25]])
LARGEST = literal([[[3e38, 2e38, 3e38, 1e38]]])
TINY = literal([[2e-25, -1e-25, 5e-25, -3e-25]])
LONG = Input((2, 5000), "bfloat16", range=(1, 2))


def first_routes(compare, made, refs):
    results = compare(made, refs, workarounds=False).references.values()
    return [(result.attempts[0].route, result.status) for result in results]


@pytest.mark.parametrize("name", ["numpy", "tf", "jax"])
def test_layer_norm_of_values_whose_squares_overflow(compare, name):
    assert first_routes(compare, case("layer_norm", HUGE), [name]) == [("composite", "ok")]


@pytest.mark.parametrize(
    "made",
    [
        case("layer_norm", literal([3e38] * 4)),
        case("layer_norm", TINY, eps=0.0),
        case("layer_norm", literal([2e200, -1e200, 5e200], "float64")),
        case("layer_norm", LONG),
        case("rms_norm", HUGE),
        case("instance_norm", LARGEST),
        case("group_norm", LARGEST, num_groups=1),
        case("add_rms_norm", HUGE, HUGE, literal([1, 2, 3, 4])),
        case("normalize", HUGE, p=3),
        case("local_response_norm", LARGEST, size=2),
        case("cosine_similarity", HUGE, HUGE),
        case("cdist", HUGE, TINY),
        case("pairwise_distance", TINY, literal([[0, 0, 0, 0]]), eps=0.0),
        case("std_mean", LARGEST),
        case("var_mean", literal([2e19, -2e19, 0, 0, 0, 0]), correction=1),
        case("mse_loss", literal([3e19, 0, 0, 0]), literal([0, 0, 0, 0])),
        case("l1_loss", LARGEST, literal([[[0, 0, 0, 0]]])),
        case("l1_loss", LONG, Input((2, 5000), "bfloat16", fill=0)),
        case("softmin", LONG),
        case("addcmul", *(literal([x], "float16") for x in (-6e4, 300, 300))),
        case("adaptive_avg_pool1d", LARGEST, output_size=1),
        case("lp_pool1d", LARGEST, norm_type=2.0, kernel_size=1),
    ],
    ids=lambda made: made.op,
)
def test_no_step_loses_a_result_that_the_dtype_holds(compare, made):
    assert first_routes(compare, made, ["numpy", "tf"]) == [("composite", "ok")] * 2


def test_the_mean_of_a_segment_whose_sum_overflows(compare):
    made = case("segment_mean", literal([3e38, 2e38]), literal([0, 0], "int64"))

    assert first_routes(compare, made, ["numpy", "torch"]) == [("composite", "ok")] * 2


def test_the_scale_has_no_part_in_a_gradient(compare):
    made = case("layer_norm_backward", literal([[1, -2, 3, 5]]), HUGE)

    assert first_routes(compare, made, ["tf"]) == [("composite", "ok")]


ROWS, INDEX = literal([[1, 2], [3, 4]]), literal([[1], [0]], "int64")


@pytest.mark.parametrize(
    ("made", "refs"),
    [
        (case("gather", ROWS, INDEX, axis=1), ["numpy", "tf", "jax"]),
        (case("gather_v2", ROWS, INDEX), ["numpy", "jax"]),
        (case("var_mean", ROWS, correction=0), ["tf"]),
        (case("poisson_nll_loss", ROWS, ROWS, reduction="none"), ["tf"]),
        (case("trunc", ROWS), ["tf"]),
    ],
)
def test_the_frameworks_own_function_comes_first(compare, made, refs):
    assert first_routes(compare, made, refs) == [("native", "ok")] * len(refs)
