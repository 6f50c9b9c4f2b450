"""The conventions that may explain an answer, each worked out when first needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.errors import Invalid
from xref.judge.elements import Grade, distance, grade, parts
from xref.judge.regions import Explain, is_judged_by_model
from xref.judge.statistics import worst_limit
from xref.numerics.rounding import convert, flush_subnormals, ulp, widest
from xref.oracle import Elements, Expectation, ExpectedOutput, Piece, Tracks, expect
from xref.oracle.evaluate import BOTH, NEITHER
from xref.oracle.piece import at, size_of
from xref.oracle.tiles import Region, whole
from xref.records.kinds import Kind
from xref.spec import Latitude


@dataclass
class Alternative:
    kind: str
    meaning: str
    work_out: Callable[[], Expectation]

    @property
    def flushes(self) -> bool:
        return self.kind == Kind.SUBNORMAL_FLUSH

    @cached_property
    def expectation(self) -> Expectation | None:
        try:
            return self.work_out()
        except Invalid:
            return None

    def output_like(self, expected: ExpectedOutput, number: int) -> ExpectedOutput | None:
        """Its output of that number, if it has the same shape and dtype."""
        others = self.expectation.outputs[number : number + 1] if self.expectation else ()
        form = expected.shape, expected.dtype
        return next((other for other in others if (other.shape, other.dtype) == form), None)


@dataclass
class Conventions:
    """Those that concern one problem."""

    expectation: Expectation

    @cached_property
    def all(self) -> list[Alternative]:
        return list(_alternatives(self.expectation))

    def explainer(self, number: int, actual: Array) -> Explain:
        kept = cache(partial(least_subnormal, self.expectation.outputs[number], actual))
        return partial(self._explain, number, kept)

    def _explain(
        self,
        number: int,
        kept: Callable[[], float | None],
        piece: Piece,
        region: Region,
        positions: Array,
        values: Array,
        grades: Array,
    ) -> Array:
        """Regrades the elements that a convention predicts, and says which convention that is."""
        explained_by = np.full(len(positions), None, object)
        # Among a sound kernel's many roundings, one may look like a convention by chance.
        is_modelled = is_judged_by_model(piece)
        least = Grade.IMPRECISE if is_modelled or piece.stored.codes else Grade.OK
        off = np.flatnonzero(grades > least)
        if not off.size:
            return explained_by
        expected, others = self.expectation.outputs[number], self.all
        right = at(piece.array, positions)
        limit = worst_limit(expected.size)
        if piece.part:  # these elements alone are worked out again
            local = expect(piece.part(positions[off]), self.expectation.options, lazily=True)
            positions = np.cumsum(grades != Grade.OK) - 1
            number, others = expected.number, list(_alternatives(local))
            expected = local.outputs[number]
            region = whole(expected.shape)
        for alternative in others:
            if alternative.flushes:  # a slight error is put down to it only if it left a zero
                chosen = off[(grades[off] != Grade.IMPRECISE) | (widest(values[off]) == 0)]
                # A kernel that keeps a subnormal does not flush larger ones, as a lost tail does.
                if chosen.size and (floor := kept()):
                    is_below = np.abs(widest(right[chosen])) <= floor
                    chosen = chosen[is_below & (widest(values[chosen]) == 0)]
            else:
                chosen = off
            other = alternative.output_like(expected, number) if chosen.size else None
            if other is None:
                continue
            is_flushed = alternative.flushes and not piece.stored.codes
            given = flush_subnormals(values[chosen]) if is_flushed else values[chosen]
            theirs = other.piece(region, NEITHER if piece.part else BOTH)
            there = grade(theirs, positions[chosen], given, limit).grades
            # Flushed inputs may fall on a tie or a kink, where no value is fixed any more.
            most = Grade.WRONG if alternative.flushes else Grade.DIFFERS
            is_predicted = there < np.minimum(grades[chosen], most)
            if is_modelled and alternative.kind != Kind.PROMOTION:  # and is no near miss of either
                ours, its = (
                    distance(at(p.array, positions[chosen]), given) for p in (piece, theirs)
                )
                is_predicted &= (its <= ours / 4) | (there == Grade.DIFFERS)
            predicted = chosen[is_predicted]
            grades[predicted], explained_by[predicted] = Grade.DIFFERS, alternative
            off = np.setdiff1d(off, predicted, assume_unique=True)
        return explained_by


def least_subnormal(expected: ExpectedOutput, actual: Array) -> float | None:
    """Of an output in which they are everyday numbers. In others, only some threads may flush."""
    dtype = dtype_of(actual)
    if dtype not in dtypes.FLOATS or expected.holds_codes or actual.shape != expected.shape:
        return None
    if not (form := dtypes.format_of(dtype)).has_small_range:
        return None
    sizes = (np.abs(widest(np.asarray(actual[region]))) for region in expected.regions)
    least = min(float(np.min(x, where=x > 0, initial=np.inf)) for x in sizes)
    return least if least < form.smallest_normal else None


def with_options(expectation: Expectation, **changes: Any) -> Expectation:
    return expect(expectation.problem, replace(expectation.options, **changes), lazily=True)


def _alternatives(expectation: Expectation) -> Iterator[Alternative]:
    problem, typing = expectation.problem, expectation.typing
    for convention in problem.op.conventions:
        if typing.common not in convention.dtypes:
            continue
        working = convention.works_in and convention.works_in(typing.common, problem.attrs)
        working = working or expectation.options.working
        other = partial(with_options, expectation, working=working, formula=convention.formula)
        yield Alternative(convention.kind, convention.meaning, other)
    if any(dtype_of(array) in dtypes.INEXACT for array in problem.data()):
        meaning = "subnormal numbers are flushed to zero"
        for steps, inputs in ((False, False), (True, True), (False, True), (True, False)):
            flushed = partial(_flushed, expectation, steps, inputs)
            yield Alternative(Kind.SUBNORMAL_FLUSH, meaning, flushed)
    if typing.is_open and typing.working in dtypes.FLOATS and typing.working != "float64":
        in_float64 = partial(with_options, expectation, working="float64")
        yield Alternative(Kind.PROMOTION, "mixed dtypes are promoted to float64", in_float64)
    yield from alternatives_by_rank(expectation)
    given = {dtype_of(array) for array in problem.data()}
    if typing.is_open and len(given) > 1 and not problem.op.is_foreach:
        for dtype in (name for name in dtypes.INEXACT if name in given):
            if any(_is_coarser(dtype, output) for output in expectation.outputs):
                meaning = f"an operand of {dtype} is worked on in that dtype before it is promoted"
                yield Alternative(Kind.PROMOTION, meaning, partial(_partly_in, dtype, expectation))


def alternatives_by_rank(expectation: Expectation) -> Iterator[Alternative]:
    """These show in a whole answer only: elements that are taken out have lost their rank."""
    problem, common = expectation.problem, expectation.typing.common
    ranked = [dtype_of(array) for array in problem.data() if array.ndim]
    if not ranked or not problem.op.elementwise or problem.op.is_foreach:
        return
    narrower, sorts = dtypes.promote(ranked), (dtypes.INTEGERS, dtypes.FLOATS, dtypes.COMPLEX)
    if narrower != common and any(common in sort and narrower in sort for sort in sorts):
        meaning = "a tensor of rank 0 does not widen the other operands"
        cast_first = problem.with_data(lambda x: x if x.ndim else convert(x, narrower))
        yield Alternative(Kind.PROMOTION, meaning, partial(expect, cast_first, lazily=True))
        if narrower in dtypes.INEXACT:
            yield Alternative(
                Kind.PROMOTION, meaning, partial(with_options, expectation, working=narrower)
            )


def _is_coarser(dtype: str, expected: ExpectedOutput) -> bool:
    own = expected.dtype.name
    return (
        own in dtypes.INEXACT
        and dtypes.format_of(dtype).precision < dtypes.format_of(own).precision
    )


def _partly_in(dtype: str, plain: Expectation) -> Expectation:
    """The same answer, with the loose bounds that it would have in a coarser dtype."""
    working = dtypes.complex_of(dtype) if plain.typing.working in dtypes.COMPLEX else dtype
    coarse = with_options(plain, working=working)
    return replace(plain, outputs=list(map(_loosened, plain.outputs, coarse.outputs)))


def _loosened(expected: ExpectedOutput, coarse: ExpectedOutput) -> ExpectedOutput:
    dtype = coarse.dtype.name
    is_alike = dtype in dtypes.INEXACT and coarse.shape == expected.shape
    if not (is_alike and _is_coarser(dtype, expected)):
        return expected

    def piece(region: Region, tracks: Tracks) -> Piece:
        fine, rough = expected.piece(region, tracks), coarse.piece(region, tracks)

        def elements(positions: Array) -> Elements:
            found, wider = fine.elements(positions), rough.elements(positions)
            # Where nothing may be lost in the coarse dtype, as in a copy, nothing may be here.
            last_rounding = np.where(wider.loose(1) > 0, ulp(size_of(found.exact), dtype) / 2, 0)
            # The tight bound stays, so that an answer which is only imprecise does not differ.
            least = np.maximum(found.least, wider.least + last_rounding)
            return replace(found, least=least, deviation=wider.deviation)

        stored = replace(fine.stored, deviation=rough.stored.deviation)
        return replace(fine, stored=stored, elements=elements)

    return replace(expected, piece=piece)


def _flushed(plain: Expectation, steps: bool, inputs: bool) -> Expectation:
    """The expectation with its results flushed, and perhaps its inputs or every step too."""
    data = plain.problem.data()
    is_small = sum(array.size for array in data) <= 1 << 18
    if inputs and is_small and all(flush_subnormals(array) is array for array in data):
        raise Invalid("no input is subnormal")
    other = (
        with_options(plain, flushes_subnormals=steps, flushes_inputs=inputs)
        if steps or inputs
        else plain
    )
    return replace(
        other, outputs=list(map(_flushed_output, other.outputs, plain.outputs, repeat(inputs)))
    )


def _flushed_output(
    expected: ExpectedOutput, plain: ExpectedOutput, any_zero: bool
) -> ExpectedOutput:
    if expected.dtype.name not in dtypes.INEXACT or expected.holds_codes:
        return expected

    def piece(region: Region, tracks: Tracks) -> Piece:
        given = expected.piece(region, tracks)
        array = flush_subnormals(given.array)

        def elements(positions: Array) -> Elements:
            found, flushed = given.elements(positions), at(array, positions)
            # A zero that flushing made may have either sign; one that was there keeps its own.
            made = parts(flushed) == 0
            if not any_zero and plain.shape == expected.shape:
                made &= parts(at(plain.piece(region, tracks).array, positions)) != 0
            latitude = found.latitude | made * np.uint8(Latitude.ANY_SIGN)
            return replace(found, exact=np.where(flushed == 0, 0, found.exact), latitude=latitude)

        return replace(given, stored=replace(given.stored, array=array), elements=elements)

    return replace(expected, piece=piece)
