"""What each step of a formula may cost a kernel. docs/accuracy.md explains the model.

Two measures travel together. The *bound* is the worst case of a kernel that works in its registers
and rounds once; the oracle derives its own error from it. The *variance* is what a sound kernel is
expected to have: one that sums in any order, may store each step in the dtype, and may round a few
partial sums.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.errors import unknown
from xref.numerics import arrays, terms
from xref.numerics.rounding import rounded, ulp

# The variance of one rounding's relative error, in squared unit roundoffs, over a whole binade.
ROUNDING = 0.18
# Deviations that one value may be off by. The largest of many values may be off by more.
REACH = 4.5
# In unit roundoffs: the deviation of a step in registers, where kernels take several in its place,
# and that of a library function.
_STEP, _LIBRARY = 1.25, 12.0
# A kernel may round this many partial sums, each of at least so many terms.
MOST_PARTIALS, _LEAST_TERMS = 8, 16
# A sum that is further than this from the truth, against its absolute terms, is never excused.
WORST_SUM_ERROR = 1e-3
# The exponential of this is zero in every dtype, and its square is still a number.
_NO_SHARE = -2000.0
_CHEAP = 1 << 13  # elements
# The significant bits to which a float32 product's operands may be cut.
PRODUCT_PRECISIONS = {"tf32": 11, "hf32": 12}


class Steps(Enum):
    """Which steps count towards the variance. The last two tell how far elements err together."""

    ALL = auto()
    SCALAR = auto()  # those that yield one number
    PER_VALUE = auto()  # the others, each divided by the number of independent values it yields


class Error:
    """The bound and the variance of each element. None is no error, or one that is not tracked."""

    __slots__ = ("_variance", "bound", "of", "share")

    def __init__(self, bound: Any = None, variance: Any = None) -> None:
        self.bound: Array | None = bound
        self._variance: Array | None = variance
        self.of: Array | None = None
        self.share: Any = None

    @classmethod
    def relative(cls, data: Array, share: Any) -> Error:
        """A variance that is a share of the numbers' squares. Products only add their operands'
        shares, which are often the same all along a row, so it is spelt out only if needed."""
        error = cls()
        error.of, error.share = data, share
        return error

    @property
    def variance(self) -> Array | None:
        if self._variance is None and self.of is not None:
            self._variance = times(self.of * self.of, self.share)
        return self._variance

    def __bool__(self) -> bool:
        return self.bound is not None or self._variance is not None or self.of is not None

    def __add__(self, other: Error) -> Error:
        """That of two independent causes."""
        if not (self and other):
            return self or other
        return Error(_plus(self.bound, other.bound), _plus(self.variance, other.variance))

    def map(self, arrange: Callable[[Array], Any]) -> Error:
        """Its elements moved, or added up."""
        return Error(*(None if e is None else arrange(e) for e in (self.bound, self.variance)))

    def times(self, factor: Any) -> Error:
        if not self:
            return self
        return Error(
            None if self.bound is None else times(self.bound, np.abs(factor)),
            None if self.variance is None else times(self.variance, squared(factor)),
        )

    def joint(self, other: Error) -> Error:
        """The second-order part of a product of two inexact operands."""
        pairs = (self.bound, other.bound), (self.variance, other.variance)
        return Error(*(None if a is None or b is None else times(a, b) for a, b in pairs))

    @staticmethod
    def merged(merge: Callable[..., Any], parts: list[tuple[Error, tuple[int, ...]]]) -> Error:
        """`merge` of several operands' errors, each given with its operand's shape."""

        def one(measures: list[Array | None]) -> Any:
            if all(measure is None for measure in measures):
                return None
            pairs = zip(measures, parts, strict=True)
            return merge(*(np.broadcast_to(0.0, s) if e is None else e for e, (_, s) in pairs))

        return Error(one([e.bound for e, _ in parts]), one([e.variance for e, _ in parts]))


EXACT = Error()


@dataclass(frozen=True)
class ErrorModel:
    dtype: str
    tracks_bound: bool = True
    tracks_variance: bool = True
    precision: str | None = None  # of float32 products, if it is not float32's
    steps: Steps = Steps.ALL
    in_mpfr: bool = False  # whose range the squares of float64 numbers need
    operands: str | None = None  # the inputs' narrower dtype, in which a kernel does its products

    def __bool__(self) -> bool:
        return self.tracks_bound or self.tracks_variance

    @cached_property
    def format(self) -> dtypes.Format:
        return dtypes.format_of(self.dtype)

    @cached_property
    def roundoff(self) -> float:
        """The unit roundoff of a sound kernel's registers, which are at least float32."""
        return min(self.format.roundoff, 2.0**-24)

    @cached_property
    def _stored(self) -> float:
        """The relative variance of a value that leaves the registers for a narrower dtype."""
        return ROUNDING * self.format.roundoff**2 if self.format.bits < 32 else 0.0

    def step(self, data: Array, *, is_complex: bool = False, is_library: bool = False) -> Error:
        """One operation, or one call of a library function, that gave `data`."""
        bound = variance = None
        if is_complex:  # a complex product or quotient is several real steps
            data = arrays.rounding_size(data, is_complex=True)
        if self.tracks_bound:
            cost = (16 if is_library else 1) * (3 if is_complex else 1) * self.roundoff
            bound = arrays.magnitude(data) * cost
        if self.tracks_variance:
            share = self._relative(is_library) * (3 if is_complex else 1)
            variance = data * data
            lost = self._underflow(variance, np.size(data))
            variance *= share * self._weight(np.size(data), data)
            variance = _plus(variance, lost)
        return Error(bound, variance)

    def shared_out(self, data: Array, *shares: Any) -> Error | None:
        """The error of a product or a quotient, from its operands' relative variances; or None if
        it cannot be had that way."""
        if not self._is_relative or data.dtype.kind != "f" or any(s is None for s in shares):
            return None
        return Error.relative(data, sum(shares, self._relative(False)))

    def share_of(self, data: Array, error: Error) -> Any:
        """An operand's relative variance, if that is known or cheap to work out."""
        if not error or error.of is not None:
            return error.share if error else 0.0
        if not self._is_relative or data.size > _CHEAP or error.variance is None:
            return None
        share = error.variance / (data * data)
        return share if share.max(initial=0) < 0.01 else None

    @cached_property
    def _is_relative(self) -> bool:
        """Whether all that a step adds is a share of its result's square."""
        is_plain = self.tracks_variance and self.steps is Steps.ALL and not self.tracks_bound
        return is_plain and not self.in_mpfr and self.format.min_exponent < -100

    def constant(self, numbers: Array) -> Error:
        """Numbers that a kernel has in its registers, or else as the dtype holds them."""
        slip = np.abs(rounded(numbers, self.dtype) - numbers)
        inexact = (slip != 0) & np.isfinite(numbers)
        if not inexact.any():
            return EXACT
        size = np.where(inexact, np.abs(numbers), 0.0)
        # That rounding is known, and so counts as a bound does: as two deviations.
        stored = np.where(inexact & np.isfinite(slip), slip, 0.0) / 2
        return self.known(size * self.roundoff, stored + size * (_STEP * self.roundoff))

    def reciprocal(self, divisor: Array, *, is_exact: bool) -> Error:
        """The relative error of 1 / divisor, which a kernel may store and multiply by."""
        if not (self.tracks_variance and self._stored):
            return EXACT
        if is_exact and divisor.size == 1:
            inverse = 1 / arrays.to_float64(np.asarray(arrays.magnitude(divisor)))
            slip = np.abs(rounded(np.asarray(inverse), self.dtype) / inverse - 1)
            return self.known(None, np.where(slip < self.format.roundoff, slip, 0.0) / 2)
        return Error(None, np.asarray(self._stored * self._weight(divisor.size)))

    def cancellation(self, size: Array, count: int, *, in_registers: bool = False) -> Error:
        """So many terms of this size, which the usual formula forms and then cancels."""
        if not self.tracks_variance:
            return EXACT
        share = (_LIBRARY * self.roundoff) ** 2 + (0 if in_registers else self._stored)
        finite = np.where(arrays.isfinite(size), size, 0.0)
        return Error(None, self._square(finite) * (share * self._weight(count)))

    def known(self, bound: Any, deviation: Any) -> Error:
        """An error that follows from an analysis of a whole algorithm."""
        variance = None
        if self.tracks_variance and deviation is not None:
            variance = self._square(deviation) * self._weight(np.size(deviation))
        return Error(bound if self.tracks_bound else None, variance)

    def in_full(self, deviation: Any, x: Array) -> Any:
        """To tell whether x reaches a step. A deviation that is divided among many values would
        reach none, so it gets back up to one rounding."""
        if self.steps is not Steps.PER_VALUE:
            return deviation
        rounding = arrays.magnitude(x) * self.format.roundoff
        return np.maximum(deviation, np.minimum(deviation * math.sqrt(np.size(x)), rounding))

    def jump(self, bound: Any, distance: Any) -> Error:
        """A result that may land on the other side of a step, this far away."""
        if distance is not None and self.steps is Steps.PER_VALUE:
            # Few elements may lie at a step, and a product spreads each one's jump over a row.
            distance = distance * math.sqrt(
                np.size(distance) / (int(np.count_nonzero(distance)) or 1)
            )
        return self.known(bound, None if distance is None else distance / JUMP)

    def sum(
        self,
        add_up: Callable[[Array], Any],
        x: Array,
        error: Error,
        total: Array,
        sums: terms.Sums,
        inner: int,
    ) -> Error:
        """The error of `total`, which is `add_up(x)`, before its last rounding.

        Each element of x is a sum of `inner` terms, and a kernel may add all of those in one go.
        """
        size = arrays.rounding_size(x, is_complex=True) if arrays.is_complex(x) else x
        bound = variance = None
        inherited = EXACT
        if error.of is None or np.ndim(error.share):
            inherited = error.map(add_up)
        if self.tracks_bound:
            bound = add_up(arrays.magnitude(size)) * self.summing_bound(sums.count)
        if self.tracks_variance:
            adverse = self._registers_matter(sums.count)
            alike = sums.alike(x) if adverse or error else 0.0
            squares = add_up(size * size)
            result = arrays.rounding_size(total, is_complex=arrays.is_complex(x))
            swing, lost = sums.adverse_order(size, self.roundoff) if adverse else (None, None)
            variance = self._summing(sums.count, squares, result * result, alike, swing, lost)
            if inner > 1:
                partial = _partial_square(squares, result * result)
                variance = variance + partial * self._in_turn(sums.count * (inner - 1.0))
            variance = variance * self._weight(sums.independent(np.size(total)))
            if error and not inherited:
                variance = variance + squares * error.share
            if np.any(alike) and error.variance is not None:  # equal terms were rounded alike
                variance = variance + squared(add_up(error.variance**0.5)) * alike
            if self.format.min_exponent > -100 and error:  # terms that underflow are all lost
                is_lost = arrays.magnitude(size) < self.format.smallest_subnormal / 2
                variance = variance + squared(add_up(np.where(is_lost, size, 0.0)))
        return inherited + Error(bound, variance)

    def as_operand(self, x: Array, error: Error, axis: int) -> Error:
        """The error of a computed value that goes into a product along this axis. Tensor cores take
        it in the inputs' dtype, as they take attention's weights, with the largest scaled to 1."""
        if not (self.operands and self.tracks_variance and error and x.size):
            return error
        form, squares = dtypes.format_of(self.operands), squared(x)
        least = squares.max(axis, keepdims=True) * (form.smallest_subnormal**2 / 12)
        variance = squares * (ROUNDING * form.roundoff**2) + np.minimum(squares, least)
        return error + Error(None, variance * self._weight(x.size, x))

    def product(self, a: Array, of_a: Error, b: Array, of_b: Error, total: Array) -> Error:
        """The error of `total`, which is the matrix product of a and b."""
        bound = variance = None
        of_a, of_b = self.as_operand(a, of_a, -1), self.as_operand(b, of_b, -2)
        steps = 3 if (is_complex := arrays.is_complex(total)) else 1
        if self.tracks_bound:
            own = float(self.summing_bound(a.shape[-1]))
            bound = terms.rough_product(a, of_a.bound, b, of_b.bound, own, arrays.magnitude)
            bound = bound + arrays.rounding_size(total, is_complex=is_complex) * (
                steps * self.roundoff
            )
        if self.tracks_variance:
            variance = self._product_variance(a, of_a, b, of_b.variance, total, steps)
        return Error(bound, variance)

    def _product_variance(
        self, a: Array, error: Error, b: Array, of_b: Array | None, total: Array, steps: int
    ) -> Array:
        count, weight = a.shape[-1], self._weight(total.size)
        of_a = error.variance if error.of is None else terms.Share(error.share)
        last = steps * self._relative(False) * self._weight(total.size, total)
        alike: Any = terms.alike(a, -1)
        alike = alike * terms.alike(b, -2) if count * alike.max(initial=0) > 1 else 0.0
        alike = alike if count * np.max(alike, initial=0) > 1 else 0.0
        if np.any(alike) or self._registers_matter(count):
            result = squared(arrays.rounding_size(total, is_complex=steps > 1))
            squares, swing = terms.squares_and_swing(a, b, squared)
            variance = self._summing(count, squares, result, alike, swing, None) * weight
            variance = _plus(variance + result * last, self._underflow(result, total.size))
            if of_a is not None or of_b is not None:
                inherited = terms.rough_product(a, of_a, b, of_b, 0.0, squared)
                variance = variance + inherited * (1 + count * alike)
        else:  # the same, in one product
            of_squares, of_result = self._summing(count, np.eye(2)[0], np.eye(2)[1], 0.0)
            variance = terms.rough_product(a, of_a, b, of_b, float(of_squares * weight), squared)
            is_single = variance.dtype == np.float32
            size = arrays.rounding_size(total, is_complex=True) if steps > 1 else total
            result = squared(size.astype(np.float32) if is_single else size)
            lost = self._underflow(result, total.size)
            result *= float(of_result * weight + last)
            variance = _plus(np.add(result, variance, out=result), lost)
        if self.precision and self.format.bits == 32:
            # Each operand may be cut off, by 0.7 roundoffs on average and as much at random.
            cut = 4.0 ** -PRODUCT_PRECISIONS[self.precision]
            variance = variance + terms.rough_product(a, None, b, None, 1.0, squared) * (
                cut * weight
            )
            variance = variance + squared(total) * (cut * self._weight(1) / 2)
        return np.asarray(variance)

    def carried(self, size: Array, count: Array | int) -> Error:
        """A number of this size in a register, to which `count` terms are added."""
        bound = size * self.summing_bound(count) if self.tracks_bound else None
        return self.known(bound, size * (np.sqrt(count) * (_STEP * self.roundoff / 2)))

    def chained(self, size: Array, count: Array | int, independent: int) -> Error:
        """A result of this size that goes through `count` roundings in turn, like a product."""
        bound = size * self.summing_bound(count) if self.tracks_bound else None
        if not self.tracks_variance:
            return Error(bound)
        # Equal factors may round alike, so the registers get their worst case.
        drift = np.minimum(count * self.roundoff, WORST_SUM_ERROR) / REACH
        share = drift * drift + count * (_STEP * self.roundoff) ** 2
        share = share + partials(count) * self._stored
        return Error(bound, self._square(size) * (share * self._weight(independent)))

    def regrouped(
        self,
        of_parts: Error,
        total: Array,
        squares: Any,
        largest: Any,
        parts: int,
        count: int,
        alike: Any,
    ) -> Error:
        """A sum of `count` terms that is known by its parts: their errors, the sum of their
        `squares`, and the `largest` square of their running total."""
        bound = None if of_parts.bound is None else of_parts.bound * parts**0.5
        if not self.tracks_variance:
            return Error(bound)
        result, drift = squared(total), count * self.roundoff
        worst = np.maximum(_partial_square(squares, result), largest / 3)
        # Equal terms round alike, and the least of very many are lost.
        share = np.minimum(alike * (drift / 5) ** 2 + drift**3 / 16, (WORST_SUM_ERROR / REACH) ** 2)
        own = worst * self._in_turn(count) + result * share
        own = own + np.maximum(result - squares, 0) * ((partials(count) - 1) / 6 * self._stored)
        return Error(bound, _plus(of_parts.variance, own * self._weight(total.size)))

    def deviation(self, error: Error, exact: Array, dtype: str) -> Array | None:
        """That of a sound answer from the exact one, when both are rounded to `dtype`."""
        if error.of is not None and dtype in dtypes.FLOATS and dtypes.bits_of(dtype) < 32:
            share = np.asarray(error.share, np.float32)
            last = np.minimum(share, np.float32(ROUNDING * dtypes.format_of(dtype).roundoff ** 2))
            deviation = np.abs(exact.astype(np.float32)) * np.sqrt(share + last)
            if deviation.max(initial=0) < np.inf:
                return np.asarray(deviation)
        if (variance := error.variance) is None:
            return None
        if dtype in dtypes.INEXACT and self.steps is Steps.ALL:
            last = squared(exact) * (ROUNDING * dtypes.format_of(dtype).roundoff ** 2)
            variance = variance + np.minimum(last, variance)
        deviation = arrays.to_float64(np.asarray(variance**0.5))
        if not deviation.max(initial=0) < np.inf:  # beside a singularity, where slopes say nothing
            size = arrays.to_float64(np.asarray(arrays.magnitude(exact)))
            deviation = np.where(deviation < np.inf, deviation, np.nan_to_num(size, posinf=0) / 16)
        return deviation

    def summing_bound(self, count: Array | int) -> Any:
        """A sum of so many terms, against the sum of their magnitudes."""
        worst = np.minimum(count * self.roundoff, WORST_SUM_ERROR)
        return np.minimum(4 * np.sqrt(count) * self.roundoff, worst)

    def _in_turn(self, count: Any) -> Any:
        """The variance of so many additions in registers, against the partial sums' mean square."""
        return np.minimum(count * (_STEP * self.roundoff / 2) ** 2, 1e-8)

    def _summing(
        self, count: Any, squares: Any, result: Any, alike: Any, swing: Any = None, lost: Any = None
    ) -> Any:
        """The variance of a sum, from the squares of its terms and the square of its result.

        `swing` is the root mean square of its partial sums in an adverse order, and `lost` what is
        too small to be added at all.
        """
        partial = _partial_square(squares, result)
        worst = partial if swing is None else np.maximum(partial, self._square(swing))
        in_registers = worst * (count * (_STEP * self.roundoff / 2) ** 2)
        if np.any(alike):  # each addition may err the same way
            in_registers = in_registers + result * (alike * (count * self.roundoff / 5) ** 2)
        if lost is not None:
            in_registers = in_registers + self._square(lost)
        if swing is not None:
            most = squares * (count * (WORST_SUM_ERROR / REACH) ** 2)
            in_registers = np.where(in_registers > most, most, in_registers)
        if not self._stored:
            return in_registers
        # Each term or partial sum is stored once, and a few of those are added in the dtype.
        return in_registers + (squares + partial * ((partials(count) - 1) / 2)) * self._stored

    def shares(self, shifted: Array, of_x: Error, p: Array, peak: Array, axis: int) -> Error:
        """The error of p, the softmax of x, where `shifted` is x less its `peak`.

        An error that a term has in common with the total cancels, as its share nears 1.
        """
        bound = None
        if of_x.variance is not None and not shifted.min(initial=0) > _NO_SHARE:
            # A logit that a mask has made hugely negative stays so, whatever its error.
            is_out = (shifted <= _NO_SHARE) & ~(of_x.variance**0.5 * (2 * REACH) > -shifted)
            of_x = Error(of_x.bound, np.where(is_out, 0.0, of_x.variance))
        if p.size > _CHEAP and not (self.tracks_bound or self.in_mpfr):
            shifted = shifted.astype(np.float32)
        if not shifted.min(initial=0) > _NO_SHARE:
            shifted = (
                np.where(shifted > _NO_SHARE, shifted, _NO_SHARE)
                if self.in_mpfr
                else np.fmax(shifted, _NO_SHARE)
            )
        if self.tracks_bound:
            own = (16 - shifted) * self.roundoff
            of_total = self.summing_bound(p.shape[axis]) + 2 * self.roundoff
            bound = (own + ((own * p).sum(axis, keepdims=True) + of_total)) * p
            if of_x.bound is not None:
                given = times(of_x.bound, p)
                others = np.abs(given.sum(axis, keepdims=True) - given)
                bound = bound + times(given, 1 - p) + p * others
        if self.tracks_variance:
            return Error(bound) + self._variance_of_shares(shifted, of_x.variance, p, peak, axis)
        return Error(bound)

    def _variance_of_shares(
        self, shifted: Array, of_x: Array | None, p: Array, peak: Array, axis: int
    ) -> Error:
        count, weight, step = p.shape[axis], self._weight(p.size, p), self._relative(False)

        def total(a: Array, b: Array) -> Any:
            if self.in_mpfr:
                return (a * b).sum(axis, keepdims=True)
            return np.expand_dims(arrays.dot_along(a, b, axis), axis)

        # Kernels that use exp2 scale x and its peak before they subtract.
        scaled = np.minimum(arrays.magnitude(peak) * (_STEP * self.roundoff), 2.0**-14)
        # Where the exponents are in float32, a share that is too small for it is of no account.
        shares = p.astype(np.float32) if shifted.dtype == np.float32 else p
        squares, relative = shares * shares, shifted * shifted
        relative *= step * weight
        relative += np.asarray((self._relative(True) + scaled * scaled) * weight, relative.dtype)
        if of_x is not None:
            relative += of_x
        is_linear = self.steps is not Steps.ALL or relative.max(initial=0) * REACH**2 < 1
        of_terms = None if is_linear else relative * p * p
        if of_terms is not None:  # an error in an exponent can lift a weight, though not past 1
            reach = np.nan_to_num(arrays.to_float64(relative) ** 0.5 * REACH)
            power = np.exp(np.minimum(arrays.to_float64(shifted) + reach, 0))
            rise = np.nan_to_num(power * arrays.to_float64(p).max(axis, keepdims=True)) / REACH
            of_terms = np.where(reach > 1, rise * rise, of_terms)
        inherited = (
            total(relative, squares) if of_terms is None else of_terms.sum(axis, keepdims=True)
        )
        sums = terms.Sums(count, (axis,), keepdims=True)
        alike, of_squares = sums.alike(p), total(shares, shares)
        order = sums.adverse_order(p, self.roundoff) if self._registers_matter(count) else ()
        # The total and its reciprocal may be stored, and then each share.
        common = (self._summing(count, of_squares, 1.0, alike, *order) + 2 * step) * self._weight(
            peak.size
        )
        common = common + inherited + np.minimum(inherited * (count * alike), self._relative(True))
        # So may the logarithm of the total, from which a backward pass forms the shares again.
        common = common + step * weight + 2 * scaled * scaled * self._weight(peak.size)
        if of_terms is None:
            if of_squares.max(initial=0) > 0.01:
                relative *= 1 - 2 * shares
            relative += np.asarray(common, relative.dtype)
            if self.format.min_exponent < -100 and not self.in_mpfr:
                return Error.relative(p, relative)
            variance = np.multiply(relative, squares, out=relative)
        else:
            variance = np.abs(of_terms * (1 - 2 * p) + p * p * common)
        return Error(None, _plus(variance, self._underflow(squares, p.size)))

    def _relative(self, is_library: bool) -> float:
        return ((_LIBRARY if is_library else _STEP) * self.roundoff) ** 2 + self._stored

    def _underflow(self, squares: Array, count: int) -> Array | None:
        """The variance that a dtype adds whose range is so narrow that everyday steps underflow."""
        if self.format.min_exponent < -100:
            return None
        gap: Any = self.format.smallest_subnormal
        if self.format.tapers_at:  # or loses bits long before that
            gap = ulp(np.asarray(arrays.to_float64(np.asarray(squares)) ** 0.5), self.dtype)
            gap = np.where(gap * gap > squares * (2 * self.format.roundoff) ** 2, gap, 0.0)
        lost = np.minimum(squares, gap * gap / 12)
        return np.asarray(lost if self.steps is Steps.ALL else lost * self._weight(count))

    def _registers_matter(self, count: Array | int) -> bool:
        """Whether a sum's error in float32 can show beside one rounding to the dtype."""
        most = terms.most_of(count)
        return most > _LEAST_TERMS and most * self.roundoff >= self.format.roundoff / 2

    def _weight(self, count: int, data: Array | None = None) -> float:
        if self.steps is Steps.ALL:
            return 1.0
        if self.steps is Steps.SCALAR:
            if count <= 1 or data is None:
                return float(count <= 1)
            return float(terms.alike(data.reshape(-1), 0)[0])  # equal numbers round alike
        return 1 / count if count > 1 else 0.0

    def _square(self, size: Any) -> Any:
        size = np.asarray(size)
        size = arrays.to_mpfr(size) if self.in_mpfr and size.dtype != object else size
        return size * size


# A result that may jump by some distance has this many deviations within it.
JUMP = 2.5


def partials(count: Any) -> Any:
    """How many partial sums of so many terms a sound kernel may round."""
    return np.clip(count / _LEAST_TERMS, 1, MOST_PARTIALS)


def _partial_square(squares: Any, result: Any) -> Any:
    """A partial sum's mean square in a random order, from the terms' and the result's squares."""
    return squares / 2 + result / 3


def times(error: Array, factor: Any) -> Array:
    """An error's share in a product. No error stays none, even times infinity."""
    product = np.asarray(error * factor)
    undefined = product != product
    return np.where(undefined, 0.0, product) if undefined.any() else product


def squared(numbers: Any) -> Any:
    size = np.abs(numbers) if arrays.is_complex(np.asarray(numbers)) else numbers
    return size * size


def _plus(first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else first + second


def precision_named(name: object) -> str | None:
    if name is None or (spelt := str(name).strip().lower()) in ("ieee", "float32"):
        return None
    if spelt not in PRODUCT_PRECISIONS:
        raise unknown("precision", str(name), PRODUCT_PRECISIONS)
    return spelt
