"""`Engine`: a set of workers, and comparisons on them."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import TypeVar

from typing_extensions import Self

from xref.adapter import Reference
from xref.engine.as_written import AsWritten
from xref.engine.case_run import CaseRun
from xref.engine.inputs import Target
from xref.engine.routes import Step, bindings_of, request_for
from xref.engine.verdict_cache import Entries
from xref.errors import XrefError
from xref.records.case import Case
from xref.records.result import EXACT, Comparison
from xref.runtime.messages import Reply
from xref.runtime.pool import Limits, Unavailable, Worker, ask_all, references_named

_T = TypeVar("_T")
_MOST_IN_A_BATCH = 64
_BATCH_BYTES = 1 << 20


class Engine:
    """For one thread at a time. A worker starts when a comparison first asks for it."""

    def __init__(
        self,
        limits: Limits | None = None,
        new_worker: Callable[[Reference, Limits], Worker] = Worker,
    ) -> None:
        self.limits, self._new_worker = limits or Limits(), new_worker
        self._workers: dict[str, Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    @property
    def workers(self) -> list[Worker]:
        return list(self._workers.values())

    def started(self, references: Sequence[Reference]) -> list[Worker]:
        for reference in references:
            worker = self._workers.get(reference.name)
            if worker is None or worker.reference != reference:
                if worker:
                    worker.close()
                worker = self._workers[reference.name] = self._new_worker(reference, self.limits)
            worker.limits = self.limits
            worker.start()
        return [self._workers[reference.name] for reference in references]

    def compare(
        self,
        case: Case,
        references: Sequence[Reference],
        prefer: Sequence[str] = (),
        target: Target | None = None,
        workarounds: bool = True,
        precision: str | None = None,
        written: AsWritten | None = None,
    ) -> Comparison:
        prefer = self.preferred(prefer, references)
        with _within_memory():
            run = CaseRun(case, target, partial(self.started, references), precision)
            if run.is_plainly_small or not run.is_large:
                _run_first_routes([run])
            return run.comparison(prefer, workarounds, written)

    def compare_each(
        self,
        cases: Iterable[Case],
        references: Sequence[Reference],
        prefer: Sequence[str] = (),
        target: Target | None = None,
        workarounds: bool = True,
        cached: Entries | None = None,
    ) -> Iterator[Comparison | Exception]:
        """Small cases travel in batches, though each is run alone, and fails alone.

        An answer whose bits have a verdict in `cached` is not judged again. The exact answer may
        then never be worked out, so the comparisons lack `expected`.
        """
        prefer = self.preferred(prefer, references)
        started = cache(partial(self.started, references))
        for batch in _batches(_caught(_solved, case, target, started, cached) for case in cases):
            _run_first_routes([r for r in batch if isinstance(r, CaseRun) and not r.is_large])
            for run in batch:
                yield (
                    run
                    if isinstance(run, Exception)
                    else _caught(run.comparison, prefer, workarounds)
                )

    @staticmethod
    def preferred(prefer: Sequence[str], references: Sequence[Reference]) -> list[str]:
        """The preferred references under their own names."""
        running = {reference.name for reference in references} | {EXACT}
        names = [name if name in running else references_named([name])[0].name for name in prefer]
        for name in names:
            if name not in running:
                raise XrefError(f"the preferred reference {name} is not among those that run")
        return names


@contextlib.contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise XrefError("this case is too large for this machine's memory") from None


def _caught(work: Callable[..., _T], *arguments: object) -> _T | Exception:
    try:
        with _within_memory():
            return work(*arguments)
    except Exception as error:
        return error


def _solved(
    case: Case, target: Target | None, started: Callable[[], list[Worker]], cached: Entries | None
) -> CaseRun:
    run = CaseRun(case, target, started, cached=cached)
    run.size  # noqa: B018 (what the oracle raises is this case's error alone)
    return run


def _batches(runs: Iterable[CaseRun | Exception]) -> Iterator[list[CaseRun | Exception]]:
    batch: list[CaseRun | Exception] = []
    size = 0
    for run in runs:
        own = run.size if isinstance(run, CaseRun) else 0
        if batch and size + own > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(run)
        size += own
        if len(batch) == _MOST_IN_A_BATCH or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _run_first_routes(batch: Sequence[CaseRun]) -> None:
    """All workers at once, to save time only: a run that is left unanswered asks by itself."""
    asked: dict[Worker, list[tuple[CaseRun, Step]]] = {}
    for worker in batch[0].workers if batch else ():
        with contextlib.suppress(Unavailable):
            handshake = worker.handshake()
            asked[worker] = [
                (run, Step(binding))
                for run in batch
                for binding in bindings_of(run.problem.op, handshake, run.problem.out_dtype)[:1]
            ]

    is_quick = False

    def meanwhile() -> None:
        # No worker's memory is watched while the host judges, so only quick work goes in between.
        nonlocal is_quick
        is_quick = sum(run.size for run in batch) <= _BATCH_BYTES

    def take(worker: Worker, number: int, reply: Reply) -> None:
        run, step = asked[worker][number]
        reply = run.runs[worker].take(step, reply)
        if is_quick and reply.returned and run.task.solution and run.task.is_valid:
            # The solution remembers the verdict. An error comes again when that is asked for.
            _caught(run.task.solution.verdict, reply.outputs, reply.fingerprint)

    requests = {
        worker: [request_for(step, run.problem) for run, step in pairs]
        for worker, pairs in asked.items()
    }
    with contextlib.suppress(Unavailable):
        ask_all(requests, take, meanwhile)
