"""A golden on rows, held against its operator's meaning or else against its own traced steps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.commands.audit import device_copies, replies
from xref.commands.audit.collection import GoldenFindings
from xref.commands.audit.coverage import AuditCoverage
from xref.commands.audit.excuses import Excuse
from xref.commands.audit.findings import GLARING, AuditFinding, Basis, Severity, found
from xref.commands.audit.golden_run import AuditContext
from xref.commands.audit.grading import FLOATS_FOR_INTEGERS, ONLY_FLOAT32, Flaw, flaws_of
from xref.commands.audit.worker import Blocked, result_of
from xref.engine import checked, materialise
from xref.engine.golden.calling import arrays_in
from xref.errors import Invalid, XrefError
from xref.graph.tracing import case_of
from xref.judge import Judge
from xref.oracle import expect
from xref.records.kinds import OF_THE_ARITHMETIC, Kind
from xref.records.result import Status
from xref.runtime.messages import GoldenReply, Outcome
from xref.ttk import Kernel, layouts
from xref.ttk.audit import promotion
from xref.ttk.audit.rows import MOST_JUDGED, RowCall, Rows, logical_outputs, with_inputs
from xref.ttk.context import tensors_in
from xref.ttk.declared import declared_dtypes

_MOST_REFUSALS = 4  # to trace it, before xref stops asking


@dataclass(frozen=True)
class _Truth:
    basis: Basis
    judge: Judge
    answer: Callable[[Sequence[Array]], Sequence[Array]] = list
    excuse: str | None = None

    @property
    def expected(self) -> list[Array]:
        return [output.array for output in self.judge.expectation.outputs]


class RowAudit:
    def __init__(
        self,
        context: AuditContext,
        collected: GoldenFindings,
        coverage: AuditCoverage,
        kernels: Sequence[Kernel] = (),
    ) -> None:
        """`kernels` are the entries that give its meaning, if any do."""
        self._context, self._findings, self._coverage = context, collected, coverage
        self._worker, self._kernels = context.worker, kernels
        self._rows = Rows(context.golden, context.support, context.worker.parameters["golden"])
        self._worker.input_names = self._rows.input_names
        self._is_thorough = self._has_followed_lines = self._has_compared = False
        self._may_trace = False
        self._refusals = 0
        self.cases = 0
        self.sound: dict[Basis, set[str]] = {}  # the dtypes in which an answer was held to each
        self.wrong: list[AuditFinding] = []  # against the entries, which may be the ones at fault
        self.obstacle: str | None = None  # why the last row was not judged
        self.doubt: str | None = None  # why its sound arithmetic is no ground for a pass

    def run(self, asked: Sequence[str] | None, is_thorough: bool, may_trace: bool) -> None:
        """Unless `is_thorough`, only what generated cases cannot show is judged."""
        self._is_thorough, self._may_trace, is_edged = is_thorough, may_trace, False
        for guesses in self._rows.choices(asked, is_thorough):
            for call in guesses:
                if self._findings.is_spent:
                    return
                has_run, is_judged = self._run(call)
                if is_judged and is_thorough and not is_edged:
                    for edge in self._rows.edges(call):
                        is_edged = True
                        self._run(edge, is_edge=True)
                if has_run:
                    break

    def _run(self, call: RowCall, is_edge: bool = False) -> tuple[bool, bool]:
        """Whether it answered, and whether that answer was judged."""
        if (hooked := self._with_own_inputs(call)) is None:
            return False, False
        call, as_torch = hooked, self._rows.takes_torch(call)
        arguments, keywords = self._rows.arranged(call)
        reply = self._worker.call(arguments, keywords, as_torch=as_torch)
        if call.is_own and self._is_worth_following(reply):
            self._worker.restart()
            reply = self._worker.call(arguments, keywords, as_torch=as_torch, trace=True)
            self._has_followed_lines = True
        for finding in replies.changes(reply):
            if finding.kind == Kind.SIDE_EFFECT and (call.is_own or not self.cases):
                self._add(call, finding)
        self.cases += call.is_own or reply.returned
        if not reply.returned:
            self._failed(call, reply, self._if_always_promoted(call))
        else:
            self.sound.setdefault("ran", set()).update(call.dtypes[:1])
        truth = self._truth(call, arguments, keywords, reply) if reply.returned else None
        if reply.returned and not is_edge and not (truth and truth.basis == "exact"):
            for finding in _faults_of_form(call, reply) if self._may_trace else ():
                self._add(call, finding)
        is_judged = truth is not None and self._judge(call, truth, reply)
        if call.is_own or is_judged:
            self._run_promoted(call, arguments, keywords, reply, truth if is_judged else None)
        if truth and is_judged and not (is_edge or self._has_compared):
            self._compare(call, truth, keywords)
        return reply.returned, is_judged

    def _is_worth_following(self, reply: GoldenReply) -> bool:
        has_side_effect = any(not name.startswith("input") for name in reply.changes)
        return reply.outcome is Outcome.CRASH or (has_side_effect and not self._has_followed_lines)

    def _with_own_inputs(self, call: RowCall) -> RowCall | None:
        if not (function := self._context.golden.make_inputs):
            return call
        arguments, keywords = self._rows.arranged(call)
        keywords["input_ranges"] = tuple(
            getattr(tensor, "range", None) or (None, None) for tensor in call.row.inputs
        )
        as_torch = self._rows.takes_torch(call)
        reply = self._worker.call(arguments, keywords, "make_inputs", as_torch)
        if not reply.returned:
            is_at_fault = reply.outcome in (Outcome.RAISED, Outcome.CRASH) and call.is_own
            if is_at_fault and not replies.is_miscall(reply, self._context.source):
                where = function.file.name + f":{reply.line}" * bool(reply.line)
                message = f"Its input function fails at {where}. {reply.message}"
                line = reply.line if function.file == self._context.golden.file else None
                finding = found(Status.CRASH, Kind.INPUT_FUNCTION, message, line=line)
                self._add(call, finding)
                self.cases += 1
            self.obstacle = f"its input function does not run. {reply.message}"
            return None
        made = result_of(reply)
        if not self._rows.api:
            made = [made] if isinstance(made, np.ndarray) else made
            return replace(call, inputs=made) if isinstance(made, list) else None
        changed = dict(zip(map(id, arguments), made if as_torch else (), strict=False))
        inputs = [x if x is None else changed.get(id(x), x) for x in call.inputs]
        return with_inputs(call, inputs)

    def _failed(self, call: RowCall, reply: GoldenReply, excuse: Excuse | None) -> None:
        self.obstacle = self.obstacle or f"it answered no row. {reply.message}"
        if reply.outcome in (Outcome.TIMEOUT, Outcome.MEMORY):
            excuse = Excuse.LARGE_ROW
        is_fault = reply.outcome is not Outcome.STRANGE_DTYPE and call.is_own
        if is_fault and not replies.is_miscall(reply, self._context.source):
            self._add(call, replies.failure(reply, excuse))

    def _if_always_promoted(self, call: RowCall) -> Excuse | None:
        is_asked = promotion.is_asked_for(self._worker.standards, next(iter(call.dtypes), ""))
        return Excuse.ALWAYS_PROMOTED if is_asked else None

    def _truth(
        self, call: RowCall, arguments: Sequence[Any], keywords: Any, reply: GoldenReply
    ) -> _Truth | None:
        if any(array.size > MOST_JUDGED for array in [*arrays_in(call.inputs), *reply.outputs]):
            return None
        floats = {dtype for dtype in call.dtypes if dtype in dtypes.FLOATS}
        is_new = len(floats) > 1 or any(map(layouts.is_tiled, call.formats))
        if self._kernels and (self._is_thorough or is_new):
            with suppress(XrefError, Invalid):
                exact = self._rows.exact(call, self._kernels)
                logical_outputs(call, reply.outputs)
                return _Truth(
                    "exact",
                    Judge(exact.expectation),
                    lambda outputs: exact.answer(logical_outputs(call, outputs)),
                    exact.excuse,
                )
        is_hopeless = self._refusals >= _MOST_REFUSALS and "traced" not in self.sound
        if is_hopeless or not self._may_trace:
            return None
        try:
            recording = self._worker.record(arguments, keywords, self._rows.takes_torch(call))
            problem = materialise(checked(case_of(recording, as_graph=True)))
            if not any(
                node.inputs for node in recording.graph.giving(*recording.graph.outputs).nodes
            ):
                raise XrefError("its answer does not come of its inputs by any step")
            return _Truth("traced", Judge(expect(problem)))
        except (XrefError, Invalid) as error:
            self._refusals += 1
            if self._refusals == 1 or "bfloat16" not in call.dtypes:
                self.obstacle = f"it cannot be traced: {error}"
            return None

    def _flaws(self, truth: _Truth, outputs: Sequence[Array]) -> Iterator[Flaw]:
        answer, clipping = device_copies.unsaturated(
            self._context.source, truth.answer(outputs), truth.expected
        )
        yield from [clipping] if clipping else []
        yield from flaws_of(truth.judge, answer, self._context.golden.harness)

    def _judge(self, call: RowCall, truth: _Truth, reply: GoldenReply) -> bool:
        """Whether the answer could be judged."""
        findings, golden, source = [], self._context.golden, self._context.source
        for flaw in self._flaws(truth, reply.outputs):
            flaw = device_copies.explained(flaw, golden, source, reply, truth.expected)
            verdict = flaw.verdict
            is_wrong = verdict.status is Status.WRONG and not flaw.excuse
            is_unexplained = is_wrong and verdict.kind not in OF_THE_ARITHMETIC
            if not verdict.conclusive or (truth.basis == "traced" and is_unexplained):
                # A library may mean something else by a step than xref does.
                self.obstacle = f"its answer is not that of its traced steps, {call.place}"
                return False
            excuse = flaw.excuse or (truth.excuse and f"it copies the device: {truth.excuse}")
            findings.append(_finding(flaw, excuse or self._if_always_promoted(call)))
        is_right = all(finding.severity is not Severity.DEFECT for finding in findings)
        for finding in findings:
            if truth.basis == "exact" and finding.severity is Severity.DEFECT:
                self.wrong.append(_placed(call, finding))
            else:
                self._add(call, finding)
        if is_right or truth.basis == "traced":
            self.sound.setdefault(truth.basis, set()).update(call.dtypes[:1])
        self._coverage.add(call.dtypes, call.inputs, call.attrs, call.formats)
        return is_right

    def _run_promoted(
        self,
        call: RowCall,
        arguments: Sequence[Any],
        keywords: Any,
        plain: GoldenReply,
        truth: _Truth | None,
    ) -> None:
        results = [dtype or "" for dtype in declared_dtypes(call.row)] or call.dtypes[:1]
        arrays = arrays_in(arguments)
        is_packed = not {*call.dtypes}.isdisjoint((*dtypes.SMALL_FLOATS, "complex32"))
        if is_packed or not promotion.applies(arrays, results):
            return
        as_torch = self._rows.takes_torch(call)
        reply = self._worker.call(*promotion.promoted(arguments, keywords), as_torch=as_torch)
        is_asked = promotion.is_asked_for(self._worker.standards, call.dtypes[0])
        excuse = Excuse.NEVER_PROMOTED if is_asked is False else None
        call = replace(call, place=f"{call.place}, in Promote mode")
        if not reply.returned:
            if plain.returned or is_asked:
                self._failed(call, reply, excuse)
            return
        if truth is None:
            return
        if _is_only_float32(reply.outputs, plain.outputs) and "float32" in call.dtypes[:1]:
            self._add(call, found(Status.IMPRECISE, Kind.PROMOTE_PRECISION, ONLY_FLOAT32))
        answer = promotion.narrowed(reply.outputs, [x.dtype.name for x in plain.outputs])
        if replies.same_bits(answer, plain.outputs):
            return
        for flaw in self._flaws(truth, answer):
            finding = _finding(flaw, flaw.excuse or excuse)
            # Traced steps are not the meaning, so only a glaring departure from them counts.
            is_plain = truth.basis == "exact" or _is_glaring(finding)
            if finding.severity is Severity.DEFECT and is_plain:
                message = "It is right in its own dtype, but wrong in TTK's Promote mode."
                self._add(call, replace(finding, kind=Kind.PROMOTE_MODE, message=message))

    def _compare(self, call: RowCall, truth: _Truth, keywords: Any) -> None:
        """With its third party and its kernel's golden, on one row of everyday values."""
        golden, others = self._context.golden, {}
        floats = [x for x in arrays_in(call.inputs) if x.dtype.name in dtypes.FLOATS]
        if not all(x.size and (np.abs(x.astype(np.float64)) < 100).all() for x in floats):
            return
        if golden.third_party:
            others["third_party"] = call.inputs, call.attrs, True
        if theirs := call.for_sibling:
            others["sibling"] = theirs.inputs, {**theirs.context, **theirs.attrs}, False
        self._has_compared = bool(theirs) or not golden.sibling
        for role, (arguments, keywords, as_torch) in others.items():
            try:
                reply = self._worker.call(arguments, keywords, role, as_torch)
            except Blocked:
                self._worker.restart()
                continue
            if not reply.returned or len(reply.outputs) != len(truth.judge.expectation.outputs):
                continue
            findings = (_finding(flaw, flaw.excuse) for flaw in self._flaws(truth, reply.outputs))
            if worst := next(filter(_is_glaring, findings), None):
                whose = "third_party" if role == "third_party" else "kernel's golden"
                message = f"Its {whose} gives another answer."
                note = found(Status.DIFFERS, Kind.DISAGREEMENT, message, worst=worst.worst)
                self._add(call, note)
                if truth.basis == "traced":
                    self.doubt = f"its {whose} disagrees with it, and either may be at fault"

    def _add(self, call: RowCall, finding: AuditFinding) -> None:
        self._findings.add(_placed(call, finding))


def _placed(call: RowCall, finding: AuditFinding) -> AuditFinding:
    return replace(finding, evidence=[call.place, *finding.evidence], dtypes=call.dtypes[:1])


def _finding(flaw: Flaw, excuse: str | None) -> AuditFinding:
    verdict = flaw.verdict
    assert verdict.kind
    message, evidence = verdict.cause or "Its values are wrong.", [*filter(None, [verdict.message])]
    more = {"evidence": evidence, "worst": verdict.worst}
    return found(verdict.status, verdict.kind, message, excuse, **more)


def _is_glaring(finding: AuditFinding) -> bool:
    is_defect = finding.severity is Severity.DEFECT and finding.worst is not None
    return is_defect and finding.kind == Kind.WRONG_VALUE and finding.gravity == GLARING


def _is_only_float32(wide: Sequence[Array], plain: Sequence[Array]) -> bool:
    """Whether enough inexact results come back with float32's digits and no more."""
    values = wide[0] if wide and wide[0].dtype.kind == "f" else np.zeros(0)
    with np.errstate(all="ignore"):
        is_narrow = np.array_equal(values, values.astype(np.float32), equal_nan=True)
    return (
        is_narrow
        and len(np.unique(values)) > 4
        and replies.same_bits(promotion.narrowed(wide[:1], ["float32"]), plain[:1])
    )


def _faults_of_form(call: RowCall, reply: GoldenReply) -> Iterator[AuditFinding]:
    """Against the row's declared outputs, which may be mistaken themselves."""
    declared = [tensor for tensor in tensors_in(call.row.outputs) if tensor]
    if call.for_sibling or len(declared) != len(reply.outputs):
        return
    for number, (tensor, given) in enumerate(zip(declared, reply.outputs, strict=True)):
        dtype, shape = given.dtype.name, tuple(given.shape)
        if tensor.dtype in dtypes.ESTABLISHED and dtype != tensor.dtype:
            status, message = (
                Status.DIFFERS,
                "Its result is not of the dtype that the row declares.",
            )
            evidence = [f"output {number} is {dtype}, not {tensor.dtype}"]
            if call.is_own and dtype in dtypes.INEXACT and tensor.dtype not in dtypes.INEXACT:
                status, message = Status.WRONG, FLOATS_FOR_INTEGERS
            yield found(status, Kind.OUTPUT_DTYPE, message, evidence=evidence)
        ours, theirs = ([n for n in sizes if n != 1] for sizes in (shape, tensor.shape))
        if not tensor.shape_is_known or ours == theirs or tensor.dtype not in dtypes.ESTABLISHED:
            continue
        evidence = [f"output {number} has the shape {list(shape)}, not {list(tensor.shape)}"]
        message = "Its result has another shape than the row declares."
        if given.size == tensor.size > 0 and 1 < len(ours) < len(theirs):
            yield found(Status.WRONG, Kind.OUTPUT_SHAPE, message, evidence=evidence)
        elif call.is_own:
            yield found(Status.DIFFERS, Kind.OUTPUT_SHAPE, message, evidence=evidence)
