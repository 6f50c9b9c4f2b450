"""A runner: the workers that one process of a sweep compares cases on."""

import socket
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path

from xref.adapter import Reference
from xref.base import config
from xref.base.config import Config
from xref.commands.sweep.plan import SweepSettings
from xref.commands.sweep.records import Json, environment_difference
from xref.engine import Engine
from xref.engine.inventory import describe_references
from xref.engine.machine import describe_machine
from xref.engine.user_files import UserFiles, digest_of
from xref.errors import XrefError
from xref.ops import catalogue
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Attempt, Comparison, Status, Verdict
from xref.runtime import plugins
from xref.runtime.pool import Limits, UnattendedWorker, Worker, references_named
from xref.runtime.warm.files import watch_user_code

_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PJRT_NPROC",
    "TF_NUM_INTRAOP_THREADS",
)
_first_digest = cache(digest_of)


@dataclass(frozen=True)
class Setup:
    """All that a runner needs, which may be on another machine."""

    settings: SweepSettings
    limits: Limits
    config: Config
    # A Dask worker may still have the runner of a sweep that was killed.
    sweep: uuid.UUID = field(default_factory=uuid.uuid4)
    environment: Json | None = field(default=None, compare=False)  # what every runner must match
    # The references and operators that hung in the last run.
    hangs: frozenset[tuple[str, str]] = field(default=frozenset(), compare=False)


class Runner:
    def __init__(self, setup: Setup) -> None:
        config.activate(setup.config)
        self.setup, self.settings = setup, setup.settings
        self._engines: dict[int | None, Engine] = {}
        self._files = UserFiles()
        self._has_listed_all = False
        self.versions: dict[str, str | None] = {}
        if setup.config.plugins:
            watch_user_code()

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].close()

    def environment(self) -> Json:
        found = describe_references(*self.engine_and_references(self.settings.references))
        catalogue.operators()  # loads the plugins' operators, or says why not
        return {
            **describe_machine(),
            "references": found,
            "timeout": self.setup.limits.seconds,
            "plugins": {file.name: _as_loaded(file) for file in self.setup.config.plugins},
            "plugin_errors": sorted(set(plugins.warnings)),
        }

    def check(self, expected: Json) -> None:
        if self.versions:
            return
        if other := environment_difference(expected, self.environment()):
            raise XrefError(f"a worker of this sweep, on {socket.gethostname()}, has {other}")
        self.versions = {name: found["version"] for name, found in expected["references"].items()}

    def new_user_files(self) -> dict[str, str]:
        """The user's code may load a library or read a file at any call."""
        is_first, self._has_listed_all = not self._has_listed_all, True
        workers = [worker for worker in self._workers() if is_first or worker.user_modules]
        return self._files.new_digests(workers, with_host=bool(self.setup.config.plugins))

    def compare(self, case: Case, names: Sequence[str], threads: int | None = None) -> Comparison:
        engine, references = self.engine_and_references(names, threads)
        return engine.compare(case, references)

    def nondeterminism(self, first: Comparison) -> Iterator[tuple[str, Attempt]]:
        """The references whose bits change on a repeat, or with the number of threads."""
        answered = [name for name, result in first.references.items() if result.fingerprint]
        for threads in [*[None] * (self.settings.repeat - 1), *self.settings.threads[1:]]:
            kind = Kind.THREAD_COUNT if threads else Kind.NONDETERMINISTIC
            again = self.compare(first.case, answered, threads).references if answered else {}
            for name, result in again.items():
                if result.fingerprint != first.references[name].fingerprint:
                    answered.remove(name)
                    verdict = Verdict(Status.DIFFERS, kind, cause=kind.sentence)
                    yield name, Attempt(first.references[name].attempts[0].route, verdict)

    def expect_hangs(self, hangs: Iterable[tuple[str, str]]) -> None:
        for (name, op), worker in product(hangs, self._workers()):
            if worker.reference.name == name and isinstance(worker, UnattendedWorker):
                worker.expect_hangs(op)

    def restart_workers(self, name: str) -> None:
        for worker in self._workers():
            if worker.reference.name == name:
                worker.start_afresh()

    def engine_and_references(
        self, names: Sequence[str], threads: int | None = None
    ) -> tuple[Engine, list[Reference]]:
        threads = threads or next(iter(self.settings.threads), None)
        counts = dict.fromkeys(_THREAD_VARIABLES, str(threads)) if threads else {}
        references = [
            replace(r, variables={**r.variables, **counts}) for r in references_named(names)
        ]
        if threads not in self._engines:
            self._engines[threads] = Engine(self.setup.limits, UnattendedWorker)
        return self._engines[threads], references

    def _workers(self) -> list[Worker]:
        return [worker for engine in self._engines.values() for worker in engine.workers]


def _as_loaded(plugin: Path) -> str:
    """Its digest. A process loads a plugin once, and a Dask worker outlives a sweep."""
    try:
        if _first_digest(plugin) != digest_of(plugin):
            raise XrefError(f"{plugin} has changed since Dask's workers loaded it; restart them")
    except OSError as error:
        raise XrefError(f"{plugin}: {error.strerror}, on {socket.gethostname()}") from None
    return _first_digest(plugin)
