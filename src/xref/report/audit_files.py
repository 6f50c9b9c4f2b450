"""An audit as JUnit XML, as SARIF and as one page."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from xref import __version__
from xref.commands.audit import Audit, AuditFinding, AuditVerdict, Severity
from xref.commands.audit.gate.outcome import AuditOutcome
from xref.report import audit as words
from xref.report.junit import mark_of, suite, test
from xref.report.pages import render

TITLE = "xref audit"
MARK = mark_of(TITLE)
_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
SARIF_MARK = f'{{"properties": {{"writtenBy": "{TITLE}"}}'
_LEVELS = {Severity.DEFECT: "error", Severity.WAIVED: "warning", Severity.NOTE: "note"}


def junit(outcome: AuditOutcome) -> str:
    """A test for each golden. It has a failure or an error exactly when the exit code is not 0."""
    tests = []
    for audit in outcome.audits:
        result = "skipped" if audit.verdict is AuditVerdict.NOT_JUDGED else ""
        if outcome.fails(audit):
            result = "error" if result else "failure"
        defects = [words.heading(f) for f in audit.findings if f.severity is Severity.DEFECT]
        message = "; ".join(defects) or audit.reason or "--strict fails it for its notes"
        lines = [*words.facts(audit), *(_text(audit, finding) for finding in audit.findings)]
        name = f"{audit.name} ({audit.level})"
        tests.append(test(words.place(audit), name, result, message, "\n".join(lines)))
    tests += [test("fixed", name) for name in (outcome.changes.fixed if outcome.changes else ())]
    if outcome.unreadable:
        tests.append(test("audit", "--cases", "error", words.unreadable(outcome)))
    return suite(TITLE, tests or [test("audit", words.headline(outcome))], outcome.versions)


def sarif(outcome: AuditOutcome) -> str:
    """The defects, and whatever else fails the audit. Paths start at the working folder."""
    results, rules = [], {}
    for audit in outcome.audits:
        is_strict = outcome.strict and outcome.fails(audit)
        for finding in audit.findings:
            if finding.severity is not Severity.NOTE or is_strict:
                rules[finding.kind] = finding.advice or finding.message
                results.append(_result(outcome, audit, finding))
        if audit.reason and not audit.excuse and outcome.fails(audit):
            rules[AuditVerdict.NOT_JUDGED] = "Let the golden run, or accept it with a reason."
            text = "\n".join([*words.facts(audit), f"with {words.spelt(audit.versions)}"])
            results.append(_located(AuditVerdict.NOT_JUDGED, "error", text, audit, None))
    described = [
        {"id": kind, "shortDescription": {"text": kind.replace("_", " ")}, "help": {"text": advice}}
        for kind, advice in rules.items()
    ]
    run = {
        "tool": {"driver": {"name": "xref", "version": __version__, "rules": described}},
        "invocations": [
            {"executionSuccessful": not outcome.unreadable, "exitCode": outcome.exit_code}
        ],
        "results": results,
        "properties": {"versions": outcome.versions, "summary": words.headline(outcome)},
    }
    log = {
        "properties": {"writtenBy": TITLE},
        "$schema": _SCHEMA,
        "version": "2.1.0",
        "runs": [run],
    }
    return json.dumps(log) + "\n"


def page(outcome: AuditOutcome) -> str:
    order = [AuditVerdict.FAIL, AuditVerdict.NOT_JUDGED, AuditVerdict.PASS]
    audits = sorted(outcome.audits, key=lambda a: (not outcome.fails(a), order.index(a.verdict)))
    return render("audit.html", MARK, title=TITLE, outcome=outcome, audits=audits, words=words)


def _text(audit: Audit, finding: AuditFinding) -> str:
    details = (f"  {label:<8}{text}" for label, text in words.details(audit, finding))
    return "\n".join([words.heading(finding), f"  {finding.message}", *details])


def _result(outcome: AuditOutcome, audit: Audit, finding: AuditFinding) -> dict[str, Any]:
    text = _text(audit, finding)
    result = _located(finding.kind, _LEVELS[finding.severity], text, audit, finding.line)
    result["partialFingerprints"] = {"xrefFinding/v1": outcome.id_of(audit, finding)}
    if finding.severity is Severity.WAIVED:
        result["suppressions"] = [{"kind": "external", "justification": finding.excuse}]
    if outcome.changes and finding.severity is not Severity.NOTE:
        is_known = finding.severity is Severity.WAIVED
        state = "updated" if outcome.state_of(audit, finding) == "spread" else "new"
        result["baselineState"] = "unchanged" if is_known else state
    return result


def _located(rule: str, level: str, text: str, audit: Audit, line: int | None) -> dict[str, Any]:
    path = Path(os.path.relpath(audit.file))
    is_outside = path.parts[0] == os.pardir
    uri = path.resolve().as_uri() if is_outside else quote(os.fsencode(path))
    # SARIF reads square brackets as a link.
    plain = text.translate({ord(mark): f"\\{mark}" for mark in "\\[]"})
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}
    return {
        "ruleId": rule,
        "level": level,
        "message": {"text": plain},
        "locations": [{"physicalLocation": place}],
        "properties": {"basis": audit.basis, "versions": audit.versions},
    }
