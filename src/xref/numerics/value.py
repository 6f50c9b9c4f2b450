"""`Value`: an array of exact numbers that knows how far a kernel may stray in computing it.

Each operation yields three things: the result; the error that a kernel makes in the same steps;
and, for values on a gradient's path, the way to pull a gradient back through it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import gmpy2
import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.limits import ELEMENTS, available_memory
from xref.errors import XrefError
from xref.numerics import arrays, mistakes
from xref.numerics.arithmetic import Tier, current, is_evaluating
from xref.numerics.error_model import EXACT, Error
from xref.numerics.terms import Sums, most_of

Pullback: TypeAlias = Callable[["Value"], "Value"]
Operand: TypeAlias = "Value | Array | complex"
Axes: TypeAlias = int | Sequence[int] | None
_OF_OBJECTS = (Tier.MPFR, Tier.INTEGER)
# What an evaluation holds for each element of its largest step, with errors and the steps nearby.
_BYTES_PER_ELEMENT = {Tier.MPFR: 1500, Tier.INTEGER: 96, Tier.FLOAT64: 128, Tier.NATIVE: 16}
_BYTES_WITHOUT_ERRORS = 32


class Value:
    __slots__ = ("data", "error", "is_complex", "sources", "terms", "traced")
    __array_ufunc__ = None  # so that `array * value` comes here

    def __init__(
        self,
        data: Any,
        error: Error = EXACT,
        sources: Iterable[tuple[Value, Pullback]] = (),
        *,
        is_complex: bool = False,
    ) -> None:
        arithmetic = current()
        held = object if arithmetic.tier in _OF_OBJECTS else None
        self.data: Array = np.asarray(data, dtype=held)
        self.error = EXACT
        if error.of is self.data:
            self.error = error if arithmetic.model else EXACT
        elif error and arithmetic.model:
            self.error = error.map(lambda e: _spread(np.asarray(e, held), self.data.shape))
        self.is_complex = is_complex
        self.sources = [source for source in sources if source[0].traced]
        self.traced: bool = bool(self.sources)
        self.terms = 1  # of each element, if it is a sum that a kernel may carry on with

    def of_terms(self, count: int) -> Value:
        self.terms = count
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def size(self) -> int:
        return self.data.size

    def constant(self) -> Value:
        """The same numbers, with no gradient flowing through them."""
        return self.with_gradient()

    def with_gradient(self, *sources: tuple[Value, Pullback]) -> Value:
        """The same numbers, whose gradient goes to these sources in these ways."""
        return Value(self.data, self.error, sources, is_complex=self.is_complex)

    def with_data(self, data: Any) -> Value:
        """Other numbers that a kernel gets as well as these, such as these shifted exactly."""
        return Value(data, self.error, [(self, _same)], is_complex=self.is_complex)

    def with_error(self, error: Error) -> Value:
        return Value(self.data, error, [(self, _same)], is_complex=self.is_complex)

    def _beside(self, other: Operand) -> Value:
        operand = lift(other)
        if self.data.size * operand.data.size > 2**20:
            check_size(np.broadcast_shapes(self.shape, operand.shape))
        return operand

    def __add__(self, other: Operand) -> Value:
        y = self._beside(other)
        total = computed(self.data + y.data, self.error + y.error, [(self, _same), (y, _same)])
        return total.of_terms(min(self.terms, y.terms))

    def __sub__(self, other: Operand) -> Value:
        return self + -lift(other)

    def __mul__(self, other: Operand) -> Value:
        x, y, model = self, self._beside(other), current().model
        data = np.asarray(x.data * y.data)
        pullbacks = [(x, lambda g: chain(g, y)), (y, lambda g: chain(g, x))]
        # Where the two factors are one, they err together.
        shares = [model.share_of(z.data, z.error) for z in ((x,) * 4 if x is y else (x, y))]
        if whole := model.shared_out(data, *shares):
            return computed(data, whole, pullbacks, is_priced=True)
        if x is y and x.error:
            inherited = x.error.times(2 * x.data) + x.error.joint(x.error)
        else:
            inherited = x.error.times(y.data) + y.error.times(x.data) + x.error.joint(y.error)
        return computed(data, inherited, pullbacks)

    def __truediv__(self, other: Operand) -> Value:
        x, y, model = self, self._beside(other), current().model
        data = np.asarray(x.data / y.data)
        pullbacks = [(x, lambda g: chain(g, 1 / y)), (y, lambda g: chain(g, -(x / y) / y))]
        if not model:
            return computed(data, EXACT, pullbacks)
        stored = model.reciprocal(y.data, is_exact=not y.error)
        shares = [model.share_of(z.data, z.error) for z in (x, y)]
        if whole := model.shared_out(data, *shares, stored.variance if stored else 0.0):
            return computed(data, whole, pullbacks, is_priced=True)
        inverse = 1 / y.data
        relative = y.error.times(inverse) + stored
        return computed(data, x.error.times(inverse) + relative.times(data), pullbacks)

    def __pow__(self, exponent: Operand) -> Value:
        from xref.numerics.maths import power  # which is made of values

        return self * self if isinstance(exponent, int) and exponent == 2 else power(self, exponent)

    def __matmul__(self, other: Operand) -> Value:
        from xref.numerics.products import matmul

        return matmul(self, other)

    def __neg__(self) -> Value:
        return Value(-self.data, self.error, [(self, lambda g: -g)], is_complex=self.is_complex)

    def __abs__(self) -> Value:
        size = arrays.magnitude(self.data)
        if not self.is_complex:
            return Value(size, self.error, [(self, lambda g: g * np.sign(self.nearest()))])

        def pullback(g: Value) -> Value:
            return where(self == 0, 0, g * (self / abs(self)))

        return computed(size, self.error, [(self, pullback)], is_complex=False)

    def __radd__(self, other: Operand) -> Value:
        return lift(other) + self

    def __rsub__(self, other: Operand) -> Value:
        return lift(other) - self

    def __rmul__(self, other: Operand) -> Value:
        return lift(other) * self

    def __rtruediv__(self, other: Operand) -> Value:
        return lift(other) / self

    def __eq__(self, other: object) -> Array:  # type: ignore[override]
        return self._compare(np.equal, other)

    def __ne__(self, other: object) -> Array:  # type: ignore[override]
        return self._compare(np.not_equal, other)

    def __lt__(self, other: Operand) -> Array:
        return self._compare(np.less, other)

    def __le__(self, other: Operand) -> Array:
        return self._compare(np.less_equal, other)

    def __gt__(self, other: Operand) -> Array:
        return self._compare(np.greater, other)

    def __ge__(self, other: Operand) -> Array:
        return self._compare(np.greater_equal, other)

    def _compare(self, relation: np.ufunc, other: Any) -> Array:
        theirs = other.data if isinstance(other, Value) else other
        return np.asarray(relation(self.data, theirs), dtype=bool)

    def nearest(self) -> Array:
        """The numbers as a plain array: rounded to float64, unless they are integers."""
        if current().is_integer:
            return self.data
        return arrays.to_float64(self.data, is_complex=self.is_complex)

    @property
    def real(self) -> Value:
        if not self.is_complex:
            return self
        return Value(arrays.real(self.data), self.error, [(self, lambda g: make_complex(g, 0))])

    @property
    def imag(self) -> Value:
        if not self.is_complex:
            return zeros(self.shape)
        return Value(arrays.imag(self.data), self.error, [(self, lambda g: make_complex(0, g))])

    def conj(self) -> Value:
        return make_complex(self.real, -self.imag) if self.is_complex else self

    def __getitem__(self, index: Any) -> Value:
        parts = index if isinstance(index, tuple) else (index,)
        if not all(isinstance(part, slice) or part is None or part is ... for part in parts):
            return move(lambda array: array[index], self)

        def placed(array: Array) -> Array:
            whole = np.broadcast_to(zeros(()).data, self.shape).astype(array.dtype)
            whole[index] = array
            return whole

        return self._viewed(lambda array: array[index], placed)

    def reshape(self, *shape: int) -> Value:
        return self._viewed(lambda x: x.reshape(shape), lambda g: g.reshape(self.shape))

    def moveaxis(self, source: int | Sequence[int], destination: int | Sequence[int]) -> Value:
        return self._viewed(
            lambda x: np.moveaxis(x, source, destination),
            lambda g: np.moveaxis(g, destination, source),
        )

    def swapaxes(self, first: int, second: int) -> Value:
        return self._viewed(*[lambda array: array.swapaxes(first, second)] * 2)

    def _viewed(self, view: Callable[[Array], Array], back: Callable[[Array], Array]) -> Value:
        """A move that takes no element twice, and so has a gradient that adds nothing up."""
        sources = [(self, lambda g: g._viewed(back, view))]
        seen = Value(view(self.data), self.error.map(view), sources, is_complex=self.is_complex)
        return seen.of_terms(self.terms)

    def broadcast_to(self, shape: Sequence[int]) -> Value:
        check_size(shape)
        return move(lambda array: np.broadcast_to(array, shape), self)

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Value:
        every = range(self.ndim)
        axes = tuple(every if axis is None else (every[n] for n in np.ravel(axis)))
        kept = [1 if position in axes else size for position, size in enumerate(self.shape)]
        terms = math.prod(self.shape[position] for position in axes)
        return summed(
            lambda array: np.sum(array, axis=axes, keepdims=keepdims),
            self,
            Sums(terms, axes, keepdims),
            lambda g: g.reshape(*kept).broadcast_to(self.shape),
        )


def check_size(shape: Sequence[int], each: int = 0) -> None:
    """Refuses an array that is above the limit, or that a formula could not hold beside others.

    `each` is the bytes for each element, if they are known.
    """
    elements = math.prod(shape)
    if elements > ELEMENTS.value:
        limit = f"{ELEMENTS.value} elements; see {ELEMENTS.variable}"
        raise XrefError(f"shape {list(shape)} is above the limit of {limit}")
    if elements > 2**18 and is_evaluating():
        arithmetic = current()
        is_plain = arithmetic.tier is Tier.FLOAT64 and arithmetic.needs_mpfr is None
        if not each or arithmetic.tier is Tier.MPFR:
            each = _BYTES_WITHOUT_ERRORS if is_plain else _BYTES_PER_ELEMENT[arithmetic.tier]
        if (needed := elements * each) > 2**29 and needed > available_memory():
            raise XrefError(
                f"the exact answer has a step of {elements} elements that cannot be done in parts "
                f"and needs about {needed / 2**30:.1f} GiB, which this machine does not have free"
            )


def lift(operand: Operand) -> Value:
    """A constant as a `Value`. A kernel has to round it, unless its registers can hold it."""
    if isinstance(operand, Value):
        return operand
    arithmetic, array = current(), np.asarray(operand)
    data, is_complex = arithmetic.represent(array), array.dtype.kind == "c"
    error = EXACT
    if arithmetic.model and not (isinstance(operand, int) and -2 <= operand <= 2):
        error = arithmetic.model.constant(array.astype(np.complex128 if is_complex else np.float64))
    return Value(data, error, is_complex=is_complex)


def exactly(array: Array) -> Value:
    """An input, which the kernel receives as it is."""
    return Value(current().represent(array), is_complex=array.dtype.kind == "c")


def zeros(shape: Sequence[int]) -> Value:
    check_size(shape)
    return exactly(np.zeros(shape, np.int8))


def computed(
    data: Any,
    inherited: Error,
    pullbacks: Sequence[tuple[Value, Pullback]],
    *,
    is_library: bool = False,
    is_priced: bool = False,
    is_complex: bool | None = None,
    is_sum: bool = False,
) -> Value:
    """The result of one rounded step on the operands named in `pullbacks`.

    If it `is_priced`, the step's own error is in `inherited` already.
    """
    arithmetic = current()
    if is_complex is None:
        is_complex = any(operand.is_complex for operand, _ in pullbacks)
    result = Value(data, EXACT, pullbacks, is_complex=is_complex)
    if arithmetic.flushes_subnormals:
        result.data = flushed(result.data, is_complex)
    if arithmetic.needs_mpfr is not None and not np.isfinite(result.data).all():
        operands = [operand for operand, _ in pullbacks]
        # A sum spreads what is not finite to other positions, even if it keeps the shape.
        is_spread = is_sum and not all(np.isfinite(x.data).all() for x in operands)
        if operands and not is_spread:
            _redo_new_nonfinites(result, operands)
    if not arithmetic.model:
        return result
    if is_priced:
        return Value(result.data, inherited, pullbacks, is_complex=is_complex)
    own = arithmetic.model.step(result.data, is_complex=is_complex, is_library=is_library)
    return Value(result.data, own + inherited, pullbacks, is_complex=is_complex)


def summed(add_up: Callable[[Array], Any], x: Value, sums: Sums, back: Pullback) -> Value:
    """The result of a linear map that adds elements of x into each output."""
    arithmetic = current()
    data = _mistaken_sum(add_up, x, sums) if arithmetic.mistake else add_up(x.data)
    if arithmetic.tier is Tier.MPFR:
        data = data + (gmpy2.mpc() if x.is_complex else gmpy2.mpfr())  # an empty sum is Python's 0
    arithmetic.note_sum(sums.count)
    if not arithmetic.model:
        return computed(data, EXACT, [(x, back)], is_sum=True)
    if most_of(sums.count) <= 1:
        moved = Value(data, x.error.map(add_up), [(x, back)], is_complex=x.is_complex)
        return moved.of_terms(x.terms)
    error = arithmetic.model.sum(add_up, x.data, x.error, np.asarray(data), sums, x.terms)
    usual = max(int(np.median(sums.count)), 1) if np.ndim(sums.count) else int(sums.count)
    return computed(data, error, [(x, back)], is_sum=True).of_terms(usual * x.terms)


def _mistaken_sum(add_up: Callable[[Array], Any], x: Value, sums: Sums) -> Any:
    arithmetic = current()
    offered = mistakes.of_sums(most_of(sums.count), arithmetic.dtype)
    if sums.axes is None:  # their order is known only where they go in one by one
        offered = tuple(mistake for mistake in offered if "in turn" in mistake.how)
    if x.is_complex or not x.size or not (mistake := arithmetic.mistaken(offered)):
        return add_up(x.data)
    if sums.axes is None:
        return mistakes.mistaken_scatter(mistake, add_up, x.data)
    totals = mistakes.mistaken_sum(mistake, sums.rows(x.data), is_running=sums.is_running)
    return np.moveaxis(totals, -1, sums.axes[0]) if sums.is_running else sums.of_rows(totals)


def accumulate(x: Value, positions: Array, size: int) -> Value:
    """A vector of `size` in which each element of x has been added at its position."""
    check_size([size])
    flat = np.broadcast_to(positions, x.shape).ravel()

    def add_up(array: Array) -> Array:
        total = np.zeros(size, array.dtype)
        np.add.at(total, flat, array.ravel())
        return total

    sums = Sums(np.bincount(flat, minlength=size))
    return summed(add_up, x, sums, lambda g: g[flat].reshape(*x.shape))


def move(arrange: Callable[..., Any], *operands: Operand) -> Value:
    """Applies a NumPy function that only selects, copies or rearranges its arguments' elements."""
    values = [lift(operand) for operand in operands]
    error = Error.merged(arrange, [(value.error, value.shape) for value in values])

    def pullback_to(wanted: int) -> Pullback:
        def pullback(g: Value) -> Value:
            x = values[wanted]
            labels = [np.broadcast_to(x.size, value.shape) for value in values]
            labels[wanted] = np.arange(x.size).reshape(x.shape)
            # The extra last position collects what came from the other operands.
            return accumulate(g, np.asarray(arrange(*labels)), x.size + 1)[:-1].reshape(*x.shape)

        return pullback

    return Value(
        arrange(*(value.data for value in values)),
        error,
        [(value, pullback_to(position)) for position, value in enumerate(values)],
        is_complex=any(value.is_complex for value in values),
    )


def where(mask: Array | bool, chosen: Operand, otherwise: Operand) -> Value:
    values = [lift(chosen), lift(otherwise)]
    if current().tier is Tier.NATIVE:  # NumPy would join uint64 and a constant as float64
        own = [x.data.dtype for x in (chosen, otherwise) if isinstance(x, Value)]
        values = [Value(x.data.astype(own[0])) for x in values] if len(own) == 1 else values
    result = move(lambda a, b: np.where(mask, a, b), *values)
    if not result.traced:
        return result
    first, second = values
    return result.with_gradient(
        (first, lambda g: where(mask, g, 0)), (second, lambda g: where(mask, 0, g))
    )


def make_complex(real: Operand, imag: Operand) -> Value:
    x, y = lift(real), lift(imag)
    error = Error.merged(np.maximum, [(x.error, x.shape), (y.error, y.shape)])
    pullbacks: list[tuple[Value, Pullback]] = [(x, lambda g: g.real), (y, lambda g: g.imag)]
    data = arrays.join(x.data, y.data)
    return Value(data, error, pullbacks, is_complex=True)


def chain(gradient: Value, derivative: Value) -> Value:
    """One link of the chain rule. No gradient flows from a branch that was not taken."""
    product = gradient * derivative.conj()
    finite = arrays.isfinite(derivative.data)
    return product if finite.all() else where(~finite & (gradient == 0), 0, product)


def _same(gradient: Value) -> Value:
    return gradient


def _spread(error: Array, shape: tuple[int, ...]) -> Array:
    return error if error.shape == shape else np.broadcast_to(error, shape)


def _redo_new_nonfinites(result: Value, operands: Sequence[Value]) -> None:
    fresh = ~np.isfinite(result.data)
    if not result.is_complex:  # NumPy's complex arithmetic mistreats old ones too
        for operand in operands:
            finite = np.isfinite(operand.data)
            if operand.shape == result.shape or operand.size == 1:
                fresh = fresh & finite.reshape(operand.shape if operand.size > 1 else ())
            elif not finite.all():
                return
    current().redo_in_mpfr(np.asarray(fresh))


def flushed(data: Array, is_complex: bool) -> Array:
    if is_complex:
        return arrays.join(flushed(arrays.real(data), False), flushed(arrays.imag(data), False))
    # A step that underflows altogether does so without flushing, which therefore cannot excuse it.
    form, size = dtypes.format_of(current().dtype), arrays.magnitude(data)
    subnormal = (size * 2 > form.smallest_subnormal) & (size < form.smallest_normal)
    return np.where(subnormal & (form.can_flush and not form.has_small_range), data * 0, data)
