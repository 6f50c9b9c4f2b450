"""One way in which a reference fails, and the smallest case that shows it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from typing_extensions import Self

from xref.adapter import Reference
from xref.commands.sweep.ordinary import is_composed, is_ordinary
from xref.commands.sweep.records import Occurrence, first_route_failures
from xref.engine import Engine, checked, materialise
from xref.engine.function_case import FunctionCall
from xref.engine.shrink import shrink
from xref.engine.simpler import cropped, new_sizes, simpler_cases, spelled_out
from xref.engine.simpler_graphs import single_steps
from xref.engine.task import Task
from xref.errors import XrefError
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Attempt, Comparison, Status


@dataclass(frozen=True)
class Shown:
    result: Comparison
    attempt: Attempt


@dataclass(frozen=True)
class FailurePredicate:
    engine: Engine
    reference: Reference
    status: Status
    kind: str | None
    # What a smaller case must have in common with the one that a sweep found.
    composed: bool | None = None
    ordinary: bool = False

    @classmethod
    def like(cls, engine: Engine, reference: Reference, seen: Occurrence) -> Self:
        case, worst = Case.from_json(seen.case), seen.verdict.get("worst")
        ordinary = is_ordinary(case, worst) and is_ordinary(spelled_out(checked(case)), worst)
        status = Status(seen.status)
        return cls(engine, reference, status, seen.kind, is_composed(seen.route), ordinary)

    def shown_by(self, case: Case) -> Shown | None:
        result = self.engine.compare(case, [self.reference], workarounds=False)
        own = result.references[self.reference.name]
        for attempt in first_route_failures(own):
            worst = attempt.verdict.to_json().get("worst")
            if (
                (attempt.status, attempt.kind) == (self.status, self.kind)
                and self.composed in (None, is_composed(own.attempts[0].route))
                and (not self.ordinary or is_ordinary(result.case, worst))
            ):
                return Shown(result, attempt)
        return None

    def in_one_step(self, shown: Shown, most_runs: int) -> Shown | None:
        """The first step of a graph that fails by itself, where it may get a better diagnosis."""
        for case in islice(single_steps(shown.result.case), most_runs):
            with suppress(XrefError):
                result = self.engine.compare(case, [self.reference], workarounds=False)
                for attempt in first_route_failures(result.references[self.reference.name]):
                    is_alike = self.kind in (attempt.kind, Kind.WRONG_VALUE)
                    if result.valid and attempt.status is self.status and is_alike:
                        return Shown(result, attempt)
        return None

    def retraced(self, call: FunctionCall, shown: Shown, most_runs: int) -> Shown:
        """On smaller arguments, for each of which the function is traced again."""

        def moves(call: FunctionCall, known: Shown) -> Iterator[FunctionCall]:
            for sizes in new_sizes(call.arguments):
                yield replace(call, arguments=tuple(cropped(x, sizes) for x in call.arguments))

        def shown_by(call: FunctionCall) -> Shown | None:
            with suppress(XrefError):
                again = self.shown_by(call.with_valid_indices().case())
                return again if again and again.result.valid == shown.result.valid else None
            return None

        return shrink(call, shown, moves, shown_by, most_runs, key=lambda c: c.arguments)[1]

    def shrunk(self, shown: Shown, most_runs: int) -> Shown:
        def moves(case: Case, known: Shown) -> Iterator[Case]:
            return simpler_cases(known.result.case, known.attempt.verdict.worst)

        def is_as_valid(case: Case) -> bool:
            with suppress(XrefError):
                return Task.of(materialise(checked(case))).is_valid == shown.result.valid
            return False

        case = shown.result.case
        return shrink(case, shown, moves, self.shown_by, most_runs, admits=is_as_valid)[1]
