"""A golden script as a subject: what is amiss with it on one case, and why."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xref.commands.audit import device_copies, replies
from xref.commands.audit.excuses import Excuse
from xref.commands.audit.findings import GLARING, AuditFinding, Severity, found
from xref.commands.audit.grading import Flaw, flaws_of, is_fine
from xref.commands.audit.requirements import DtypeRequirement
from xref.commands.audit.worker import GoldenWorker, result_of
from xref.engine import Target, materialise
from xref.engine.golden.calling import CallingConvention, GoldenCall, arrays_in
from xref.engine.golden.script import Golden
from xref.engine.golden.source import Source
from xref.engine.rewrites import CONTIGUOUS
from xref.engine.subject import NO_ROUTE, verdict_on
from xref.engine.task import Task
from xref.errors import Unmapped, XrefError
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict
from xref.runtime.messages import GoldenReply, Outcome, Reply
from xref.runtime.wire import Tensor
from xref.spec.problem import Problem
from xref.spec.signature import REQUIRED
from xref.ttk.audit import promotion
from xref.ttk.audit.support import Support

# A golden in plain Python may simply be slow on more than this.
_SMALL = 1000


@dataclass(frozen=True)
class AuditContext:
    """A golden, and all that is known about it before any case."""

    golden: Golden
    source: Source
    support: Support
    worker: GoldenWorker
    target: Target


@dataclass(frozen=True)
class Observation:
    run: "GoldenRun"
    case: Case
    call: GoldenCall
    reply: GoldenReply
    findings: Sequence[AuditFinding]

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


class GoldenRun:
    """Runs cases in one calling convention, under the requirement of one dtype."""

    title = "It"

    def __init__(
        self,
        context: AuditContext,
        convention: CallingConvention,
        requirement: DtypeRequirement,
        cases: Sequence[Case] = (),
    ) -> None:
        """The attributes of `cases` are the alternatives that may explain a wrong answer."""
        self.convention, self.requirement = convention, requirement
        self.obstacle: str | None = None  # why the last case was passed over
        self._context, self._harness = context, context.golden.harness
        self._keeps_shapes = False  # it has returned more than one dimension
        self._values: dict[str, list[Any]] = {}
        for case in cases:
            for name, value in convention.op.signature.with_defaults(case.attrs).items():
                if value not in self._values.setdefault(name, []):
                    self._values[name].append(value)

    def reply_to(self, task: Task) -> Reply:
        return self._reply_to(task.problem)

    def observe(self, case: Case, trace: bool = False) -> list[Observation]:
        """One observation for each way to say the case: none if the golden does not take it."""
        observations = []
        for call in self._calls(materialise(case)):
            reply = self.ask(call, trace)
            if replies.is_miscall(reply, self._context.source):
                self.obstacle = f"xref does not know all that it must be given. {reply.message}"
                continue
            given = [f"it was given {call.spelling}"] if call.spelling else []
            findings = [
                replace(
                    finding,
                    case=case,
                    dtypes=[self.requirement.dtype],
                    line=finding.line or reply.line,
                    evidence=[*given, *finding.evidence],
                )
                for finding in self._in_both_modes(call, reply, trace)
            ]
            observations.append(Observation(self, case, call, reply, findings))
        return observations

    def ask(self, call: GoldenCall, trace: bool = False, role: str = "golden") -> GoldenReply:
        keywords, as_torch = {**call.context, **call.attrs}, self.convention.as_torch
        return self._context.worker.call(call.arguments, keywords, role, as_torch, trace)

    def _reply_to(self, problem: Problem) -> Reply:
        with suppress(XrefError):
            return self.ask(self.convention.calls_for(problem)[0])
        return NO_ROUTE

    def _calls(self, problem: Problem) -> Iterator[GoldenCall]:
        support = self._context.support
        if not support.allows_conversion(problem, self.requirement.dtype):
            return
        try:
            for call in self.convention.calls_for(problem):
                support.check_result_dtype(problem, call)
                yield self._with_own_inputs(call) if self._context.golden.make_inputs else call
        except XrefError as error:
            self.obstacle = str(error)

    def _with_own_inputs(self, call: GoldenCall) -> GoldenCall:
        """The call as the golden's own input function has it, as only such calls reach it."""
        ranges = {"input_ranges": ((None, None),) * len(call.arguments)}
        reply = self.ask(replace(call, context={**call.context, **ranges}), role="make_inputs")
        if not reply.returned:
            raise Unmapped(f"its input function does not take xref's cases. {reply.message}")
        made = result_of(reply)
        made = [made] if isinstance(made, np.ndarray) else made
        if isinstance(made, list) and len(made) == len(call.arguments):
            made = list(map(_if_unchanged, made, call.arguments))
        theirs, ours = ([a.dtype for a in arrays_in(side)] for side in (made, call.arguments))
        if call.judge or theirs != ours:
            raise Unmapped("its input function does not return every input in its dtype")
        return self.convention.with_arguments(call, made)

    def _in_both_modes(
        self, call: GoldenCall, reply: GoldenReply, trace: bool
    ) -> Iterator[AuditFinding]:
        findings = list(self._findings(call, reply))
        if not (self._can_promote(call) and reply.outcome in (Outcome.RETURNED, Outcome.RAISED)):
            yield from findings
            return
        is_asked = promotion.is_asked_for(self._context.worker.standards, self.requirement.dtype)
        has_defect = any(finding.severity is Severity.DEFECT for finding in findings)
        if has_defect and not is_asked:
            yield from findings
            return
        arguments, keywords = promotion.promoted(call.arguments, {**call.context, **call.attrs})
        wide = self.ask(replace(call, arguments=arguments, attrs={}, context=keywords), trace)
        own = [array.dtype.name for array in reply.outputs] or [self.requirement.dtype]
        answer = promotion.narrowed(wide.outputs, own)
        wide = replace(wide, tensors=[*map(Tensor.of, answer)], changes={})
        if wide.outcome is reply.outcome and replies.same_bits(answer, reply.outputs):
            yield from findings
            return
        defects = [f for f in self._findings(call, wide) if f.severity is Severity.DEFECT]
        if has_defect:
            excuse = None if defects else Excuse.ALWAYS_PROMOTED
            yield from (_excused(f, f.kind != Kind.INPUT_CHANGED and excuse) for f in findings)
            return
        yield from findings
        is_sound = reply.returned and all(f.status is not Status.WRONG for f in findings)
        for defect in defects if is_sound else ():
            message = f"It is right in its own dtype, but not in Promote mode. {defect.message}"
            defect = replace(defect, kind=Kind.PROMOTE_MODE, message=message, line=wide.line)
            yield _excused(defect, is_asked is False and Excuse.NEVER_PROMOTED)

    def _can_promote(self, call: GoldenCall) -> bool:
        results = [array.dtype.name for array in call.task.expected]
        is_same_function = self.convention.op.widens and call.judge is None
        is_in_use = self._harness.promotes and not self.requirement.briefly
        return (
            is_in_use and is_same_function and promotion.applies(arrays_in(call.arguments), results)
        )

    def _findings(self, call: GoldenCall, reply: GoldenReply) -> Iterator[AuditFinding]:
        in_place = self._context.support.works_in_place or self._harness.allows_writes
        yield from replies.changes(reply, in_place)
        task = call.task.on(self._context.target)
        if not (reply.returned or reply.outcome is Outcome.RAISED):
            yield replies.failure(reply, self._excuse_for_no_reply(task, reply))
        elif not (reply.returned and task.is_valid):
            verdict = verdict_on(self, task, reply, replies.told_by(reply.message))
            if verdict.status is not Status.OK:
                yield self._of_verdict(task, reply, verdict)
        elif task.expected and not reply.outputs:
            excuse = self.requirement.may_err
            yield found(Status.WRONG, Kind.OUTPUT_COUNT, "It returns nothing.", excuse)
        else:
            self._keeps_shapes |= any(output.ndim > 1 for output in reply.outputs)
            yield from (self._of_flaw(call, reply, flaw) for flaw in self._flaws(call, reply))

    def _flaws(self, call: GoldenCall, reply: GoldenReply) -> Iterator[Flaw]:
        if call.judge is None:
            answer, extremes = call.answer(reply.outputs), self.requirement.extremes
            source = self._context.source
            if self._harness.promotes:  # a golden for a device
                answer, clipping = device_copies.unsaturated(source, answer, call.task.expected)
                yield from [clipping] if clipping else []
            for flaw in flaws_of(call.task.judge, answer, self._harness, extremes):
                yield device_copies.explained(
                    flaw, self._context.golden, source, reply, call.task.expected
                )
        elif (verdict := call.judge(reply.outputs)).status is not Status.OK:
            yield Flaw(verdict)

    def _of_flaw(self, call: GoldenCall, reply: Reply, flaw: Flaw) -> AuditFinding:
        verdict, problem = flaw.verdict, call.task.problem
        excuse: str | None = flaw.excuse or self.requirement.may_err or self._if_unsettled(problem)
        if call.excuse and verdict.worst:
            excuse = f"it copies the device: {call.excuse}"
        if len({array.dtype for array in problem.data()}) > 1:
            excuse = excuse or self._if_rare
        minds_shapes = self._keeps_shapes and not self._harness.is_loose_on_form
        is_reshaped = minds_shapes and verdict.kind == Kind.OUTPUT_SHAPE
        status, kind, cause = verdict.status, verdict.kind, verdict.cause or "Its values are wrong."
        if (status is Status.WRONG and not excuse) or is_reshaped:
            is_explained = kind in (Kind.NAN_HANDLING, Kind.OUTPUT_DTYPE)
            if not is_explained and (name := self._ignored_attribute(call, reply)):
                status, kind = Status.WRONG, Kind.ATTRIBUTE_IGNORED
                cause = f"It ignores the attribute {name}."
            elif kind == Kind.WRONG_VALUE and self._is_right_if_contiguous(call.task):
                kind, cause = Kind.LAYOUT, "It misreads a non-contiguous view."
        assert kind
        evidence = [verdict.message] if verdict.message else []
        return found(status, kind, cause, excuse, evidence=evidence, worst=verdict.worst)

    def _of_verdict(self, task: Task, reply: GoldenReply, verdict: Verdict) -> AuditFinding:
        """For a refusal of a valid case, or an answer to an invalid one."""
        kind, cause, requirement = verdict.kind, verdict.cause, self.requirement
        assert kind
        if not task.is_valid:
            message = "It returns a value for an invalid case."
            return found(verdict.status, kind, message, evidence=[task.objection])
        is_meant = self._context.source.line(reply.line).startswith(("raise ", "assert "))
        excuse = None
        if kind in (Kind.OPEN_REFUSAL, Kind.LAYOUT, Kind.MIXED_DTYPES):
            excuse = self._if_rare
        elif _normalises_nothing(task):
            excuse = Excuse.EMPTY_RESULT
        elif self._answers_in_1d(task.problem):
            kind, cause, excuse = Kind.ZERO_RANK, "It refuses a 0-D array.", Excuse.SCALAR
        elif is_meant and self._context.support.in_repository:
            is_amiss = self._context.support.lacks_layout_in(reply.message)
            excuse = None if is_amiss else Excuse.DEVICE_LIMIT
        elif is_meant and not requirement.stated and requirement.dtype != "float32":
            excuse = Excuse.ON_PURPOSE
        excuse = requirement.may_refuse or excuse or self._if_unsettled(task.problem)
        return found(verdict.status, kind, f"{cause} {reply.message}", excuse)

    def _excuse_for_no_reply(self, task: Task, reply: Reply) -> Excuse | None:
        if not task.is_valid:
            return Excuse.INVALID
        size = sum(array.size for _, array in task.problem.tensors())
        if reply.outcome is Outcome.TIMEOUT and size > _SMALL:
            return Excuse.LARGE_CASE
        is_crash = reply.outcome is Outcome.CRASH
        excuse = self.requirement.may_err if is_crash else self.requirement.may_refuse
        return excuse or self._if_unsettled(task.problem)

    @property
    def _if_rare(self) -> Excuse | None:
        return None if self.requirement.is_users_case else Excuse.RARE_INPUTS

    def _if_unsettled(self, problem: Problem) -> Excuse | None:
        is_unsettled = problem.attrs.get("axis") == [] and not self._harness.defines_empty_axes
        return Excuse.EMPTY_AXES if is_unsettled else None

    def _ignored_attribute(self, call: GoldenCall, reply: Reply) -> str | None:
        """An attribute for whose other value this very answer is given too, and is right."""
        problem = call.asked or call.task.problem
        for name, attribute in problem.op.signature.attributes.items():
            for value in [attribute.default, *self._values.get(name, [])[:8]]:
                if value is REQUIRED or value == problem.attrs[name]:
                    continue
                changed = replace(problem, attrs={**problem.attrs, name: value})
                with suppress(XrefError):
                    for other in self.convention.calls_for(changed):
                        if self._explains(other, reply):
                            own = (k for k, v in call.attrs.items() if other.attrs.get(k) != v)
                            return next(own, name)
        return None

    def _explains(self, other: GoldenCall, reply: Reply) -> bool:
        if not other.task.is_valid or other.judge:
            return False
        answer = other.answer(reply.outputs)
        fits = [a.shape for a in other.task.expected] == [array.shape for array in answer]
        return (
            (fits or self._harness.is_loose_on_form)
            and is_fine(other.task.judge, answer, self._harness)
            and replies.same_bits(self.ask(other).outputs, reply.outputs)
        )

    def _answers_in_1d(self, problem: Problem) -> bool:
        has_scalar = not all(array.ndim for _, array in problem.tensors())
        return has_scalar and self._reply_to(problem.with_tensors(np.atleast_1d)).returned

    def _is_right_if_contiguous(self, task: Task) -> bool:
        contiguous = task.rewritten(CONTIGUOUS)
        reply = self.reply_to(contiguous) if contiguous else NO_ROUTE
        return reply.returned and is_fine(task.judge, reply.outputs, self._harness)


def _if_unchanged(made: Any, given: Any) -> Any:
    """Whole numbers, such as a shape, that an input function has only put in another dtype."""
    is_whole = isinstance(given, np.ndarray) and given.dtype.kind == "i"
    return given if is_whole and np.array_equal(made, given) else made


def _excused(finding: AuditFinding, excuse: Any) -> AuditFinding:
    if excuse and finding.severity is Severity.DEFECT:
        return replace(finding, severity=Severity.NOTE, excuse=excuse)
    return finding


def _normalises_nothing(task: Task) -> bool:
    """As a softmax along an empty axis does, where the textbook form asks for a maximum."""
    axis, data = task.problem.attrs.get("axis"), task.problem.data()
    shape = task.expected[0].shape if task.expected else ()
    if not (data and data[0].shape == shape and isinstance(axis, int)):
        return False
    return -len(shape) <= axis < len(shape) and not shape[axis]
