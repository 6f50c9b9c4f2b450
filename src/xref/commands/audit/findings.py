"""What an audit finds, and its verdict on one golden."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from xref.base.backports import StrEnum
from xref.records.case import Case
from xref.records.kinds import Kind, advice_on
from xref.records.literals import spell
from xref.records.result import Status, Worst

AUDIT_FORMAT = 1
GLARING = 0.25  # a relative error that speaks for itself
# What a verdict rests on: the operator's meaning, the golden's own arithmetic, or only that it ran.
Basis: TypeAlias = Literal["exact", "traced", "ran"]
_GRAVE = (Status.WRONG, Status.UNSUPPORTED, Status.CRASH, Status.TIMEOUT, Status.MEMORY)


class Severity(StrEnum):
    DEFECT = "defect"
    WAIVED = "waived"
    NOTE = "note"


class AuditVerdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    NOT_JUDGED = "not_judged"


@dataclass(frozen=True)
class AuditFinding:
    """One cause, however many cases show it."""

    status: Status
    kind: str
    severity: Severity
    message: str
    advice: str = ""
    line: int | None = None
    code: str = ""  # the text of that line
    case: Case | None = None  # the smallest that shows it
    evidence: Sequence[str] = ()
    worst: Worst | None = None
    dtypes: Sequence[str] = ()
    count: int = 1
    excuse: str | None = None  # why it does not fail the audit: a rule's reason, or a waiver's

    @property
    def cause(self) -> tuple[object, ...]:
        """Equal for findings that one change would mend."""
        if self.status is Status.UNSUPPORTED:
            return self.status, self.severity, self.kind, self.line
        apart = self.kind in (Kind.SIDE_EFFECT, Kind.ATTRIBUTE_IGNORED)
        return self.status, self.severity, self.kind, self.message if apart else self.excuse

    @property
    def gravity(self) -> float:
        """How plainly the case shows it: its relative error, up to `GLARING`."""
        worst = self.worst
        if worst is None or self.status is not Status.WRONG or not isinstance(worst.actual, float):
            return GLARING
        error, size = abs(worst.actual - worst.expected), abs(worst.expected)
        return error / size if error < GLARING * size else GLARING

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "kind": self.kind,
            "severity": self.severity,
            "message": self.message,
            "line": self.line,
            "code": self.code or None,
            "advice": self.advice,
            "case": self.case and self.case.to_json(),
            "evidence": list(self.evidence),
            "worst": self.worst and spell(asdict(self.worst)),
            "dtypes": list(self.dtypes),
            "count": self.count,
            "excuse": self.excuse,
        }


def found(
    status: Status, kind: str, message: str, excuse: str | None = None, **more: Any
) -> AuditFinding:
    """A defect if the status is one and nothing excuses it, and otherwise a note."""
    if status not in _GRAVE:
        return AuditFinding(status, kind, Severity.NOTE, message, **more)
    severity = Severity.NOTE if excuse else Severity.DEFECT
    return AuditFinding(status, kind, severity, message, excuse=excuse, **more)


def advice_for(kind: str, op: str | None) -> str:
    if (advice := advice_on(kind)) or op is None:
        return advice or "Run the golden on this case, and mend the line that fails."
    return (
        f"Compare it with the definition, `xref ops {op}`; `xref golden {op}` gives right values."
    )


@dataclass(frozen=True)
class Audit:
    file: str
    function: str | None
    level: str
    name: str  # as the script registers or spells it
    op: str | None = None  # the catalogue's operator, if the meaning is certain
    cases: int = 0
    dtypes: Sequence[str] = ()  # those that it was held to
    findings: Sequence[AuditFinding] = ()
    reason: str | None = None  # why its values are not judged
    was_cut_short: bool = False  # as opposed to being beyond what xref can judge
    excuse: str | None = None  # a waiver's reason for its not being judged
    basis: Basis | None = None  # None if it answered nothing
    # The attributes, inputs, dtypes and layouts that no judged case tried. No list is empty.
    untested: Mapping[str, Sequence[str]] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)  # of Python, and of what it imports
    asked_dtypes: Sequence[str] | None = None

    def fails(self, strict: bool) -> bool:
        if self.verdict is AuditVerdict.FAIL:
            return True
        if self.reason and not self.excuse and (strict or self.was_cut_short):
            return True
        noted = (f.status for f in self.findings if f.severity is Severity.NOTE)
        return strict and any(status.is_finding or status is Status.MISSING for status in noted)

    @property
    def verdict(self) -> AuditVerdict:
        if any(finding.severity is Severity.DEFECT for finding in self.findings):
            return AuditVerdict.FAIL
        return AuditVerdict.NOT_JUDGED if self.reason else AuditVerdict.PASS

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": AUDIT_FORMAT,
            "file": self.file,
            "function": self.function,
            "level": self.level,
            "name": self.name,
            "op": self.op or self.name,
            "verdict": self.verdict,
            "basis": self.basis,
            "untested": {what: list(names) for what, names in self.untested.items()},
            "reason": self.reason,
            "cut_short": self.was_cut_short,
            "versions": dict(self.versions),
            "asked_dtypes": self.asked_dtypes and list(self.asked_dtypes),
            "excuse": self.excuse,
            "cases": self.cases,
            "dtypes": list(self.dtypes),
            "findings": [finding.to_json() for finding in self.findings],
        }
