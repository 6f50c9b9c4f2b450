"""`Posed`: one case on its way through the engine."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from xref.engine.choice import choose
from xref.engine.inputs import Target, checked, materialise
from xref.engine.trial import Trial
from xref.errors import Invalid
from xref.judge import Judge
from xref.oracle import EvalOptions, expect
from xref.records.case import Case
from xref.records.result import Comparison, ReferenceResult
from xref.runtime.pool import Worker

# Above this, the references take turns, and only the best answer so far is kept.
_LARGE_BYTES = 64 << 20


class Posed:
    """Its requests may go out at once, but no reply is taken before `work_out`."""

    def __init__(
        self,
        case: Case,
        target: Target | None,
        started: Callable[[], list[Worker]],
        precision: str | None = None,
    ) -> None:
        self._case, self._target = checked(case), target
        self._problem, self._reading = materialise(self._case), EvalOptions(precision=precision)
        # They import while the exact answer is worked out.
        self.trials = {w.reference.name: Trial(w, self._problem) for w in started()}
        self.size = sum(array.nbytes for _, array in self._problem.tensors())  # and its outputs'
        self._judge: Judge | None = None
        self._reason: str | None = None  # why it is invalid

    @property
    def is_large(self) -> bool:
        return self.size > _LARGE_BYTES

    @property
    def form(self) -> Hashable:
        """All that its size follows from; None if an index may have a say in that."""
        tensors = list(self._problem.tensors())
        if not all(parameter.role.is_data for parameter, _ in tensors):
            return None
        forms = tuple((parameter.name, array.shape, array.dtype) for parameter, array in tensors)
        return self._problem.op, repr(self._problem.attrs), forms

    def work_out(self) -> None:
        """Gives the trials their judge, once."""
        if self._judge or self._reason:
            return
        try:
            expectation = expect(self._problem, self._reading)
        except Invalid as invalid:
            self._reason = str(invalid)
            return
        outputs = [output.array for output in expectation.outputs]
        self.size += sum(array.nbytes for array in outputs)
        self._reason = self._target.objection(self._problem, outputs) if self._target else None
        self._judge = None if self._reason else Judge(expectation)
        for trial in self.trials.values():
            trial.judge_by(self._judge, may_accept=bool(self._reason))

    def concluded(self, prefer: Sequence[str], workarounds: bool) -> Comparison:
        self.work_out()
        outputs = self._judge.expectation.outputs if self._judge else ()
        expected = [output.array for output in outputs]
        standings: dict[str, ReferenceResult] = {}
        for name in list(self.trials):
            trial = self.trials.pop(name)
            standings[name] = trial.run(workarounds)
            if self.is_large:
                trial.worker.discard()  # a framework keeps what it has once allocated
                del trial
                best = choose(standings, expected, prefer).reference
                standings = {
                    other: standing if other == best else replace(standing, outputs=None)
                    for other, standing in standings.items()
                }
        if self._judge is None:
            return Comparison(self._case, standings, reason=self._reason)
        return Comparison(
            self._case,
            standings,
            expected=expected,
            open_elements=[output.open_elements for output in outputs],
            best=choose(standings, expected, prefer),
        )
