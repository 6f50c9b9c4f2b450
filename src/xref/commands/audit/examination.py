"""The audit of a golden that has loaded: generated cases, and then the order of calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xref.base import dtypes
from xref.commands.audit import complex32, recognition, replies
from xref.commands.audit.dialects import Dialect, KernelDialect, PlainDialect
from xref.commands.audit.duties import Duty, cases_for, duties_of
from xref.commands.audit.findings import Finding
from xref.commands.audit.ledger import Ledger
from xref.commands.audit.meaning import Meaning
from xref.commands.audit.replies import found
from xref.commands.audit.trial import Bench, Observed, Trial
from xref.ops import catalogue
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Status
from xref.spec.cases import inputs_of, usual_dtype
from xref.spec.sample import Sort
from xref.ttk import Unmapped

_REPEATED_PER_DTYPE = 2
_MOST_REPLAYED = 48


@dataclass(frozen=True)
class _Record:
    trial: Trial
    case: Case
    observed: Observed


class Examination:
    def __init__(self, bench: Bench, ledger: Ledger) -> None:
        self._bench, self._ledger = bench, ledger
        self._records: list[_Record] = []
        self.cases = 0
        self.judged = 0  # the valid cases that it answered, or had to answer
        self.required: list[str] = []
        self.obstacle: str | None = None  # the last reason why a case was passed over
        self.cut_short: str | None = None  # why a case that it has to answer was not judged

    def run_cases(self, meaning: Meaning, asked: Sequence[str] | None, own: Sequence[Case]) -> None:
        """Raises `Unmapped` if the golden turns out not to be the operator that its name tells."""
        bench = self._bench
        if bench.support.in_repository and not meaning.is_confirmed:
            recognition.confirm(bench, meaning.dialects)
        for dialect in meaning.dialects:
            if isinstance(dialect, PlainDialect):
                dialect = self._adapted(dialect)
            is_doubtful = meaning.by_name_alone and bench.support.in_repository
            if is_doubtful and not recognition.agrees(bench, dialect):
                name = dialect.op.name
                raise Unmapped(f"it is not {name} on ordinary values, and may have its own meaning")
            duties = duties_of(dialect, bench.source, bench.support, asked, bench.target)
            if not duties:
                self.obstacle = f"xref knows {dialect.op.name} in none of the dtypes in question"
            for duty in duties:
                if is_doubtful and duty.dtype not in (*dtypes.FLOATS, usual_dtype(dialect.op)):
                    duty = replace(duty, may_err="the device may have its own rules for this dtype")
                self._run_duty(dialect, duty)
            for case in own:
                if catalogue.find(case.op).name == dialect.op.name:
                    self._run_own(dialect, case, asked)

    def run_again(self) -> None:
        """Cases from early on once more, after all the others."""
        taken: dict[Trial, int] = {}
        for record in self._records:
            taken[record.trial] = taken.get(record.trial, 0) + 1
            first = record.observed.reply
            has_had_enough = taken[record.trial] > _REPEATED_PER_DTYPE or self._ledger.is_spent
            if has_had_enough or not first.returned:
                continue
            second = record.trial.call(record.observed.posed)
            if replies.same_bits(first.outputs, second.outputs):
                continue
            if not second.returned:
                message = f"It answers this case at first, but not after others. {second.message}"
                excuse = record.trial.duty.may_refuse
                self._add(
                    record,
                    found(Status.UNSUPPORTED, Kind.CALL_ORDER, message, excuse, line=second.line),
                )
                continue
            again = record.trial.run(record.case)
            is_harmless = not any(seen.has_defect for seen in (record.observed, *again))
            excuse = "every answer is within the bound" if is_harmless else None
            message = "The same call gives another answer when it is made again."
            self._add(record, found(Status.WRONG, Kind.NONDETERMINISTIC, message, excuse))

    def run_in_graph_mode(self, switcher: Path | None) -> None:
        """The same calls in a process where another golden has switched eager execution off."""
        source = self._bench.source
        if "tensorflow" not in source.libraries or source.switches_to_graph_mode:
            return
        excuse = None
        if not (switcher and self._bench.support.in_repository):
            excuse = "no golden that shares its process is known to do that"
        self._bench.runner.restart(graph_mode=True)
        for record in self._records[:_MOST_REPLAYED]:
            first, posed = record.observed.reply, record.observed.posed
            if not first.returned or posed.objection or record.observed.has_defect:
                continue
            second = record.trial.call(posed)
            if not second.returned:
                status, how = Status.UNSUPPORTED, f"it raises {second.message}"
            elif replies.same_bits(first.outputs, second.outputs):
                continue
            elif any(seen.has_defect for seen in record.trial.run(record.case)):
                status, how = Status.WRONG, "its answer is wrong"
            else:
                continue
            message = f"It is right in a fresh process, but once TensorFlow is in graph mode {how}"
            evidence = [f"{switcher} switches to graph mode"] if switcher else []
            line = second.line or record.trial.call(posed, trace=True).line
            finding = found(status, Kind.GRAPH_MODE, f"{message.rstrip('.')}.", excuse, line=line)
            self._add(record, replace(finding, evidence=evidence))
        self._bench.runner.restart()

    def _add(self, record: _Record, finding: Finding) -> None:
        self._ledger.add(replace(finding, case=record.case, dtypes=[record.trial.duty.dtype]))

    def _run_duty(self, dialect: Dialect, duty: Duty) -> None:
        bench = self._bench
        if duty.dtype == complex32.NAME:
            assert isinstance(dialect, KernelDialect)
            dialect = complex32.Complex32Dialect(dialect.kernel)
        trial = Trial(bench, dialect, duty)
        # CANN's operator may well take what the catalogue's forbids.
        cases = cases_for(dialect.op, duty, with_invalid=not bench.for_ttk)
        trial.learn([made.case for made in cases])
        if bench.source.switches_to_graph_mode:
            bench.runner.restart()  # the default graph grows with each call, and slows the next
        ordinary: list[Observed] = []
        before = self.judged
        for made in cases:
            if self._is_spent(duty):
                break
            is_astray = bool(ordinary) and all(seen.is_astray for seen in ordinary)
            if is_astray and made.sort is not Sort.ORDINARY:
                break  # the edges would only say the same in other words
            observed = self._run(trial, made.case)
            ordinary += observed if made.sort is Sort.ORDINARY else []
        self.obstacle = trial.obstacle or self.obstacle
        if duty.may_refuse is None and self.judged > before and duty.dtype not in self.required:
            self.required.append(duty.dtype)

    def _run_own(self, dialect: Dialect, case: Case, asked: Sequence[str] | None) -> None:
        data = (
            tensor for parameter, tensor in inputs_of(dialect.op, case) if parameter.role.is_data
        )
        dtype = next((tensor.dtype for tensor in data), usual_dtype(dialect.op))
        duty = Duty(dtype, is_users_case=True)
        if (asked is not None and dtype not in asked) or self._is_spent(duty):
            return
        if isinstance(dialect, PlainDialect):  # the user vouches that these are its attributes
            dialect = replace(dialect, built_in={**dialect.built_in, **case.attrs})
        trial = Trial(self._bench, dialect, duty)
        if not self._run(trial, case):
            self.obstacle = trial.obstacle or self.obstacle
            message = f"A case of yours could not be put to it: {trial.obstacle}."
            self._ledger.add(found(Status.MISSING, Kind.CASE_SKIPPED, message, case=case))

    def _is_spent(self, duty: Duty) -> bool:
        if self._ledger.is_spent and duty.may_refuse is None:
            self.cut_short = (
                "it crashed, hung or outgrew its memory too often to be given every case"
            )
        return self._ledger.is_spent

    def _run(self, trial: Trial, case: Case) -> list[Observed]:
        observed = trial.run(case)
        for seen in observed:
            self.cases += 1
            statuses = {finding.status for finding in seen.findings}
            is_valid = not seen.posed.objection and Status.ACCEPTS_INVALID not in statuses
            self.judged += is_valid and (seen.reply.returned or seen.has_defect)
            if seen.reply.ending == "environment":
                self.obstacle = f"it needs something that is not installed. {seen.reply.message}"
                if trial.duty.may_refuse is None:
                    self.cut_short = self.obstacle
            elif not seen.reply.returned and not self.obstacle:
                self.obstacle = f"it answered no case. {seen.reply.message}"
            if len(self._records) < _MOST_REPLAYED or self._records[-1].trial is not trial:
                self._records.append(_Record(trial, case, seen))
            for finding in seen.findings:
                self._ledger.add(finding, trial)
        return observed

    def _adapted(self, dialect: PlainDialect) -> PlainDialect:
        dialect = recognition.adapted(self._bench, dialect)
        if dialect.built_in:
            shown = ", ".join(f"{name}={value!r}" for name, value in dialect.built_in.items())
            message = f"It computes {dialect.op.name} with {shown}, and is judged as that."
            self._ledger.add(found(Status.DIFFERS, Kind.BUILT_IN_ATTRIBUTE, message))
        return dialect
