"""Whether an audit has passed. The exit code and every report take it from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xref.commands.accepted import Changes
from xref.commands.audit.findings import Audit, AuditFinding, AuditVerdict
from xref.commands.audit.gate.baseline import AuditRecord, name_of
from xref.commands.audit.gate.versions import Versions


@dataclass(frozen=True)
class AuditOutcome:
    audits: Sequence[Audit]
    versions: Versions
    strict: bool = False
    changes: Changes | None = None  # against the baseline, if there is one
    root: Path = Path()  # where the paths in ids start
    changed_since: str | None = None
    unreadable: int = 0  # of the user's own cases

    def fails(self, audit: Audit) -> bool:
        """One that is not judged fails if nothing passed, or if a baseline lacks it."""
        if audit.fails(self.strict):
            return True
        if audit.verdict is not AuditVerdict.NOT_JUDGED or audit.excuse:
            return False
        # A change may have broken it so badly that its operator is no longer recognised.
        has_baseline = self.changes is not None
        return has_baseline or all(each.verdict is not AuditVerdict.PASS for each in self.audits)

    @property
    def exit_code(self) -> int:
        return 2 if self.unreadable else int(any(map(self.fails, self.audits)))

    def id_of(self, audit: Audit, finding: AuditFinding) -> str:
        return f"{AuditRecord.of(audit).id_from(self.root)} {name_of(finding)}"

    def state_of(self, audit: Audit, finding: AuditFinding) -> str:
        """Of a defect: `new` or `spread`, or nothing without a baseline."""
        if self.changes is None:
            return ""
        return "spread" if self.id_of(audit, finding) in self.changes.spread else "new"
