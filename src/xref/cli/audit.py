"""`xref audit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xref.base.progress import with_progress
from xref.cli import options
from xref.cli.case_files import MaxElements, entries_in
from xref.cli.options import flag, takes
from xref.cli.output import complain, print_json
from xref.errors import XrefError

if TYPE_CHECKING:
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
    """
    asked = _dtypes_in(only_dtypes)
    target = options.target_with(max_rank, allow_dtypes)
    limits = options.limits_with(timeout, max_memory)
    if names and not cases:
        raise XrefError("-t picks among the cases of --cases")
    from xref.adapter import usable_cpus
    from xref.commands.audit import (
        AuditSettings,
        AuditVerdict,
        Waivers,
        audit_all,
        discover,
        selected,
    )
    from xref.ops import catalogue
    from xref.report.audit import show_audit, show_summary
    from xref.report.screen import Screen
    from xref.ttk.audit.interpretation import named_operators

    waived = Waivers(waivers)
    op = op and catalogue.find(op).name
    goldens = [golden for each in targets for golden in discover(each, op)]
    if op and not (goldens := selected(goldens, op)):
        raise XrefError(f"no golden of {op} in {', '.join(targets)}; name one as FILE:FUNCTION")
    own, unreadable = _own_cases(cases or (), names or (), max_elements)
    audited = {name for golden in goldens for name in named_operators(golden)}
    if strays := sorted({case.op for case in own} - audited):
        if audited.isdisjoint(case.op for case in own):
            raise XrefError(f"no golden here computes {', '.join(strays)}, as --cases needs")
        complain(f"no golden here computes {', '.join(strays)}, so those cases are not run")
    settings = AuditSettings(asked, own, target, limits, trust)
    notes = notes or len({golden.file for golden in goldens}) == 1
    audits = []
    results = audit_all(goldens, settings, jobs or min(usable_cpus(), _MOST_JOBS))
    for _, result in zip(with_progress(goldens, "goldens"), results, strict=True):
        audits.append(waived.applied(result))
        if as_json:
            print_json(audits[-1].to_json())
        else:
            if len(audits) > 1:
                Screen().blank()
            show_audit(Screen(), audits[-1], notes)
    if not as_json and len(audits) > 1:
        show_summary(Screen(), audits, notes)
    for waiver in waived.unused:
        complain(f"{waivers}: the waiver for {waiver} matches no defect")
    failed = any(result.fails(strict) for result in audits)
    if AuditVerdict.PASS not in {result.verdict for result in audits}:
        failed |= not all(result.excuse for result in audits)
    if unjudged := sum(r.fails(strict) and r.verdict is AuditVerdict.NOT_JUDGED for r in audits):
        complain(f"the audit fails, as {unjudged} of {len(audits)} goldens were not judged")
    raise typer.Exit(2 if unreadable else int(failed))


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

    cases, unreadable = [], 0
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
            complain(entry.error)
            unreadable += 1
    return cases, unreadable
