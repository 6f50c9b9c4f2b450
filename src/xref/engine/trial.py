"""One reference on one problem: its first route, then workarounds until one is right."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.engine import refusals
from xref.engine.rewrites import (
    CONTIGUOUS,
    FLATTEN,
    PROMOTE,
    WIDEN,
    WIDEN64,
    Rewrite,
    restored,
    rewritten,
)
from xref.engine.routes import Binding, Step, bindings_of, request_for
from xref.judge import Judge
from xref.judge.fingerprints import fingerprint_of
from xref.records.kinds import INDEPENDENT_OF_VALUES, OF_THE_SHAPE, Kind
from xref.records.result import Attempt, ReferenceResult, Status, Verdict
from xref.runtime.pool import Stopped, Unavailable, Worker
from xref.runtime.pool.process import Message, Reply
from xref.spec.problem import Problem

_BIT_VIEW = "passes bfloat16 and float8 as unsigned integers"
_STOPPED = {
    Status.CRASH: "{} died while computing it.",
    Status.TIMEOUT: "{} gave no answer within --timeout.",
    Status.MEMORY: "{} needed more memory than it may have.",
}


@dataclass(frozen=True)
class _Outcome:
    ending: str  # returned, raised, no_route, adapter_error, or the status of a stopped worker
    message: str = ""
    phase: str = "call"
    outputs: Sequence[Array] = ()
    device: str | None = None
    fingerprint: str | None = None


class Trial:
    """Without a judge the problem is invalid."""

    def __init__(self, worker: Worker, problem: Problem, judge: Judge | None = None) -> None:
        self.worker, self._problem, self._judge = worker, problem, judge
        self._may_accept = False
        self._may_work_around = True
        self._title = worker.reference.title
        self._attempts: list[Attempt] = []
        self._adapter_errors: list[str] = []
        self._probed: dict[Step, _Outcome | None] = {}
        self._greeting: Mapping[str, Any] = {}

    def judge_by(self, judge: Judge | None, may_accept: bool) -> None:
        """`may_accept` says that only a target objects to the problem."""
        self._judge, self._may_accept = judge, may_accept

    def first_request(self, greeting: Mapping[str, Any]) -> Message | None:
        """What it would ask first, for a caller that sends many requests at once."""
        self._greeting, bindings = greeting, bindings_of(self._problem.op, greeting)
        if not bindings:
            return None
        self._first = Step(bindings[0])
        return request_for(self._first, self._problem)

    def take_first_reply(self, reply: Reply | Stopped) -> None:
        self._probed[self._first] = self._outcome_of(self._first, reply)

    def judge_first_reply(self) -> None:
        """Gets ahead with `run` without asking the worker anything. The judge remembers."""
        outcome = self._probed[self._first]
        if self._judge and outcome and outcome.fingerprint:
            self._judge.verdict(outcome.outputs, outcome.fingerprint)

    def first_answer(self) -> tuple[str, Sequence[Array] | None]:
        """The first route that returns anything, unjudged; or why there is none."""
        self._greeting = self.worker.greeting()
        for step, outcome in self._outcomes():
            if outcome.ending == "returned":
                return self._name(step), outcome.outputs
            self._attempts.append(
                Attempt(self._name(step), Verdict(Status.UNSUPPORTED, None, outcome.message))
            )
        reasons = [*(a.verdict.message for a in self._attempts), *self._adapter_errors]
        return next(filter(None, reasons), "no route"), None

    def run(self, workarounds: bool = True) -> ReferenceResult:
        """Without `workarounds`, only a conversion that failed is tried again another way."""
        self._may_work_around = workarounds
        try:
            self._greeting = self._greeting or self.worker.greeting()
            return self._standing()
        except Unavailable as error:
            message = f"{error}. Install it with: {error.install}" if error.install else str(error)
            return ReferenceResult(self._title, None, Status.UNAVAILABLE, message=message)

    def _standing(self) -> ReferenceResult:
        fingerprint = kept = device = None
        attempts = self._attempts
        for step, outcome in self._outcomes():
            attempts.append(self._attempt(step, outcome))
            fingerprint, device = fingerprint or outcome.fingerprint, outcome.device or device
            if attempts[-1].status is Status.OK:
                kept = outcome.outputs
                break
        return ReferenceResult(
            self._title,
            self._greeting["version"],
            attempts[0].status if attempts else Status.MISSING,
            tuple(attempts),
            message=None if attempts else f"the adapter has no route for this {self._what()}",
            adapter_errors=self._adapter_errors,
            fingerprint=fingerprint,
            outputs=kept,
            output_dtypes=[output.dtype for output in kept or ()],
            device=device,
            mode=self.worker.reference.mode,
            tf32=bool(self._greeting["settings"]["tf32"]),
        )

    def _what(self) -> str:
        return "case" if bindings_of(self._problem.op, self._greeting) else "operator"

    def _outcomes(self) -> Iterator[tuple[Step, _Outcome]]:
        bindings = bindings_of(self._problem.op, self._greeting)
        while bindings:
            self._first = first = Step(bindings.pop(0))
            if outcome := self._run(first):
                yield first, outcome
                break
        else:
            return
        for step in self._workarounds(first.binding, bindings) if self._judge else ():
            if outcome := self._run(step):
                yield step, outcome

    def _workarounds(self, first: Binding, others: Sequence[Binding]) -> Iterator[Step]:
        """The least change first. Every later step keeps the mended conversion."""
        yield self._step(first)
        yield self._step(first, *self._layout())
        if not self._may_work_around:
            return
        yield self._step(first, *self._layout(), PROMOTE)
        if self._attempts[-1].verdict.mismatches is None:  # no value yet, as opposed to a bad one
            for mode in self._greeting["modes"]:
                yield replace(self._step(first, *self._layout()), mode=mode)
            yield self._step(first, FLATTEN)
            yield self._step(first, FLATTEN, PROMOTE)
        yield from (self._step(binding, *self._layout()) for binding in others)
        for rewrite in (WIDEN, WIDEN64):
            for binding in (first, *others):
                yield self._step(binding, *self._layout(), rewrite)
            if self._attempts[-1].verdict.mismatches is None:
                yield self._step(first, FLATTEN, rewrite)

    def _layout(self) -> tuple[Rewrite, ...]:
        assert self._judge
        return (CONTIGUOUS,) if rewritten(self._judge.expectation, [CONTIGUOUS]) else ()

    def _step(self, binding: Binding, *rewrites: Rewrite) -> Step:
        assert self._judge
        arrays = [] if {WIDEN, WIDEN64} & set(rewrites) else self._problem.data()
        names = {dtype_of(array) for array in arrays} | {self._problem.attrs.get("dtype")}
        needed = self._greeting["bit_view"] and bool(names & set(dtypes.ML_DTYPES))
        return Step(binding, rewrites, bit_view=needed)

    def _run(self, step: Step) -> _Outcome | None:
        """What came of a step, or None if it does not apply or has been reported already."""
        outcome = self._probed[step] if step in self._probed else self._ask(step)
        self._probed[step] = None
        return outcome

    def _ask(self, step: Step) -> _Outcome | None:
        expectation = self._judge and self._judge.expectation
        problem = rewritten(expectation, step.rewrites) if expectation else self._problem
        if problem is None:
            return None
        try:
            return self._outcome_of(step, self.worker.ask(*request_for(step, problem)))
        except Stopped as stopped:
            return self._outcome_of(step, stopped)

    def _outcome_of(self, step: Step, answer: Reply | Stopped) -> _Outcome | None:
        if isinstance(answer, Stopped):
            return _Outcome(answer.status, str(answer))
        reply, tensors = answer
        if reply["ending"] == "adapter_error":
            self._adapter_errors.append(f"{self._name(step)}: {reply['message']}")
        if reply["ending"] in ("adapter_error", "no_route"):
            return None
        if reply["ending"] != "returned":
            return _Outcome(**reply)
        is_invalid = self._judge is None and not self._may_accept
        if is_invalid and step.binding.is_composite:
            return None  # the check that it lacks would be the adapter's, not the framework's
        outputs: Sequence[Array] = [tensor.array() for tensor in tensors]
        if self._judge and step.rewrites:
            outputs = restored(outputs, self._judge.expectation, step.rewrites)
        expected = self._judge.expectation.outputs if self._judge else ()
        indices = [number for number, output in enumerate(expected) if output.is_index]
        return _Outcome(**reply, outputs=outputs, fingerprint=fingerprint_of(outputs, indices))

    def _answers(self, rewrite: Rewrite) -> bool:
        layout = () if rewrite in (CONTIGUOUS, FLATTEN) else self._layout()
        step = self._step(self._first.binding, *layout, rewrite)
        if step not in self._probed:
            self._probed[step] = self._ask(step)
        outcome = self._probed[step]
        return outcome is not None and outcome.ending == "returned"

    def _name(self, step: Step) -> str:
        workarounds = [rewrite.name for rewrite in step.rewrites]
        workarounds += ["bit_view"] * step.bit_view + ([step.mode] if step.mode else [])
        if workarounds and step.binding == self._first.binding:
            return "+".join(workarounds)
        return "+".join([step.binding.name, *workarounds])

    def _attempt(self, step: Step, outcome: _Outcome) -> Attempt:
        reasons = [rewrite.why for rewrite in step.rewrites] + [_BIT_VIEW] * step.bit_view
        reasons += [self._greeting["modes"][step.mode]] if step.mode else []
        why = "; ".join(reasons) or step.binding.why
        same_route = step.binding == self._first.binding and not step.mode
        plain = same_route and step.rewrites in ((), (CONTIGUOUS,))
        verdict = self._verdict(outcome, plain)
        return Attempt(self._name(step), verdict, why, is_workaround=not plain)

    def _verdict(self, outcome: _Outcome, is_plain: bool) -> Verdict:
        if outcome.ending in _STOPPED:
            status = Status(outcome.ending)
            return Verdict(
                status, status.value, outcome.message, _STOPPED[status].format(self._title)
            )
        if self._judge is None:
            if outcome.ending == "raised":
                return Verdict(Status.OK, message=outcome.message)
            if self._may_accept:
                return Verdict(Status.OK, message="answered, as only the target's limits forbid it")
            cause = f"{self._title} returned a value for a case that the specification forbids."
            return Verdict(Status.ACCEPTS_INVALID, Kind.ACCEPTS_INVALID, cause=cause)
        if outcome.ending == "returned":
            return self._judge.verdict(outcome.outputs, outcome.fingerprint)
        # A workaround is not probed, being itself such a probe.
        answers = self._answers if is_plain else lambda rewrite: False
        kind, cause = refusals.diagnose(
            self._title, self._problem, outcome.phase, outcome.message, answers
        )
        open_dtype = self._judge.expectation.typing.is_open and kind != Kind.DTYPE_INTEROP
        open_values = self._judge.refusal_is_open and kind not in INDEPENDENT_OF_VALUES
        if (open_dtype and kind not in OF_THE_SHAPE) or open_values:
            cause = f"{self._title} refused a case that the specification leaves open."
            return Verdict(Status.DIFFERS, Kind.OPEN_REFUSAL, outcome.message, cause)
        return Verdict(Status.UNSUPPORTED, kind, outcome.message, cause)
