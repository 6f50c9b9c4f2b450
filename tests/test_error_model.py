"""The error model against simulated kernels, and the statistics against errors of a known size."""

from functools import partial
from unittest.mock import ANY

import ml_dtypes
import numpy as np
import pytest

from support import case
from xref.engine import materialise
from xref.judge import Judge
from xref.judge.statistics import Moments, Sharing, Spread, Subset, slices, sums_along, worst_limit
from xref.numerics.error_model import ErrorModel
from xref.oracle import EvalOptions, expect
from xref.oracle.evaluate import BOTH
from xref.records.case import Input

NARROW = ["bfloat16", "float16"]
DTYPES = [*NARROW, "float32"]
# A root mean square of some hundreds of errors is known to within this factor.
SAMPLING = 1.1


def stored(x, dtype):
    return np.asarray(x).astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def through(dtype, x):
    """Stored, and loaded into float32 registers again."""
    return stored(x, dtype).astype(np.float32)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def rms(x):
    return float(np.sqrt(np.mean(np.square(x))))


class Prediction:
    def __init__(self, op, dtype, *arrays, precision=None, **attrs):
        inputs = (Input(x.shape, dtype, array=stored(x, dtype)) for x in arrays)
        expectation = expect(
            materialise(case(op, *inputs, **attrs)), EvalOptions(precision=precision)
        )
        (output,) = expectation.outputs
        piece = output.piece(tuple(slice(0, n) for n in output.shape), BOTH)
        self.dtype, self.judge = dtype, Judge(expectation)
        self.exact, self.deviation = piece.unrounded.astype(float), piece.stored.deviation

    def measured(self, answer):
        """Its error over the predicted one, in root mean square."""
        return rms((through(self.dtype, answer) - self.exact) / self.deviation)

    def status(self, errors):
        """Of an answer that is off by so many deviations."""
        answer = stored(self.exact + errors * self.deviation, self.dtype)
        return self.judge.verdict([answer]).status


def in_turn(x):
    return np.cumsum(x, -1, dtype=x.dtype)[..., -1]


def pairwise(x):
    while x.shape[-1] > 1:
        x = x[..., ::2] + x[..., 1::2]
    return x[..., 0]


def split_k(dtype, x):
    """Eight partial sums, which are stored and then added in the dtype."""
    return in_turn(stored(in_turn(x.reshape(*x.shape[:-1], 8, -1)), dtype))


def assert_predicted(prediction, answers, slack):
    worst = max(map(prediction.measured, answers))
    assert 1 / slack < worst < SAMPLING


@pytest.mark.parametrize("dtype", NARROW)
def test_one_rounding(dtype):
    x = 2 ** np.random.default_rng(0).uniform(-4, 4, 100_000)

    predicted = np.sqrt(ErrorModel(dtype).step(x).variance)

    assert rms((through(dtype, x) - x) / predicted) == pytest.approx(1, abs=0.02)


def test_a_step_in_float32_registers_may_be_a_few_roundings():
    x = 2 ** np.random.default_rng(0).uniform(-4, 4, 100_000)

    predicted = np.sqrt(ErrorModel("float32").step(x).variance)

    assert 1 / 4 < rms((through("float32", x) - x) / predicted) < 1 / 2


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [128, 2048])
@pytest.mark.parametrize("mean", [0, 3])
def test_a_sum_in_turn_pairwise_or_split(dtype, length, mean):
    x = through(dtype, normal(512, length) + mean)
    answers = [in_turn(x), pairwise(x), split_k(dtype, x)]

    assert_predicted(Prediction("sum", dtype, x, axis=1), answers, 3)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [128, 2048])
def test_a_product_in_turn_pairwise_or_split(dtype, length):
    a, b = through(dtype, normal(32, length)), through(dtype, normal(length, 32, seed=1))
    terms = a[:, None] * b.T
    answers = [in_turn(terms), pairwise(terms), split_k(dtype, terms)]
    answers.append(pairwise(through(dtype, terms)))

    assert_predicted(Prediction("matmul", dtype, a, b), answers, 3)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("scale", [1, 4])
def test_a_softmax_that_stores_every_step(dtype, scale):
    keep = partial(through, dtype)
    x = keep(normal(256, 256) * scale)
    powers = keep(np.exp(keep(x - x.max(1, keepdims=True))))
    total = keep(in_turn(powers))[:, None]
    answers = [powers / total, powers * keep(1 / total)]

    # In float32 the model leaves room for an exponential far coarser than NumPy's.
    slack = 8 if dtype == "float32" else 2
    assert_predicted(Prediction("softmax", dtype, x, axis=1), answers, slack)


@pytest.mark.parametrize("dtype", NARROW)
def test_a_running_total_in_16_bits_lies_far_outside(dtype):
    a, b = through(dtype, normal(32, 2048)), through(dtype, normal(2048, 32, seed=1))
    terms = stored(a[:, None] * b.T, dtype)

    assert Prediction("matmul", dtype, a, b).measured(in_turn(terms)) > 8
    assert Prediction("sum", dtype, terms[:4], axis=2).measured(in_turn(terms[:4])) > 8


def test_tf32_predicts_a_product_of_rounded_operands():
    a, b = through("float32", normal(32, 512)), through("float32", normal(512, 32, seed=1))
    answer = np.matmul(*(((x.view(np.int32) + 4096) >> 13 << 13).view(np.float32) for x in (a, b)))

    assert Prediction("matmul", "float32", a, b).measured(answer) > 100
    assert_predicted(Prediction("matmul", "float32", a, b, precision="tf32"), [answer], 3)


@pytest.mark.parametrize(
    ("op", "dtype", "operands"),
    [
        ("sum", "float32", 1),
        ("softmax", "float32", 1),
        ("layer_norm", "float32", 1),
        ("matmul", "float16", 2),
    ],
)
def test_tf32_widens_nothing_but_float32_products(op, dtype, operands):
    plain, wider = (
        Prediction(op, dtype, *normal(operands, 64, 64), precision=precision).deviation
        for precision in (None, "tf32")
    )

    assert np.all(plain > 0)
    np.testing.assert_array_equal(wider, plain)


SHAPE = (128, 256)
ROW, BLOCK, COLUMN = np.s_[70], np.s_[48:64, 96:128], np.s_[:, 200]


def failures(z):
    """The tests of many elements that these errors fail, each with the index that it gives."""
    spread = Spread.of(z * z, normal(*SHAPE, seed=99), "bfloat16", (0, 0), z.size)
    whole = Subset("as a whole", rms(z) ** 2, z.size, 1, 0.0, ())
    along = [subset for _, _, subset in slices(sums_along(z * z), ["query", "column"])]
    subsets = whole, *spread.subsets, *along
    return {subset.name: subset.index for subset in subsets if subset.failure(Sharing())}


def bias(z, exact):
    """For deviations of one unit roundoff, of the answer's typical size."""
    roundoff = 2.0**-8
    return Moments.of(z, exact / roundoff).bias(roundoff, False, 1 / z.size)


def test_errors_of_the_predicted_size_pass_and_twice_those_fail():
    for seed in range(20):
        z = normal(*SHAPE, seed=seed)

        assert failures(z) == {}
        assert bias(z, normal(*SHAPE, seed=99)) is None
        assert np.abs(z).max() < worst_limit(z.size)
        assert "as a whole" in failures(2 * z)


@pytest.mark.parametrize(
    ("place", "name", "start"),
    [(ROW, "row", (70, 0)), (BLOCK, "block", (48, 96)), (COLUMN, "column", (ANY, 200))],
)
def test_one_bad_group_fails_although_the_whole_passes(place, name, start):
    z = normal(*SHAPE)
    z[place] *= 2

    found = failures(z)

    assert "as a whole" not in found
    assert found[f"in its worst {name}"] == start


@pytest.mark.parametrize(
    ("scale", "shift", "words"),
    [
        (0.5, 0, "biased away from zero"),
        (-0.5, 0, "biased towards zero"),
        (0, 0.5, "too high"),
        (0, -0.5, "too low"),
    ],
)
def test_a_bias_fails_although_the_errors_are_small(scale, shift, words):
    exact = normal(*SHAPE, seed=99)
    z = normal(*SHAPE) / 2 + scale * exact + shift

    assert failures(z) == {}
    assert words in bias(z, exact)


def test_errors_that_share_a_rounding_count_as_fewer():
    subset = Subset("as a whole", 2.0**2, 4096, 1, 0.0, ())

    assert subset.failure(Sharing())
    assert not subset.failure(Sharing(elements=1024))
    assert not subset.failure(Sharing(of_all=0.5))


@pytest.fixture(scope="module", params=DTYPES)
def product(request):
    return Prediction("matmul", request.param, normal(128, 256), normal(256, 256, seed=1))


def test_the_judge_passes_errors_drawn_from_the_model(product):
    for seed in range(2, 7):
        z = normal(*SHAPE, seed=seed)

        assert product.status(z) in ("ok", "imprecise")
        assert product.status(2 * z) == "wrong"


@pytest.mark.parametrize(
    ("place", "deviations"),
    [(ROW, 2.5), (BLOCK, 2.5), (COLUMN, 2.5), (np.s_[5, 7], 12)],
    ids=["row", "block", "column", "element"],
)
def test_the_judge_fails_one_bad_place(product, place, deviations):
    z = normal(*SHAPE, seed=2)
    z[place] = np.sign(z[place]) * deviations

    assert product.status(z) == "wrong"


@pytest.mark.parametrize("product", NARROW, indirect=True)
def test_the_judge_fails_a_bias_of_less_than_one_deviation(product):
    z = normal(*SHAPE, seed=2) / 2

    assert product.status(z + 0.7) == "wrong"
    assert product.status(z - 0.7 * np.sign(product.exact)) == "wrong"
