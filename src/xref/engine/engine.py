"""`Engine`: a set of workers, and comparisons on them."""

import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Self, TypeVar

from xref.adapter import Reference
from xref.engine.inputs import Target
from xref.engine.posed import Posed
from xref.errors import XrefError
from xref.records.case import Case
from xref.records.result import EXACT, Comparison
from xref.runtime.pool import Limits, Stopped, Unavailable, Worker, ask_all, references_named
from xref.runtime.pool.process import Reply

_T = TypeVar("_T")
_MOST_IN_A_BATCH = 64
_BATCH_BYTES = 1 << 20
# Once a form is known to be this small, the workers need not wait for the limits to be checked.
_TINY_BYTES = 64 << 10
_MOST_FORMS = 1 << 14


class Engine:
    """For one thread at a time. A worker starts when a comparison first asks for it."""

    def __init__(
        self,
        limits: Limits | None = None,
        new_worker: Callable[[Reference, Limits], Worker] = Worker,
    ) -> None:
        self.limits, self._new_worker = limits or Limits(), new_worker
        self._workers: dict[str, Worker] = {}
        self._tiny_forms: set[Hashable] = set()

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

    def on_workers(
        self, references: Sequence[Reference], job: Callable[[Worker], _T]
    ) -> dict[str, _T]:
        return {worker.reference.name: job(worker) for worker in self.started(references)}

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
    ) -> Comparison:
        prefer = self.preferred(prefer, references)
        with _within_memory():
            posed = Posed(case, target, partial(self.started, references), precision)
            form = posed.form
            if form not in self._tiny_forms:
                posed.work_out()
            if not posed.is_large:
                _run_first_routes([trial.worker for trial in posed.trials.values()], [posed])
            result = posed.concluded(prefer, workarounds)
        if form and result.valid and posed.size <= _TINY_BYTES:
            if len(self._tiny_forms) == _MOST_FORMS:
                self._tiny_forms.clear()
            self._tiny_forms.add(form)
        return result

    def compare_each(
        self,
        cases: Iterable[Case],
        references: Sequence[Reference],
        prefer: Sequence[str] = (),
        target: Target | None = None,
        workarounds: bool = True,
    ) -> Iterator[Comparison | Exception]:
        """Small cases travel in batches, though each is run alone, and fails alone."""
        prefer = self.preferred(prefer, references)
        started = cache(partial(self.started, references))
        for batch in _batches(_caught(_worked_out, case, target, started) for case in cases):
            small = [p for p in batch if isinstance(p, Posed) and not p.is_large]
            if small:
                _run_first_routes(started(), small)
            for posed in batch:
                if isinstance(posed, Exception):
                    yield posed
                else:
                    yield _caught(posed.concluded, prefer, workarounds)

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


def _worked_out(case: Case, target: Target | None, started: Callable[[], list[Worker]]) -> Posed:
    posed = Posed(case, target, started)
    posed.work_out()
    return posed


def _batches(problems: Iterable[Posed | Exception]) -> Iterator[list[Posed | Exception]]:
    batch: list[Posed | Exception] = []
    size = 0
    for posed in problems:
        own = posed.size if isinstance(posed, Posed) else 0
        if batch and size + own > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(posed)
        size += own
        if len(batch) == _MOST_IN_A_BATCH or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _run_first_routes(workers: Sequence[Worker], batch: Sequence[Posed]) -> None:
    """All workers at once. A trial that is left unanswered asks again by itself."""
    asked = {}
    for worker in workers:
        with contextlib.suppress(Unavailable):
            greeting, own = worker.greeting(), (p.trials[worker.reference.name] for p in batch)
            asked[worker] = [(t, request) for t in own if (request := t.first_request(greeting))]
    # No worker's memory is watched while the host judges, so only quick work goes in between.
    is_quick = sum(posed.size for posed in batch) <= _BATCH_BYTES

    def take(worker: Worker, number: int, reply: Reply | Stopped) -> None:
        trial = asked[worker][number][0]
        trial.take_first_reply(reply)
        if is_quick:
            _caught(trial.judge_first_reply)  # an error comes again when the case is concluded

    def meanwhile() -> None:
        for posed in batch:
            posed.work_out()

    requests = {worker: [request for _, request in pairs] for worker, pairs in asked.items()}
    with contextlib.suppress(Unavailable):
        ask_all(requests, meanwhile, take)
