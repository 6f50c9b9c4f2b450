"""Judges golden scripts: one more subject for the judge that the frameworks face."""

from xref.audit.auditor import Settings, audit_all, selected
from xref.audit.discovery import discover
from xref.audit.findings import Audit, Finding, Outcome, Severity
from xref.audit.waivers import Waivers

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
