"""Runs the cases of one batch, and counts what failed on each and what was covered."""

from collections.abc import Iterator
from dataclasses import replace

from xref.commands.sweep import records
from xref.commands.sweep.ordinary import is_composed, is_ordinary
from xref.commands.sweep.plan import Batch, cases_of, shape_kind
from xref.commands.sweep.records import LOST, BatchResult, Coverage, first_route_failures
from xref.commands.sweep.runner import Runner
from xref.engine import verdict_cache
from xref.engine.grouping import FindingSet
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Attempt, Comparison, Status, Verdict
from xref.runtime.pool import compile_cache
from xref.spec.sample import Sort


def run_batch(runner: Runner, batch: Batch) -> BatchResult:
    compile_cache.prune_if_due()
    names = [case.name for case in batch.cases or ()]
    with verdict_cache.entries(f"{batch} {names}") as cached:
        return _result_of(runner, batch, cached)


def _result_of(runner: Runner, batch: Batch, cached: verdict_cache.Entries) -> BatchResult:
    total = BatchResult(batch)
    occurrences: FindingSet[records.Occurrence] = FindingSet()
    coverage: dict[tuple[str, str], Coverage] = {}
    generated = cases_of(batch, runner.settings)
    engine, references = runner.engine_and_references(runner.settings.references)
    outcomes = engine.compare_each([made.case for made in generated], references, cached=cached)
    for made, first in zip(generated, outcomes, strict=True):
        # What ended a worker may be the doing of an earlier case.
        is_suspect = isinstance(first, Comparison) and _lost_a_worker(first)
        comparison = next(engine.compare_each([made.case], references)) if is_suspect else first
        if isinstance(comparison, Exception):
            total.add_failure(made.case, comparison)
            continue
        assert isinstance(first, Comparison)
        failures = [*_failures(comparison), *_unrepeated_crashes(first, comparison)]
        failures += [*runner.nondeterminism(comparison), *_missing_functions(comparison)]
        case, is_plain = comparison.case, made.sort is Sort.ORDINARY
        ordinary = is_plain or (comparison.valid and is_ordinary(case))
        total.cases += 1
        total.ordinary += ordinary
        total.keys.ran.append(key := records.case_key(made.case))
        for name, result in comparison.references.items():
            errors = [e for e in result.adapter_errors if not e.lacks_function]
            total.errors += [f"{batch.op}, {name}: {error}" for error in errors[:1]]
            if result.version != runner.versions[name]:
                now = result.version or f"unavailable: {result.message}"
                total.errors.append(f"{batch.op}, {name}: during the sweep it became {now}")
            if not records.is_right(result):
                total.keys.not_right.setdefault(name, []).append(key)
        if comparison.valid:
            _count_coverage(coverage, comparison)
            _note_right_routes(total.keys, key, comparison)
            total.keys.ordinary += [key] * ordinary
        for name, attempt in failures:
            seen = _occurrence(batch, case, name, attempt)
            worst, composed = seen.verdict.get("worst"), is_composed(seen.route)
            ordinary = is_plain or (comparison.valid and is_ordinary(case, worst))
            # An ordinary case makes the better example, however small an extreme one is.
            rank = composed, not ordinary, not is_plain, seen.size
            occurrences.add(seen.finding, seen, rank, ["ordinary"] * ordinary)
            total.keys.showing.setdefault(seen.finding, []).append(key)
            if ordinary:
                total.keys.on_ordinary.setdefault(seen.finding, []).append(key)
            if composed:
                total.keys.composed.setdefault(seen.finding, []).append(key)
    for group in occurrences.values():
        group.example.count, group.example.ordinary = group.count, group.tags["ordinary"]
        total.occurrences.append(group.example)
    total.coverage, total.errors = list(coverage.values()), list(dict.fromkeys(total.errors))
    return total


def _failures(comparison: Comparison) -> Iterator[tuple[str, Attempt]]:
    for name, result in comparison.references.items():
        distinct = {(a.status, a.kind): a for a in reversed(list(first_route_failures(result)))}
        for attempt in distinct.values():
            route = "+".join(dict.fromkeys([result.attempts[0].route, attempt.route]))
            yield name, replace(attempt, route=route)


def _missing_functions(comparison: Comparison) -> Iterator[tuple[str, Attempt]]:
    for name, result in comparison.references.items():
        if error := next((e for e in result.adapter_errors if e.lacks_function), None):
            cause = f"This version of {result.title} lacks a function or an argument."
            verdict = Verdict(Status.UNSUPPORTED, Kind.NO_FUNCTION, error.message, cause)
            yield name, Attempt(error.route, verdict)


def _lost_a_worker(comparison: Comparison) -> bool:
    attempts = (attempt for s in comparison.references.values() for attempt in s.attempts)
    return any(attempt.status in (Status.CRASH, Status.MEMORY) for attempt in attempts)


def _unrepeated_crashes(first: Comparison, again: Comparison) -> Iterator[tuple[str, Attempt]]:
    for name, result in first.references.items():
        crash = next((a for a in result.attempts if a.status is Status.CRASH), None)
        if crash and not any(a.status in LOST for a in again.references[name].attempts):
            cause = f"{result.title} died once. An earlier case, or a race, may be the cause."
            verdict = replace(crash.verdict, kind=Kind.INTERMITTENT, cause=cause)
            yield name, replace(crash, verdict=verdict)


def _occurrence(batch: Batch, case: Case, name: str, attempt: Attempt) -> records.Occurrence:
    status, kind = attempt.status.value, attempt.kind or ""
    finding = records.finding_id(name, status, kind, batch.op, batch.dtype)
    size = sum(tensor.size for tensor in case.tensors())
    facts = attempt.route, case.to_json(), attempt.verdict.to_json(), size
    return records.Occurrence(finding, name, status, kind, *facts)


def _note_right_routes(keys: records.CaseKeys, key: str, comparison: Comparison) -> None:
    usable = {name: result for name, result in comparison.references.items() if result.usable}
    # At a pole or an open point, every answer may differ from the usual one.
    near = (Status.OK, Status.IMPRECISE, Status.DIFFERS)
    attempts = (attempt for result in comparison.references.values() for attempt in result.attempts)
    keys.unanswered += [key] * all(attempt.status not in near for attempt in attempts)
    for name, result in usable.items():
        route = "+".join(dict.fromkeys([result.attempts[0].route, result.attempts[-1].route]))
        counts = keys.right_by.setdefault(name, {})
        counts[route] = counts.get(route, 0) + 1


def _count_coverage(coverage: dict[tuple[str, str], Coverage], comparison: Comparison) -> None:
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
