"""`Value`: an array of exact numbers that knows how far a kernel may stray in computing it.

Each operation yields three things: the result; a running bound on the error that a kernel makes in
the same steps; and, for values on a gradient's path, the way to pull a gradient back through it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import gmpy2
import numpy as np

from xref import dtypes
from xref.errors import XrefError
from xref.limits import ELEMENTS
from xref.numerics import arrays
from xref.numerics.arithmetic import Tier, Weights, current, most_of
from xref.numerics.rounding import Array, rounded

Errors: TypeAlias = tuple[Array, ...] | None  # the tight and the loose bound; None when exact
Pullback: TypeAlias = Callable[["Value"], "Value"]
Operand: TypeAlias = "Value | Array | complex"
Axes: TypeAlias = int | Sequence[int] | None
_OF_OBJECTS = (Tier.MPFR, Tier.INTEGER)


class Value:
    __slots__ = ("data", "errors", "is_complex", "sources", "traced")
    __array_ufunc__ = None  # so that `array * value` comes here

    def __init__(
        self,
        data: Any,
        errors: Iterable[Any] | None = None,
        sources: Iterable[tuple[Value, Pullback]] = (),
        *,
        is_complex: bool = False,
    ) -> None:
        arithmetic = current()
        held = object if arithmetic.tier in _OF_OBJECTS else None
        self.data: Array = np.asarray(data, dtype=held)
        self.errors: Errors = None
        if errors is not None and arithmetic.tracks_errors:
            self.errors = tuple([_spread(np.asarray(e, held), self.data.shape) for e in errors])
        self.is_complex = is_complex
        self.sources = [source for source in sources if source[0].traced]
        self.traced: bool = bool(self.sources)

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
        return Value(self.data, self.errors, is_complex=self.is_complex)

    def _beside(self, other: Operand) -> Value:
        operand = lift(other)
        if self.data.size * operand.data.size > 2**20:
            check_size(np.broadcast_shapes(self.shape, operand.shape))
        return operand

    def __add__(self, other: Operand) -> Value:
        y = self._beside(other)
        inherited = added(self.errors, y.errors)
        return computed(self.data + y.data, inherited, [(self, _same), (y, _same)])

    def __sub__(self, other: Operand) -> Value:
        return self + -lift(other)

    def __mul__(self, other: Operand) -> Value:
        x, y = self, self._beside(other)
        inherited = None
        if x.errors or y.errors:
            inherited = added(scaled(x.errors, y.data), scaled(y.errors, x.data))
        if x.errors and y.errors:
            inherited = added(inherited, tuple(map(times, x.errors, y.errors)))
        pullbacks = [(x, lambda g: chain(g, y)), (y, lambda g: chain(g, x))]
        return computed(x.data * y.data, inherited, pullbacks)

    def __truediv__(self, other: Operand) -> Value:
        x, y = self, self._beside(other)
        data = x.data / y.data
        inherited = added(x.errors, scaled(y.errors, data))
        if inherited:
            inherited = scaled(inherited, 1 / y.data)
        pullbacks = [(x, lambda g: chain(g, 1 / y)), (y, lambda g: chain(g, -(x / y) / y))]
        return computed(data, inherited, pullbacks)

    def __neg__(self) -> Value:
        return Value(-self.data, self.errors, [(self, lambda g: -g)], is_complex=self.is_complex)

    def __abs__(self) -> Value:
        size = arrays.magnitude(self.data)
        if not self.is_complex:
            return Value(size, self.errors, [(self, lambda g: g * np.sign(self.nearest()))])

        def pullback(g: Value) -> Value:
            return where(self == 0, 0, g * (self / abs(self)))

        return computed(size, self.errors, [(self, pullback)], is_complex=False)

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
        return Value(arrays.real(self.data), self.errors, [(self, lambda g: make_complex(g, 0))])

    @property
    def imag(self) -> Value:
        if not self.is_complex:
            return zeros(self.shape)
        return Value(arrays.imag(self.data), self.errors, [(self, lambda g: make_complex(0, g))])

    def conj(self) -> Value:
        return make_complex(self.real, -self.imag) if self.is_complex else self

    def __getitem__(self, index: Any) -> Value:
        return move(lambda array: array[index], self)

    def reshape(self, *shape: int) -> Value:
        return move(lambda array: array.reshape(shape), self)

    def moveaxis(self, source: int | Sequence[int], destination: int | Sequence[int]) -> Value:
        return move(lambda array: np.moveaxis(array, source, destination), self)

    def swapaxes(self, first: int, second: int) -> Value:
        return move(lambda array: array.swapaxes(first, second), self)

    def broadcast_to(self, shape: Sequence[int]) -> Value:
        check_size(shape)
        return move(lambda array: np.broadcast_to(array, shape), self)

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Value:
        axes = np.lib.array_utils.normalize_axis_tuple(
            tuple(range(self.ndim)) if axis is None else axis, self.ndim
        )
        kept = [1 if position in axes else size for position, size in enumerate(self.shape)]
        terms = math.prod(self.shape[position] for position in axes)
        return summed(
            lambda array: np.sum(array, axis=axes, keepdims=keepdims),
            self,
            terms,
            lambda g: g.reshape(*kept).broadcast_to(self.shape),
        )


def check_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > ELEMENTS.value:
        limit = f"{ELEMENTS.value} elements; see {ELEMENTS.variable}"
        raise XrefError(f"shape {list(shape)} is above the limit of {limit}")


def lift(operand: Operand) -> Value:
    """A constant as a `Value`. A kernel has to round it, unless its registers can hold it."""
    if isinstance(operand, Value):
        return operand
    arithmetic, array = current(), np.asarray(operand)
    data, is_complex = arithmetic.represent(array), array.dtype.kind == "c"
    errors = None
    if arithmetic.tracks_errors:
        wide = array.astype(np.complex128 if is_complex else np.float64)
        inexact = (rounded(wide, arithmetic.dtype) != wide) & np.isfinite(wide)
        if inexact.any():
            errors = weighted(arithmetic.rounding_cost, np.where(inexact, np.abs(wide), 0.0))
    return Value(data, errors, is_complex=is_complex)


def exactly(array: Array) -> Value:
    """An input, which the kernel receives as it is."""
    return Value(current().represent(array), is_complex=array.dtype.kind == "c")


def zeros(shape: Sequence[int]) -> Value:
    check_size(shape)
    return exactly(np.zeros(shape, np.int8))


def computed(
    data: Any,
    inherited: Errors,
    pullbacks: Sequence[tuple[Value, Pullback]],
    *,
    cost: Weights | None = None,
    is_complex: bool | None = None,
) -> Value:
    """The result of one rounded step on the operands named in `pullbacks`."""
    arithmetic = current()
    if is_complex is None:
        is_complex = any(operand.is_complex for operand, _ in pullbacks)
    result = Value(data, None, pullbacks, is_complex=is_complex)
    if arithmetic.flushes_subnormals:
        result.data = _flushed(result.data, is_complex)
    if not arithmetic.tracks_errors:
        return result
    size = arrays.rounding_size(result.data, is_complex=is_complex)
    if arithmetic.tier is Tier.FLOAT64 and not np.isfinite(result.data).all():
        _doubt_new_nonfinites(result, [operand for operand, _ in pullbacks])
    # A complex product or quotient is several real steps.
    tight, loose = weighted(cost or arithmetic.rounding_cost, size * 3 if is_complex else size)
    if arithmetic.format.min_exponent > -100:  # so narrow a range that everyday steps underflow
        loose = loose + np.minimum(size, arithmetic.format.smallest_subnormal / 2)
    return Value(result.data, added(inherited, (tight, loose)), pullbacks, is_complex=is_complex)


def summed(add_up: Callable[[Array], Any], x: Value, terms: Array | int, back: Pullback) -> Value:
    """The result of a linear map that adds `terms` elements of x into each output."""
    arithmetic = current()
    data = add_up(x.data)
    if arithmetic.tier is Tier.MPFR:
        data = data + (gmpy2.mpc() if x.is_complex else gmpy2.mpfr())  # an empty sum is Python's 0
    if not arithmetic.tracks_errors:
        return computed(data, None, [(x, back)])
    inherited = tuple(add_up(error) for error in x.errors) if x.errors else None
    if most_of(terms) <= 1:
        return Value(data, inherited, [(x, back)], is_complex=x.is_complex)
    sizes = arrays.rounding_size(x.data, is_complex=x.is_complex)
    own = weighted(arithmetic.summing_cost(terms), add_up(sizes))
    return computed(data, added(inherited, own), [(x, back)])


def accumulate(x: Value, positions: Array, size: int) -> Value:
    """A vector of `size` in which each element of x has been added at its position."""
    check_size([size])
    flat = np.broadcast_to(positions, x.shape).ravel()

    def add_up(array: Array) -> Array:
        total = np.zeros(size, array.dtype)
        np.add.at(total, flat, array.ravel())
        return total

    terms = np.bincount(flat, minlength=size)
    return summed(add_up, x, terms, lambda g: g[flat].reshape(*x.shape))


def move(arrange: Callable[..., Any], *operands: Operand) -> Value:
    """Applies a NumPy function that only selects, copies or rearranges its arguments' elements."""
    values = [lift(operand) for operand in operands]
    errors = None
    if any(value.errors for value in values):
        known = [value.errors or (np.broadcast_to(0.0, value.shape),) * 2 for value in values]
        errors = [arrange(*bounds) for bounds in zip(*known, strict=True)]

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
        errors,
        [(value, pullback_to(position)) for position, value in enumerate(values)],
        is_complex=any(value.is_complex for value in values),
    )


def where(mask: Array | bool, chosen: Operand, otherwise: Operand) -> Value:
    values = [lift(chosen), lift(otherwise)]
    if current().tier is Tier.NATIVE:  # NumPy would join uint64 and a constant as float64
        own = [x.data.dtype for x in (chosen, otherwise) if isinstance(x, Value)]
        values = [Value(x.data.astype(own[0])) for x in values] if len(own) == 1 else values
    return move(lambda a, b: np.where(mask, a, b), *values)


def make_complex(real: Operand, imag: Operand) -> Value:
    x, y = lift(real), lift(imag)
    errors = tuple(map(np.maximum, x.errors, y.errors)) if x.errors and y.errors else None
    pullbacks: list[tuple[Value, Pullback]] = [(x, lambda g: g.real), (y, lambda g: g.imag)]
    data = arrays.join(x.data, y.data)
    return Value(data, errors or x.errors or y.errors, pullbacks, is_complex=True)


def chain(gradient: Value, derivative: Value) -> Value:
    """One link of the chain rule. No gradient flows from a branch that was not taken."""
    product = gradient * derivative.conj()
    finite = arrays.isfinite(derivative.data)
    return product if finite.all() else where(~finite & (gradient == 0), 0, product)


def times(error: Array, factor: Any) -> Array:
    """An error's share in a product. No error stays none, even times infinity."""
    product = error * factor
    return np.where(product != product, 0.0, product)


def scaled(errors: Errors, factor: Any) -> Errors:
    if errors is None:
        return None
    size = np.abs(factor)
    return tuple(times(error, size) for error in errors)


def weighted(weights: Weights, size: Array) -> tuple[Array, ...]:
    return tuple(size * weight for weight in weights)


def added(first: Errors, second: Errors) -> Errors:
    if first is None or second is None:
        return first or second
    return tuple(a + b for a, b in zip(first, second, strict=True))


def _same(gradient: Value) -> Value:
    return gradient


def _spread(error: Array, shape: tuple[int, ...]) -> Array:
    return error if error.shape == shape else np.broadcast_to(error, shape)


def _doubt_new_nonfinites(result: Value, operands: Sequence[Value]) -> None:
    fresh = ~np.isfinite(result.data)
    if not result.is_complex:  # NumPy's complex arithmetic mistreats old ones too
        for operand in operands:
            finite = np.isfinite(operand.data)
            if operand.shape == result.shape or operand.size == 1:
                fresh = fresh & finite.reshape(operand.shape if operand.size > 1 else ())
            elif not finite.all():
                return
    current().doubt(np.asarray(fresh))


def _flushed(data: Array, is_complex: bool) -> Array:
    if is_complex:
        return arrays.join(_flushed(arrays.real(data), False), _flushed(arrays.imag(data), False))
    # A step that underflows altogether does so without flushing, which therefore cannot excuse it.
    form, size = dtypes.format_of(current().dtype), arrays.magnitude(data)
    subnormal = (size * 2 > form.smallest_subnormal) & (size < form.smallest_normal)
    return np.where(subnormal, data * 0, data)
