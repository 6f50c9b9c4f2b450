"""`Function`: a library function, given in float64 and in arbitrary precision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import gmpy2
import numpy as np

from xref.base.arrays import Array
from xref.errors import XrefError
from xref.numerics import arrays
from xref.numerics.arithmetic import Tier, current
from xref.numerics.error_model import EXACT, Error
from xref.numerics.value import Operand, Pullback, Value, chain, computed, lift


@dataclass(frozen=True)
class Function:
    """A function of `Value`s that a kernel would call and not spell out.

    `float64` maps arrays and must be good to 2^-36 of its result plus `terms`; None sends every
    element to `precise`, which maps MPFR or MPC scalars. `derivatives` has one formula per
    argument, taking the arguments and then the result. `terms` is the size of the parts that
    cancel at the function's roots, for one that no library computes to full relative accuracy.
    """

    float64: Callable[..., Any] | None
    precise: Callable[..., Any]
    derivatives: Sequence[Callable[..., Operand]] = ()
    terms: Callable[..., Operand] | None = None

    def __call__(self, *operands: Operand) -> Value:
        arithmetic = current()
        arithmetic.trace.has_library_calls = True
        arguments = [lift(operand) for operand in operands]
        is_complex = any(argument.is_complex for argument in arguments)
        data = self.of_numbers(*(argument.data for argument in arguments), is_complex=is_complex)
        inherited = EXACT
        if arithmetic.model:
            inherited = self._inherited(arguments, Value(data, is_complex=is_complex))

        def pullback_to(position: int) -> Pullback:
            def pullback(g: Value) -> Value:
                if position >= len(self.derivatives):
                    raise XrefError("xref has no derivative for one of the functions in this case")
                return chain(g, lift(self.derivatives[position](*arguments, result)))

            return pullback

        pullbacks = [(argument, pullback_to(n)) for n, argument in enumerate(arguments)]
        result = computed(data, inherited, pullbacks, is_library=True)
        return result

    def of_numbers(self, *numbers: Array, is_complex: bool = False) -> Array:
        arithmetic, data = current(), list(numbers)
        if arithmetic.tier is Tier.FLOAT64:
            if self.float64 and not is_complex:
                return np.asarray(self.float64(*data))
            data = [arrays.to_mpfr(array) for array in data]
        if is_complex:
            data = [arrays.each(gmpy2.mpc, array) for array in data]
        result = arrays.each(self.precise, *data)
        if arithmetic.tier is Tier.FLOAT64:
            return arrays.to_float64(result, is_complex=is_complex)
        return result

    def _inherited(self, arguments: Sequence[Value], result: Value) -> Error:
        arithmetic = current()
        error, model = EXACT, arithmetic.model
        with arithmetic.untracked():
            plain = [Value(x.data, is_complex=x.is_complex) for x in arguments]
            if self.terms:
                size = arrays.magnitude(lift(self.terms(*plain)).data)
                error = model.step(size, is_library=True)
            for position, argument in enumerate(arguments):
                if argument.error:
                    slope = lift(self.derivatives[position](*plain, result))
                    error = error + argument.error.times(slope.data)
        return error


def from_scipy(name: str) -> Callable[..., Any]:
    """A function of `scipy.special`, which is slow to import and so is loaded on first use."""

    def call(*arguments: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*arguments)

    return call


_MPMATH_LOCK = Lock()  # its precision is global


def from_mpmath(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `function(mpmath, *reals)` a function of MPFR numbers. A complex result is NaN."""

    def call(*arguments: Any) -> Any:
        import mpmath

        with _MPMATH_LOCK, mpmath.workprec(gmpy2.get_context().precision + 16):
            reals = [
                mpmath.ldexp(*map(int, x.as_mantissa_exp())) if gmpy2.is_finite(x) else float(x)
                for x in arguments
            ]
            result = mpmath.mpmathify(function(mpmath, *map(mpmath.mpf, reals)))
            if mpmath.im(result) != 0:
                return gmpy2.nan()
            result = mpmath.re(result)
            if not mpmath.isfinite(result):
                return gmpy2.mpfr(float(result))
            fraction, exponent = mpmath.frexp(result)
            mantissa, shift = fraction.man_exp
            size = abs(gmpy2.mpfr(mantissa)) * gmpy2.exp2(int(exponent + shift))
            return -size if result < 0 else size

    return call
