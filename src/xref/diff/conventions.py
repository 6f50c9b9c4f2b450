"""The other readings of a problem that may explain an answer, each worked out when first needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat

import numpy as np

from xref import dtypes
from xref.diff.elements import parts
from xref.errors import Invalid
from xref.numerics.rounding import Array, flush_subnormals
from xref.oracle import Detail, Expectation, Expected, Reading, expect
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
