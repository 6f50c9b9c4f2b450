"""The other readings of a problem that may explain an answer, each worked out when first needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat

import numpy as np

from xref import dtypes
from xref.diff.elements import parts
from xref.errors import Invalid
from xref.numerics.rounding import Array, convert, flush_subnormals, ulp
from xref.oracle import Detail, Expectation, Expected, Reading, expect
from xref.oracle.expect import size_of
from xref.spec import Latitude
from xref.wire import dtype_of


@dataclass
class Alternative:
    kind: str
    meaning: str
    work_out: Callable[[], Expectation]

    @property
    def flushes(self) -> bool:
        return self.kind == "subnormal_flush"

    @cached_property
    def expectation(self) -> Expectation | None:
        try:
            return self.work_out()
        except Invalid:
            return None


def alternatives(expectation: Expectation) -> Iterator[Alternative]:
    problem, typing = expectation.problem, expectation.typing
    for convention in problem.op.conventions:
        if typing.common not in convention.dtypes:
            continue
        working = convention.works_in and convention.works_in(typing.common, problem.attrs)
        reading = Reading(working=working or expectation.working, formula=convention.formula)
        yield Alternative(convention.kind, convention.meaning, partial(expect, problem, reading))
    if any(dtype_of(array) in dtypes.INEXACT for array in problem.data()):
        meaning = "subnormal numbers are flushed to zero"
        for steps, inputs in ((False, False), (True, True), (False, True), (True, False)):
            flushed = partial(_flushed, expectation, steps, inputs)
            yield Alternative("subnormal_flush", meaning, flushed)
    if typing.is_open and typing.working in dtypes.FLOATS and typing.working != "float64":
        in_float64 = partial(expect, problem, Reading(working="float64"))
        yield Alternative("promotion", "mixed dtypes are promoted to float64", in_float64)
    yield from alternatives_by_rank(expectation)
    given = {dtype_of(array) for array in problem.data()}
    if typing.is_open and len(given) > 1 and not problem.op.is_foreach:
        for dtype in (name for name in dtypes.INEXACT if name in given):
            if any(_is_coarser(dtype, output) for output in expectation.outputs):
                meaning = f"an operand of {dtype} is worked on in that dtype before it is promoted"
                yield Alternative("promotion", meaning, partial(_partly_in, dtype, expectation))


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
        yield Alternative("promotion", meaning, partial(expect, cast_first))
        if narrower in dtypes.INEXACT:
            yield Alternative("promotion", meaning, partial(expect, problem, Reading(narrower)))


def _is_coarser(dtype: str, expected: Expected) -> bool:
    own = dtype_of(expected.array)
    return (
        own in dtypes.INEXACT
        and dtypes.format_of(dtype).precision < dtypes.format_of(own).precision
    )


def _partly_in(dtype: str, plain: Expectation) -> Expectation:
    """The same answer, with the loose bounds that it would have in a coarser dtype."""
    working = dtypes.complex_of(dtype) if plain.typing.working in dtypes.COMPLEX else dtype
    coarse = expect(plain.problem, Reading(working=working))
    return replace(plain, outputs=list(map(_loosened, plain.outputs, coarse.outputs)))


def _loosened(expected: Expected, coarse: Expected) -> Expected:
    dtype = dtype_of(coarse.array)
    is_alike = dtype in dtypes.INEXACT and coarse.array.shape == expected.array.shape
    if not (is_alike and _is_coarser(dtype, expected)):
        return expected

    def detail(positions: Array) -> Detail:
        found, loose = expected.detail(positions), coarse.detail(positions).loose
        # Where nothing may be lost in the coarse dtype, as in a copy, nothing may be here.
        last_rounding = np.where(loose > 0, ulp(size_of(found.exact), dtype) / 2, 0)
        # The tight bound stays, so that an answer which is only imprecise is not called different.
        return replace(found, loose=np.maximum(found.loose, loose + last_rounding))

    return replace(expected, detail=detail)


def _flushed(plain: Expectation, steps: bool, inputs: bool) -> Expectation:
    """The expectation with its results flushed, and perhaps its inputs or every step too."""
    problem, expectation = plain.problem, plain
    if inputs:
        problem = problem.with_data(flush_subnormals)
        pairs = zip(problem.data(), plain.problem.data(), strict=True)
        if all(flushed is given for flushed, given in pairs):
            raise Invalid("no input is subnormal")
    if steps or inputs:
        expectation = expect(problem, Reading(plain.working, flushes_subnormals=steps))
    outputs = map(_flushed_output, expectation.outputs, plain.outputs, repeat(inputs))
    return replace(expectation, outputs=list(outputs))


def _flushed_output(expected: Expected, plain: Expected, any_zero: bool) -> Expected:
    if dtype_of(expected.array) not in dtypes.INEXACT:
        return expected
    array = flush_subnormals(expected.array)

    def detail(positions: Array) -> Detail:
        found = expected.detail(positions)
        flushed = array.reshape(-1)[positions]
        # A zero that flushing made may have either sign; one that was there before keeps its own.
        made = parts(flushed) == 0
        if not any_zero and plain.array.shape == array.shape:
            made &= parts(plain.array.reshape(-1)[positions]) != 0
        latitude = found.latitude | made * np.uint8(Latitude.ANY_SIGN)
        return replace(found, exact=np.where(flushed == 0, 0, found.exact), latitude=latitude)

    return replace(expected, array=array, detail=detail)
