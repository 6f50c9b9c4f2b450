"""Where an operand's error reaches across a threshold, a tie or a kink, either side is right.

An error that is carried by slopes knows nothing of those. So such a step is done again with each
operand at the ends of its error, and the result's own error reaches as far as it then moves.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from xref.base.arrays import Array
from xref.graph.results import Result
from xref.numerics import arrays
from xref.numerics.arithmetic import current
from xref.numerics.error_model import REACH
from xref.numerics.value import Value, exactly
from xref.ops import catalogue
from xref.spec import Operator

Tensor: TypeAlias = Value | Array
Run: TypeAlias = Callable[[Sequence[Tensor]], list[Tensor]]

# The deviations by which an operand is taken to be off at most.
FAR = 4.0
# Elementwise operators with a jump or a kink, apart from those that give truth values.
_PIECEWISE = frozenset(
    "abs sign maximum minimum fmax fmin clip heaviside copysign atan2 angle remainder fmod "  # noqa: SIM905
    "floor_divide truncate_divide relu relu6 hardtanh threshold leaky_relu prelu hardshrink "
    "softshrink hardsigmoid hardswish elu selu l1_loss hinge_embedding_loss searchsorted "
    "bucketize histc frexp".split()
)
# Their gradient goes to whichever element is the largest or the smallest.
_CHOOSING = ("max", "min", "max_pool", "adaptive_max_pool", "cummax", "cummin", "median", "sort")
_MOST_CORNERS = 3
# These formulas price a whole algorithm, or lack a derivative, and so take their operands as exact.
_OPAQUE_FAMILIES = ("fft", "linalg", "factorisation", "spectral", "gamma", "incomplete", "bessel")
_OPAQUE = frozenset(
    "prod nanprod cumulative_prod cbrt ndtri erfcx nextafter ldexp frexp meshgrid "  # noqa: SIM905
    "broadcast_arrays".split()
)
# An estimate from so few trials needs this margin.
_TRIALS, _MARGIN = 16, 1.5


def has_jumps(op: Operator) -> bool:
    if not op.derivation:
        return op.name in _PIECEWISE and op.name not in ("abs", "maximum", "minimum", "l1_loss")
    return op.derivation.base.name in _PIECEWISE or _chooses(op)


def is_opaque(op: Operator) -> bool:
    base = op.derivation.base if op.derivation else op
    return base.name in _OPAQUE or catalogue.family_of(base) in _OPAQUE_FAMILIES


def _chooses(op: Operator) -> bool:
    return op.is_backward and op.name.removesuffix("_backward").rstrip("123d") in _CHOOSING


def across_thresholds(
    run: Run, operands: Sequence[Tensor], results: Sequence[Result], op: Operator | None = None
) -> list[Result]:
    """The results, widened by what the errors of the floating operands can do to them."""
    found = list(results)
    for number, x in enumerate(operands):
        if op and op.is_backward and number == 0:  # a gradient is linear in the one upstream
            continue
        if not isinstance(x, Value) or (reach := _reach(x, operands)) is None:
            continue
        if op and op.name in ("equal", "not_equal"):  # which holds at neither end
            other = operands[1 - number]
            numbers = other.data if isinstance(other, Value) else other
            met = Value(np.where(abs(numbers - x.data) <= reach, numbers, x.data))
            with current().untracked():
                found = [_spanning(found[0], results[0], *run([met, other]))]
        is_choice = bool(op and _chooses(op))
        for signs in _contrasts(x.shape) if is_choice else [1]:
            with current().untracked():
                above, below = (
                    run([*operands[:number], _moved(x, reach * s), *operands[number + 1 :]])
                    for s in (signs, -signs)
                )
            pairs = zip(found, results, above, below, strict=True)
            found = [_spanning(*each, beside_slope=not is_choice) for each in pairs]
    return found


def across_kinks(grad: Tensor, result: Result) -> Result:
    """A gradient exactly at a kink may be any share of the one upstream, in later steps too."""
    value, at_kink = result.value, result.customary
    if at_kink is None or not isinstance(grad, Value) or grad.shape != value.shape:
        return result
    assert isinstance(value, Value)
    distance = np.where(at_kink & arrays.isfinite(grad.data), arrays.magnitude(grad.data), 0.0)
    error = value.error + current().model.jump(distance, distance)
    return replace(result, value=value.with_error(error))


def across_samples(run: Run, operands: Sequence[Tensor], results: Sequence[Result]) -> list[Result]:
    """The results of exact operands, with the error that theirs cause in seeded trials."""
    generator, squares = np.random.default_rng(0), [0.0] * len(results)

    def disturbed(x: Tensor) -> Tensor:
        if not isinstance(x, Value) or (variance := x.error.variance) is None:
            return x
        parts = generator.choice([-1.0, 1.0], (2, *x.shape))
        signs = (parts[0] + 1j * parts[1]) / 2**0.5 if x.is_complex else parts[0]
        return Value(x.data + variance**0.5 * signs, is_complex=x.is_complex)

    for _ in range(_TRIALS):
        with current().untracked():
            others = run([*map(disturbed, operands)])
        for number, (result, other) in enumerate(zip(results, others, strict=True)):
            if isinstance(result.value, Value) and other.shape == result.value.shape:
                gap = arrays.magnitude(np.asarray(other.data - result.value.data))
                squares[number] = squares[number] + np.where(arrays.isfinite(gap), gap, 0.0) ** 2

    def widened(result: Result, total: Any) -> Result:
        if not isinstance(value := result.value, Value):
            return result
        deviation = _MARGIN * (total / _TRIALS) ** 0.5
        error = value.error + current().model.known(deviation, deviation)
        return replace(result, value=value.with_error(error))

    return [*map(widened, results, squares)]


def across_choices(run: Run, operands: Sequence[Result], results: Sequence[Result]) -> list[Result]:
    """The results, widened by what uncertain integers and truth values can do to them."""
    choices = [x.ends or (x.value,) for x in operands]
    corners: Any = product(*choices)
    if sum(len(choice) > 1 for choice in choices) > _MOST_CORNERS:
        corners = ([choice[end] for choice in choices] for end in (0, -1))
    found = list(results)
    for corner in corners:
        with current().untracked():
            others = run(corner)
        found = [_spanning(*each) for each in zip(found, results, others, strict=True)]
    return found


def as_float(x: Result) -> Value:
    """Integers as numbers whose error reaches to their ends."""
    assert not isinstance(x.value, Value)
    value = exactly(x.value.astype(np.float64))
    if x.ends is None:
        return value
    distance = np.maximum(*(np.abs(end.astype(np.float64) - x.value) for end in x.ends))
    return value.with_error(current().model.jump(distance, distance))


def ends_around(exact: Array, estimate: Value) -> tuple[Array, Array] | None:
    """For integers that have the error of `estimate`."""
    if (variance := estimate.error.variance) is None:
        return None
    reach = np.rint(arrays.to_float64(np.asarray(variance)) ** 0.5 * REACH).astype(exact.dtype)
    return (exact - reach, exact + reach) if reach.any() else None


def _reach(x: Value, operands: Sequence[Tensor]) -> Array | None:
    if (variance := x.error.variance) is None or x.is_complex:
        return None
    is_uncertain = arrays.isfinite(np.asarray(variance))
    for other in operands:
        # A number that is compared with itself, as in `x == x.max()`, errs alike on both sides.
        if other is not x and isinstance(other, Value) and other.shape == x.shape:
            theirs = other.error.variance
            if theirs is not None:
                is_uncertain = is_uncertain & ~(
                    (other == x) & (abs(theirs - variance) <= variance * 1e-6)
                )
    return np.where(is_uncertain, current().model.in_full(variance**0.5, x.data) * FAR, 0.0)


def _moved(x: Value, step: Array) -> Value:
    return Value(x.data + step)


def _contrasts(shape: tuple[int, ...]) -> Iterator[Array]:
    """Patterns of signs, in one of which any two elements differ."""
    for axis, size in enumerate(shape):
        positions = np.arange(size).reshape(-1, *[1] * (len(shape) - axis - 1))
        for bit in range((size - 1).bit_length()):
            yield 1 - 2 * (positions >> bit & 1)


def _spanning(so_far: Result, plain: Result, *others: Tensor, beside_slope: bool = False) -> Result:
    """`so_far`, reaching to the others. What a slope accounts for cancels between two of them."""
    if any(other.shape != plain.value.shape for other in others):
        return so_far
    value = so_far.value
    if not isinstance(value, Value):
        values: list[Any] = [*(so_far.ends or (value,)), *others]
        low, high = (reduce(extreme, values) for extreme in (np.minimum, np.maximum))
        return replace(so_far, ends=(low, high) if (low != high).any() else None)
    gaps = [np.asarray(other.data - value.data) for other in others]
    sizes = map(arrays.magnitude, [np.asarray(sum(gaps))] if beside_slope else gaps)
    distance = reduce(np.maximum, sizes)
    is_finite = arrays.isfinite(distance)
    if not is_finite.all():
        is_boundless = ~is_finite & reduce(np.logical_or, (arrays.isinf(gap) for gap in gaps))
        if is_boundless.any():
            earlier = False if so_far.customary is None else so_far.customary
            so_far = replace(so_far, customary=is_boundless | earlier)
        distance = np.where(is_finite, distance, 0.0)
    assert isinstance(plain.value, Value)
    if not np.any(distance):
        return so_far
    error = plain.value.error + current().model.jump(distance, distance)
    both = [(error, value.shape), (value.error, value.shape)]
    return replace(so_far, value=value.with_error(error.merged(np.maximum, both)))
