"""The answers that a region would have if a kernel made one mistake, or read the case its way."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.errors import Invalid
from xref.numerics.arithmetic import Trace
from xref.numerics.error_model import PRODUCT_PRECISIONS
from xref.numerics.mistakes import OF_ANY_SUM, Cause, Mistake
from xref.numerics.rounding import convert, rounded, widest
from xref.oracle import EvalOptions, ExpectedOutput
from xref.oracle.evaluate import (
    NEITHER,
    VARIANCE,
    Evaluated,
    MakePart,
    evaluate_parts,
    itself,
    widened,
)
from xref.oracle.out_dtype import operand_dtype
from xref.oracle.piece import elements_of
from xref.oracle.tiles import Cutter, Region, shape_of, whole
from xref.spec.operator import Attrs, Convention
from xref.spec.problem import Problem

Explanation: TypeAlias = Mistake | Convention
# An answer, and the mistakes that its steps offer.
_Rerun: TypeAlias = tuple[Array, list[Mistake]]

# Made by no step. With it an evaluation runs in float64 alone, and lists the mistakes on offer.
_NONE = Mistake(Cause.ATTRIBUTE, "")


@dataclass(frozen=True)
class Variant:
    explanation: Explanation
    answer: Callable[[Region], Array | None]  # flat, in float64; None if it has another form


def variants(expected: ExpectedOutput, region: Region, only_subtle: bool) -> Iterator[Variant]:
    """The more particular come first. `region` is run to learn which mistakes are on offer."""
    solver = expected.solver
    problem, plain = solver.problem, replace(solver.options, mistake=_NONE)
    reruns = _Reruns(expected)

    def run(options: EvalOptions, attrs: Attrs | None, region: Region) -> Array | None:
        """float64 alone may break a tie as a kernel does, which is no doing of the variant's."""
        answer = reruns.answer(options, attrs, region)
        if answer is None or (unchanged := reruns.answer(plain, None, region)) is None:
            return answer
        return None if np.array_equal(answer, unchanged, equal_nan=True) else answer

    for convention in problem.op.conventions:
        if convention.formula and not convention.works_in and solver.working in convention.dtypes:
            yield Variant(
                convention, partial(run, replace(plain, formula=convention.formula), None)
            )
    if narrow := operand_dtype(problem, solver.working):
        sentence = f"The result is rounded to {narrow} before it becomes {expected.dtype.name}."

        def narrowed(region: Region) -> Array:
            return rounded(widest(expected.piece(region, VARIANCE).unrounded), narrow).reshape(-1)

        yield Variant(Mistake(Cause.NARROW_RESULT, sentence), narrowed)
    offered: list[Mistake] = []
    if solver.working in dtypes.FLOATS and (found := reruns.run(plain, None, region)):
        accepted = PRODUCT_PRECISIONS.get(plain.precision or "", math.inf)
        offered = [m for m in found[1] if PRODUCT_PRECISIONS.get(m.cause, 0) < accepted]
    made = [
        (mistake, Variant(mistake, partial(run, replace(plain, mistake=mistake), None)))
        for mistake in offered
        if mistake.is_subtle or not only_subtle
    ]
    yield from (variant for mistake, variant in made if mistake.cause not in OF_ANY_SUM)
    for name, attribute in problem.op.signature.attributes.items():
        given, cause = problem.attrs[name], Cause.EPSILON if name == "eps" else Cause.ATTRIBUTE
        for value, change in attribute.changes_from(given):
            sentence = f"It is the answer for {change}."
            attrs = {**problem.attrs, name: value}
            yield Variant(Mistake(cause, sentence), partial(run, plain, attrs))
    yield from (variant for mistake, variant in made if mistake.cause in OF_ANY_SUM)


def with_mistake(expected: ExpectedOutput, region: Region, mistake: Mistake) -> Array | None:
    """The answer before its last rounding, flat."""
    try:
        found = _Reruns(expected).evaluated(
            replace(expected.solver.options, mistake=mistake), None, region
        )
    except Invalid:
        return None
    return None if found is None else found.exact.reshape(-1)


class _Reruns:
    """Works out regions of one output again, with other options or attributes."""

    def __init__(self, expected: ExpectedOutput) -> None:
        self._expected, self._solver = expected, expected.solver
        self._widened: dict[str, Problem] = {}  # by region, as many variants are run on one

    def answer(self, options: EvalOptions, attrs: Attrs | None, region: Region) -> Array | None:
        found = self.run(options, attrs, region)
        return None if found is None else found[0]

    def run(self, options: EvalOptions, attrs: Attrs | None, region: Region) -> _Rerun | None:
        """None if the answer has another form, or there is none."""
        solver = self._solver
        key = solver.key, self._expected.number, repr(region), options, repr(attrs)
        kept: list[_Rerun | None] | None = solver.memory.get(key)
        if kept is None:
            try:
                kept = [self._run(options, attrs, region)]
            except (Invalid, IndexError):
                kept = [None]
            solver.memory.keep(key, kept, kept[0][0].nbytes if kept[0] else 0)
        return kept[0]

    def _run(self, options: EvalOptions, attrs: Attrs | None, region: Region) -> _Rerun | None:
        if (found := self.evaluated(options, attrs, region)) is None:
            return None
        offered = _offered(found.trace) if options.mistake is _NONE else []
        return widest(convert(found.exact, found.dtype)).reshape(-1), offered

    def evaluated(
        self, options: EvalOptions, attrs: Attrs | None, region: Region
    ) -> Evaluated | None:
        expected, solver = self._expected, self._solver
        problem = solver.problem if attrs is None else replace(solver.problem, attrs=attrs)
        part: MakePart = partial(itself, problem)
        if is_cut := region != whole(expected.shape):
            own = solver.grid.cutter
            cutter = own if attrs is None else Cutter.of(problem)
            labels = cutter and cutter.tiling.of_output(expected.number)
            if not cutter or (labels, cutter.lengths) != (expected.grid.labels, own.lengths):
                return None
            part = partial(cutter.cut, expected.grid.spans(region))
        if attrs is None and not (is_cut and problem.op.is_backward):
            if repr(region) not in self._widened:
                self._widened[repr(region)] = widened(part()[0], solver.working)
            part = partial(itself, self._widened[repr(region)])
        shape = shape_of(region)
        if problem.op.elementwise:
            problem = elements_of(part()[0], shape, slice(None))
            part, shape = partial(itself, problem), (math.prod(shape),)
        (found,) = evaluate_parts(
            problem, [part], solver.working, options, NEITHER, [expected.number]
        )
        return found if (found.exact.shape, found.dtype) == (shape, expected.dtype.name) else None


def _offered(trace: Trace) -> list[Mistake]:
    offered = [*dict.fromkeys(chain.from_iterable(trace.offers))]
    if not (trace.has_products and trace.has_library_calls):
        return offered
    # Among so many other roundings, a total's are not recognised unless they stand out.
    return [replace(m, is_subtle=False) if m.cause is Cause.NARROW_TOTAL else m for m in offered]
