"""Judges golden scripts: one more subject for the judge that the frameworks face."""

from xref.commands.audit.auditor import AuditSettings, audit_all, selected
from xref.commands.audit.discovery import discover
from xref.commands.audit.findings import Audit, AuditFinding, AuditVerdict, Severity
from xref.commands.audit.waivers import Waivers

__all__ = [
    "Audit",
    "AuditFinding",
    "AuditSettings",
    "AuditVerdict",
    "Severity",
    "Waivers",
    "audit_all",
    "discover",
    "selected",
]
