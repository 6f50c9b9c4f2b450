"""`xref run`."""

import shlex
from collections import Counter
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xref.base.progress import with_progress
from xref.cli import onnx_model, options, report_files, trace
from xref.cli.case_files import MaxElements, streamed_entries
from xref.cli.options import flag
from xref.cli.output import print_json
from xref.cli.refusals import Refusals
from xref.errors import XrefError

if TYPE_CHECKING:
    from xref.files.cases import Entry
    from xref.records.result import Comparison


def run(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Case files or lines, TTK tables, folders or an ONNX model; - is standard input."
        ),
    ],
    names: options.Names = None,
    max_elements: MaxElements = None,
    dry_run: Annotated[bool, flag("--dry-run", "Only read the cases, and run nothing.")] = False,
    refs: options.Refs = None,
    prefer: options.Prefer = None,
    max_rank: options.MaxRank = None,
    allow_dtypes: options.AllowDtypes = None,
    timeout: options.Timeout = options.TIMEOUT,
    max_memory: options.MaxMemory = None,
    as_json: options.Json = False,
    strict: options.Strict = False,
    inputs: onnx_model.Inputs = None,
    sizes: onnx_model.Sizes = None,
    seed: onnx_model.Seed = 0,
    optimize: onnx_model.Optimize = False,
    every_call: trace.EveryCall = False,
    save: trace.Save = None,
    save_all: trace.SaveAll = False,
    html: report_files.Html = None,
    force: report_files.Force = False,
) -> None:
    """Compare the references on every case of some files, or on every node of a model.

    \b
    xref run cases/
    xref run my_cases.toml -t pool_strided_view --json
    xref run ttk_kernel_add_st.csv --max-elements 10000
    xref run model.onnx --dim sequence_length=128 --html model.html
    """
    if onnx_model.is_asked_for(context, files):
        how = onnx_model.Options(inputs, sizes, seed, optimize, every_call, save, save_all, html)
        with options.engine_with(timeout, max_memory) as engine:
            raise typer.Exit(onnx_model.run(files[0], how, engine, refs, as_json, strict, force))
    target, references = options.target_with(max_rank, allow_dtypes), options.references_in(refs)
    from xref.engine import checked
    from xref.ttk.entries import check_declared_outputs

    entries, total = streamed_entries(files, names or (), max_elements)
    tally: Counter[str] = Counter()
    refusals = Refusals()
    with options.engine_with(timeout, max_memory) as engine:
        preferred = engine.preferred(options.listed(prefer), references)
        entries, ahead = (entries, iter(())) if dry_run else tee(entries)
        cases = (entry.case for entry in ahead if entry.case)
        outcomes = engine.compare_each(cases, references, preferred, target)
        for entry in with_progress(entries, total=total):
            tally["all"] += 1
            try:
                if entry.case and dry_run:
                    _show_as_read(entry, checked(entry.case).to_json(), as_json)
                elif entry.case:
                    if isinstance(result := next(outcomes), Exception):
                        raise result
                    if result.expected is not None:
                        check_declared_outputs(entry, result.expected)
                    tally.update(invalid=not result.valid, findings=result.has_finding)
                    tally.update(strict=options.fails_when_strict(result, refs))
                    _show(entry, result, as_json, alone=total == 1)
            except XrefError as error:
                entry = entry.failed(error)
            if entry.error:
                tally["outside" if getattr(entry, "is_outside", False) else "unreadable"] += 1
                refusals.add(entry)
                if as_json:
                    print_json({"name": entry.name, "error": entry.error})
    refusals.sum_up()
    if not (as_json or dry_run) and tally["all"] > 1:
        counts = f"{tally['findings']} with findings, {tally['invalid']} invalid"
        counts += f", {tally['outside']} outside the catalogue" if tally["outside"] else ""
        print(f"\n{tally['all']} cases: {counts}, {tally['unreadable']} unreadable.")
        print("Add -t NAME to see one case in full.")
    failed = tally["invalid"] or (strict and tally["strict"])
    raise typer.Exit(2 if tally["unreadable"] or tally["outside"] else int(bool(failed)))


def _notes(entry: "Entry") -> dict[str, object]:
    return {"notes": list(entry.notes)} if entry.notes else {}


def _show_as_read(entry: "Entry", case: dict[str, object], as_json: bool) -> None:
    from xref.report.comparison import describe_case
    from xref.report.screen import Screen

    assert entry.case
    if as_json:
        print_json({"schema": 1, "case": case, **_notes(entry)})
    else:
        Screen().say(f"{entry.name}: {describe_case(entry.case)}", hang=2)


def _show(entry: "Entry", result: "Comparison", as_json: bool, alone: bool) -> None:
    from xref.files.cases import STANDARD_INPUT
    from xref.report.comparison import show_comparison, show_in_brief
    from xref.report.repeat import repeat_command
    from xref.report.screen import Screen

    if as_json:
        print_json({**result.to_json(), **_notes(entry)})
    elif not alone:
        show_in_brief(Screen(), result)
    elif entry.file == STANDARD_INPUT:
        show_comparison(Screen(), result, repeat_command(result.case))
    else:
        again = ["xref run", shlex.quote(str(entry.file)), f"-t {shlex.quote(entry.name)}"]
        show_comparison(Screen(), result, again)
