"""The audit of a golden that has loaded: generated cases, its rows, then the order of calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from xref import catalogue, dtypes
from xref.audit import complex32, replies
from xref.audit.advice import told_by
from xref.audit.dialects import Dialect, KernelDialect, PlainDialect
from xref.audit.discovery import Level
from xref.audit.duties import Duty, cases_for, duties_of
from xref.audit.findings import GLARING, Finding, Severity
from xref.audit.ledger import Ledger
from xref.audit.meaning import Meaning
from xref.audit.replies import found
from xref.audit.runner import Reply
from xref.audit.trial import Bench, Observed, Trial
from xref.errors import XrefError
from xref.model.case import Case
from xref.model.result import Status
from xref.spec.cases import inputs_of, usual_dtype
from xref.spec.sample import Sort
from xref.ttk import Unmapped, row_call
from xref.ttk.context import tensors_in

_MOST_STOPS = {Status.TIMEOUT: 1, Status.MEMORY: 2, Status.CRASH: 12}
_REPEATED_PER_DTYPE = 2
_MOST_REPLAYED = 48
_MOST_ROWS = 6
_MOST_ROW_ELEMENTS = 200_000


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

    def run_cases(self, meaning: Meaning, asked: Sequence[str] | None, own: Sequence[Case]) -> None:
        """Raises `Unmapped` if the golden turns out not to be the operator that its name tells."""
        bench = self._bench
        if bench.support.in_repository and not meaning.is_confirmed:
            self._confirm(meaning.dialects)
        for dialect in meaning.dialects:
            if isinstance(dialect, PlainDialect):
                dialect = self._adapted(dialect)
            is_doubtful = meaning.by_name_alone and bench.support.in_repository
            if is_doubtful and not self._agrees(dialect):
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

    def run_rows(self, asked: Sequence[str] | None) -> None:
        """Its own CSV rows, as TTK would call it: only a crash counts, so any operator will do."""
        bench = self._bench
        parameters = bench.runner.parameters.get("golden") or ()
        names = [parameter.name for parameter in parameters if parameter.is_positional]
        rows = [row for row in bench.support.rows if row.dialect == "kernel" == bench.golden.level]
        if asked is not None:
            rows = [
                r for r in rows if any(t and t.dtype in asked for t in tensors_in(r.inputs)[:1])
            ]
        has_traced = False
        by_dtypes = {
            tuple(tensor and tensor.dtype for tensor in tensors_in(row.inputs)): row
            for row in sorted(rows, key=lambda row: -row.elements)
        }
        small = sorted(rows, key=lambda row: (row not in by_dtypes.values(), row.elements))
        for row in [row for row in small if row.elements <= _MOST_ROW_ELEMENTS][:_MOST_ROWS]:
            try:
                arguments, keywords = row_call(row, names)
            except (XrefError, OSError):
                continue
            if self._is_spent or any(t and t.dtype == "int4" for t in tensors_in(row.inputs)):
                continue
            if bench.golden.make_inputs:
                made = bench.call(arguments, keywords, "make_inputs")
                if not (made.returned and isinstance(made.result, list)):
                    continue
                arguments = made.result
            reply = bench.call(arguments, keywords)
            if reply.ending == Status.CRASH or (reply.changes and not has_traced):
                bench.runner.restart()
                reply, has_traced = bench.call(arguments, keywords, trace=True), True
            self.cases += 1
            findings = list(replies.changes(reply, in_place=True))
            findings = [finding for finding in findings if finding.kind == "side_effect"]
            if not (reply.returned or reply.ending == "strange_dtype" or bench.is_miscall(reply)):
                is_slow = reply.ending in (Status.TIMEOUT, Status.MEMORY)
                findings.append(replies.failure(reply, "the row may be large" if is_slow else None))
            place = f"on the row {row.name} of {row.file.name}, line {row.line}"
            first = next((tensor.dtype for tensor in tensors_in(row.inputs) if tensor), None)
            for finding in findings:
                self._ledger.add(
                    replace(finding, evidence=[place], dtypes=[first] if first else [])
                )

    def run_again(self) -> None:
        """Cases from early on once more, after all the others."""
        taken: dict[Trial, int] = {}
        for record in self._records:
            taken[record.trial] = taken.get(record.trial, 0) + 1
            first = record.observed.reply
            if taken[record.trial] > _REPEATED_PER_DTYPE or not first.returned or self._is_spent:
                continue
            second = record.trial.call(record.observed.posed)
            if replies.same_bits(first.outputs, second.outputs):
                continue
            if not second.returned:
                message = f"It answers this case at first, but not after others. {second.message}"
                excuse = record.trial.duty.may_refuse
                self._add(
                    record,
                    found(Status.UNSUPPORTED, "call_order", message, excuse, line=second.line),
                )
                continue
            again = record.trial.run(record.case)
            is_harmless = not any(_is_defect(seen) for seen in (record.observed, *again))
            excuse = "every answer is within the bound" if is_harmless else None
            message = "The same call gives another answer when it is made again."
            self._add(record, found(Status.WRONG, "nondeterministic", message, excuse))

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
            if not first.returned or posed.objection or _is_defect(record.observed):
                continue
            second = record.trial.call(posed)
            if not second.returned:
                status, how = Status.UNSUPPORTED, f"it raises {second.message}"
            elif replies.same_bits(first.outputs, second.outputs):
                continue
            elif any(map(_is_defect, record.trial.run(record.case))):
                status, how = Status.WRONG, "its answer is wrong"
            else:
                continue
            message = f"It is right in a fresh process, but once TensorFlow is in graph mode {how}"
            evidence = [f"{switcher} switches to graph mode"] if switcher else []
            line = second.line or record.trial.call(posed, trace=True).line
            finding = found(status, "graph_mode", f"{message.rstrip('.')}.", excuse, line=line)
            self._add(record, replace(finding, evidence=evidence))
        self._bench.runner.restart()

    @property
    def _is_spent(self) -> bool:
        return any(self._ledger.count(status) >= most for status, most in _MOST_STOPS.items())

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
            if self._is_spent:
                break
            if made.sort is not Sort.ORDINARY and ordinary and all(map(_is_astray, ordinary)):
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
        if (asked is not None and dtype not in asked) or self._is_spent:
            return
        if isinstance(dialect, PlainDialect):  # the user vouches that these are its attributes
            dialect = replace(dialect, built_in={**dialect.built_in, **case.attrs})
        trial = Trial(self._bench, dialect, Duty(dtype, is_users_case=True))
        if not self._run(trial, case):
            self.obstacle = trial.obstacle or self.obstacle
            message = f"A case of yours could not be put to it: {trial.obstacle}."
            self._ledger.add(found(Status.MISSING, "case_skipped", message, case=case))

    def _run(self, trial: Trial, case: Case) -> list[Observed]:
        observed = trial.run(case)
        for seen in observed:
            self.cases += 1
            statuses = {finding.status for finding in seen.findings}
            is_valid = not seen.posed.objection and Status.ACCEPTS_INVALID not in statuses
            self.judged += is_valid and (seen.reply.returned or _is_defect(seen))
            if seen.reply.ending == "environment":
                self.obstacle = f"it needs something that is not installed. {seen.reply.message}"
            elif not seen.reply.returned and not self.obstacle:
                self.obstacle = f"it answered no case. {seen.reply.message}"
            if len(self._records) < _MOST_REPLAYED or self._records[-1].trial is not trial:
                self._records.append(_Record(trial, case, seen))
            for finding in seen.findings:
                self._ledger.add(finding, trial)
        return observed

    def _ordinary(self, dialect: Dialect) -> Iterator[Observed]:
        """What comes of everyday cases in the usual dtype. Nothing is recorded."""
        duty = Duty(usual_dtype(dialect.op))
        trial = Trial(self._bench, dialect, duty)
        for made in cases_for(dialect.op, duty, with_invalid=False):
            if made.sort is Sort.ORDINARY:
                yield from trial.run(made.case)

    def _confirm(self, dialects: Sequence[Dialect]) -> None:
        """Where not one everyday case comes out right, the table is the likelier culprit."""
        first = None
        for seen in chain.from_iterable(map(self._ordinary, dialects)):
            if told_by(seen.reply.message) or (seen.reply.returned and not _is_wrong(seen)):
                return
            first = first or seen
        if first and first.reply.ending != "environment":
            doubt = f"it is not {dialects[0].op.name} on any ordinary case, as xref would call it"
            raise Unmapped(f"{doubt}. {first.reply.message}".removesuffix(". "))

    def _agrees(self, dialect: Dialect, most: int | None = None) -> bool:
        observed = list(islice(self._ordinary(dialect), most))
        return bool(observed) and all(
            seen.reply.returned and not _is_wrong(seen) for seen in observed
        )

    def _adapted(self, dialect: PlainDialect) -> PlainDialect:
        """Finds by trial whether it takes torch tensors, and which options it has built in."""
        first = next(self._ordinary(dialect), None)
        if first and self._may_want_the_other_kind(first.reply):
            other = replace(dialect, as_torch=not dialect.as_torch)
            if (second := next(self._ordinary(other), None)) and second.reply.returned:
                dialect, first = other, second
        if first and not (first.reply.returned and _is_wrong(first)):
            return dialect
        for built_in in self._other_options(dialect):
            if self._agrees(other := replace(dialect, built_in=built_in), most=3):
                shown = ", ".join(f"{name}={value!r}" for name, value in built_in.items())
                message = f"It computes {dialect.op.name} with {shown}, and is judged as that."
                self._ledger.add(found(Status.DIFFERS, "built_in_attribute", message))
                return other
        return dialect

    def _may_want_the_other_kind(self, reply: Reply) -> bool:
        golden = self._bench.golden
        knows_torch = "torch" in {*self._bench.source.libraries, golden.package}
        is_plain_refusal = reply.ending == "raised" and golden.level is Level.PLAIN
        return is_plain_refusal and (knows_torch or reply.message.startswith("AttributeError"))

    def _other_options(self, dialect: PlainDialect) -> Iterator[dict[str, object]]:
        """The settings that ordinary cases have for the attributes that it does not take."""
        op = dialect.op
        given = []
        for made in cases_for(op, Duty(usual_dtype(op)), with_invalid=False):
            options = {k: v for k, v in made.case.attrs.items() if k not in dialect.names}
            if made.sort is Sort.ORDINARY and options and options not in given:
                given.append(options)
        yield from given


def _is_defect(observed: Observed) -> bool:
    return any(finding.severity is Severity.DEFECT for finding in observed.findings)


def _is_astray(observed: Observed) -> bool:
    """Whether it gave no answer, or one that is nowhere near."""
    return not observed.reply.returned or any(
        finding.kind == "wrong_value" and finding.gravity == GLARING
        for finding in observed.findings
    )


def _is_wrong(observed: Observed) -> bool:
    return any(f.status is Status.WRONG and f.kind != "input_changed" for f in observed.findings)
