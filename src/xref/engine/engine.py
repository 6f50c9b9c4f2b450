"""`Engine`: a set of workers, and comparisons on them."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self, TypeVar

from xref.adapter import Reference
from xref.diff import Judge
from xref.engine.choice import choose
from xref.engine.inputs import Target, checked, pose
from xref.engine.trial import Trial
from xref.errors import Invalid, XrefError
from xref.model.case import Case
from xref.model.result import EXACT, Comparison, Standing
from xref.oracle import expect
from xref.pool import Limits, Stopped, Unavailable, Worker, ask_all, references_named
from xref.pool.process import Reply

_T = TypeVar("_T")
_MOST_IN_A_BATCH = 64
_BATCH_BYTES = 1 << 20
# Above this, the references take turns, and only the best answer so far is kept.
_LARGE_BYTES = 64 << 20


@dataclass(frozen=True)
class _Posed:
    case: Case
    judge: Judge | None
    reason: str | None  # why it is invalid
    trials: dict[str, Trial]
    size: int  # of its inputs and outputs, in bytes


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
    ) -> Comparison:
        (outcome,) = self.compare_each([case], references, prefer, target, workarounds)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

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
        for batch in _batches(_caught(_posed, case, target, started) for case in cases):
            small = [p for p in batch if isinstance(p, _Posed) and p.size <= _LARGE_BYTES]
            if small:
                _run_first_routes(started(), small)
            for posed in batch:
                if isinstance(posed, Exception):
                    yield posed
                else:
                    yield _caught(_concluded, posed, prefer, workarounds)

    @staticmethod
    def preferred(prefer: Sequence[str], references: Sequence[Reference]) -> list[str]:
        """The preferred references under their own names."""
        running = {reference.name for reference in references} | {EXACT}
        names = [name if name in running else references_named([name])[0].name for name in prefer]
        for name in names:
            if name not in running:
                raise XrefError(f"the preferred reference {name} is not among those that run")
        return names


def _caught(work: Callable[..., _T], *arguments: object) -> _T | Exception:
    try:
        return work(*arguments)
    except MemoryError:
        return XrefError("this case is too large for this machine's memory")
    except Exception as error:
        return error


def _posed(case: Case, target: Target | None, started: Callable[[], list[Worker]]) -> _Posed:
    case = checked(case)
    problem = pose(case)
    workers = started()  # they import while the exact answer is worked out
    judge, reason, objection = None, None, None
    try:
        expectation = expect(problem)
        outputs = [output.array for output in expectation.outputs]
        objection = target.objection(problem, outputs) if target else None
        judge = None if objection else Judge(expectation)
    except Invalid as invalid:
        reason, outputs = str(invalid), []
    trials = {w.reference.name: Trial(w, problem, judge, bool(objection)) for w in workers}
    size = sum(array.nbytes for array in (*(x for _, x in problem.tensors()), *outputs))
    return _Posed(case, judge, reason or objection, trials, size)


def _batches(problems: Iterable[_Posed | Exception]) -> Iterator[list[_Posed | Exception]]:
    batch: list[_Posed | Exception] = []
    size = 0
    for posed in problems:
        own = posed.size if isinstance(posed, _Posed) else 0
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


def _run_first_routes(workers: Sequence[Worker], batch: Sequence[_Posed]) -> None:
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

    with contextlib.suppress(Unavailable):
        ask_all({w: [request for _, request in pairs] for w, pairs in asked.items()}, take)


def _concluded(posed: _Posed, prefer: Sequence[str], workarounds: bool) -> Comparison:
    outputs = posed.judge.expectation.outputs if posed.judge else ()
    expected = [output.array for output in outputs]
    standings: dict[str, Standing] = {}
    for name in list(posed.trials):
        trial = posed.trials.pop(name)
        standings[name] = trial.run(workarounds)
        if posed.size > _LARGE_BYTES:
            trial.worker.discard()  # a framework keeps what it has once allocated
            del trial
            best = choose(standings, expected, prefer).reference
            standings = {
                other: standing if other == best else replace(standing, outputs=None)
                for other, standing in standings.items()
            }
    if posed.judge is None:
        return Comparison(posed.case, standings, reason=posed.reason)
    return Comparison(
        posed.case,
        standings,
        expected=expected,
        open_elements=[output.open_elements for output in outputs],
        best=choose(standings, expected, prefer),
    )
