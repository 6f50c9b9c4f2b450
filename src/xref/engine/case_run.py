"""`CaseRun`: one case on its way through the references."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from xref.engine.as_written import AsWritten, instabilities_of
from xref.engine.choice import choose
from xref.engine.inputs import Target, checked, materialise
from xref.engine.reference_run import ReferenceRun
from xref.engine.task import Task
from xref.oracle import EvalOptions, expect
from xref.records.case import Case
from xref.records.result import AS_WRITTEN, Comparison, ReferenceResult
from xref.runtime.pool import Worker

# Above this, the references take turns, and only the best answer so far is kept.
_LARGE_BYTES = 64 << 20


class CaseRun:
    def __init__(
        self,
        case: Case,
        target: Target | None,
        start_workers: Callable[[], list[Worker]],
        precision: str | None = None,
    ) -> None:
        self._case, self._target = checked(case), target
        self.problem, self._options = materialise(self._case), EvalOptions(precision=precision)
        self.workers = start_workers()  # they import while the exact answer is worked out

    @cached_property
    def task(self) -> Task:
        return Task.of(self.problem, partial(expect, options=self._options)).on(self._target)

    @cached_property
    def runs(self) -> dict[Worker, ReferenceRun]:
        return {worker: ReferenceRun(worker, self.task) for worker in self.workers}

    @cached_property
    def size(self) -> int:
        """The bytes of its inputs and outputs."""
        arrays = [*(array for _, array in self.problem.tensors()), *self.task.expected]
        return sum(array.nbytes for array in arrays)

    @property
    def is_large(self) -> bool:
        return self.size > _LARGE_BYTES

    @property
    def form(self) -> Hashable:
        """All that its size follows from; None if an index may have a say in that."""
        tensors = list(self.problem.tensors())
        if self.problem.op.graph or not all(parameter.role.is_data for parameter, _ in tensors):
            return None
        forms = tuple((parameter.name, array.shape, array.dtype) for parameter, array in tensors)
        return self.problem.op, repr(self.problem.attrs), self.problem.out_dtype, forms

    def comparison(
        self, prefer: Sequence[str], workarounds: bool, written: AsWritten | None = None
    ) -> Comparison:
        task = self.task
        expected = task.expected if task.is_valid else []
        results: dict[str, ReferenceResult] = {}
        if written and task.is_valid:
            written = written.cast_as_in(task.problem.op.graph)
            results[AS_WRITTEN] = written.result(task)
        for worker in self.workers:
            results[worker.reference.name] = self.runs.pop(worker).result(workarounds)
            if self.is_large:
                worker.discard()  # a framework keeps what it has once allocated
                best = choose(results, expected, prefer).reference
                results = {
                    name: result if name == best else replace(result, outputs=None)
                    for name, result in results.items()
                }
        if not task.is_valid:
            return Comparison(self._case, results, reason=task.objection)
        found = None
        if workarounds and task.problem.op.graph:
            found = instabilities_of(task, written, results.get(AS_WRITTEN))
        return Comparison(
            self._case,
            results,
            instabilities=found,
            expected=expected,
            open_elements=[output.open_elements for output in task.judge.expectation.outputs],
            best=choose(results, expected, prefer, is_unstable=bool(found)),
        )
