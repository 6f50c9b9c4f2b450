"""The work of a sweep, done on one set of workers. A process has one such lane."""

import re
import socket
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from threading import RLock

from xref.adapter import Reference
from xref.base import config
from xref.base.config import Config
from xref.commands.sweep.environment import difference
from xref.commands.sweep.plan import Settings, Unit, cases_of, shape_kind
from xref.commands.sweep.records import (
    Coverage,
    FollowUp,
    Json,
    Sighting,
    UnitResult,
    case_key,
    finding_id,
    is_right,
    telling_attempts,
)
from xref.commands.sweep.script import script_for
from xref.commands.sweep.shrink import Failure, Shown, shrink
from xref.engine import Engine
from xref.engine.machine import describe_machine
from xref.engine.survey import greetings
from xref.engine.user_files import UserFiles, digest_of
from xref.errors import XrefError
from xref.ops import catalogue
from xref.records.case import Case
from xref.records.kinds import UNSTEADY, Kind
from xref.records.result import Attempt, Comparison, Status, Verdict
from xref.runtime import plugins
from xref.runtime.pool import Limits, UnattendedWorker, compile_cache, references_named
from xref.runtime.warm.files import watch_user_code
from xref.spec.sample import Sort

_LOST = (Status.CRASH, Status.TIMEOUT, Status.MEMORY)
_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PJRT_NPROC",
    "TF_NUM_INTRAOP_THREADS",
)
_LACKS = re.compile(r"(module|type object) '[\w.]+' has no attribute|unexpected keyword argument")
_SHRINK_STEPS = 24
_SLOW_STEPS = 2
_ONE_JOB = RLock()  # a Dask worker may have several threads
_current: list["Lane"] = []


@dataclass(frozen=True)
class Setup:
    """All that a lane needs, which may be on another machine."""

    settings: Settings
    limits: Limits
    config: Config
    # A Dask worker may still have the lane of a sweep that was killed.
    sweep: uuid.UUID = field(default_factory=uuid.uuid4)
    environment: Json | None = field(default=None, compare=False)  # what every lane must match


@dataclass(frozen=True)
class Confirmation:
    sighting: Sighting
    may_shrink: bool
    is_grave: bool
    shrunk_before: Json | None = None  # by an earlier run


class Lane:
    def __init__(self, setup: Setup) -> None:
        config.activate(setup.config)
        self.setup, self._settings = setup, setup.settings
        self._engines: dict[int | None, Engine] = {}
        self._files = UserFiles()
        self._has_listed_all = False
        self._versions: dict[str, str | None] = {}
        if setup.config.plugins:
            watch_user_code()

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].close()

    def environment(self) -> Json:
        found = greetings(*self._engine_and_references(self._settings.references))
        catalogue.operators()  # loads the plugins' operators, or says why not
        return {
            **describe_machine(),
            "references": found,
            "timeout": self.setup.limits.seconds,
            "plugins": {file.name: _as_loaded(file) for file in self.setup.config.plugins},
            "plugin_errors": sorted(set(plugins.warnings)),
        }

    def check(self, expected: Json) -> None:
        if self._versions:
            return
        if other := difference(expected, self.environment()):
            raise XrefError(f"a worker of this sweep, on {socket.gethostname()}, has {other}")
        self._versions = {name: found["version"] for name, found in expected["references"].items()}

    def new_user_files(self) -> dict[str, str]:
        """The user's code may load a library or read a file at any call."""
        is_first, self._has_listed_all = not self._has_listed_all, True
        workers = [w for engine in self._engines.values() for w in engine.workers]
        with_host = bool(self.setup.config.plugins)
        return self._files.new_digests(
            (w for w in workers if is_first or w.user_modules), with_host
        )

    def run(self, unit: Unit) -> UnitResult:
        compile_cache.prune_if_due()
        result = UnitResult(unit)
        sightings: dict[str, Sighting] = {}
        coverage: dict[tuple[str, str], Coverage] = {}
        generated = cases_of(unit, self._settings)
        compared = self._compare_each([made.case for made in generated], self._settings.references)
        for made, (comparison, crashes) in zip(generated, compared, strict=True):
            if isinstance(comparison, Exception):
                result.errors.append(f"{unit.op}, {made.case.name}: {comparison!r}")
                continue
            failures = [*_failures(comparison), *crashes, *self._unsteady(comparison)]
            failures += self._lacking(comparison).items()
            ordinary = made.sort is Sort.ORDINARY
            result.cases += 1
            result.ordinary += ordinary
            result.keys.ran.append(key := case_key(made.case))
            for name, standing in comparison.references.items():
                errors = [e for e in standing.adapter_errors if not self._is_a_lack(name, e)]
                result.errors += [f"{unit.op}, {name}: {error}" for error in errors[:1]]
                if standing.version != self._versions[name]:
                    now = standing.version or f"unavailable: {standing.message}"
                    result.errors.append(f"{unit.op}, {name}: during the sweep it became {now}")
                if not is_right(standing):
                    result.keys.not_right.setdefault(name, []).append(key)
            _cover(coverage, comparison)
            for name, attempt in failures:
                finding = _sight(sightings, unit, comparison.case, name, attempt, ordinary)
                result.keys.showing.setdefault(finding, []).append(key)
        result.sightings, result.coverage = list(sightings.values()), list(coverage.values())
        result.errors = list(dict.fromkeys(result.errors))
        return result

    def follow_up(self, job: Confirmation) -> FollowUp | None:
        """Runs a sighting again, in a worker that has computed nothing else. None if it cannot."""
        sighting = job.sighting
        case, name = Case.from_json(sighting.case), sighting.reference
        for worker in (worker for engine in self._engines.values() for worker in engine.workers):
            if worker.reference.name == name:
                worker.start_afresh()
        if sighting.kind in UNSTEADY:
            again = self._unsteady(self._compare(case, [name]))
            found = any(attempt.kind == sighting.kind for _, attempt in again)
            return FollowUp(found, sighting.case, sighting.verdict)
        if sighting.kind in (Kind.NO_FUNCTION, Kind.INTERMITTENT):
            return None  # another worker has been tried, or could not differ
        engine, (reference,) = self._engine_and_references([name])
        failure = Failure(engine, reference, Status(sighting.status), sighting.kind)
        smallest = _shown_again(failure, job.shrunk_before) if job.shrunk_before else None
        shown = smallest or failure.shown_by(case)
        if shown is None:
            standing = engine.compare(case, [reference], workarounds=False).references[name]
            has_run = standing.attempts and not standing.adapter_errors
            return FollowUp(False, sighting.case, sighting.verdict) if has_run else None
        if job.may_shrink and not smallest:
            is_slow = failure.status in (Status.TIMEOUT, Status.MEMORY)
            is_slow |= reference.compiles_each_shape and not job.is_grave
            shown = shrink(failure, shown, _SLOW_STEPS if is_slow else _SHRINK_STEPS)
        script = script_for(engine, reference, shown.result, shown.attempt)
        verdict, is_shrunk = shown.attempt.verdict.to_json(), bool(smallest) or job.may_shrink
        return FollowUp(True, shown.result.case.to_json(), verdict, script, is_shrunk)

    def _compare_each(
        self, cases: Sequence[Case], names: Sequence[str]
    ) -> Iterator[tuple[Comparison | Exception, list[tuple[str, Attempt]]]]:
        """Each outcome, with the crashes that did not come again."""
        engine, references = self._engine_and_references(names)
        for case, outcome in zip(cases, engine.compare_each(cases, references), strict=True):
            if not (isinstance(outcome, Comparison) and _lost_a_worker(outcome)):
                yield outcome, []
                continue
            # What ended a worker may be the doing of an earlier case.
            again = next(engine.compare_each([case], references))
            yield again, list(_unrepeated(outcome, again)) if isinstance(again, Comparison) else []

    def _compare(self, case: Case, names: Sequence[str], threads: int | None = None) -> Comparison:
        engine, references = self._engine_and_references(names, threads)
        return engine.compare(case, references)

    def _is_a_lack(self, name: str, error: str) -> bool:
        """xref's own routes fit the tested versions, so this one lacks what they call."""
        (reference,) = references_named([name])
        return reference.is_built_in and not reference.more_routes and bool(_LACKS.search(error))

    def _lacking(self, comparison: Comparison) -> dict[str, Attempt]:
        found = {}
        for name, standing in comparison.references.items():
            if error := next(
                (e for e in standing.adapter_errors if self._is_a_lack(name, e)), None
            ):
                route, _, message = error.partition(": ")
                cause = f"This version of {standing.title} lacks a function or an argument."
                found[name] = Attempt(
                    route, Verdict(Status.UNSUPPORTED, Kind.NO_FUNCTION, message, cause)
                )
        return found

    def _unsteady(self, first: Comparison) -> Iterator[tuple[str, Attempt]]:
        answered = [name for name, standing in first.references.items() if standing.fingerprint]
        trials: list[tuple[Kind, int | None]] = [(Kind.NONDETERMINISTIC, None)] * (
            self._settings.repeat - 1
        )
        trials += [(Kind.THREAD_COUNT, number) for number in self._settings.threads[1:]]
        for kind, threads in trials:
            again = self._compare(first.case, answered, threads).references if answered else {}
            for name, standing in again.items():
                if standing.fingerprint != first.references[name].fingerprint:
                    answered.remove(name)
                    verdict = Verdict(Status.DIFFERS, kind, cause=kind.sentence)
                    yield name, Attempt(first.references[name].attempts[0].route, verdict)

    def _engine_and_references(
        self, names: Sequence[str], threads: int | None = None
    ) -> tuple[Engine, list[Reference]]:
        threads = threads or next(iter(self._settings.threads), None)
        counts = dict.fromkeys(_THREAD_VARIABLES, str(threads)) if threads else {}
        references = [
            replace(r, variables={**r.variables, **counts}) for r in references_named(names)
        ]
        if threads not in self._engines:
            self._engines[threads] = Engine(self.setup.limits, UnattendedWorker)
        return self._engines[threads], references


@cache
def _first_digest(plugin: Path) -> str:
    return digest_of(plugin)


def _as_loaded(plugin: Path) -> str:
    """Its digest. A process loads a plugin once, and a Dask worker outlives a sweep."""
    try:
        if _first_digest(plugin) != digest_of(plugin):
            raise XrefError(f"{plugin} has changed since Dask's workers loaded it; restart them")
    except OSError as error:
        raise XrefError(f"{plugin}: {error.strerror}, on {socket.gethostname()}") from None
    return _first_digest(plugin)


def _lost_a_worker(comparison: Comparison) -> bool:
    attempts = (attempt for s in comparison.references.values() for attempt in s.attempts)
    return any(attempt.status in (Status.CRASH, Status.MEMORY) for attempt in attempts)


def _unrepeated(first: Comparison, again: Comparison) -> Iterator[tuple[str, Attempt]]:
    for name, standing in first.references.items():
        crash = next((a for a in standing.attempts if a.status is Status.CRASH), None)
        if crash and not any(a.status in _LOST for a in again.references[name].attempts):
            cause = f"{standing.title} died once. An earlier case, or a race, may be the cause."
            verdict = replace(crash.verdict, kind=Kind.INTERMITTENT, cause=cause)
            yield name, replace(crash, verdict=verdict)


def _shown_again(failure: Failure, stored: Json) -> Shown | None:
    try:
        return failure.shown_by(Case.from_json(stored))
    except XrefError:  # a plugin's operator may have changed since
        return None


def _failures(comparison: Comparison) -> Iterator[tuple[str, Attempt]]:
    for name, standing in comparison.references.items():
        distinct = {(a.status, a.kind): a for a in reversed(list(telling_attempts(standing)))}
        for attempt in distinct.values():
            route = "+".join(dict.fromkeys([standing.attempts[0].route, attempt.route]))
            yield name, replace(attempt, route=route)


def _sight(
    sightings: dict[str, Sighting],
    unit: Unit,
    case: Case,
    name: str,
    attempt: Attempt,
    ordinary: bool,
) -> str:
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
    return finding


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


def _lane(setup: Setup) -> Lane:
    if not _current or _current[0].setup != setup:
        close_lane()
        _current.append(Lane(setup))
    if setup.environment:
        _current[0].check(setup.environment)
    return _current[0]


def environment(setup: Setup) -> Json:
    with _ONE_JOB:
        return _lane(setup).environment()


def run_units(setup: Setup, units: Sequence[Unit]) -> tuple[list[UnitResult], dict[str, str]]:
    """With the digests of the user's files that they were the first to use."""
    with _ONE_JOB:
        lane, results = _lane(setup), []
        for unit in units:
            try:
                results.append(lane.run(unit))
            except Exception as error:  # such as a plugin's faulty samples
                results.append(UnitResult(unit, errors=[f"{unit.op}, {unit.dtype}: {error!r}"]))
        return results, lane.new_user_files()


def follow_up(setup: Setup, job: Confirmation) -> FollowUp | None:
    with _ONE_JOB:
        try:
            return _lane(setup).follow_up(job)
        except Exception:  # a simpler case may be one that a formula is not ready for
            return _lane(setup).follow_up(replace(job, may_shrink=False, shrunk_before=None))


def close_lane() -> None:
    with _ONE_JOB:
        while _current:
            _current.pop().close()
