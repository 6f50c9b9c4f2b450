"""Defects that a project has decided to live with, each for a stated reason."""

import tomllib
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import msgspec

from xref import dtypes
from xref.audit.findings import Audit, Finding, Severity
from xref.errors import XrefError

WAIVER_FORMAT = 1
_Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


class Waiver(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    reason: _Text
    file: _Text | None = None
    op: _Text | None = None
    kind: _Text | None = None
    dtypes: tuple[str, ...] | None = None

    def covers(self, audit: Audit, finding: Finding) -> bool:
        path = Path(audit.file).absolute().as_posix()
        allowed = self.dtypes and {
            d if d == "complex32" else dtypes.canonical(d) for d in self.dtypes
        }
        return (
            (
                self.file is None
                or fnmatchcase(path, self.file)
                or fnmatchcase(path, f"*/{self.file}")
            )
            and self.op in (None, audit.op, audit.name)
            and self.kind in (None, finding.kind)
            and (not allowed or bool(finding.dtypes and allowed.issuperset(finding.dtypes)))
        )

    def __str__(self) -> str:
        named = {"file": self.file, "op": self.op, "kind": self.kind}
        return ", ".join(f"{field} {value}" for field, value in named.items() if value)


class _File(msgspec.Struct, forbid_unknown_fields=True):
    schema: int = WAIVER_FORMAT
    waiver: list[Waiver] = []


class Waivers:
    def __init__(self, file: Path | None) -> None:
        self._waivers = _read(file) if file else []
        self.unused = list(self._waivers)

    def applied(self, audit: Audit) -> Audit:
        return replace(audit, findings=[self._waived(audit, found) for found in audit.findings])

    def _waived(self, audit: Audit, finding: Finding) -> Finding:
        if finding.severity is not Severity.DEFECT:
            return finding
        covering = [waiver for waiver in self._waivers if waiver.covers(audit, finding)]
        self.unused = [waiver for waiver in self.unused if waiver not in covering]
        if not covering:
            return finding
        return replace(finding, severity=Severity.WAIVED, excuse=covering[0].reason)


def _read(file: Path) -> list[Waiver]:
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        if (version := document.get("schema", WAIVER_FORMAT)) != WAIVER_FORMAT:
            raise XrefError(f"waiver format {version!r} is not known to this xref, which reads 1")
        waivers = msgspec.convert(document, _File).waiver
        for number, waiver in enumerate(waivers, 1):
            if not (waiver.file or waiver.op):
                raise XrefError(f"waiver {number} names neither a file nor an op")
            for dtype in set(waiver.dtypes or ()) - {"complex32"}:
                dtypes.canonical(dtype)
    except OSError as error:
        raise XrefError(f"{file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise XrefError(f"{file}: {error}") from None
    return waivers
