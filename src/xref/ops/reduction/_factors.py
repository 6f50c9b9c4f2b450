"""Products of many factors along the last axis.

Each multiplication adds one rounding relative to the product, as each addition does relative to a
sum of positive terms. So n factors cost what n terms do, against the product's own size.
"""

import numpy as np

from xref.numerics import arrays, mistakes
from xref.numerics.allowances import in_turn
from xref.numerics.arithmetic import Tier, current
from xref.numerics.error_model import EXACT
from xref.numerics.rounding import convert, widest
from xref.numerics.value import Pullback, chain, computed
from xref.spec import INEXACT, Array, Input, Sample, Value, m

# Seeded factors whose logarithms average zero, so that long products fit even float16.
FACTORS = (0.8, 1.215)
FACTOR_SAMPLES = (
    Sample(Input((5, 35), range=(-3, 3)), axis=0),
    Sample(Input((2, 4), values=(2, 0, 3, 5, 0, 7, 0, 2)), axis=1).edge("one zero and two"),
    Sample(Input((4099,), range=(0.99, 1.01)), axis=0).only(INEXACT).edge("4099 factors"),
    *(
        Sample(Input((4,), values=(size, size, 1 / size, 1 / size)), axis=0)
        .only([dtype])
        .edge(f"partial products that {fate}")
        for dtype, large in (("float16", 2.0**9), ("float32", 2.0**90), ("float64", 2.0**600))
        for size, fate in ((large, "overflow"), (1 / large, "underflow"))
    ),
)
_REACH = 800  # a power of two well inside float64's range and beyond that of any narrower dtype


def product(x: Value) -> Value:
    """The product along the last axis, which is kept with size 1."""
    if x.shape[-1] == 0:
        return _one(x)

    def pullback(g: Value) -> Value:
        before, after = (
            running_product(m.concat([_one(x), part[..., :-1]], -1)) for part in (x, x[..., ::-1])
        )
        return chain(g, before * after[..., ::-1])

    return _rounded(_partial_products(x)[..., -1:], x.shape[-1], x, pullback)


def running_product(x: Value) -> Value:
    def pullback(g: Value) -> Value:
        def later_terms(factors: Value) -> Value:
            terms = chain(g, running_product(factors))
            return m.cumsum(terms[..., ::-1], -1)[..., ::-1]

        # A factor is divided out of the later products. The first zero is left out of them instead.
        zero = x == 0
        first_zero = zero & (np.cumsum(zero, -1) == 1)
        divided = later_terms(x) / m.where(zero, 1, x).conj()
        return m.where(first_zero, later_terms(m.where(first_zero, 1, x)), divided)

    return _rounded(_partial_products(x), np.arange(1, x.shape[-1] + 1), x, pullback)


def complex_overflow(total: Value) -> Array | bool:
    """Where a complex product is beyond the dtype: the order of its factors decides its parts."""
    return total.is_complex and ~(abs(total) <= current().format.largest)


def _one(x: Value) -> Value:
    return m.exactly(np.ones((*x.shape[:-1], 1), complex if x.is_complex else np.int8))


def _partial_products(x: Value) -> Array:
    arithmetic = current()
    if arithmetic.is_integer:  # every integer dtype wraps at a divisor of 2^64
        return np.cumprod(convert(x.data, "uint64"), -1).astype(object)
    if arithmetic.mistake and not x.is_complex and x.size:
        offered = mistakes.of_running_products(x.shape[-1], arithmetic.dtype)
        if mistake := arithmetic.mistaken(offered):
            return widest(np.cumprod(convert(x.data, mistake.how[0]), -1))
    if arithmetic.tier is Tier.MPFR or x.size == 0:
        return np.cumprod(x.data, -1)
    # Powers of two are taken out as the product runs, so that float64 cannot overflow on the way.
    logarithms = np.nan_to_num(np.log2(np.abs(x.data)), nan=0, posinf=0, neginf=0)
    exponents = np.rint(np.cumsum(logarithms, -1))
    near_one = np.cumprod(x.data * np.exp2(-np.diff(exponents, prepend=0)), -1)
    if x.traced:  # a gradient multiplies these products further, so they must not be clipped
        arithmetic.redo_in_mpfr(np.abs(exponents) > _REACH / 2)
    return np.asarray(near_one * np.exp2(np.clip(exponents, -_REACH, _REACH)))


def _rounded(data: Array, factors: Array | int, x: Value, pullback: Pullback) -> Value:
    result = computed(data, EXACT, [(x, pullback)])
    if current().is_integer:
        return result
    return in_turn(result, arrays.magnitude(data) * (3 if x.is_complex else 1), factors, -1)
