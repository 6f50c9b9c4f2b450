"""The defects that a repository has accepted, so that only new ones fail its audit."""

import json
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec

from xref.commands.accepted import Changes, read_accepted, write_accepted
from xref.commands.audit.findings import AUDIT_FORMAT, Audit, AuditFinding, AuditVerdict, Severity
from xref.commands.audit.waivers import DOES_NOT_LOAD, excused
from xref.errors import XrefError
from xref.files.damage import naming
from xref.files.text import text_of
from xref.records.kinds import Kind
from xref.records.result import Status

BASELINE_FORMAT = 1
_STRENGTH = {None: 0, "ran": 1, "traced": 2, "exact": 3}


class FindingRecord(msgspec.Struct):
    status: str
    kind: str
    severity: str
    message: str
    code: str | None
    dtypes: list[str]
    count: int

    @property
    def name(self) -> str:
        """It holds no line number, so it stays as the script's lines move."""
        detail = self.code if self.status == Status.UNSUPPORTED else None
        if self.kind in (Kind.SIDE_EFFECT, Kind.ATTRIBUTE_IGNORED):
            detail = self.message
        words = "".join((detail or "").split()).encode(errors="replace")
        return f"{self.status}/{self.kind}" + f"/{zlib.crc32(words):08x}" * bool(words)

    @property
    def is_repeatable(self) -> bool:
        is_at_a_limit = self.status in (Status.TIMEOUT, Status.MEMORY)
        return not (is_at_a_limit or self.kind in (Kind.NONDETERMINISTIC, Kind.CALL_ORDER))


class AuditRecord(msgspec.Struct):
    """What a baseline needs of a line of `xref audit --json`."""

    file: str
    function: str | None
    level: str
    name: str
    reason: str | None
    findings: list[FindingRecord]
    basis: str | None = None
    cut_short: bool = False
    asked_dtypes: list[str] | None = None

    @classmethod
    def of(cls, audit: Audit) -> "AuditRecord":
        return msgspec.convert(audit.to_json(), cls)

    def id_from(self, root: Path) -> str:
        path = Path(os.path.relpath(_real(Path(self.file)), root.resolve())).as_posix()
        file = quote(path, errors="surrogateescape")
        return f"{file}:{self.function}:{self.level}:{self.name}" if self.function else file


@dataclass(frozen=True)
class KnownDefect:
    reason: str = ""
    dtypes: str = ""  # words between spaces
    count: int = 0  # of the cases that show it, or 0 if that varies
    basis: str | None = None  # of the audit that found it

    def has_grown_to(self, now: "KnownDefect") -> bool:
        is_wider = not set(now.dtypes.split()) <= set(self.dtypes.split())
        return is_wider or bool(self.count and now.count > self.count)

    def was_looked_for(self, record: AuditRecord) -> bool:
        asked = record.asked_dtypes
        return (
            not record.cut_short
            and _STRENGTH.get(record.basis, 0) >= _STRENGTH.get(self.basis, 0)
            and (asked is None or set(self.dtypes.split()) <= set(asked))
        )


@dataclass(frozen=True)
class _File:
    accepted: Mapping[str, KnownDefect] = field(default_factory=dict)


class AuditBaseline:
    """Its paths start at its own folder, so it serves from any other."""

    def __init__(self, file: Path, may_be_new: bool = False) -> None:
        self.file, self.root = file, file.parent
        self._accepted: Mapping[str, KnownDefect] = {}
        if file.exists() or not may_be_new:
            self._accepted = read_accepted(file, "audit", [BASELINE_FORMAT], _File).accepted

    def applied(self, audit: Audit) -> Audit:
        """With the defects waived that are accepted and have not spread."""
        record = AuditRecord.of(audit)
        seen, golden = self._seen(record), record.id_from(self.root)

        def reason_for(finding: AuditFinding | None) -> str | None:
            name = f"{golden} {name_of(finding) if finding else _unjudged(record)}"
            known = self._accepted.get(name)
            if known is None or (name in seen and known.has_grown_to(seen[name])):
                return None
            return f"it is in the baseline ({known.reason})"

        return excused(audit, reason_for)

    def changes(self, records: Sequence[AuditRecord]) -> Changes:
        changes = Changes()
        audited = {record.id_from(self.root): record for record in records}
        # A script that could not be parsed has the id of its file alone.
        audited |= {golden.partition(":")[0]: record for golden, record in audited.items()}
        seen = {name: now for record in records for name, now in self._seen(record).items()}
        failing = {name for record in records for name in self._seen(record, Severity.DEFECT)}
        changes.new.extend(name for name in seen if name in failing and name not in self._accepted)
        for name, known in self._accepted.items():
            golden = name.rpartition(" ")[0]
            is_complete = golden in audited and known.was_looked_for(audited[golden])
            if name not in seen:
                file = self.root / unquote(golden.partition(":")[0], errors="surrogateescape")
                is_gone = is_complete or not os.path.lexists(file)
                (changes.fixed if is_gone else changes.not_run).append(name)
            elif known.has_grown_to(seen[name]):
                changes.changed.append(name)
                changes.spread.append(name)
            elif is_complete and seen[name].has_grown_to(known):
                changes.changed.append(name)
        return changes

    def accept(self, records: Sequence[AuditRecord], reason: str) -> Changes:
        """Adds the new defects and drops the fixed ones. The rest keep their reasons."""
        changes, accepted = self.changes(records), dict(self._accepted)
        for record in records:
            for name, now in self._seen(record).items():
                if name in changes.new:
                    accepted[name] = replace(now, reason=reason)
                elif name in changes.changed:
                    known = accepted[name]
                    now = now if known.was_looked_for(record) else _joined(known, now, max)
                    accepted[name] = replace(now, reason=known.reason)
        kept = {name: known for name, known in accepted.items() if name not in changes.fixed}
        write_accepted(self.file, {"schema": BASELINE_FORMAT, "command": "audit"}, kept)
        return changes

    def _seen(self, record: AuditRecord, only: Severity | None = None) -> dict[str, KnownDefect]:
        """Its defects by id, waived or not. That it is not judged counts as one."""
        golden, seen = record.id_from(self.root), dict[str, KnownDefect]()
        for finding in record.findings:
            if finding.severity != Severity.NOTE and only in (None, finding.severity):
                name, count = f"{golden} {finding.name}", finding.count * finding.is_repeatable
                now = KnownDefect("", " ".join(sorted(finding.dtypes)), count, record.basis)
                seen[name] = _joined(seen[name], now, sum) if name in seen else now
        if record.reason and record.reason != DOES_NOT_LOAD:
            seen[f"{golden} {_unjudged(record)}"] = KnownDefect(basis=record.basis)
        return seen


def name_of(finding: AuditFinding) -> str:
    return msgspec.convert(finding.to_json(), FindingRecord).name


def records_in(file: Path) -> Iterator[AuditRecord]:
    """Those that `xref audit --json` printed, in this working folder."""
    with naming(file):
        lines = [line for line in text_of(file).split("\n") if line.strip()]
        if not lines:
            raise XrefError("it holds no audit")
    for number, line in enumerate(lines, 1):
        try:
            document = json.loads(line)
            record = msgspec.convert(document, AuditRecord)
        except (ValueError, RecursionError):
            raise XrefError(
                f"{file}, line {number}: neither a sweep's database nor from `xref audit --json`"
            ) from None
        if document.get("schema") != AUDIT_FORMAT:
            raise XrefError(f"{file}: format {document.get('schema')!r} is not known to this xref")
        if not os.path.lexists(record.file):
            raise XrefError(f"{file}: {record.file} is not here; accept where the audit ran")
        yield record


def _unjudged(record: AuditRecord) -> str:
    """One that is beyond xref must still fail once it stops running."""
    return f"{AuditVerdict.NOT_JUDGED}" + "/cut_short" * record.cut_short


def _joined(a: KnownDefect, b: KnownDefect, counted: Callable[[list[int]], int]) -> KnownDefect:
    dtypes = " ".join(sorted({*a.dtypes.split(), *b.dtypes.split()}))
    return replace(a, dtypes=dtypes, count=counted([a.count, b.count]))


def _real(file: Path) -> Path:
    return file.parent.resolve() / file.name
