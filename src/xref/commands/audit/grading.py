"""A golden's answer before the judge: its form is mended where harmless, then its values count."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.commands.audit.excuses import Excuse
from xref.engine.golden.script import Harness
from xref.errors import Invalid
from xref.judge import Judge
from xref.numerics.rounding import convert, widest
from xref.oracle import Expectation, ExpectedOutput, expect
from xref.records.kinds import OF_FORM, Kind
from xref.records.result import Status, Verdict

ONLY_FLOAT32 = "Given float64 it is only as precise as float32, so Promote mode gains nothing."
FLOATS_FOR_INTEGERS = "It returns floats for an output of integers, which TTK refuses to compare."
_FINE = (Status.OK, Status.IMPRECISE, Status.DIFFERS)
# The square roots of float32's largest and smallest normal numbers.
_HUGE, _TINY = 2.0**64, 2.0**-63
_NARROWER = {"float64": "float32", "complex128": "complex64"}


@dataclass(frozen=True)
class Extremes:
    """The numbers on which a wrong value is only a note."""

    excuse: Excuse
    mask: Callable[[Array], Array]


def _extreme_floats(array: Array) -> Array:
    if array.dtype.name not in dtypes.INEXACT:
        return np.zeros(array.shape, bool)
    wide = widest(array)
    sizes = np.abs([wide.real, wide.imag])
    # A real infinity or NaN has rules of its own. In a complex one, C leaves the other part open.
    is_huge = np.where(np.isfinite(sizes), sizes >= _HUGE, array.dtype.kind == "c")
    is_tiny = (sizes > 0) & (sizes < _TINY)
    return np.asarray((is_huge | is_tiny).any(0))


def _large_integers(array: Array) -> Array:
    if array.dtype.name not in dtypes.INTEGERS:
        return _extreme_floats(array)
    return np.asarray(np.abs(array.astype(np.float64)) > 2**24)


EXTREME_FLOATS = Extremes(Excuse.EXTREME_FLOATS, _extreme_floats)
LARGE_INTEGERS = Extremes(Excuse.LARGE_INTEGERS, _large_integers)


@dataclass(frozen=True)
class Flaw:
    verdict: Verdict
    excuse: Excuse | None = None


def flaws_of(
    judge: Judge, answer: Sequence[Array], harness: Harness, extremes: Extremes = EXTREME_FLOATS
) -> Iterator[Flaw]:
    """What is amiss with an answer: weaknesses of form first, and then at most one of value."""
    expectation, is_loose = judge.expectation, harness.is_loose_on_form
    wanted = expectation.outputs
    answer = list(answer[: len(wanted)] if is_loose else answer)
    if len(answer) == len(wanted):
        for number, expected in enumerate(wanted):
            yield from _mend_shape(answer, number, expected, is_loose)
    as_returned, verdict = answer, judge.verdict(answer)
    if verdict.kind == Kind.OUTPUT_DTYPE and verdict.status is Status.WRONG:
        cast = list(map(_in_dtype, answer, wanted))
        if any(array is None for array in cast):
            yield Flaw(_unfit(verdict, answer, wanted))
            return
        answer, message = [array for array in cast if array is not None], verdict.message
        verdict = judge.verdict(answer)
        harm = harness.minds_dtypes and _harm_of_its_dtype(as_returned, answer, verdict)
        cause = "Its result comes in another dtype; the values are judged after converting them."
        status = Status.WRONG if harm else Status.DIFFERS
        yield Flaw(Verdict(status, Kind.OUTPUT_DTYPE, message, harm or cause))
    if verdict.status is Status.OK:
        return
    if verdict.status is not Status.WRONG:
        yield Flaw(verdict)
        return
    result = Flaw(verdict)
    if verdict.kind not in OF_FORM:
        result = _beyond_extremes(judge, answer, verdict, extremes)
    may_be_lost = verdict.kind in (Kind.WRONG_VALUE, Kind.OVERFLOW, Kind.UNDERFLOW)
    if may_be_lost and _loses_only_subnormals(judge, answer):
        cause = "It gives zero for some results that are subnormal in float16."
        result = Flaw(
            replace(
                verdict.of_kind(Kind.SUBNORMAL_FLUSH),
                status=Status.DIFFERS,
                cause=cause,
                message=None,
            )
        )
    if harness.ignores_sign_of_zero and result.verdict.kind == Kind.SIGNED_ZERO:
        yield Flaw(result.verdict, Excuse.SIGN_OF_ZERO)
        pairs = zip(answer, (output.array for output in wanted), strict=True)
        answer = [np.where(ours == right, right.astype(ours.dtype), ours) for ours, right in pairs]
        if (verdict := judge.verdict(answer)).status is not Status.WRONG:
            return
        result = _beyond_extremes(judge, answer, verdict, extremes)
        if result.verdict.kind == Kind.SIGNED_ZERO:
            return
    if not result.excuse and _computed_in_float32(expectation, as_returned):
        status, kind = Status.IMPRECISE, Kind.PROMOTE_PRECISION
        result = Flaw(replace(result.verdict, status=status, kind=kind, cause=ONLY_FLOAT32))
    yield result


def is_fine(judge: Judge, answer: Sequence[Array], harness: Harness) -> bool:
    return all(flaw.verdict.status in _FINE for flaw in flaws_of(judge, answer, harness))


def _mend_shape(
    answer: list[Array], number: int, expected: ExpectedOutput, is_loose: bool
) -> Iterator[Flaw]:
    given, shape = answer[number], expected.array.shape
    if given.shape == shape or given.size != expected.array.size:
        return
    unit_axes_apart = given.squeeze().shape == expected.array.squeeze().shape
    if given.ndim == 1 or (is_loose and unit_axes_apart) or (given.size == 1 and len(shape) <= 1):
        answer[number] = given.reshape(shape)
        if given.size > 1 or max(given.ndim, len(shape)) > 1:
            cause = "Its result has the right elements in another shape."
            message = f"shape {given.shape}, not {shape}"
            yield Flaw(Verdict(Status.DIFFERS, Kind.OUTPUT_SHAPE, message, cause))


def _in_dtype(array: Array, expected: ExpectedOutput) -> Array | None:
    """The array in the expected dtype, unless it holds what that dtype cannot."""
    given, wanted = array.dtype.name, expected.array.dtype.name
    if given not in dtypes.ALL or (given in dtypes.COMPLEX and wanted not in dtypes.COMPLEX):
        return None
    with np.errstate(all="ignore"):
        converted = convert(array, wanted)
        if wanted in dtypes.INEXACT:
            return converted
        numbers = widest(array) if given in dtypes.INEXACT else array
        same = converted.astype(object) == numbers.astype(object)
    is_open = False if expected.open_elements is None else expected.open_elements
    return converted if np.all(same | is_open) else None


def _harm_of_its_dtype(
    given: Sequence[Array], cast: Sequence[Array], verdict: Verdict
) -> str | None:
    """Why another dtype is no mere matter of form. `verdict` is on the converted values."""
    for array, narrow in zip(given, cast, strict=True):
        if array.dtype.name not in dtypes.INEXACT or array.dtype == narrow.dtype:
            continue
        if narrow.dtype.name not in dtypes.INEXACT:
            return FLOATS_FOR_INTEGERS
        is_imprecise = verdict.status is Status.IMPRECISE and verdict.conclusive
        is_wider = narrow.itemsize == 2 < array.itemsize
        if is_imprecise and is_wider and np.array_equal(array, widest(narrow), equal_nan=True):
            return (
                f"It works in {narrow.dtype} but returns {array.dtype}, so its rounding errors are "
                "taken for the true value."
            )
    return None


def _loses_only_subnormals(judge: Judge, answer: Sequence[Array]) -> bool:
    """As a quotient does whose divisor overflows, only part of the way through that range."""
    mended = []
    for array, output in zip(answer, judge.expectation.outputs, strict=True):
        if array.dtype == output.array.dtype == np.float16 and array.any():
            is_lost = (array == 0) & (np.abs(output.array) < np.finfo(np.float16).smallest_normal)
            array = np.where(is_lost, output.array, array)
        mended.append(array)
    is_changed = any((a != b).any() for a, b in zip(mended, answer, strict=True) if a is not b)
    return is_changed and judge.admits(mended)


def _unfit(verdict: Verdict, answer: Sequence[Array], wanted: Sequence[ExpectedOutput]) -> Verdict:
    array, expected = next(
        pair for pair in zip(answer, wanted, strict=True) if _in_dtype(*pair) is None
    )
    wanted_dtype = expected.array.dtype.name
    if array.dtype.kind not in "iuf" or wanted_dtype not in dtypes.INTEGERS:
        return verdict
    low, high = dtypes.integer_range(wanted_dtype)
    beyond = [number for number in array.ravel().tolist() if low > number or number > high]
    if not beyond:
        return verdict
    message = f"{array.dtype} {beyond[0]}, which {expected.array.dtype} cannot hold"
    cause = "Its integers are wider than the output's and do not wrap, so no device can match them."
    return replace(verdict, kind=Kind.INTEGER_WIDTH, message=message, cause=cause)


def _computed_in_float32(expectation: Expectation, answer: Sequence[Array]) -> bool:
    """Whether an answer to a float64 problem is a sound one to that problem in float32."""

    def narrowed(array: Array) -> Array:
        return convert(array, _NARROWER.get(array.dtype.name, array.dtype.name))

    problem = expectation.problem
    if not problem.data() and problem.attrs.get("dtype") == "float64":  # its numbers are attributes
        numbers = {
            k: float(np.float32(v)) for k, v in problem.attrs.items() if isinstance(v, float)
        }
        problem = replace(problem, attrs={**problem.attrs, **numbers, "dtype": "float32"})
    elif expectation.typing.common not in _NARROWER:
        return False
    try:
        narrow = expect(problem.with_data(narrowed))
    except Invalid:
        return False
    narrow = replace(narrow, outputs=narrow.outputs[: len(answer)])
    return Judge(narrow).verdict(list(map(narrowed, answer))).status in _FINE


def _beyond_extremes(
    judge: Judge, answer: Sequence[Array], verdict: Verdict, extremes: Extremes
) -> Flaw:
    """The verdict on the elements that involve no extreme number, if that too is `wrong`."""
    problem, outputs = judge.expectation.problem, judge.expectation.outputs
    given = [extremes.mask(array) for array in problem.data()]
    resulting = [extremes.mask(output.array) for output in outputs]
    if not any(mask.any() for mask in (*given, *resulting)):
        return Flaw(verdict)
    if not problem.op.elementwise:
        worst = verdict.worst
        at_worst = worst and resulting[worst.output][worst.index]
        is_excused = at_worst or any(mask.any() for mask in given)
        return Flaw(verdict, extremes.excuse if is_excused else None)
    extreme = np.any(np.broadcast_arrays(*given, *resulting), axis=0)
    rest = judge.verdict(
        [
            np.where(extreme, out.array.astype(array.dtype), array)
            for out, array in zip(outputs, answer, strict=True)
        ]
    )
    return Flaw(rest) if rest.status is Status.WRONG else Flaw(verdict, extremes.excuse)
