"""`Engine`: a set of workers, and comparisons on them."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from xref.adapter import Reference
from xref.diff import Judge
from xref.engine.choice import choose
from xref.engine.inputs import Target, checked, pose
from xref.engine.trial import Trial
from xref.errors import Invalid, XrefError
from xref.model.case import Case
from xref.model.result import EXACT, Comparison, Standing
from xref.numerics.rounding import Array
from xref.oracle import expect
from xref.pool import Limits, Unavailable, Worker, ask_all, references_named
from xref.spec.problem import Problem

_T = TypeVar("_T")
_MOST_IN_A_BATCH = 64
_BATCH_BYTES = 1 << 20
# Above this, the references take turns, and only the best answer so far is kept.
_LARGE_BYTES = 64 << 20


@dataclass(frozen=True)
class _Posed:
    case: Case
    problem: Problem
    judge: Judge | None = None
    reason: str | None = None  # why it is invalid
    only_target_objects: bool = False

    @property
    def expected(self) -> list[Array]:
        return [output.array for output in self.judge.expectation.outputs] if self.judge else []

    @property
    def size(self) -> int:
        inputs = (array for _, array in self.problem.tensors())
        return sum(array.nbytes for array in (*inputs, *self.expected))


class Engine:
    """For one thread at a time. A worker starts when a comparison first asks for it."""

    def __init__(self, limits: Limits | None = None, forks_often: bool = False) -> None:
        self.limits, self._forks_often = limits or Limits(), forks_often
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
                worker = Worker(reference, self.limits, self._forks_often)
                self._workers[reference.name] = worker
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
        (comparison,) = self.compare_each([case], references, prefer, target, workarounds)
        return comparison

    def compare_each(
        self,
        cases: Iterable[Case],
        references: Sequence[Reference],
        prefer: Sequence[str] = (),
        target: Target | None = None,
        workarounds: bool = True,
    ) -> Iterator[Comparison]:
        """Small cases travel to the workers in batches, though each is run alone."""
        prefer = self.preferred(prefer, references)
        for batch in _batches(self._posed(case, references, target) for case in cases):
            workers = self.started(references)
            rows = [
                [Trial(w, p.problem, p.judge, p.only_target_objects) for w in workers]
                for p in batch
            ]
            if batch[0].size <= _LARGE_BYTES:
                _run_first_routes(dict(zip(workers, zip(*rows, strict=True), strict=True)))
            for posed in batch:
                trials = dict(zip((r.name for r in references), rows.pop(0), strict=True))
                yield _concluded(posed, trials, prefer, workarounds)

    def _posed(self, case: Case, references: Sequence[Reference], target: Target | None) -> _Posed:
        case = checked(case)
        try:
            problem = pose(case)
            self.started(references)  # they import while the exact answer is worked out
            posed = _Posed(case, problem, Judge(expect(problem)))
        except Invalid as invalid:
            return _Posed(case, problem, reason=str(invalid))
        except MemoryError:
            raise XrefError("this case is too large for this machine's memory") from None
        objection = target and target.objection(problem, posed.expected)
        return _Posed(case, problem, None, objection, True) if objection else posed

    @staticmethod
    def preferred(prefer: Sequence[str], references: Sequence[Reference]) -> list[str]:
        """The preferred references under their own names."""
        running = {reference.name for reference in references} | {EXACT}
        names = [name if name in running else references_named([name])[0].name for name in prefer]
        for name in names:
            if name not in running:
                raise XrefError(f"the preferred reference {name} is not among those that run")
        return names


def _batches(problems: Iterable[_Posed]) -> Iterator[list[_Posed]]:
    batch: list[_Posed] = []
    size = 0
    for posed in problems:
        own = posed.size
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


def _run_first_routes(trials: dict[Worker, Sequence[Trial]]) -> None:
    """All workers at once. A trial that is left unanswered asks again by itself."""
    asked = {}
    for worker, own in trials.items():
        with contextlib.suppress(Unavailable):
            greeting = worker.greeting()
            asked[worker] = [(t, request) for t in own if (request := t.first_request(greeting))]
    with contextlib.suppress(Unavailable):
        batches = {worker: [request for _, request in pairs] for worker, pairs in asked.items()}
        for worker, replies in ask_all(batches).items():
            for (trial, _), reply in zip(asked[worker], replies, strict=False):
                trial.take_first_reply(reply)


def _concluded(
    posed: _Posed, trials: dict[str, Trial], prefer: Sequence[str], workarounds: bool
) -> Comparison:
    expected, is_large = posed.expected, posed.size > _LARGE_BYTES
    standings: dict[str, Standing] = {}
    for name in list(trials):
        standings[name] = trials.pop(name).run(workarounds)
        if is_large:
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
        open_elements=[output.open_elements for output in posed.judge.expectation.outputs],
        best=choose(standings, expected, prefer),
    )
