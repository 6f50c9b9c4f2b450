"""`CaseRun`: one case on its way through the references, and the choice of its golden."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from xref.base.arrays import Array
from xref.base.limits import ELEMENTS
from xref.engine.as_written import AsWritten, instabilities_of
from xref.engine.inputs import Target, checked, materialise
from xref.engine.reference_run import ReferenceRun
from xref.engine.task import Task
from xref.engine.verdict_cache import Entries
from xref.oracle import EvalOptions, expect
from xref.records.case import Case
from xref.records.result import AS_WRITTEN, EXACT, Best, Comparison, ReferenceResult, Status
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
        cached: Entries | None = None,
    ) -> None:
        self._case, self._target = checked(case), target
        self.problem, self._options = materialise(self._case), EvalOptions(precision=precision)
        self._known = cached.about(self._case, self.problem) if cached else None
        self.workers = start_workers()  # they import while the exact answer is worked out

    @cached_property
    def task(self) -> Task:
        solve = partial(expect, options=self._options)
        return Task.of(self.problem, solve, self._known).on(self._target)

    @cached_property
    def runs(self) -> dict[Worker, ReferenceRun]:
        return {worker: ReferenceRun(worker, self.task) for worker in self.workers}

    @cached_property
    def size(self) -> int:
        """The bytes of its inputs and outputs."""
        arrays = [*(array for _, array in self.problem.tensors()), *self.task.forms]
        return sum(array.nbytes for array in arrays)

    @property
    def is_large(self) -> bool:
        return self.size > _LARGE_BYTES

    @property
    def is_plainly_small(self) -> bool:
        """Without the oracle, beside which the workers can then begin. No attribute sets a size."""
        sizes = [x.size if p.role.is_data else math.inf for p, x in self.problem.tensors()]
        most = max(math.prod(sizes), sum(sizes) ** 2)
        is_plain = {*self._case.attrs} <= {"axis"} and not self._case.graph
        return is_plain and all(sizes) and most <= min(1 << 26, ELEMENTS.value)

    def comparison(
        self, prefer: Sequence[str], workarounds: bool, written: AsWritten | None = None
    ) -> Comparison:
        task = self.task
        expected = task.forms if task.is_valid else []
        results: dict[str, ReferenceResult] = {}
        if written and task.is_valid:
            written = written.cast_as_in(task.problem.op.graph)
            results[AS_WRITTEN] = written.result(task)
        for worker in self.workers:
            results[worker.reference.name] = self.runs.pop(worker).result(workarounds)
            if self.is_large:
                worker.discard()  # a framework keeps what it has once allocated
                best = _choose(results, expected, prefer).reference
                results = {
                    name: result if name == best else replace(result, outputs=None)
                    for name, result in results.items()
                }
        if not task.is_valid:
            return Comparison(self._case, results, reason=task.objection)
        found = None
        if workarounds and task.problem.op.graph:
            found = instabilities_of(task, written, results.get(AS_WRITTEN))
        best_of_all = _choose(results, expected, prefer, is_unstable=bool(found))
        comparison = Comparison(self._case, results, best=best_of_all, instabilities=found)
        if self._known:
            return comparison
        open_elements = [output.open_elements for output in task.judge.expectation.outputs]
        return replace(comparison, expected=task.expected, open_elements=open_elements)


def _choose(
    results: Mapping[str, ReferenceResult],
    expected: Sequence[Array],
    prefer: Sequence[str],
    *,
    is_unstable: bool = False,
) -> Best:
    """Which reference to take the golden from. References never vote."""

    def best(name: str, why: str) -> Best:
        return Best(name, results[name].attempts[-1].route, why)

    usable = [name for name, result in results.items() if result.usable]
    preferred = [name for name in prefer if name in usable or name == EXACT]
    for name in preferred:
        if name == EXACT:
            return Best(EXACT, None, "it is preferred")
        if results[name].status is Status.OK:
            passed = prefer[: prefer.index(name)]
            why = f"{' and '.join(passed)} failed, and it is the next preferred" if passed else None
            return best(name, why or "it is preferred, and its first route is right")
    if preferred:
        return best(preferred[0], "it is preferred, and a workaround makes it right")
    if not usable:
        return Best(EXACT, None, "no reference gave a right answer")
    if is_unstable:  # an answer is then ok as soon as it is as near as those very steps allow
        errors = {name: results[name].attempts[-1].verdict.max_ulp for name in usable}
        usable = [name for name, ulps in errors.items() if ulps is not None and ulps <= 1]
    if not usable:
        return Best(EXACT, None, "the function's own steps lose accuracy in every reference")

    def shortcomings(name: str) -> tuple[object, ...]:
        result = results[name]
        attempt = result.attempts[-1]
        pairs = zip(result.output_dtypes, expected, strict=True)
        other_dtype = any(dtype != b.dtype and b.dtype.kind != "i" for dtype, b in pairs)
        error = math.inf if attempt.verdict.max_ulp is None else attempt.verdict.max_ulp
        # NumPy goes last among equals: xref's own float64 shares its library functions.
        return (
            other_dtype,
            error,
            len(result.attempts),
            attempt.route != "native",
            name == "numpy",
        )

    name = min(usable, key=shortcomings)
    why = "none is more accurate"
    why += ", and it needs no workaround" if results[name].status is Status.OK else ""
    failed = f"{' and '.join(prefer)} gave no right answer; of the rest " if prefer else ""
    return best(name, failed + why)
