"""xref's own series and expansions for special functions, against mpmath's."""

import mpmath as mp
import numpy as np
import pytest

from support import case, exact, judge_of, literal

LINE = [1e-300, 1e-9, 0.3, 1.0, 2.5, 11.75, 12.25, 26.5, 68.0, 70.0, 700.0]
SHAPES = [1e-80, 1e-9, 0.5, 3.0, 40.0, 380.0, 390.0, 5000.0]
AROUND_THE_MEAN = [(a, a * f + d) for a in SHAPES for f in (0.4, 0.9, 1, 1.45) for d in (0, 25)]
BETAS = [(a, b) for a in (1e-70, 0.5, 3.0, 200.0) for b in (1e-70, 0.25, 7.0, 300.0)]

FUNCTIONS = {
    "erfc": (mp.erfc, LINE),
    "erfcx": (lambda x: mp.erfc(x) * mp.exp(x * x), [*LINE, -3.0]),
    "erfinv": (mp.erfinv, [1e-30, -0.3, 0.7, 1 - 2**-53]),
    "erfcinv": (lambda x: mp.erfinv(1 - x), [1e-40, 0.3, 0.7, 1.9]),
    "dawsn": (lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x), LINE),
    "i0": (lambda x: mp.besseli(0, x), [*LINE, -712.0]),
    "i1": (lambda x: mp.besseli(1, x), [*LINE, -2.0, -712.0]),
    "modified_bessel_k0": (lambda x: mp.besselk(0, x), LINE[1::3] + LINE[-3:]),
    "modified_bessel_k1": (lambda x: mp.besselk(1, x), LINE[1::3] + LINE[-3:]),
    "zeta": (
        mp.zeta,
        [(s, q) for s in (1 + 2**-40, 1.5, 3.0, 90.5) for q in (0.01, 1.0, 33.5)]
        + [(2.0, -7.25), (3.0, -7.5), (2.5, 1e9 + 0.5)],
    ),
    "igamma": (lambda a, x: mp.gammainc(a, 0, x, regularized=True), AROUND_THE_MEAN),
    "igammac": (lambda a, x: 1 - mp.gammainc(a, 0, x, regularized=True), AROUND_THE_MEAN[:40]),
    "betaln": (lambda a, b: mp.log(mp.beta(a, b)), [*BETAS, (1e60, 2.5)]),
    "betainc": (
        lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True),
        [(*pair, x) for pair in BETAS for x in (0.1, 0.41, 0.97)],
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_float64_answers_are_correctly_rounded(name):
    function, points = FUNCTIONS[name]
    rows = np.array(points).reshape(len(points), -1)
    with mp.workprec(450):
        wanted = [float(mp.re(function(*map(mp.mpf, row)))) for row in rows.tolist()]

    np.testing.assert_array_equal(exact(name, *rows.T.copy()), wanted)


def test_the_incomplete_gamma_function_at_a_huge_mean():
    """Ramanujan's limit: igamma(a, a) - 1/2 tends to 1 / (3 sqrt(2 pi a))."""
    a = np.array([1e12])

    assert exact("igamma", a, a) - 0.5 == pytest.approx(1 / (3 * np.sqrt(2 * np.pi * a)), rel=1e-8)


@pytest.mark.parametrize(
    ("first", "status"), [(-1.5290996e-09, "ok"), (0.0, "imprecise"), (-1e-3, "wrong")]
)
def test_log_softmax_that_loses_a_small_rest_is_imprecise(first, status):
    judge = judge_of(case("log_softmax", literal([21.0, 0.5, -1.0])))

    assert judge.verdict([np.array([first, -20.5, -22.0], np.float32)]).status == status
