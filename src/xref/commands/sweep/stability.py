"""Failures that come and go: bits that vary between runs, and crashes that do not repeat."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xref.commands.sweep.records import (
    LOST,
)
from xref.commands.sweep.runner import Runner
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Attempt, Comparison, Status, Verdict


def compare_retrying_crashes(
    runner: Runner, cases: Sequence[Case]
) -> Iterator[tuple[Comparison | Exception, list[tuple[str, Attempt]]]]:
    """Each outcome, with the crashes that did not come again."""
    engine, references = runner.engine_and_references(runner.settings.references)
    for case, outcome in zip(cases, engine.compare_each(cases, references), strict=True):
        if not (isinstance(outcome, Comparison) and _lost_a_worker(outcome)):
            yield outcome, []
            continue
        # What ended a worker may be the doing of an earlier case.
        again = next(engine.compare_each([case], references))
        yield again, list(_unrepeated(outcome, again)) if isinstance(again, Comparison) else []


def nondeterminism(runner: Runner, first: Comparison) -> Iterator[tuple[str, Attempt]]:
    """The references whose bits change on a repeat, or with the number of threads."""
    settings = runner.settings
    answered = [name for name, result in first.references.items() if result.fingerprint]
    reruns: list[tuple[Kind, int | None]] = [(Kind.NONDETERMINISTIC, None)] * (settings.repeat - 1)
    reruns += [(Kind.THREAD_COUNT, number) for number in settings.threads[1:]]
    for kind, threads in reruns:
        again = runner.compare(first.case, answered, threads).references if answered else {}
        for name, result in again.items():
            if result.fingerprint != first.references[name].fingerprint:
                answered.remove(name)
                verdict = Verdict(Status.DIFFERS, kind, cause=kind.sentence)
                yield name, Attempt(first.references[name].attempts[0].route, verdict)


def _lost_a_worker(comparison: Comparison) -> bool:
    attempts = (attempt for s in comparison.references.values() for attempt in s.attempts)
    return any(attempt.status in (Status.CRASH, Status.MEMORY) for attempt in attempts)


def _unrepeated(first: Comparison, again: Comparison) -> Iterator[tuple[str, Attempt]]:
    for name, result in first.references.items():
        crash = next((a for a in result.attempts if a.status is Status.CRASH), None)
        if crash and not any(a.status in LOST for a in again.references[name].attempts):
            cause = f"{result.title} died once. An earlier case, or a race, may be the cause."
            verdict = replace(crash.verdict, kind=Kind.INTERMITTENT, cause=cause)
            yield name, replace(crash, verdict=verdict)
