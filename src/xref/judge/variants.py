"""The answers that a region would have if a kernel made one mistake, or read the case its way."""

import math
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from xref.base import dtypes
from xref.base.arrays import Array
from xref.numerics.error_model import PRODUCT_PRECISIONS
from xref.numerics.mistakes import OF_ANY_SUM, Cause, Mistake
from xref.oracle import EvalOptions, Expected
from xref.oracle.tiles import Region
from xref.spec.operator import Attrs, Convention
from xref.spec.signature import REQUIRED, Attribute, alternatives_of

Explanation: TypeAlias = Mistake | Convention

# Made by no step. With it an evaluation runs in float64 alone, and lists the mistakes on offer.
_NONE = Mistake(Cause.ATTRIBUTE, "")
_USUAL = {
    "eps": (0.0, 1e-12, 1e-8, 2.0**-23, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2),
    "correction": (0, 1),
    "axis": (0, 1, -1),
    "weight_decay": (0.0,),
}
_OF_FORM = ("dtype", "keepdims", "data_format")


@dataclass(frozen=True)
class Variant:
    explanation: Explanation
    answer: Callable[[Region], Array | None]  # flat, in float64; None if it has another form


def variants(expected: Expected, region: Region, only_subtle: bool) -> Iterator[Variant]:
    """The more particular come first. `region` is run to learn which mistakes are on offer."""
    solver = expected.solver
    problem, plain = solver.problem, replace(solver.options, mistake=_NONE)

    def run(options: EvalOptions, attrs: Attrs | None, where: Region) -> Array | None:
        found = solver.varied(expected.number, where, options, attrs)
        return None if found is None else found[0]

    for convention in problem.op.conventions:
        if convention.formula and not convention.works_in and solver.working in convention.dtypes:
            yield Variant(
                convention, partial(run, replace(plain, formula=convention.formula), None)
            )
    offered: list[Mistake] = []
    if solver.working in dtypes.FLOATS and (found := solver.varied(expected.number, region, plain)):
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
        for value in _other_values(attribute, given):
            sentence = f"It is the answer for {name}={_spelt(value)}, not {_spelt(given)}."
            attrs = {**problem.attrs, name: value}
            yield Variant(Mistake(cause, sentence), partial(run, plain, attrs))
    yield from (variant for mistake, variant in made if mistake.cause in OF_ANY_SUM)


def _other_values(attribute: Attribute, given: Any) -> list[Any]:
    if attribute.name in _OF_FORM:
        return []
    values = [] if attribute.default is REQUIRED else [attribute.default]
    for annotation in alternatives_of(attribute.annotation):
        if annotation is bool:
            values += [False, True]
        elif typing.get_origin(annotation) is typing.Literal:
            values += typing.get_args(annotation)
    values += (given - 1, given + 1) if attribute.name == "step" else _USUAL.get(attribute.name, ())
    return [value for n, value in enumerate(values) if value != given and value not in values[:n]]


def _spelt(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return f'"{value}"' if isinstance(value, str) else str(value)
