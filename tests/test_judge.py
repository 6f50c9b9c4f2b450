"""Verdicts on answers made by hand."""

import tracemalloc
from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest
from scipy.special import logsumexp

import xref
from planted_faults import piece_of
from support import case, judge_of, literal
from xref.base import dtypes
from xref.base.arrays import numpy_dtype
from xref.judge import Judge, elements
from xref.numerics.rounding import convert
from xref.oracle import expect, tiles
from xref.records.case import Input

E = float(np.float32(np.e))
STEP = 2.0**-22  # one float32 ULP at e


def verdict(made, values, dtype=None):
    judge = judge_of(made)
    expected = judge.expectation.outputs[0].array
    answer = convert(np.array(values), dtype or expected.dtype.name)
    return judge.verdict([answer])


@pytest.mark.parametrize(
    ("op", "inputs", "answer", "status", "kind"),
    [
        ("exp", [[1.0]], [E + 8 * STEP], "ok", None),
        ("exp", [[1.0]], [E + 40 * STEP], "imprecise", "rounding"),
        ("exp", [[1.0]], [E * 1.0001], "wrong", "wrong_value"),
        ("exp", [[nan]], [0.0], "wrong", "nan_handling"),
        ("exp", [[88.5]], [inf], "wrong", "overflow"),
        ("exp", [[-100.0]], [0.0], "differs", "subnormal_flush"),
        ("exp", [[-80.0]], [0.0], "wrong", "underflow"),
        ("tanh", [[-0.0]], [0.0], "wrong", "signed_zero"),
        ("gelu", [[-6.25]], [0.0], "imprecise", "cancellation"),
        ("gelu", [[-inf]], [nan], "differs", "limit"),
        ("gelu", [[-inf]], [1.0], "wrong", "nan_handling"),
        ("add", [[1.0], [2.0]], [3 + STEP], "imprecise", "rounding"),
        ("maximum", [[0.0], [-0.0]], [-0.0], "ok", None),
        ("multiply", [[1e-40], [inf]], [nan], "differs", "subnormal_flush"),
        ("multiply", [[1e-40], [2.0]], [1e-30], "wrong", "wrong_value"),
        ("floor_divide", [[2.5], [-inf]], [-1.0], "differs", "infinite_operand"),
        ("floor_divide", [[2.5], [0.001]], [2500.0], "differs", "rounded_quotient"),
        ("sum", [[1.0, 2.0]], [3.0], "wrong", "output_shape"),
        ("sum", [[3e-30, 4e-30]], 0.0, "wrong", "underflow"),
    ],
)
def test_status_and_kind(op, inputs, answer, status, kind):
    found = verdict(case(op, *map(literal, inputs)), answer)

    assert (found.status, found.kind) == (status, kind)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("real", [nan, inf])
def test_the_finite_part_of_a_complex_number_keeps_its_bound(real, dtype):
    cancelling = case("sum", literal([complex(real, 1), 1e-20j, -1j], dtype))
    plain = case("sum", literal([complex(real, 1), 1j], dtype))
    pair = case("add", literal([complex(real, 1)], dtype), literal([1j], dtype))

    assert verdict(cancelling, complex(real, 0)).status == "ok"
    far = verdict(plain, complex(real, 2.25))
    assert (far.status, far.kind) == ("wrong", "wrong_value")
    assert verdict(plain, 2j).kind == "nan_handling"
    assert verdict(pair, [complex(real, 2.25)]).status == "wrong"


def test_a_specified_dtype_binds_and_an_open_one_does_not():
    assert verdict(case("exp", literal([0.0])), [1.0], "float64").kind == "output_dtype"
    integers = case("mean", literal([1, 2], "int32"))
    assert verdict(integers, 1.5, "float32").status == "ok"
    assert verdict(integers, 1.75, "float32").status == "wrong"
    assert verdict(integers, 1, "int32").status == "differs"
    assert verdict(integers, 2, "int32").status == "wrong"


def test_the_smallest_integer_is_no_mean_of_nothing():
    assert verdict(case("mean", Input((0,), "int64")), -(2**63), "int64").status == "wrong"


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize("answer", [-inf, nan, 1000.0])
def test_no_error_is_within_the_rounding_of_an_infinity(dtype, answer):
    assert verdict(case("sum", literal([inf, 1.0], dtype)), answer).status == "wrong"


def test_integers_beyond_float64_are_told_apart():
    made = case("add", literal([2**62], "int64"), literal([1], "int64"))

    assert verdict(made, [2**62]).status == "wrong"


def test_an_open_element_admits_anything_but_excuses_no_other():
    made = case("floor_divide", literal([7, 7], "int32"), literal([0, 2], "int32"))

    assert verdict(made, [-99, 3]).status == "ok"
    assert verdict(made, [0, 4]).status == "wrong"


def test_a_long_sum_is_never_excused_beyond_a_thousandth():
    made = case("sum", Input((1_000_000,), "float32", fill=1))

    assert verdict(made, 1_000_900.0).status == "imprecise"
    assert verdict(made, 1_001_200.0).status == "wrong"


def test_the_worst_element_is_described():
    x = literal([[0.0, 1.0], [2.0, 3.0]])

    found = verdict(case("add", x, literal([10.0, 20.0])), [[10.0, 21.5], [12.0, 99.0]])

    assert found.mismatches == 2
    worst = found.worst
    assert (worst.index, worst.inputs) == ((1, 1), {"x": 3.0, "y": 20.0})
    assert (worst.expected, worst.actual, worst.error) == (23.0, 99.0, 76.0)


@pytest.mark.parametrize(
    ("indices", "status"), [([2, 1], "ok"), ([1, 1], "wrong"), ([0, 1], "wrong")]
)
def test_ties_are_judged_by_property(indices, status):
    judge = judge_of(case("topk", literal([1.0, 5.0, 5.0]), k=2))

    answer = [np.array([5, 5], np.float32), np.array(indices, np.int32)]

    assert judge.verdict(answer).status == status


def test_a_factorisation_is_judged_by_property():
    judge = judge_of(case("svd", Input((3, 3), "float32")))
    u, s, vh = (output.array for output in judge.expectation.outputs)

    assert judge.verdict([-u, s, -vh]).status == "ok"
    assert judge.verdict([-u, s, vh]).kind == "property"


def test_judging_a_large_tensor_takes_little_memory():
    judge = judge_of(case("multiply", *[Input((6_000_000,), "float32")] * 2))
    answer = judge.expectation.outputs[0].array.copy()
    answer[::50_000] += 1

    tracemalloc.start()
    found = judge.verdict([answer])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (found.status, found.mismatches) == ("wrong", 120)
    assert peak < answer.nbytes / 2


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_counting_bit_patterns_measures_what_arithmetic_does(dtype):
    random, bits = np.random.default_rng(0), f"uint{dtypes.bits_of(dtype)}"
    patterns = random.integers(0, np.iinfo(bits).max, 50_000, bits, endpoint=True)
    patterns[::3] &= ~np.array(2 ** (dtypes.format_of(dtype).precision - 1) - 1, bits)
    moved = patterns + random.integers(-12, 12, patterns.size).astype(bits)
    moved[::7] ^= np.array(2 ** (dtypes.bits_of(dtype) - 1), bits)
    want, got = patterns.view(numpy_dtype(dtype)), moved.view(numpy_dtype(dtype))
    piece = piece_of(judge_of(case("tanh", literal([1.0], dtype))).expectation.outputs[0])
    free = piece.rule.free_ulps(dtype)

    with np.errstate(all="ignore"):
        for ours, theirs in zip(np.split(want, 500), np.split(got, 500), strict=True):
            counted = elements.scan(
                replace(piece, stored=replace(piece.stored, array=ours)), theirs
            )
            max_ulp, suspects = elements._by_measuring(free, piece.signed_zero, ours, theirs)

            assert (counted[0], counted[1].tolist()) == (max_ulp, suspects.tolist())


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("factor", [1, 1 + 2e-6, 1.5, np.nan])
def test_a_held_answer_is_judged_as_one_that_is_worked_out_by_tiles(dtype, factor, monkeypatch):
    monkeypatch.setattr(tiles, "TILE", 1024)
    held = judge_of(case("tanh", Input((40, 90), dtype)))
    answer = held.expectation.outputs[0].array.copy()
    answer.flat[5::97] *= np.float32(factor)
    by_tiles = Judge(expect(held.expectation.problem, lazily=True))

    assert len(held.expectation.outputs[0].regions) > 8
    assert held.verdict([answer]).to_json() == by_tiles.verdict([answer]).to_json()


def test_a_few_small_operands_may_broadcast_to_several_tiles():
    shapes = (50, 1, 1), (1, 50, 1), (1, 1, 40)
    judge = judge_of(case("addcmul", *(Input(shape, "int32") for shape in shapes)))
    answer = judge.expectation.outputs[0].array.copy()
    answer.flat[::100] += 1

    assert len(judge.expectation.outputs[0].regions) > 1
    assert judge.verdict([answer]).mismatches == 1000


def test_a_tie_in_float64_is_not_put_down_to_a_convention():
    x = convert(np.random.default_rng(0).uniform(1, 4, 1024), "bfloat16").astype(float)
    y = np.full(x.size, 1.5 * 2.0**-100)  # log1p(y) is y in float64, and a little less in truth
    made = case("xlog1py", literal(x.tolist(), "bfloat16"), literal(y.tolist(), "bfloat16"))

    found = verdict(made, x * y)

    assert (found.status, found.max_ulp) == ("ok", 1)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_very_long_logsumexp_is_judged_in_little_memory(dtype):
    x = convert(np.random.default_rng(0).normal(size=(1, 1 << 22)), dtype)
    right, short = (convert(logsumexp(row.astype(float), 1), dtype) for row in (x, x[:, ::2]))

    tracemalloc.start()
    xref.assert_matches(right, "logsumexp", x, axis=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 40 * x.size
    with pytest.raises(AssertionError, match=": wrong"):
        xref.assert_matches(short, "logsumexp", x, axis=1)
