"""The work of a sweep, done on one set of workers. A process has one such lane."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import RLock

from xref.adapter import Reference
from xref.engine import Engine
from xref.engine.machine import describe_machine
from xref.engine.survey import greetings
from xref.model.case import Case
from xref.model.result import Attempt, Comparison, Status, Verdict
from xref.pool import Limits, references_named
from xref.spec.sample import Sort
from xref.sweep.plan import Settings, Unit, cases_of, shape_kind
from xref.sweep.records import (
    Coverage,
    FollowUp,
    Json,
    Sighting,
    UnitResult,
    finding_id,
    telling_attempts,
)
from xref.sweep.script import script_for
from xref.sweep.shrink import Failure, shrink

_LOST = (Status.CRASH, Status.TIMEOUT, Status.MEMORY)
_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PJRT_NPROC",
    "TF_NUM_INTRAOP_THREADS",
)
_UNSTEADY = {
    "nondeterministic": "The same case gives other bits when it is run again.",
    "thread_count": "The bits of the result change with the number of threads.",
}
_SHRINK_STEPS = 24
_ONE_JOB = RLock()  # a Dask worker may have several threads
_current: dict[tuple[Settings, Limits], "Lane"] = {}


class Lane:
    def __init__(self, settings: Settings, limits: Limits) -> None:
        self._settings, self._limits = settings, limits
        self._engines: dict[int | None, Engine] = {}
        self._follows_up = False
        for name in _THREAD_VARIABLES if settings.threads else ():
            os.environ.pop(name, None)  # it would overrule the count that is asked for

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].close()

    def environment(self) -> Json:
        settings = self._settings
        found = greetings(*self._engine_and_references(settings.references, *settings.threads[:1]))
        return {**describe_machine(), "references": found}

    def run(self, unit: Unit) -> UnitResult:
        self._follows_up = False
        result = UnitResult(unit)
        sightings: dict[str, Sighting] = {}
        coverage: dict[tuple[str, str], Coverage] = {}
        for made in cases_of(unit, self._settings):
            try:
                comparison = self._compare(made.case, self._settings.references)
                failures = [*_failures(comparison), *self._unsteady(comparison)]
            except Exception as error:  # one case must not cost the night
                result.errors.append(f"{unit.op}, {made.case.name}: {error!r}")
                continue
            ordinary = made.sort is Sort.ORDINARY
            result.cases += 1
            result.ordinary += ordinary
            for name, standing in comparison.references.items():
                result.errors += [f"{unit.op}, {name}: {e}" for e in standing.adapter_errors[:1]]
            _cover(coverage, comparison)
            for name, attempt in failures:
                _sight(sightings, unit, comparison.case, name, attempt, ordinary)
        result.sightings, result.coverage = list(sightings.values()), list(coverage.values())
        result.errors = list(dict.fromkeys(result.errors))
        return result

    def follow_up(self, sighting: Sighting, shrinking: bool) -> FollowUp:
        """Runs a sighting again, in workers that have taken no part in the sweep itself."""
        if not self._follows_up:
            self.close()
            self._follows_up = True
        case, name = Case.from_json(sighting.case), sighting.reference
        if sighting.kind in _UNSTEADY:
            again = self._unsteady(self._compare(case, [name]))
            found = any(attempt.kind == sighting.kind for _, attempt in again)
            return FollowUp(found, sighting.case, sighting.verdict)
        engine, (reference,) = self._engine_and_references([name], *self._settings.threads[:1])
        failure = Failure(engine, reference, Status(sighting.status), sighting.kind)
        shown = failure.shown_by(case)
        if shown is None:
            return FollowUp(False, sighting.case, sighting.verdict)
        if shrinking:
            # Each step of a crash costs a new worker.
            shown = shrink(failure, shown, 4 if failure.status in _LOST else _SHRINK_STEPS)
        script = script_for(engine, reference, shown.result, shown.attempt)
        return FollowUp(True, shown.result.case.to_json(), shown.attempt.verdict.to_json(), script)

    def _compare(self, case: Case, names: Sequence[str], threads: int | None = None) -> Comparison:
        counts = [threads] if threads else self._settings.threads[:1]
        engine, references = self._engine_and_references(names, *counts)
        result = engine.compare(case, references)
        standings = result.references.values()
        if any(attempt.status in _LOST for s in standings for attempt in s.attempts):
            return engine.compare(case, references)  # what killed the worker may not be the case
        return result

    def _unsteady(self, first: Comparison) -> Iterator[tuple[str, Attempt]]:
        answered = [name for name, standing in first.references.items() if standing.fingerprint]
        trials: list[tuple[str, int | None]] = [("nondeterministic", None)] * (
            self._settings.repeat - 1
        )
        trials += [("thread_count", count) for count in self._settings.threads[1:]]
        for kind, threads in trials:
            again = self._compare(first.case, answered, threads).references if answered else {}
            for name, standing in again.items():
                if standing.fingerprint != first.references[name].fingerprint:
                    answered.remove(name)
                    verdict = Verdict(Status.DIFFERS, kind, cause=_UNSTEADY[kind])
                    yield name, Attempt(first.references[name].attempts[0].route, verdict)

    def _engine_and_references(
        self, names: Sequence[str], threads: int | None = None
    ) -> tuple[Engine, list[Reference]]:
        counts = dict.fromkeys(_THREAD_VARIABLES, str(threads)) if threads else {}
        references = [
            replace(r, environment={**r.environment, **counts}) for r in references_named(names)
        ]
        if threads not in self._engines:
            self._engines[threads] = Engine(self._limits)
        return self._engines[threads], references


def _failures(comparison: Comparison) -> Iterator[tuple[str, Attempt]]:
    for name, standing in comparison.references.items():
        distinct = {(a.status, a.kind): a for a in reversed(list(telling_attempts(standing)))}
        yield from ((name, attempt) for attempt in distinct.values())


def _sight(
    sightings: dict[str, Sighting],
    unit: Unit,
    case: Case,
    name: str,
    attempt: Attempt,
    ordinary: bool,
) -> None:
    status, kind = attempt.status.value, attempt.kind or ""
    finding = finding_id(name, status, kind, unit.op, unit.dtype)
    size = sum(tensor.size for tensor in case.tensors())
    known = sightings.get(finding)
    # An ordinary case makes the better example, however small an extreme one is.
    if known is None or (not ordinary, size) < (not known.ordinary, known.size):
        example = Sighting(
            finding,
            name,
            status,
            kind,
            attempt.route,
            case.to_json(),
            attempt.verdict.to_json(),
            size,
        )
        known = replace(example, count=known.count, ordinary=known.ordinary) if known else example
        sightings[finding] = known
    known.count += 1
    known.ordinary += ordinary


def _cover(coverage: dict[tuple[str, str], Coverage], comparison: Comparison) -> None:
    if not comparison.valid:
        return
    kind = shape_kind(comparison.case)
    everyone = list(comparison.references.values())
    for name, standings in [("", everyone), *((n, [s]) for n, s in comparison.references.items())]:
        counts = coverage.setdefault((name, kind), Coverage(name, kind))
        counts.cases += 1
        counts.ok += any(standing.status is Status.OK for standing in standings)
        counts.usable += any(standing.usable for standing in standings)
        counts.missing += not any(standing.attempts for standing in standings)
        counts.wrong += all(
            any(a.status in (Status.WRONG, *_LOST) for a in telling_attempts(s)) for s in standings
        )


def _lane(settings: Settings, limits: Limits) -> Lane:
    if (settings, limits) not in _current:
        close_lane()
        _current[settings, limits] = Lane(settings, limits)
    return _current[settings, limits]


def environment(settings: Settings, limits: Limits) -> Json:
    with _ONE_JOB:
        return _lane(settings, limits).environment()


def run_unit(settings: Settings, limits: Limits, unit: Unit) -> UnitResult:
    with _ONE_JOB:
        return _lane(settings, limits).run(unit)


def follow_up(settings: Settings, limits: Limits, sighting: Sighting, shrinking: bool) -> FollowUp:
    with _ONE_JOB:
        return _lane(settings, limits).follow_up(sighting, shrinking)


def close_lane() -> None:
    with _ONE_JOB:
        while _current:
            _current.popitem()[1].close()
