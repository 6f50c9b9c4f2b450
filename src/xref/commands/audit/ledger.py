"""Findings gathered by cause, each then cut down to its smallest case and traced to its line."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from xref.commands.audit.advice import advice_for
from xref.commands.audit.findings import Finding, Severity
from xref.commands.audit.trial import Bench, Trial
from xref.engine import checked
from xref.engine.simpler import simpler_cases
from xref.errors import XrefError
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Status

# Each try at one of these costs a new worker or a whole --timeout.
_TOO_DEAR_TO_REPEAT = (Status.TIMEOUT, Status.MEMORY)
_MOST_STOPS = {Status.TIMEOUT: 1, Status.MEMORY: 2, Status.CRASH: 12}
_MOST_TRIES, _FEW_TRIES = 80, 8  # to shrink a defect, and a note


@dataclass
class _Entry:
    finding: Finding
    trial: Trial | None  # None where running the case again would not show it
    dtypes: dict[str, None]
    count: int = 0


class Ledger:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._entries: dict[tuple[object, ...], _Entry] = {}

    def add(self, finding: Finding, trial: Trial | None = None) -> None:
        entry = self._entries.setdefault(finding.cause, _Entry(finding, trial, {}))
        if finding.gravity > entry.finding.gravity:
            entry.finding, entry.trial = finding, trial
        entry.dtypes |= dict.fromkeys(finding.dtypes)
        entry.count += 1

    @property
    def is_spent(self) -> bool:
        """Whether the golden has cost so many workers that no more cases are put to it."""
        return any(self._count(status) >= most for status, most in _MOST_STOPS.items())

    def _count(self, status: Status) -> int:
        return sum(e.count for e in self._entries.values() if e.finding.status is status)

    def findings(self, op: str | None) -> list[Finding]:
        """Defects first. This runs the golden again, for smaller cases and exact lines."""
        by_cause: dict[tuple[object, ...], Finding] = {}
        for entry in self._entries.values():
            if self._repeats_a_defect(entry):
                continue
            finding = entry.finding
            if entry.trial and finding.status not in _TOO_DEAR_TO_REPEAT:
                finding = self._refined(finding, entry.trial)
            finding = replace(finding, dtypes=list(entry.dtypes), count=entry.count)
            if (same := by_cause.setdefault(finding.cause, finding)) is not finding:
                dtypes = list(dict.fromkeys([*same.dtypes, *finding.dtypes]))
                by_cause[finding.cause] = replace(
                    same, dtypes=dtypes, count=same.count + entry.count
                )
        findings = [self._located(finding, op) for finding in by_cause.values()]
        return sorted(findings, key=lambda finding: list(Severity).index(finding.severity))

    def _repeats_a_defect(self, entry: _Entry) -> bool:
        """Whether it is a defect of the list once more, in a dtype that is not required."""
        finding, duty = entry.finding, entry.trial and entry.trial.duty
        if not (duty and finding.excuse and finding.excuse in (duty.may_err, duty.may_refuse)):
            return False
        return replace(finding, severity=Severity.DEFECT, excuse=None).cause in self._entries

    def _located(self, finding: Finding, op: str | None) -> Finding:
        source, name = self._bench.source, self._bench.golden.function.name
        line = finding.line or source.line_of(name) or source.line_naming(name)
        advice = advice_for(finding.kind, op)
        return replace(finding, line=line, code=source.line(line), advice=advice)

    def _refined(self, finding: Finding, trial: Trial) -> Finding:
        def shows(case: Case, trace: bool = False, least: float = 0.0) -> Finding | None:
            again = (each for seen in trial.run(case, trace) for each in seen.findings)
            return next((f for f in again if f.cause == finding.cause and f.gravity >= least), None)

        assert finding.case
        is_defect = finding.severity is Severity.DEFECT
        if is_defect or finding.kind == Kind.SIDE_EFFECT:
            self._bench.runner.restart()
        traced = partial(shows, trace=True)
        if (afresh := traced(finding.case)) is None:
            if not is_defect or traced(finding.case):
                return finding
            message = "It is right on this case in a fresh process, but not after other calls."
            return replace(finding, kind=Kind.CALL_ORDER, message=message)
        if finding.kind == Kind.SIDE_EFFECT:
            return replace(afresh, case=None, evidence=())
        as_plainly = partial(shows, least=afresh.gravity / 2)
        smallest = _shrunk(afresh, as_plainly, _MOST_TRIES if is_defect else _FEW_TRIES)
        return (smallest.case and traced(smallest.case)) or afresh


def _shrunk(finding: Finding, shows: Callable[[Case], Finding | None], tries: int) -> Finding:
    tried = {repr(finding.case)}

    def simpler_than(known: Finding) -> Finding | None:
        assert known.case
        for candidate in simpler_cases(known.case, known.worst):
            if len(tried) > tries:
                break
            if repr(candidate) not in tried:
                tried.add(repr(candidate))
                with suppress(XrefError):
                    if shown := shows(checked(candidate)):
                        return shown
        return None

    while simpler := simpler_than(finding):
        finding = simpler
    return finding
