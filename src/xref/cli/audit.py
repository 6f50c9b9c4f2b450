"""`xref audit`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from xref.base import config
from xref.base.progress import with_progress
from xref.cli import options
from xref.cli.case_files import MaxElements, entries_in
from xref.cli.options import flag, takes
from xref.cli.output import complain, print_json
from xref.cli.refusals import Refusals
from xref.cli.report_files import Force, Html, Junit, reporting
from xref.errors import XrefError

if TYPE_CHECKING:
    from xref.commands.audit import Audit
    from xref.commands.audit.gate.outcome import AuditOutcome
    from xref.engine.golden.script import Golden
    from xref.records.case import Case

_MOST_JOBS = 4  # each holds its own copies of the frameworks


def audit(
    targets: Annotated[
        list[str],
        typer.Argument(
            help="Files, folders, file.py:function or module:function.", metavar="GOLDEN..."
        ),
    ],
    op: Annotated[
        str | None, typer.Option(help="The operator, where the golden's name does not tell.")
    ] = None,
    only_dtypes: Annotated[
        str | None, takes("A,B", "The dtypes that it must support.", "--dtypes")
    ] = None,
    cases: Annotated[list[Path] | None, takes("FILE", "Cases of your own, to run as well.")] = None,
    names: options.Names = None,
    max_elements: MaxElements = None,
    waivers: Annotated[Path | None, takes("FILE", "Defects to accept, each with a reason.")] = None,
    baseline: Annotated[
        Path | None, takes("FILE", "Fail only on defects that `xref accept` has not put there.")
    ] = None,
    changed_since: Annotated[
        str | None, takes("REF", "Only the goldens that changes since this git commit reach.")
    ] = None,
    python: Annotated[
        str | None, takes("PATH", "The interpreter that runs the goldens, such as TTK's.")
    ] = None,
    trust: Annotated[
        bool, flag("--trust", "Run goldens that open sockets or start programs.")
    ] = False,
    max_rank: options.MaxRank = None,
    allow_dtypes: options.AllowDtypes = None,
    timeout: options.Timeout = options.TIMEOUT,
    max_memory: options.MaxMemory = None,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, help="Goldens at once. Default: a core each, up to 4."),
    ] = None,
    notes: Annotated[bool, flag("--notes", "Show notes in full, as for a single script.")] = False,
    html: Html = None,
    junit: Junit = None,
    sarif: Annotated[Path | None, takes("FILE", "Write SARIF, for code scanning.")] = None,
    force: Force = False,
    as_json: options.Json = False,
    strict: Annotated[
        bool, flag("--strict", "Exit with 1 on a note, or a golden that is not judged.")
    ] = False,
) -> None:
    """Judge golden scripts against the exact answer. This runs them, and is no sandbox.

    \b
    xref audit golden.py
    xref audit references.py:my_softmax --op softmax --dtypes float16,bfloat16
    xref audit ops-math/ --waivers waivers.toml --json
    xref audit . --changed-since origin/main --baseline baseline.json --junit junit.xml
    """
    with reporting("audit", junit, [html], force):
        asked = _dtypes_in(only_dtypes)
        target = options.target_with(max_rank, allow_dtypes)
        limits = options.limits_with(timeout, max_memory)
        if names and not cases:
            raise XrefError("-t picks among the cases of --cases")
        from xref.adapter import usable_cpus
        from xref.commands.audit import AuditSettings, Waivers, audit_all
        from xref.commands.audit.gate.baseline import AuditBaseline, AuditRecord
        from xref.commands.audit.gate.outcome import AuditOutcome
        from xref.commands.audit.gate.selection import select
        from xref.commands.audit.gate.versions import used_by, versions_in
        from xref.files.output import check_writable, write_text
        from xref.report import audit_files as files

        if sarif:
            check_writable(sarif, force or files.SARIF_MARK)
        waived, known = Waivers(waivers), AuditBaseline(baseline) if baseline else None
        python = config.interpreter_at(python, Path.cwd()) if python else None
        versions = versions_in(python)
        goldens = select(targets, op, changed_since, complain)
        own, unreadable = _own_cases(cases or (), names or (), max_elements)
        if changed_since is None:
            _check_are_for(goldens, own)
        settings = AuditSettings(asked, own, target, limits, trust, python)
        notes = notes or len({golden.file for golden in goldens}) == 1
        audits: list[Audit] = []
        results = audit_all(goldens, settings, jobs or min(usable_cpus(), _MOST_JOBS))
        for golden, result in zip(with_progress(goldens, "goldens"), results, strict=True):
            result = replace(result, versions=used_by(golden, versions), asked_dtypes=asked)
            result = waived.applied(result)
            audits.append(known.applied(result) if known else result)
            _show(audits[-1], as_json, notes, is_first=len(audits) == 1)
    changes = known.changes(list(map(AuditRecord.of, audits))) if known else None
    root = known.root if known else Path()
    outcome = AuditOutcome(audits, versions, strict, changes, root, changed_since, unreadable)
    for path, view, mark in (
        (junit, files.junit, files.MARK),
        (html, files.page, files.MARK),
        (sarif, files.sarif, files.SARIF_MARK),
    ):
        if path:
            write_text(path, view(outcome), replacing=force or mark)
    for waiver in waived.unused if changed_since is None else ():
        complain(f"{waivers}: the waiver for {waiver} matches no defect")
    _conclude(outcome, as_json, notes)


def _check_are_for(goldens: Sequence["Golden"], cases: Sequence["Case"]) -> None:
    from xref.ttk.audit.interpretation import named_operators

    audited = {name for golden in goldens for name in named_operators(golden)}
    if strays := sorted({case.op for case in cases} - audited):
        if audited.isdisjoint(case.op for case in cases):
            raise XrefError(f"no golden here computes {', '.join(strays)}, as --cases needs")
        complain(f"no golden here computes {', '.join(strays)}, so those cases are not run")


def _show(audit: "Audit", as_json: bool, notes: bool, is_first: bool) -> None:
    from xref.report.audit import show_audit
    from xref.report.screen import Screen

    if as_json:
        print_json(audit.to_json())
        return
    if not is_first:
        Screen().blank()
    show_audit(Screen(), audit, notes)


def _conclude(outcome: "AuditOutcome", as_json: bool, notes: bool) -> NoReturn:
    from xref.commands.audit import AuditVerdict
    from xref.report.audit import headline, show_summary
    from xref.report.screen import Screen

    if not as_json:
        show_summary(Screen(), outcome, notes)
    elif outcome.changes or not outcome.audits:
        complain(headline(outcome))
    audits = outcome.audits
    if unjudged := sum(outcome.fails(a) and a.verdict is AuditVerdict.NOT_JUDGED for a in audits):
        complain(f"the audit fails, as {unjudged} of {len(audits)} goldens were not judged")
    raise typer.Exit(outcome.exit_code)


def _dtypes_in(text: str | None) -> list[str] | None:
    if text is not None and not options.listed(text):
        raise XrefError("--dtypes names no dtype")
    from xref.ttk.audit.complex32 import canonical_dtype

    return list(map(canonical_dtype, options.listed(text))) or None


def _own_cases(
    files: Sequence[Path], names: Sequence[str], max_elements: int | None
) -> tuple[list["Case"], int]:
    """The cases that can be read, and how many cannot."""
    from xref.engine import checked, materialise

    cases, refusals = [], Refusals()
    for entry in entries_in(files, names, max_elements) if files else ():
        try:
            if entry.case and entry.case.graph:
                raise XrefError("it is a function's, and an audit takes cases of operators")
            if entry.case:
                materialise(case := checked(entry.case))  # its data files must be there
                cases.append(case)
        except XrefError as error:
            entry = entry.failed(error)
        if entry.error and entry.is_whole_file:
            raise XrefError(entry.error)
        if entry.error:
            refusals.add(entry)
    refusals.sum_up()
    return cases, len(refusals)
