"""The audit of a golden that has loaded: generated cases, and then the order of calls."""

from collections.abc import Sequence
from dataclasses import replace

from xref.base import dtypes
from xref.commands.audit import recognition, replies
from xref.commands.audit.collection import GoldenFindings
from xref.commands.audit.coverage import AuditCoverage
from xref.commands.audit.excuses import Excuse
from xref.commands.audit.findings import AuditFinding, found
from xref.commands.audit.golden_run import AuditContext, GoldenRun, Observation
from xref.commands.audit.requirements import DtypeRequirement, cases_for, requirements_of
from xref.engine.golden.calling import CallingConvention, PlainConvention
from xref.ops import catalogue
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Status
from xref.runtime.messages import Outcome
from xref.spec.cases import inputs_of, usual_dtype
from xref.spec.sample import Sort
from xref.ttk.audit.interpretation import Interpretation
from xref.ttk.audit.registration import switcher_beside

_REPEATED_PER_DTYPE = 2
_MOST_REPLAYED = 48


class GoldenAudit:
    def __init__(
        self, context: AuditContext, collected: GoldenFindings, coverage: AuditCoverage
    ) -> None:
        self._context, self._findings, self._coverage = context, collected, coverage
        self._to_replay: list[Observation] = []
        self.cases = 0
        self.judged = 0  # the valid cases that it answered, or had to answer
        self.required: list[str] = []
        self.obstacle: str | None = None  # the last reason why a case was passed over
        self.cut_short: str | None = None  # why a case that it has to answer was not judged

    def run_cases(
        self, meaning: Interpretation, asked: Sequence[str] | None, own: Sequence[Case]
    ) -> None:
        """Raises `Unmapped` if the golden turns out not to be the operator that its name tells."""
        context = self._context
        if context.support.in_repository and not meaning.is_confirmed:
            recognition.confirm(context, meaning.conventions)
        for convention in meaning.conventions:
            if isinstance(convention, PlainConvention):
                convention = self._adapted(convention)
            is_doubtful = meaning.by_name_alone and context.support.in_repository
            if is_doubtful and not recognition.agrees(context, convention):
                name = convention.op.name
                raise recognition.Contradicted(
                    f"it is not {name} on ordinary values, and may have its own meaning"
                )
            requirements = requirements_of(
                convention, context.source, context.support, asked, context.target
            )
            if not requirements:
                self.obstacle = f"xref knows {convention.op.name} in none of the dtypes in question"
            usual = *dtypes.FLOATS, usual_dtype(convention.op)
            for requirement in requirements:
                if is_doubtful and requirement.dtype not in usual:
                    requirement = replace(requirement, may_err=Excuse.DEVICE_RULES)
                self._run_dtype(convention, requirement)
            for case in own:
                if catalogue.find(case.op).name == convention.op.name:
                    self._run_own(convention, case, asked)

    def run_again(self) -> None:
        """Cases from early on once more, after all the others."""
        taken: dict[GoldenRun, int] = {}
        for earlier in self._to_replay:
            taken[earlier.run] = taken.get(earlier.run, 0) + 1
            first = earlier.reply
            has_had_enough = taken[earlier.run] > _REPEATED_PER_DTYPE or self._findings.is_spent
            if has_had_enough or not first.returned:
                continue
            second = earlier.run.ask(earlier.call)
            if replies.same_bits(first.outputs, second.outputs):
                continue
            if not second.returned:
                message = f"It answers this case at first, but not after others. {second.message}"
                excuse = earlier.run.requirement.may_refuse
                finding = found(Status.UNSUPPORTED, Kind.CALL_ORDER, message, excuse)
                self._add(earlier, replace(finding, line=second.line))
                continue
            again = earlier.run.observe(earlier.case)
            is_harmless = not any(seen.has_defect for seen in (earlier, *again))
            excuse = Excuse.WITHIN_BOUND if is_harmless else None
            message = "The same call gives another answer when it is made again."
            self._add(earlier, found(Status.WRONG, Kind.NONDETERMINISTIC, message, excuse))

    def run_in_graph_mode(self) -> None:
        """The same calls in a process where another golden has switched eager execution off.

        TTK reuses its processes, but is started for one operator at a time. So a golden may count
        on eager mode. It may not hide the error, and answer wrongly by another route.
        """
        source = self._context.source
        if "tensorflow" not in source.libraries or source.switches_to_graph_mode:
            return
        switcher = switcher_beside(source.file)
        self._context.worker.restart(graph_mode=True)
        for earlier in self._to_replay[:_MOST_REPLAYED]:
            first, call = earlier.reply, earlier.call
            if not first.returned or not call.task.is_valid or earlier.has_defect:
                continue
            second = earlier.run.ask(call)
            if not second.returned:
                status, how = Status.UNSUPPORTED, f"it raises {second.message}"
            elif replies.same_bits(first.outputs, second.outputs):
                continue
            elif any(seen.has_defect for seen in earlier.run.observe(earlier.case)):
                status, how = Status.WRONG, "its answer is wrong"
            else:
                continue
            message = f"It is right in a fresh process, but once TensorFlow is in graph mode {how}"
            is_at_fault = self._context.support.in_repository and (switcher or second.returned)
            excuse = None if is_at_fault else Excuse.NO_SWITCHER
            evidence = [f"{switcher} switches to graph mode"] if switcher else []
            line = second.line or earlier.run.ask(call, trace=True).line
            finding = found(status, Kind.GRAPH_MODE, f"{message.rstrip('.')}.", excuse, line=line)
            self._add(earlier, replace(finding, evidence=evidence))
        self._context.worker.restart()

    def _add(self, earlier: Observation, finding: AuditFinding) -> None:
        self._findings.add(
            replace(finding, case=earlier.case, dtypes=[earlier.run.requirement.dtype])
        )

    def _run_dtype(self, convention: CallingConvention, requirement: DtypeRequirement) -> None:
        context = self._context
        convention = convention.in_dtype(requirement.dtype)
        cases = cases_for(convention, requirement, context.golden.harness.expects_refusals)
        run = GoldenRun(context, convention, requirement, [made.case for made in cases])
        ordinary: list[Observation] = []
        before = self.judged
        for made in cases:
            if self._is_spent(requirement):
                break
            is_astray = bool(ordinary) and all(seen.is_astray for seen in ordinary)
            if is_astray and made.sort is not Sort.ORDINARY:
                break  # the edges would only say the same in other words
            observed = self._run(run, made.case)
            ordinary += observed if made.sort is Sort.ORDINARY else []
        self.obstacle = run.obstacle or self.obstacle
        was_held_to_it = requirement.may_refuse is None and self.judged > before
        if was_held_to_it and requirement.dtype not in self.required:
            self.required.append(requirement.dtype)

    def _run_own(
        self, convention: CallingConvention, case: Case, asked: Sequence[str] | None
    ) -> None:
        data = (
            tensor for parameter, tensor in inputs_of(convention.op, case) if parameter.role.is_data
        )
        dtype = next((tensor.dtype for tensor in data), usual_dtype(convention.op))
        requirement = DtypeRequirement(dtype, is_users_case=True)
        if (asked is not None and dtype not in asked) or self._is_spent(requirement):
            return
        if isinstance(convention, PlainConvention):  # the user vouches for these attributes
            convention = replace(convention, built_in={**convention.built_in, **case.attrs})
        run = GoldenRun(self._context, convention, requirement)
        if not self._run(run, case):
            self.obstacle = run.obstacle or self.obstacle
            message = f"A case of yours could not be put to it: {run.obstacle}."
            self._findings.add(found(Status.MISSING, Kind.CASE_SKIPPED, message, case=case))

    def _is_spent(self, requirement: DtypeRequirement) -> bool:
        if self._findings.is_spent and requirement.may_refuse is None:
            self.cut_short = (
                "it crashed, hung or outgrew its memory too often to be given every case"
            )
        return self._findings.is_spent

    def _run(self, run: GoldenRun, case: Case) -> list[Observation]:
        observed = run.observe(case)
        for seen in observed:
            self.cases += 1
            statuses = {finding.status for finding in seen.findings}
            is_valid = seen.call.task.is_valid and Status.ACCEPTS_INVALID not in statuses
            self.judged += is_valid and (seen.reply.returned or seen.has_defect)
            if is_valid and seen.reply.returned:
                call = seen.call
                self._coverage.add(
                    [run.requirement.dtype], call.arguments, call.varied or call.attrs
                )
            if seen.reply.outcome is Outcome.NOT_INSTALLED:
                self.obstacle = f"it needs something that is not installed. {seen.reply.message}"
                if run.requirement.may_refuse is None:
                    self.cut_short = self.obstacle
            elif not seen.reply.returned and not self.obstacle:
                self.obstacle = f"it answered no case. {seen.reply.message}"
            if len(self._to_replay) < _MOST_REPLAYED or self._to_replay[-1].run is not run:
                self._to_replay.append(seen)
            for finding in seen.findings:
                self._findings.add(finding, run)
        return observed

    def _adapted(self, convention: PlainConvention) -> PlainConvention:
        convention = recognition.adapted(self._context, convention)
        if convention.built_in:
            shown = ", ".join(f"{name}={value!r}" for name, value in convention.built_in.items())
            message = f"It computes {convention.op.name} with {shown}, and is judged as that."
            self._findings.add(found(Status.DIFFERS, Kind.BUILT_IN_ATTRIBUTE, message))
        return convention
