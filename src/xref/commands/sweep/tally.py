"""Adds one case to its batch's counts: of the findings that it shows, and of coverage."""

from dataclasses import replace

from xref.commands.sweep.plan import Batch, shape_kind
from xref.commands.sweep.records import (
    LOST,
    Coverage,
    Occurrence,
    finding_id,
    first_route_failures,
)
from xref.engine.grouping import FindingSet
from xref.records.case import Case
from xref.records.result import Attempt, Comparison, Status
from xref.spec.sample import Sort


def count_occurrence(
    occurrences: FindingSet[Occurrence],
    batch: Batch,
    case: Case,
    name: str,
    attempt: Attempt,
    ordinary: bool,
) -> str:
    status, kind = attempt.status.value, attempt.kind or ""
    finding = finding_id(name, status, kind, batch.op, batch.dtype)
    size = sum(tensor.size for tensor in case.tensors())
    facts = attempt.route, case.to_json(), attempt.verdict.to_json(), size
    # An ordinary case makes the better example, however small an extreme one is.
    rank, tags = (not ordinary, size), [Sort.ORDINARY.name] * ordinary
    occurrences.add(finding, Occurrence(finding, name, status, kind, *facts), rank, tags)
    return finding


def occurrences_in(groups: FindingSet[Occurrence]) -> list[Occurrence]:
    return [
        replace(group.example, count=group.count, ordinary=group.tags[Sort.ORDINARY.name])
        for group in groups.values()
    ]


def count_coverage(coverage: dict[tuple[str, str], Coverage], comparison: Comparison) -> None:
    if not comparison.valid:
        return
    kind = shape_kind(comparison.case)
    everyone = list(comparison.references.values())
    for name, results in [("", everyone), *((n, [r]) for n, r in comparison.references.items())]:
        counts = coverage.setdefault((name, kind), Coverage(name, kind))
        counts.cases += 1
        counts.ok += any(result.status is Status.OK for result in results)
        counts.usable += any(result.usable for result in results)
        counts.missing += not any(result.attempts for result in results)
        counts.wrong += all(
            any(a.status in (Status.WRONG, *LOST) for a in first_route_failures(r)) for r in results
        )
