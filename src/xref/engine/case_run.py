"""`CaseRun`: one case on its way through the references, and the choice of its golden."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from xref.base.arrays import Array
from xref.base.limits import ELEMENTS
from xref.engine.inputs import Target, checked, materialise
from xref.engine.reference_run import ReferenceRun
from xref.engine.task import Task
from xref.oracle import EvalOptions, expect
from xref.records.case import Case
from xref.records.result import EXACT, Best, Comparison, ReferenceResult, Status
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
    def is_plainly_small(self) -> bool:
        """Without the oracle, beside which the workers can then begin. No attribute sets a size."""
        sizes = [x.size if p.role.is_data else math.inf for p, x in self.problem.tensors()]
        most = max(math.prod(sizes), sum(sizes) ** 2)
        return (
            all(sizes) and most <= min(1 << 26, ELEMENTS.value) and {*self._case.attrs} <= {"axis"}
        )

    def comparison(self, prefer: Sequence[str], workarounds: bool) -> Comparison:
        task = self.task
        expected = task.expected if task.is_valid else []
        results: dict[str, ReferenceResult] = {}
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
        return Comparison(
            self._case,
            results,
            expected=expected,
            open_elements=[output.open_elements for output in task.judge.expectation.outputs],
            best=_choose(results, expected, prefer),
        )


def _choose(
    results: Mapping[str, ReferenceResult], expected: Sequence[Array], prefer: Sequence[str]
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
