"""Judges golden scripts: one more subject for the judge that the frameworks face."""

from xref.commands.audit.auditor import Settings, audit_all, selected
from xref.commands.audit.discovery import discover
from xref.commands.audit.findings import Audit, Finding, Outcome, Severity
from xref.commands.audit.waivers import Waivers

__all__ = [
    "Audit",
    "Finding",
    "Outcome",
    "Settings",
    "Severity",
    "Waivers",
    "audit_all",
    "discover",
    "selected",
]
