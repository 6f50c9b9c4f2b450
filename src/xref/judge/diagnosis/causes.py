"""The cause of an error, named only where working the answer out again with it gives that error."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.judge.diagnosis.constants import other_constants
from xref.judge.diagnosis.variants import Explanation, variants, with_mistake
from xref.judge.errors import BOUNDLESS, deviation_of, norm
from xref.judge.outputs import ExaminedOutput
from xref.judge.statistics import alike_in, rms_limit
from xref.numerics.error_model import REACH
from xref.numerics.mistakes import OF_ANY_SUM, OF_ROUNDING, Cause, Mistake
from xref.numerics.rounding import rounded, ulp, widest
from xref.oracle.evaluate import VARIANCE
from xref.oracle.tiles import Region, shape_of, within
from xref.spec.accuracy import ACCUMULATED, PROPAGATED

# An explanation, and the answer that it predicts in a sample.
_Prediction: TypeAlias = tuple[Explanation, Array]

# The elements of the steps on which all variants are tried, and then the best few.
_SCREENED, _CONFIRMED, _FINALISTS = 1 << 12, 1 << 16, 3
# No variant is tried where the least part of a problem has steps larger than this.
_MOST_WORK = 1 << 20
# The logarithm of the odds that name a cause, and of those that overturn a pass.
_LIKELY, _DECISIVE = 2.5, 14.0
_ONE_OF_MANY = 2.0  # more, for a cause that is tried with many sizes of tile
# Any error towards zero gives what truncation does in every other element or so.
_LEAST_TRUNCATED = 24
_LEAST_FITTED = 64  # different values, to which a function's numbers are fitted
_TRUNCATED = Mistake(Cause.TRUNCATION, "The result is cut off towards zero, and not rounded.")


@dataclass(frozen=True)
class Fit:
    explanation: Explanation
    before: float  # the root mean square of the error, in deviations
    after: float

    @property
    def figure(self) -> str:
        before, after = f"{self.before:.3g}", f"{self.after:.2g}"
        return f"With that, a sample's error falls from {before} to {after} times a sound kernel's."


class _Sample:
    """Part of a region that was examined, flat."""

    def __init__(self, output: ExaminedOutput, holder: Region, region: Region) -> None:
        self.region = region
        self._inside: Any = (*within(region, holder), ...)
        self._piece = piece = output.expected.piece(holder, VARIANCE)
        self.dtype, self.width = (
            piece.array.dtype.name,
            (piece.array[self._inside].shape or (1,))[-1],
        )
        self.want = self._taken(piece.array)
        self.got = widest(np.asarray(output.actual[region])).reshape(-1)
        deviation = piece.stored.deviation
        modelled = None if deviation is None else self._taken(deviation)
        self.deviation = deviation_of(self.dtype, piece.rule, modelled, self.want)
        self.fixed = np.ones(self.want.size, bool)
        if (latitude := piece.stored.latitude) is not None:
            self.fixed = ~latitude[self._inside].any(-1).reshape(-1)
        self.fixed &= np.isfinite(self.got) & np.isfinite(self.want)  # others have no distance
        self.before = self.squares(self.want)

    def _taken(self, array: Array) -> Array:
        return widest(array[self._inside]).reshape(-1)

    @cached_property
    def exact(self) -> Array:
        if (exact := self._piece.stored.exact) is not None:
            return self._taken(exact)
        positions = np.arange(self._piece.array.size).reshape(self._piece.array.shape)
        return self._piece.elements(positions[self._inside].reshape(-1)).exact

    def squares(self, answer: Array) -> Array:
        """Of the errors against that answer, in deviations, which grow as its numbers do."""
        sizes = np.abs(self.got - answer) / self.deviation
        if answer is not self.want:
            sizes /= np.clip(np.nan_to_num(np.abs(answer / self.want), nan=1), 1, self._growth)
        return np.where(self.fixed, np.fmin(sizes, BOUNDLESS) ** 2, 0)

    @cached_property
    def _growth(self) -> float:
        if self.before.mean() < REACH**2:  # where much cancels, a sound answer is much larger too
            return 1.0
        ratio = float(np.abs(self.got[self.fixed]).sum() / np.abs(self.want[self.fixed]).sum())
        return ratio if 1 < ratio < 1e6 else 1.0

    def selections(self) -> Iterator[tuple[Array, int, int]]:
        """All elements; then only the rows and the elements that are off, as a fault may be local.
        With each come the number of different values that it must have, and how many times a
        fitted factor must cut its squared error."""
        yield self.fixed, 1, 16
        off = self.before > 9
        rows = np.repeat(off.reshape(-1, self.width).mean(1) > 0.25, self.width)
        for mask, clearly in ((rows, 16), (self.before > 25, 100)):
            if 0 < mask.mean() < 0.9:
                yield mask, 8, clearly

    def distinct(self, mask: Array) -> int:
        """Equal elements with equal errors are one piece of evidence, in whatever binade."""
        want, got = (np.abs(x[mask][:4096]) for x in (self.want, self.got))
        return len(np.unique(np.frexp(want + 0.37 * got)[0]))


def cause_of(output: ExaminedOutput, index: tuple[int, ...]) -> Fit | None:
    """What explains a wrong answer around this element."""
    predictions, sample = _predictions(output, index, only_subtle=False)
    errors = [(explanation, sample.squares(answer)) for explanation, answer in predictions]
    for mask, least, clearly in sample.selections():
        if (count := sample.distinct(mask)) < least:
            continue
        before = float(sample.before[mask].mean())
        fits = [(float(squares[mask].mean()), explanation) for explanation, squares in errors]
        factor = _factor(sample, mask) if count >= 3 else None
        scaled = float(sample.squares(sample.want * factor)[mask].mean()) if factor else before
        if factor and before >= clearly * scaled:
            fits = [
                fit for fit in fits if _cause(fit[1]) is not Cause.CONSTANT or 2 * fit[0] < scaled
            ]
            # Being fitted, it has to do clearly better than a cause that was only tried.
            if all(scaled < 0.8 * other - 0.05 for other, _ in fits):
                fits.append((scaled, _scaled_by(factor, sample.dtype)))
            elif before >= 400 * scaled:  # as with an attribute that only scales the answer
                fits = [
                    (after, _both(_scaled_by(factor, sample.dtype), why)) for after, why in fits
                ]
        after, explanation = min(fits, key=lambda fit: fit[0], default=(before, _TRUNCATED))
        if (
            isinstance(explanation, Mistake)
            and explanation.cause in OF_ANY_SUM
            and scaled <= 2 * after + 0.5
        ):
            count = 1  # all that it predicts is one factor
        if after < before and _explains(explanation, before, after, count):
            return Fit(explanation, math.sqrt(before), math.sqrt(after))
    return None


def _explains(explanation: Explanation, before: float, after: float, count: int) -> bool:
    odds = count * math.log(before / max(after, 0.05)) / 2
    cause = _cause(explanation)
    if (
        isinstance(explanation, Mistake)
        and cause in OF_ANY_SUM
        and "in turn" not in explanation.how
    ):
        odds -= _ONE_OF_MANY
    if cause in OF_ROUNDING:  # it is reproduced in part at best
        return before >= 6 * after and odds >= (_LIKELY if after < 0.5 else _DECISIVE / 2)
    if after > min(rms_limit(count), 2.0) ** 2:
        return before >= 400 * after and odds >= _LIKELY
    if cause is Cause.TRUNCATION:  # beside other errors it is a small part
        return count >= _LEAST_TRUNCATED and odds >= _DECISIVE
    return before >= 3 * after and odds >= _LIKELY


def subtle_cause_of(output: ExaminedOutput, index: tuple[int, ...]) -> Fit | None:
    """A variant that fits an answer decisively better, although its error is no larger than a
    sound kernel's may be."""
    predictions, sample = _predictions(output, index, only_subtle=True)
    before = float(sample.before.sum())
    fits = [(float(sample.squares(answer).sum()), why, answer) for why, answer in predictions]
    # An error of the size of a register's roundings can be anything's.
    if not fits or np.count_nonzero(sample.before > 0.01) < 3:
        return None
    after, explanation, answer = min(fits, key=lambda fit: fit[0])
    if _cause(explanation) is Cause.NARROW_TOTAL and before < sample.fixed.sum() / 2:
        return None  # where few terms count, that is no more than the few roundings that are sound
    # No fit is better than one in which a fraction of an element is rounded the other way.
    ratio = before / max(after, float(np.median(sample.before[sample.before > 0])) / 8)
    # In a wide dtype a library's own bias is a few roundoffs, and can look like a variant's.
    # Truncation is tried only as the kernel's one error, and then has to fit all but perfectly.
    if ratio < (3 if dtypes.bits_of(sample.dtype) < 32 and explanation is not _TRUNCATED else 10):
        return None
    telling = sample.fixed & ((answer != sample.want) | (sample.got != sample.want))
    rule, independent = output.expected.solver.rule, math.inf
    # The pattern of a sum's own roundings is not one that a shared error could have.
    is_own_rounding = rule is ACCUMULATED and _cause(explanation) in OF_ROUNDING
    if not is_own_rounding:
        alike = alike_in(sample.exact, sample.dtype)
        independent = 1 / output.sharing(index).dependence(sample.want.size, alike)
    is_by_rows = rule is PROPAGATED and len(sample.region) > 1 and not output.is_elementwise
    if is_by_rows and explanation is not _TRUNCATED:
        # Most variants move a row as a whole, as the rounding of its total does.
        independent = min(independent, 2 * sample.want.size / sample.width)
    count = sample.distinct(telling)
    if explanation is _TRUNCATED:  # a constant that was rounded down gives nearly the same
        factor = _slope(sample.got, sample.exact, sample, sample.fixed)
        scaled = sample.squares(rounded(sample.exact * factor, sample.dtype)).sum()
        if count < _LEAST_TRUNCATED or scaled < 8 * before / ratio:
            return None
    odds = min(count, independent) * math.log(ratio) / 2
    if is_own_rounding and not after:  # the odds against a sound kernel's giving just these errors
        odds = max(odds, before / 2 * count / max(int(telling.sum()), 1) + count / 2)
    if odds < _DECISIVE:
        return None
    size = int(sample.fixed.sum())
    return Fit(explanation, math.sqrt(before / size), math.sqrt(after / size))


def _predictions(
    output: ExaminedOutput, index: tuple[int, ...], only_subtle: bool
) -> tuple[list[_Prediction], _Sample]:
    """The variants that fit best in a small sample, with their answers in a larger one."""
    screen, work = _sample(output, index, _SCREENED, 16)
    scored = []
    if work <= _MOST_WORK:
        masks = [mask for mask, *_ in screen.selections()]
        totals = [screen.before[mask].sum() or np.nan for mask in masks]
        for variant in variants(output.expected, screen.region, only_subtle):
            if (answer := variant.answer(screen.region)) is not None:
                squares = screen.squares(answer)
                left = min(
                    squares[mask].sum() / all_ for mask, all_ in zip(masks, totals, strict=True)
                )
                scored += [(left, variant, answer)] if left < 0.6 else []
    scored.sort(key=lambda one: one[0])
    fitted = []
    if work <= _MOST_WORK and not any(left < 0.1 for left, *_ in scored):
        fitted = [*_with_other_constants(output, screen, only_subtle)]
    sample = _sample(output, index, _CONFIRMED, 256)[0]
    predictions: list[_Prediction] = []
    for mistake in fitted:
        if (exact := with_mistake(output.expected, sample.region, mistake)) is not None:
            predictions.append((mistake, rounded(exact, sample.dtype)))
    for _, variant, screened in scored[:_FINALISTS]:
        if (answer := variant.answer(sample.region)) is not None:
            predictions.append((variant.explanation, answer))
        elif not predictions:  # the best is too much work there
            return [(variant.explanation, screened)], screen
    return [*predictions, *_truncations(sample, only_subtle)], sample


def _with_other_constants(
    output: ExaminedOutput, sample: _Sample, only_subtle: bool
) -> Iterator[Mistake]:
    graph = output.expected.solver.problem.op.graph
    if (
        not graph
        or sample.dtype not in dtypes.FLOATS
        or sample.distinct(sample.fixed) < _LEAST_FITTED
    ):
        return
    form = dtypes.format_of(sample.dtype)
    if only_subtle and form.bits >= 32:  # there a library's own bias can look like another number
        return
    rerun = partial(with_mistake, output.expected, sample.region)
    weights = np.where(sample.fixed, 1 / sample.deviation, 0)
    if mistake := other_constants(graph, rerun, sample.got, weights, max(4 * form.roundoff, 1e-5)):
        yield mistake


def _sample(
    output: ExaminedOutput, index: tuple[int, ...], budget: int, least: int
) -> tuple[_Sample, float]:
    """One around an element, which is widened if it has too few; and the work that it takes."""
    expected, holder = output.expected, output.holder(index).region
    region, work = expected.grid.around(index, budget, holder)
    if math.prod(shape_of(region)) < min(least, expected.size):
        region, work = expected.grid.around(index, budget * 16)
        holder = holder if len(expected.regions) == 1 else region
    return _Sample(output, holder, region), work


def _truncations(sample: _Sample, only_subtle: bool) -> Iterator[_Prediction]:
    if sample.dtype not in dtypes.FLOATS or sample.dtype == "float64":
        return
    if np.sum(np.abs(sample.got) > np.abs(sample.want)) > np.sum(sample.got != sample.want) / 2:
        return
    step = ulp(sample.exact, sample.dtype)
    yield _TRUNCATED, np.trunc(sample.exact / step) * step
    # After other errors, all that is left of it is half a step on average.
    shift = -np.sign(sample.exact) * step / 2
    share = _slope(sample.got - sample.exact, shift, sample, sample.fixed & np.isfinite(shift))
    if not only_subtle and 0.8 < share < 1.25:
        yield _TRUNCATED, sample.exact + shift


def _slope(y: Array, x: Array, sample: _Sample, mask: Array) -> float:
    """The multiple of x that fits y best, in deviations."""
    y, x = (values[mask] / sample.deviation[mask] for values in (y, x))
    return float((np.vdot(x, y) / np.vdot(x, x)).real)


def _factor(sample: _Sample, mask: Array) -> float | None:
    factor = _slope(sample.got, sample.want, sample, mask)
    if not (math.isfinite(factor) and abs(factor) > 1e-9):
        return None
    left, given = (
        x[mask] / sample.deviation[mask] for x in (sample.got - factor * sample.want, sample.got)
    )
    return factor if 2 * norm(left) < norm(given) else None


def _scaled_by(factor: float, dtype: str) -> Mistake:
    spread = max(dtypes.format_of(dtype).roundoff / 4, 1e-5) if dtype in dtypes.INEXACT else 1e-9
    fraction = Fraction(factor).limit_denominator(100 if spread < 1e-4 else 12)
    is_fraction = fraction != 1 and abs(fraction - Fraction(factor)) < spread * abs(factor)
    shown = str(fraction) if is_fraction else f"{factor:.{4 if abs(factor - 1) > 0.01 else 7}g}"
    return Mistake(Cause.CONSTANT_FACTOR, f"The wrong values are {shown} times the right ones.")


def _both(scaled: Mistake, other: Explanation) -> Explanation:
    if not (isinstance(other, Mistake) and other.cause is Cause.ATTRIBUTE):
        return other
    return Mistake(scaled.cause, f"{scaled.sentence} {other.sentence}")


def _cause(explanation: Explanation) -> Cause | None:
    return explanation.cause if isinstance(explanation, Mistake) else None
