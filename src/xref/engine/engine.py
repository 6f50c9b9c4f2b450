"""`Engine`: a set of workers, and comparisons on them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from xref.adapter import Reference
from xref.diff import Judge
from xref.engine.choice import choose
from xref.engine.inputs import Target, checked, pose
from xref.engine.trial import Trial
from xref.errors import Invalid, XrefError
from xref.model.case import Case
from xref.model.result import EXACT, Comparison
from xref.oracle import expect
from xref.pool import Limits, Worker, references_named

_T = TypeVar("_T")


class Engine:
    """Runs one comparison at a time. A worker starts when a comparison first asks for it."""

    def __init__(self, limits: Limits | None = None) -> None:
        self._limits = limits or Limits()
        self._workers: dict[str, Worker] = {}
        self._threads = ThreadPoolExecutor(max_workers=32)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.retire()
        self._threads.shutdown()
        for worker in self._workers.values():
            worker.close()

    def on_workers(
        self, references: Sequence[Reference], job: Callable[[Worker], _T]
    ) -> dict[str, _T]:
        """Runs a job on each reference's worker, all at once."""
        workers = self._started(references)
        futures = {w.reference.name: self._threads.submit(job, w) for w in workers}
        try:
            return {name: future.result() for name, future in futures.items()}
        except BaseException:
            # Other jobs are still at work, and must not meet the next comparison's requests.
            for worker in workers:
                self._workers.pop(worker.reference.name).retire()
            for worker, future in zip(workers, futures.values(), strict=True):
                future.add_done_callback(lambda _, worker=worker: worker.close())  # type: ignore[misc]
            raise

    def compare(
        self,
        case: Case,
        references: Sequence[Reference],
        prefer: Sequence[str] = (),
        target: Target | None = None,
        workarounds: bool = True,
    ) -> Comparison:
        case = checked(case)
        prefer = self.preferred(prefer, references)
        target = target or Target()
        try:
            problem = pose(case)
            self._started(references)  # they import while the exact answer is worked out
            expectation = expect(problem)
        except Invalid as invalid:
            standings = self.on_workers(references, lambda w: Trial(w, problem, None).run())
            return Comparison(case, standings, reason=str(invalid))
        except MemoryError:
            raise XrefError("this case is too large for this machine's memory") from None
        expected = [output.array for output in expectation.outputs]
        if objection := target.objection(problem, expected):
            standings = self.on_workers(references, lambda w: Trial(w, problem, None, True).run())
            return Comparison(case, standings, reason=objection)
        judge = Judge(expectation)
        standings = self.on_workers(references, lambda w: Trial(w, problem, judge).run(workarounds))
        return Comparison(
            case,
            standings,
            expected=expected,
            open_elements=[output.open_elements for output in expectation.outputs],
            best=choose(standings, expected, prefer),
        )

    def _started(self, references: Sequence[Reference]) -> list[Worker]:
        for reference in references:
            self._workers.setdefault(reference.name, Worker(reference, self._limits)).start()
        return [self._workers[reference.name] for reference in references]

    @staticmethod
    def preferred(prefer: Sequence[str], references: Sequence[Reference]) -> list[str]:
        """The preferred references under their own names."""
        running = {reference.name for reference in references} | {EXACT}
        names = [name if name in running else references_named([name])[0].name for name in prefer]
        for name in names:
            if name not in running:
                raise XrefError(f"the preferred reference {name} is not among those that run")
        return names
