"""One golden on one case: what is amiss, and why."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.commands.audit import replies
from xref.commands.audit.dialects import Dialect, Posed, accepted, passed
from xref.commands.audit.discovery import Golden, Level
from xref.commands.audit.duties import Duty
from xref.commands.audit.findings import GLARING, Finding, Severity
from xref.commands.audit.grading import Graded, graded, is_fine
from xref.commands.audit.replies import found
from xref.commands.audit.runner import Reply, Runner, arrays_in
from xref.commands.audit.source import Source
from xref.commands.audit.support import Definition, Support
from xref.engine import Target, materialise, refusals, rewrites
from xref.errors import XrefError
from xref.judge import Judge
from xref.oracle import Expectation
from xref.records.case import Case
from xref.records.kinds import INDEPENDENT_OF_VALUES, Kind
from xref.records.result import Status, Verdict
from xref.spec.problem import Problem
from xref.spec.signature import REQUIRED
from xref.ttk import Unmapped

# A golden in plain Python may simply be slow on more than this.
_SMALL = 1000


@dataclass(frozen=True)
class Bench:
    """A golden, and all that is known about it before any case."""

    golden: Golden
    source: Source
    support: Support
    runner: Runner
    target: Target

    @property
    def for_ttk(self) -> bool:
        return self.golden.level is not Level.PLAIN

    def call(
        self, arguments: Sequence[Any], keywords: dict[str, Any], role: str = "golden", **how: bool
    ) -> Reply:
        parameters = self.runner.parameters.get(role)
        arguments = passed(arguments, parameters)
        taken = accepted(keywords, parameters, len(arguments))
        return self.runner.call(arguments, taken, role=role, **how)

    def is_miscall(self, reply: Reply) -> bool:
        return replies.is_miscall(reply, self.source.line(reply.line))


@dataclass(frozen=True)
class Observed:
    posed: Posed
    reply: Reply
    findings: Sequence[Finding]

    @property
    def has_defect(self) -> bool:
        return any(finding.severity is Severity.DEFECT for finding in self.findings)

    @property
    def is_right(self) -> bool:
        """Whether it gave an answer that is not wrong, whatever else it did."""
        wrong = (f.status is Status.WRONG and f.kind != Kind.INPUT_CHANGED for f in self.findings)
        return self.reply.returned and not any(wrong)

    @property
    def is_astray(self) -> bool:
        """Whether it gave no answer, or one that is nowhere near."""
        glaring = (f.kind == Kind.WRONG_VALUE and f.gravity == GLARING for f in self.findings)
        return not self.reply.returned or any(glaring)


class Trial:
    """Runs cases in one dialect, under one duty."""

    def __init__(self, bench: Bench, dialect: Dialect, duty: Duty) -> None:
        self.bench, self.dialect, self.duty = bench, dialect, duty
        self.seen: dict[str, list[Any]] = {}  # the values that each attribute has had
        self.keeps_shapes = False  # it has returned more than one dimension
        self.obstacle: str | None = None  # why the last case was passed over

    def run(self, case: Case, trace: bool = False) -> list[Observed]:
        """One observation for each way to say the case: none if the golden does not take it."""
        observed = []
        for posed in self._calls(materialise(case)):
            reply = self.call(posed, trace)
            if self.bench.is_miscall(reply):
                self.obstacle = f"xref does not know all that it must be given. {reply.message}"
                continue
            given = [f"it was given {posed.spelling}"] if posed.spelling else []
            findings = [
                replace(
                    finding,
                    case=case,
                    dtypes=[self.duty.dtype],
                    line=finding.line or reply.line,
                    evidence=[*given, *finding.evidence],
                )
                for finding in self._findings(posed, reply)
            ]
            observed.append(Observed(posed, reply, findings))
        return observed

    def call(self, posed: Posed, trace: bool = False) -> Reply:
        keywords = {**posed.context, **posed.attrs}
        return self.bench.call(
            posed.arguments, keywords, as_torch=self.dialect.as_torch, trace=trace
        )

    def learn(self, cases: Sequence[Case]) -> None:
        for case in cases:
            for name, value in self.dialect.op.signature.with_defaults(case.attrs).items():
                if value not in self.seen.setdefault(name, []):
                    self.seen[name].append(value)

    def _calls(self, problem: Problem) -> Iterator[Posed]:
        definition, result = self.bench.support.definition, problem.attrs.get("dtype")
        if (
            definition
            and result
            and problem.data()
            and not definition.converts(self.duty.dtype, result)
        ):
            return
        try:
            for posed in self.dialect.materialise(problem):
                if definition and not result and _has_other_integers(definition, posed):
                    raise Unmapped("its definition gives the result another dtype")
                yield self._customized(posed) if self.bench.golden.make_inputs else posed
        except XrefError as error:
            self.obstacle = str(error)

    def _customized(self, posed: Posed) -> Posed:
        """The call as the golden's own input function has it, as only such calls reach it."""
        keywords = {**posed.context, **posed.attrs}
        as_torch = self.dialect.as_torch
        reply = self.bench.call(posed.arguments, keywords, "make_inputs", as_torch=as_torch)
        made = [reply.result] if isinstance(reply.result, np.ndarray) else reply.result
        if not reply.returned:
            raise Unmapped(f"its input function does not take xref's cases. {reply.message}")
        forms = (
            [array.dtype for array in arrays_in(side)] for side in (made, list(posed.arguments))
        )
        if posed.judge or next(forms) != next(forms):
            raise Unmapped("its input function does not return every input in its dtype")
        return self.dialect.with_arguments(posed, made)

    def _findings(self, posed: Posed, reply: Reply) -> Iterator[Finding]:
        in_place = self.bench.support.works_in_place or self.bench.golden.level is Level.ACLNN
        yield from replies.changes(reply, in_place)
        expected = [out.array for out in posed.expectation.outputs] if posed.expectation else []
        if objection := posed.objection or self.bench.target.objection(posed.problem, expected):
            if reply.returned:
                message = "It returns a value for an invalid case."
                yield found(
                    Status.ACCEPTS_INVALID, Kind.ACCEPTS_INVALID, message, evidence=[objection]
                )
            elif reply.ending != "raised":
                yield replies.failure(reply, "the case is invalid")
        elif reply.returned and (reply.outputs or not expected):
            self.keeps_shapes |= any(output.ndim > 1 for output in reply.outputs)
            for result in self._graded(posed, reply):
                yield self._of_answer(posed, reply, result)
        elif reply.returned:
            yield found(Status.WRONG, Kind.OUTPUT_COUNT, "It returns nothing.", self.duty.may_err)
        else:
            yield self._of_failure(posed, reply)

    def _graded(self, posed: Posed, reply: Reply) -> Iterator[Graded]:
        assert posed.expectation
        if posed.judge is None:
            answer = posed.answer(reply.outputs)
            yield from graded(posed.expectation, answer, self.bench.for_ttk, self.duty.extremes)
        elif (verdict := posed.judge(reply.outputs)).status is not Status.OK:
            yield Graded(verdict)

    def _of_answer(self, posed: Posed, reply: Reply, result: Graded) -> Finding:
        verdict = result.verdict
        excuse = result.excuse or self.duty.may_err or self._is_unsettled(posed.problem)
        if posed.excuse and verdict.worst:
            excuse = f"it copies the device: {posed.excuse}"
        if len({array.dtype for array in posed.problem.data()}) > 1:
            excuse = excuse or self._is_rare
        reshaped = (
            verdict.kind == Kind.OUTPUT_SHAPE and self.keeps_shapes and not self.bench.for_ttk
        )
        if (verdict.status is Status.WRONG and not excuse) or reshaped:
            if name := self._ignored_attribute(posed, reply):
                cause = f"It ignores the attribute {name}."
                verdict = replace(
                    verdict, status=Status.WRONG, kind=Kind.ATTRIBUTE_IGNORED, cause=cause
                )
            elif verdict.kind == Kind.WRONG_VALUE and self._is_right_if_contiguous(posed):
                verdict = replace(
                    verdict, kind=Kind.LAYOUT, cause="It misreads a non-contiguous view."
                )
        return _described(verdict, excuse)

    def _of_failure(self, posed: Posed, reply: Reply) -> Finding:
        assert posed.expectation
        problem = posed.problem
        excuse = self.duty.may_err if reply.ending == Status.CRASH else self.duty.may_refuse
        if reply.ending == "timeout" and sum(a.size for _, a in problem.tensors()) > _SMALL:
            excuse = "the case is large for a reference in Python"
        finding = replies.failure(reply, excuse or self._is_unsettled(problem))
        if reply.ending != "raised":
            return finding
        kind, cause = finding.kind, finding.message.removesuffix(reply.message).strip()
        if kind == Kind.REFUSAL:
            kind, cause = refusals.diagnose(
                "It", problem, "call", reply.message, lambda how: self._answers_after(how, posed)
            )
        is_open = Judge(posed.expectation).refusal_is_open and kind not in INDEPENDENT_OF_VALUES
        if is_open or (posed.expectation.typing.is_open and kind != Kind.DTYPE_INTEROP):
            message = f"It refuses a case that the specification leaves open. {reply.message}"
            return found(Status.DIFFERS, Kind.OPEN_REFUSAL, message, line=reply.line)
        is_meant = self.bench.source.line(reply.line).startswith(("raise ", "assert "))
        if kind in (Kind.LAYOUT, Kind.MIXED_DTYPES):
            excuse = excuse or self._is_rare
        elif _normalises_nothing(posed.expectation):
            excuse = excuse or "its axis is empty, and so is the result"
        elif self._answers_in_1d(problem):
            kind, cause = Kind.ZERO_RANK, "It refuses a 0-D array."
            excuse = excuse or "TTK passes a scalar with shape (1,)"
        elif is_meant and self.bench.support.in_repository:
            excuse = excuse or "it refuses on purpose, and the device may have the same limit"
        elif is_meant and not self.duty.stated and self.duty.dtype != "float32":
            excuse = excuse or "it refuses on purpose"
        excuse = excuse or self._is_unsettled(problem)
        return found(Status.UNSUPPORTED, kind, f"{cause} {reply.message}", excuse, line=reply.line)

    @property
    def _is_rare(self) -> str | None:
        return None if self.duty.is_users_case else "a harness rarely passes such inputs"

    def _is_unsettled(self, problem: Problem) -> str | None:
        if not self.bench.for_ttk and problem.attrs.get("axis") == []:
            return "libraries disagree on what an empty list of axes means"
        return None

    def _ignored_attribute(self, posed: Posed, reply: Reply) -> str | None:
        """An attribute for whose other value this very answer is given too, and is right."""
        problem = posed.asked or posed.problem
        for name, attribute in problem.op.signature.attributes.items():
            for value in [attribute.default, *self.seen.get(name, [])[:8]]:
                if value is REQUIRED or value == problem.attrs[name]:
                    continue
                with suppress(XrefError):
                    for other in self.dialect.materialise(
                        replace(problem, attrs={**problem.attrs, name: value})
                    ):
                        if self._explains(other, reply):
                            own = (k for k, v in posed.attrs.items() if other.attrs.get(k) != v)
                            return next(own, name)
        return None

    def _explains(self, other: Posed, reply: Reply) -> bool:
        if other.expectation is None or other.judge:
            return False
        answer = other.answer(reply.outputs)
        shapes = [output.array.shape for output in other.expectation.outputs]
        if not (self.bench.for_ttk or shapes == [array.shape for array in answer]):
            return False
        if not is_fine(other.expectation, answer, self.bench.for_ttk):
            return False
        return replies.same_bits(self.call(other).outputs, reply.outputs)

    def _after(self, problem: Problem | None) -> Iterator[tuple[Posed, Reply]]:
        with suppress(XrefError):
            for other in self.dialect.materialise(problem)[:1] if problem else ():
                yield other, self.call(other)

    def _answers_after(self, rewrite: rewrites.Rewrite, posed: Posed) -> bool:
        assert posed.expectation
        rewritten = rewrites.rewritten(posed.expectation, [rewrite])
        return any(reply.returned for _, reply in self._after(rewritten))

    def _answers_in_1d(self, problem: Problem) -> bool:
        if all(array.ndim for _, array in problem.tensors()):
            return False
        return any(reply.returned for _, reply in self._after(problem.with_tensors(np.atleast_1d)))

    def _is_right_if_contiguous(self, posed: Posed) -> bool:
        assert posed.expectation
        return any(
            reply.returned and is_fine(posed.expectation, reply.outputs, self.bench.for_ttk)
            for _, reply in self._after(
                rewrites.rewritten(posed.expectation, [rewrites.CONTIGUOUS])
            )
        )


def _normalises_nothing(expectation: Expectation) -> bool:
    """As a softmax along an empty axis does, where the textbook form asks for a maximum."""
    axis = expectation.problem.attrs.get("axis")
    shape = expectation.outputs[0].array.shape if expectation.outputs else ()
    data = expectation.problem.data()
    keeps_shape = bool(shape and data) and data[0].shape == shape
    return (
        keeps_shape
        and isinstance(axis, int)
        and -len(shape) <= axis < len(shape)
        and not shape[axis]
    )


def _has_other_integers(definition: Definition, posed: Posed) -> bool:
    """Whether the device's integers are of another width, and so wrap elsewhere."""
    outputs, given = (
        posed.expectation.outputs if posed.expectation else [],
        arrays_in(posed.arguments),
    )
    if len(outputs) != 1 or outputs[0].is_index or not given:
        return False
    source, result = given[0].dtype.name, outputs[0].array.dtype.name
    is_defined = source in definition.first_input and result in dtypes.INTEGERS
    return is_defined and not definition.converts(source, result)


def _described(verdict: Verdict, excuse: str | None) -> Finding:
    assert verdict.kind
    message = verdict.cause or "Its values are wrong."
    evidence = [verdict.message] if verdict.message else []
    return found(
        verdict.status, verdict.kind, message, excuse, evidence=evidence, worst=verdict.worst
    )
