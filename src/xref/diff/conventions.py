"""The other readings of a problem that may explain an answer, each worked out when first needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from xref import dtypes
from xref.errors import Invalid
from xref.numerics.rounding import Array, flush_subnormals
from xref.oracle import Detail, Expectation, Expected, Reading, expect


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
        reading = Reading(working=working or None, formula=convention.formula)
        yield Alternative(convention.kind, convention.meaning, partial(expect, problem, reading))
    if any(array.dtype.name in dtypes.INEXACT for array in problem.data()):
        meaning = "subnormal numbers are flushed to zero"
        every_step = Reading(flushes_subnormals=True)

        def flushed(reading: Reading | None, inputs: bool) -> Expectation:
            if inputs:
                return _flushed(expect(problem.with_data(flush_subnormals), reading))
            return _flushed(expect(problem, reading) if reading else expectation)

        for steps, inputs in ((None, False), (every_step, True), (None, True), (every_step, False)):
            yield Alternative("subnormal_flush", meaning, partial(flushed, steps, inputs))
    if typing.is_open and typing.working in dtypes.FLOATS and typing.working != "float64":
        in_float64 = partial(expect, problem, Reading(working="float64"))
        yield Alternative("promotion", "mixed dtypes are promoted to float64", in_float64)


def _flushed(expectation: Expectation) -> Expectation:
    return replace(expectation, outputs=[_flushed_output(out) for out in expectation.outputs])


def _flushed_output(expected: Expected) -> Expected:
    if expected.array.dtype.name not in dtypes.INEXACT:
        return expected
    array = flush_subnormals(expected.array)

    def detail(positions: Array) -> Detail:
        plain = expected.detail(positions)
        zero = array.reshape(-1)[positions] == 0
        return replace(plain, exact=np.where(zero, 0, plain.exact))

    return replace(expected, array=array, detail=detail, signed_zero=False)
