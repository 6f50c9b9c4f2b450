"""A golden's findings by cause, each then cut down to its smallest case and traced to its line."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from xref.commands.audit.findings import AuditFinding, Severity, advice_for
from xref.commands.audit.golden_run import AuditContext, GoldenRun
from xref.engine import checked
from xref.engine.grouping import FindingSet
from xref.engine.shrink import shrink
from xref.engine.simpler import simpler_cases
from xref.errors import XrefError
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Status

# Each try at one of these costs a new worker or a whole --timeout.
_TOO_DEAR_TO_REPEAT = (Status.TIMEOUT, Status.MEMORY)
_MOST_STOPS = {Status.TIMEOUT: 1, Status.MEMORY: 2, Status.CRASH: 12}
_MOST_TRIES, _FEW_TRIES = 80, 8  # to shrink a defect, and a note


class GoldenFindings:
    def __init__(self, context: AuditContext) -> None:
        self._context = context
        self._groups: FindingSet[tuple[AuditFinding, GoldenRun | None]] = FindingSet()

    def add(self, finding: AuditFinding, run: GoldenRun | None = None) -> None:
        """There is no `run` where running the case again would not show the finding."""
        self._groups.add(finding.cause, (finding, run), -finding.gravity, finding.dtypes)

    @property
    def is_spent(self) -> bool:
        """Whether the golden has cost so many workers that no more cases are put to it."""
        return any(self._count(status) >= most for status, most in _MOST_STOPS.items())

    def _count(self, status: Status) -> int:
        return sum(g.count for g in self._groups.values() if g.example[0].status is status)

    def reported(self, op: str | None) -> list[AuditFinding]:
        """Defects first. This runs the golden again, for smaller cases and exact lines."""
        refined: FindingSet[AuditFinding] = FindingSet()  # two causes may turn out to be one
        for group in self._groups.values():
            finding, run = group.example
            if run and self._repeats_a_defect(finding, run):
                continue
            if run and finding.status not in _TOO_DEAR_TO_REPEAT:
                finding = self._refined(finding, run)
            refined.add(finding.cause, finding, tags=group.tags, count=group.count)
        findings = [
            self._located(replace(group.example, dtypes=list(group.tags), count=group.count), op)
            for group in refined.values()
        ]
        return sorted(findings, key=lambda finding: list(Severity).index(finding.severity))

    def _repeats_a_defect(self, finding: AuditFinding, run: GoldenRun) -> bool:
        """Whether it is a defect of the list once more, in a dtype that is not required."""
        of_the_dtype = run.requirement.may_err, run.requirement.may_refuse
        if not (finding.excuse and finding.excuse in of_the_dtype):
            return False
        return replace(finding, severity=Severity.DEFECT, excuse=None).cause in self._groups

    def _located(self, finding: AuditFinding, op: str | None) -> AuditFinding:
        source, name = self._context.source, self._context.golden.function.name
        line = finding.line or source.line_of(name) or source.line_naming(name)
        advice = advice_for(finding.kind, op)
        return replace(finding, line=line, code=source.line(line), advice=advice)

    def _refined(self, finding: AuditFinding, run: GoldenRun) -> AuditFinding:
        def shown_by(case: Case, trace: bool) -> Iterator[AuditFinding]:
            again = (each for seen in run.observe(case, trace) for each in seen.findings)
            return (each for each in again if each.cause == finding.cause)

        def traced(case: Case) -> AuditFinding | None:
            return next(shown_by(case, trace=True), None)

        def as_plainly(case: Case) -> AuditFinding | None:
            with suppress(XrefError):
                return next((f for f in shown_by(checked(case), False) if f.gravity >= least), None)
            return None

        assert finding.case
        is_defect = finding.severity is Severity.DEFECT
        if is_defect or finding.kind == Kind.SIDE_EFFECT:
            self._context.worker.restart()
        if (afresh := traced(finding.case)) is None:
            if not is_defect or traced(finding.case):
                return finding
            message = "It is right on this case in a fresh process, but not after other calls."
            return replace(finding, kind=Kind.CALL_ORDER, message=message)
        if finding.kind == Kind.SIDE_EFFECT:
            return replace(afresh, case=None, evidence=())
        least, tries = afresh.gravity / 2, _MOST_TRIES if is_defect else _FEW_TRIES
        _, smallest = shrink(
            finding.case, afresh, lambda case, f: simpler_cases(case, f.worst), as_plainly, tries
        )
        return (smallest.case and traced(smallest.case)) or afresh
