"""Defects that a project has decided to live with, each for a stated reason."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from xref.base.validation import validated
from xref.commands.audit.findings import Audit, AuditFinding, AuditVerdict, Severity
from xref.errors import XrefError
from xref.files.cases import parse_toml
from xref.files.damage import naming
from xref.files.text import text_of
from xref.ttk.audit.complex32 import canonical_dtype

WAIVER_FORMAT = 1
DOES_NOT_LOAD = "it does not load"


class Waiver(msgspec.Struct, frozen=True):
    reason: str
    file: str | None = None
    op: str | None = None
    kind: str | None = None
    dtypes: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if not (self.file or self.op):
            raise XrefError("it names neither a file nor an op")
        for name in ("reason", "file", "op", "kind"):
            if getattr(self, name) is not None and not getattr(self, name).strip():
                raise XrefError(f"its {name} is empty")
        self.allowed_dtypes()  # raises for a misspelt one

    def covers(self, audit: Audit, kind: str, seen_in: Sequence[str] = ()) -> bool:
        path, allowed = Path(audit.file).absolute().as_posix(), self.allowed_dtypes()
        patterns = [self.file, f"*/{self.file}"] if self.file else ["*"]
        return (
            any(fnmatchcase(path, pattern) for pattern in patterns)
            and self.op in (None, audit.op, audit.name)
            and (self.kind == kind or (self.kind is None and kind != AuditVerdict.NOT_JUDGED))
            and (not allowed or bool(seen_in and allowed.issuperset(seen_in)))
        )

    def allowed_dtypes(self) -> set[str]:
        return set(map(canonical_dtype, self.dtypes or ()))

    def __str__(self) -> str:
        named = {"file": self.file, "op": self.op, "kind": self.kind}
        return ", ".join(f"{field} {value}" for field, value in named.items() if value)


class _File(msgspec.Struct):
    schema: int = WAIVER_FORMAT
    waiver: list[object] = []


class Waivers:
    def __init__(self, file: Path | None) -> None:
        self._waivers = _read(file) if file else []
        self.unused = list(self._waivers)

    def applied(self, audit: Audit) -> Audit:
        def reason_for(finding: AuditFinding | None) -> str | None:
            if finding is None:
                return self._reason_for(audit, AuditVerdict.NOT_JUDGED)
            return self._reason_for(audit, finding.kind, finding.dtypes)

        return excused(audit, reason_for)

    def _reason_for(self, audit: Audit, kind: str, seen_in: Sequence[str] = ()) -> str | None:
        covering = [waiver for waiver in self._waivers if waiver.covers(audit, kind, seen_in)]
        self.unused = [waiver for waiver in self.unused if waiver not in covering]
        return covering[0].reason if covering else None


def excused(audit: Audit, reason_for: Callable[[AuditFinding | None], str | None]) -> Audit:
    """Waives each defect that has a reason. None stands for the golden's not being judged."""

    def waived(finding: AuditFinding) -> AuditFinding:
        reason = finding.severity is Severity.DEFECT and reason_for(finding)
        return replace(finding, severity=Severity.WAIVED, excuse=reason) if reason else finding

    audit = replace(audit, findings=list(map(waived, audit.findings)))
    if audit.verdict is AuditVerdict.PASS and not audit.cases:
        return replace(audit, reason=DOES_NOT_LOAD, excuse=audit.findings[0].excuse)
    return replace(audit, excuse=audit.excuse or reason_for(None)) if audit.reason else audit


def _read(file: Path) -> list[Waiver]:
    with naming(file):
        document = parse_toml(text_of(file))
        if (version := document.get("schema", WAIVER_FORMAT)) != WAIVER_FORMAT:
            raise XrefError(f"waiver format {version!r} is not known to this xref, which reads 1")
        tables = validated(document, _File, "it").waiver
    waivers = []
    for number, table in enumerate(tables, 1):
        with naming(f"{file}: waiver {number}"):
            waivers.append(validated(table, Waiver, "it"))
    return waivers
