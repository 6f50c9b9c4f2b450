"""Runs the cases of one batch, and lists what failed on each."""

from collections.abc import Iterator
from dataclasses import replace

from xref.commands.sweep.plan import Batch, cases_of
from xref.commands.sweep.records import (
    BatchResult,
    Coverage,
    Occurrence,
    case_key,
    first_route_failures,
    is_right,
)
from xref.commands.sweep.runner import Runner
from xref.commands.sweep.stability import compare_retrying_crashes, nondeterminism
from xref.commands.sweep.tally import count_coverage, count_occurrence, occurrences_in
from xref.engine.grouping import FindingSet
from xref.records.kinds import Kind
from xref.records.result import Attempt, Comparison, Status, Verdict
from xref.runtime.pool import compile_cache
from xref.spec.sample import Sort


def run_batch(runner: Runner, batch: Batch) -> BatchResult:
    compile_cache.prune_if_due()
    total = BatchResult(batch)
    occurrences: FindingSet[Occurrence] = FindingSet()
    coverage: dict[tuple[str, str], Coverage] = {}
    generated = cases_of(batch, runner.settings)
    compared = compare_retrying_crashes(runner, [made.case for made in generated])
    for made, (comparison, crashes) in zip(generated, compared, strict=True):
        if isinstance(comparison, Exception):
            total.errors.append(f"{batch.op}, {made.case.name}: {comparison!r}")
            continue
        failures = [*_failures(comparison), *crashes, *nondeterminism(runner, comparison)]
        failures += _missing_functions(comparison)
        ordinary = made.sort is Sort.ORDINARY
        total.cases += 1
        total.ordinary += ordinary
        total.keys.ran.append(key := case_key(made.case))
        for name, result in comparison.references.items():
            errors = [e for e in result.adapter_errors if not e.lacks_function]
            total.errors += [f"{batch.op}, {name}: {error}" for error in errors[:1]]
            if result.version != runner.versions[name]:
                now = result.version or f"unavailable: {result.message}"
                total.errors.append(f"{batch.op}, {name}: during the sweep it became {now}")
            if not is_right(result):
                total.keys.not_right.setdefault(name, []).append(key)
        count_coverage(coverage, comparison)
        for name, attempt in failures:
            finding = count_occurrence(occurrences, batch, comparison.case, name, attempt, ordinary)
            total.keys.showing.setdefault(finding, []).append(key)
    total.occurrences, total.coverage = occurrences_in(occurrences), list(coverage.values())
    total.errors = list(dict.fromkeys(total.errors))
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
