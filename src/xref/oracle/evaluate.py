"""Runs a formula in the cheapest arithmetic that settles its result."""

import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial, reduce
from itertools import zip_longest
from operator import itemgetter, or_
from typing import Any, TypeAlias

import gmpy2
import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.errors import Invalid, XrefError
from xref.numerics import arrays, terms
from xref.numerics.arithmetic import Arithmetic, Tier, Trace, without_errors
from xref.numerics.codes import Unrounded
from xref.numerics.error_model import ErrorModel, Steps
from xref.numerics.mistakes import Mistake
from xref.numerics.rounding import convert, flush_subnormals, rounded, widest
from xref.numerics.totals import Total, scaled
from xref.numerics.value import Value, check_size, exactly
from xref.oracle import parallel
from xref.oracle.latitude import latitude_of, with_unfixed_inputs
from xref.oracle.out_dtype import in_out_dtype, operand_dtype
from xref.spec import accuracy
from xref.spec.answer import Output, outputs_of
from xref.spec.operator import Formula, Operator
from xref.spec.problem import Problem
from xref.spec.signature import Parameter, Role

# The last is enough for cancellation across the whole range of float64.
_PRECISIONS = (192, 768, 2400)
# Up to this size a whole problem is done again in more bits to settle one last rounding.
_SMALL_PROBLEM = 4096

# Gives a problem, and the factor that its outputs are scaled by.
MakePart: TypeAlias = Callable[[], tuple[Problem, Fraction]]


@dataclass(frozen=True)
class EvalOptions:
    """A departure from the specification, for testing what would explain an answer."""

    working: str | None = None
    formula: Formula | None = None
    flushes_subnormals: bool = False  # in its steps
    flushes_inputs: bool = False
    only_mpfr: bool = False
    precision: str | None = None  # of float32 products, where the kernel may cut their operands
    mistake: Mistake | None = None  # it is then evaluated in float64 alone
    # The answer is no golden, so its last rounding is left open where both neighbours are right.
    only_to_judge: bool = False


@dataclass(frozen=True)
class Tracks:
    """The measures of error that an evaluation is to give. Each costs about what it does."""

    bound: bool = True
    variance: bool = True
    steps: Steps = Steps.ALL

    def covers(self, other: "Tracks") -> bool:
        return self.bound >= other.bound and self.variance >= other.variance

    def __or__(self, other: "Tracks") -> "Tracks":
        return Tracks(self.bound or other.bound, self.variance or other.variance)


BOTH, VARIANCE, NEITHER = Tracks(), Tracks(bound=False), Tracks(bound=False, variance=False)


@dataclass
class Evaluated:
    """One output. `exact` is in float64 and safe to round again, or holds the final integers."""

    output: Output
    dtype: str
    exact: Array
    tight: Array | None
    deviation: Array | None
    latitude: Array | None  # with a last axis of one, or of two for the parts of a complex number
    unsettled: Array | None
    trace: Trace
    is_selected: bool  # its elements are copies, which need no rounding
    codes: Unrounded | None = None  # if it holds codes, whose errors are then told here alone


def evaluate(
    problem: Problem, working: str, options: EvalOptions, tracks: Tracks = BOTH
) -> list[Evaluated]:
    """The outputs of a problem. That of an elementwise operator must be flat and of one length."""
    return evaluate_parts(problem, [partial(itself, problem)], working, options, tracks)


def evaluate_parts(
    problem: Problem,
    parts: Sequence[MakePart],
    working: str,
    options: EvalOptions,
    tracks: Tracks,
    numbers: Collection[int] | None = None,
    count: int = 1,
) -> list[Evaluated]:
    """The sums of these outputs over some parts of a problem, which have `count` terms in all."""
    tiers = _tiers(problem, working, options, tracks)
    run = partial(_run, options=options, numbers=numbers, count=count)
    first = next(tiers)
    starts_precise = first.tier is Tier.MPFR
    outputs, untrusted = run(parts, first)
    for arithmetic in tiers:
        unsettled = [output.unsettled for output in outputs if output.unsettled is not None]
        if problem.op.elementwise:
            again = reduce(or_, unsettled, untrusted).nonzero()[0]
            if not again.size:
                break
            finer = problem.with_tensors(itemgetter(again))
            redone, _ = run([partial(itself, finer)], arithmetic)
            for whole, part in zip(outputs, redone, strict=True):
                _merge(whole, part, again)
        else:
            size = sum(array.size for array in problem.data()) + sum(o.exact.size for o in outputs)
            # A graph's steps are many, and no verdict on it turns on one last rounding.
            is_small = size <= _SMALL_PROBLEM and (starts_precise or not problem.op.graph)
            if not (untrusted.any() or (is_small and any(map(np.any, unsettled)))):
                break
            outputs = run(parts, arithmetic)[0]
        untrusted = np.zeros_like(untrusted)
    return outputs


def starts_in_mpfr(problem: Problem, working: str) -> bool:
    if working not in dtypes.INEXACT:
        return False
    is_complex = any(array.dtype.kind == "c" for array in problem.data())
    wide = dtypes.real_part(working) == "float64" or (is_complex and problem.op.elementwise)
    return wide and not accuracy.for_dtype(problem.op.accuracy, working).float64_suffices


def itself(problem: Problem) -> tuple[Problem, Fraction]:
    return problem, Fraction(1)


def _tiers(
    problem: Problem, working: str, options: EvalOptions, tracks: Tracks
) -> Iterator[Arithmetic]:
    rule = accuracy.for_dtype(problem.op.accuracy, working)
    if working not in dtypes.INEXACT:
        tier = Tier.NATIVE if rule is accuracy.SELECTED else Tier.INTEGER
        yield Arithmetic(tier, without_errors(working))
        return
    first = Arithmetic(
        Tier.FLOAT64,
        without_errors(working),
        flushes_subnormals=options.flushes_subnormals,
        only_sums=rule is accuracy.ACCUMULATED,
        mistake=options.mistake,
    )
    if options.mistake or (rule.float64_suffices and not options.only_mpfr):
        yield first
        return
    in_mpfr = options.only_mpfr or starts_in_mpfr(problem, working)
    model = first.model
    if not rule.float64_suffices:
        # Only the bound tells which elements to do again.
        bound = tracks.bound or in_mpfr or problem.op.elementwise
        model = ErrorModel(working, bound, tracks.variance, options.precision, tracks.steps)
        model = replace(model, operands=operand_dtype(problem, working))
    if not in_mpfr:
        yield replace(first, model=model, needs_mpfr=[])
    model = replace(model, in_mpfr=True, tracks_bound=not rule.float64_suffices)
    for precision in _PRECISIONS[:1] if rule is accuracy.NORMWISE else _PRECISIONS:
        yield replace(first, tier=Tier.MPFR, model=model, precision=precision, trace=Trace())


def _run(
    parts: Sequence[MakePart],
    arithmetic: Arithmetic,
    options: EvalOptions,
    numbers: Collection[int] | None,
    count: int,
) -> tuple[list[Evaluated], Array]:
    """The outputs, and where float64 cannot be trusted with them."""

    def run(make_part: MakePart) -> tuple[Problem, list[Output]]:
        # Parts share the trace and `needs_mpfr`, which they only add to.
        with replace(arithmetic).active() as own:
            problem, scale = make_part()
            outputs = _outputs(problem, own, options)
            outputs = outputs if numbers is None else [outputs[n] for n in numbers]
            if scale != 1:
                outputs = [replace(o, value=scaled(_value(o), scale)) for o in outputs]
        return problem, outputs

    with arithmetic.active():
        if len(parts) == 1:
            problem, outputs = run(parts[0])
        else:
            problem, outputs = _added_up(parallel.each(run, parts), count)
            arithmetic.note_sum(count)
        if isinstance(targets := problem.out_dtype, tuple):
            asked = targets if numbers is None else [targets[n] for n in numbers]
            outputs = [
                in_out_dtype(output, dtype, arithmetic, problem) if dtype else output
                for output, dtype in zip_longest(outputs, asked[: len(outputs)])
            ]
        evaluated = [_finished(output, arithmetic, problem, options) for output in outputs]
    if not problem.op.elementwise:
        return evaluated, np.asarray(bool(arithmetic.needs_mpfr))
    untrusted = np.zeros(evaluated[0].exact.shape, bool)
    if arithmetic.needs_mpfr is not None:
        for mask in arithmetic.needs_mpfr:
            untrusted |= mask if mask.shape == untrusted.shape else True
        for array in problem.data():  # SciPy's values at infinity are not all right
            untrusted |= np.isinf(array)
    return evaluated, untrusted


def widened(problem: Problem, working: str) -> Problem:
    """The problem with the same numbers, in the dtypes that formulas take."""

    def wide(parameter: Parameter, array: Array) -> Array:
        if parameter.role is not Role.VALUE:
            return array.astype(np.int64) if parameter.role is Role.INDEX else array
        # Floats are taken as they are; an integer first becomes the dtype that it is promoted to.
        array = array if dtype_of(array) in dtypes.INEXACT else convert(array, working)
        return widest(array) if working in dtypes.INEXACT else array

    return replace(problem, inputs=tuple(problem.arguments(wide)))


def _outputs(problem: Problem, arithmetic: Arithmetic, options: EvalOptions) -> list[Output]:
    def run(given: Problem) -> list[Output]:
        arguments = given.arguments(lambda p, x: exactly(x) if p.role is Role.VALUE else x)
        try:
            return outputs_of((options.formula or given.op.formula)(*arguments, **given.attrs))
        except (Invalid, XrefError, MemoryError):
            raise
        except Exception as error:
            if given.op.module.startswith("xref.") or options.mistake:
                raise
            raise _fault_of_a_plugin(given.op, error) from None

    check_size([max((array.size for array in problem.data()), default=0)])
    problem = problem.with_data(flush_subnormals) if options.flushes_inputs else problem
    wide = widened(problem, arithmetic.dtype)
    outputs = run(wide)
    return outputs if options.mistake else with_unfixed_inputs(wide, outputs, run)


def _fault_of_a_plugin(op: Operator, error: Exception) -> XrefError:
    frames = traceback.walk_tb(error.__traceback__)
    own = [(f.f_code.co_filename, n) for f, n in frames if f.f_globals["__name__"] == op.module]
    place = " at {}:{}".format(*own[-1]) if own else ""
    return XrefError(f"the formula of {op.name} failed{place}: {type(error).__name__}: {error}")


def _value(output: Output) -> Value:
    assert isinstance(output.value, Value)
    return output.value


def _added_up(
    parts: Iterator[tuple[Problem, list[Output]]], count: int
) -> tuple[Problem, list[Output]]:
    problem, outputs = next(parts)
    totals = [Total(_value(output)) for output in outputs]
    for _, more in parts:
        for total, output in zip(totals, more, strict=True):
            total.add(_value(output))
        outputs = [first.with_marks_of(other) for first, other in zip(outputs, more, strict=True)]
    alike = terms.alike(max(problem.data(), key=np.size).reshape(-1), 0)[0]
    pairs = zip(outputs, totals, strict=True)
    return problem, [replace(out, value=total.value(count, alike)) for out, total in pairs]


def _finished(
    output: Output, arithmetic: Arithmetic, problem: Problem, options: EvalOptions
) -> Evaluated:
    value = output.value
    tight = deviation = unsettled = codes = None
    if not isinstance(value, Value):
        exact = np.asarray(value)
        exact = exact.astype(np.int64) if output.is_index else exact
        dtype = dtype_of(exact)
    elif output.coding:
        arithmetic.trace.reads_errors = True
        codes, dtype = Unrounded.of(value, output.coding), output.coding.dtype
        exact = output.coding.stored(codes.values)
    elif arithmetic.is_integer:
        dtype = output.dtype or arithmetic.dtype
        exact = convert(value.data, dtype)
    else:
        same_kind = dtypes.complex_of if value.is_complex else dtypes.real_part
        dtype = output.dtype or same_kind(arithmetic.dtype)
        narrow = dtypes.real_part(dtype) != "float64"
        exact = arrays.to_float64(value.data, is_complex=value.is_complex, odd=narrow)
        deviation = arithmetic.model.deviation(value.error, value.data, dtype)
        if (bound := value.error.bound) is not None:
            tight = arrays.to_float64(bound)
            may_redo = problem.op.elementwise or exact.size <= _SMALL_PROBLEM
            if options.only_to_judge and arithmetic.tier is Tier.FLOAT64:
                may_redo &= not problem.op.accuracy.tight_factor
            if dtype in dtypes.INEXACT and may_redo and not output.by_property:
                unsettled = _unsettled(value, bound, dtype, arithmetic)
    latitude = latitude_of(output, exact, dtype)
    is_selected = problem.op.accuracy is accuracy.SELECTED
    # This lets go of the formula's intermediate values.
    bare = Output(exact, customary=output.customary is True, is_index=output.is_index)
    bare = replace(bare, by_property=output.by_property)
    errors = tight, deviation, latitude, unsettled
    return Evaluated(bare, dtype, exact, *errors, arithmetic.trace, is_selected, codes)


def _unsettled(value: Value, tight: Array, dtype: str, arithmetic: Arithmetic) -> Array:
    """Where the evaluation's own error could change the rounded result."""
    reach = arithmetic.own_error(tight)
    if arithmetic.tier is Tier.MPFR:
        negligible = gmpy2.mpfr(dtypes.format_of(dtype).smallest_subnormal) * 2.0**-16
        unsure = (reach > arrays.magnitude(value.data) * 2.0**-110) & (reach > negligible)
        return np.asarray(unsure & arrays.isfinite(value.data), dtype=bool)
    reach = reach * (1 + 1j) if value.is_complex else reach
    low, high = (rounded(np.asarray(value.data + step), dtype) for step in (-reach, reach))
    return np.asarray((low != high) & np.isfinite(value.data))


def _merge(whole: Evaluated, finer: Evaluated, positions: Array) -> None:
    for name in ("exact", "tight", "deviation", "latitude", "unsettled"):
        coarse: Any = getattr(whole, name)
        fine: Any = getattr(finer, name)
        if coarse is None and fine is None:
            continue
        if coarse is None:
            coarse = np.zeros((len(whole.exact), *fine.shape[1:]), fine.dtype)
        merged = np.array(coarse)
        merged[positions] = 0 if fine is None else fine
        setattr(whole, name, merged)
