"""The smallest case with the same failure. Every step is run, since size changes results."""

from dataclasses import dataclass

from xref.adapter import Reference
from xref.commands.sweep.records import first_route_failures
from xref.engine import Engine, checked, materialise
from xref.engine.simpler import simpler_cases
from xref.errors import Invalid, XrefError
from xref.oracle import expect
from xref.records.case import Case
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

    def shown_by(self, case: Case) -> Shown | None:
        result = self.engine.compare(case, [self.reference], workarounds=False)
        for attempt in first_route_failures(result.references[self.reference.name]):
            if (attempt.status, attempt.kind) == (self.status, self.kind):
                return Shown(result, attempt)
        return None


def shrink(failure: FailurePredicate, shown: Shown, most_runs: int) -> Shown:
    tried = {repr(shown.result.case)}
    while True:
        for candidate in simpler_cases(shown.result.case, shown.attempt.verdict.worst):
            if repr(candidate) in tried:
                continue
            tried.add(repr(candidate))
            if _validity(candidate) is not shown.result.valid:
                continue
            if most_runs == 0:
                return shown
            most_runs -= 1
            if smaller := failure.shown_by(candidate):
                shown = smaller
                break
        else:
            return shown


def _validity(case: Case) -> bool | None:
    try:
        expect(materialise(checked(case)))
    except Invalid:
        return False
    except XrefError:
        return None
    return True
