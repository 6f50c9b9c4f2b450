"""`xref check`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from xref.cli import options
from xref.cli.output import complain, print_json
from xref.cli.run import only_case
from xref.errors import Invalid, XrefError, unknown

Files = list[Path] | None


def check(
    case: Annotated[Path, typer.Option(metavar="FILE", help="A case file or a TTK table.")],
    actual: Annotated[
        list[Path],
        typer.Option(
            metavar="FILE", help="The device's dump. Repeat for more outputs, then for more runs."
        ),
    ],
    golden: Annotated[
        Files, typer.Option(metavar="FILE", help="The golden that it was tested against.")
    ] = None,
    names: options.Names = None,
    inputs: Annotated[
        Files,
        typer.Option(
            "--input", metavar="FILE", help="The data that the device was given, input by input."
        ),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Add a harness's verdict: mixed, stat_rel_err, close, cosine, binary_equal, "
            "cross_check, numpy, torch, mindspore, or all.",
        ),
    ] = None,
    rtol: Annotated[float | None, typer.Option(min=0, help="For --method.")] = None,
    atol: Annotated[float | None, typer.Option(min=0, help="For --method.")] = None,
    third_party: Annotated[
        Files, typer.Option(metavar="FILE", help="The third answer, for cross_check.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw where the errors lie.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace any file at --html.")] = False,
    as_json: options.Json = False,
    strict: options.Strict = False,
) -> None:
    """Judge a device's output, and its golden, and say which is at fault.

    \b
    xref check --case case.toml --actual npu_out.bin --golden golden.npy
    xref check --case cases.csv -t t1 --input in0.bin --actual out.bin --method mixed
    """
    from xref.check import blame, dumps
    from xref.check.methods import METHODS
    from xref.diff import Judge
    from xref.engine import pose
    from xref.files.output import write_text
    from xref.oracle import expect
    from xref.report.check import show_check
    from xref.report.check_page import check_page
    from xref.report.screen import Screen

    methods = [name for text in method or () for name in options.listed(text)]
    methods = list(METHODS) if "all" in methods else methods
    for name in methods:
        if name not in METHODS:
            raise unknown("method", name, METHODS)
    posed = dumps.with_input_files(only_case(case, names or []), inputs or [])
    try:
        judge = Judge(expect(pose(posed)))
    except Invalid as invalid:
        complain(f"the case is invalid, so no output is right: {invalid}")
        raise typer.Exit(1) from None
    runs = dumps.read_runs(actual, judge.expectation.outputs)
    given = [
        dumps.read_runs(f, judge.expectation.outputs) if f else [] for f in (golden, third_party)
    ]
    if any(len(answers) > 1 for answers in given):
        raise XrefError("--golden and --third-party each take one file for each output")
    golden_outputs, third = (answers[0] if answers else None for answers in given)
    result = blame.check(posed, judge, runs, golden_outputs)
    ruled = blame.rulings(
        methods, judge, result.actual.outputs, golden_outputs, third, (rtol, atol)
    )
    result = replace(result, rulings=ruled)
    if html:
        write_text(html, check_page(result), replacing=force or "<title>xref check: ")
    if as_json:
        print_json(result.to_json())
    else:
        show_check(Screen(), result)
    subjects = filter(None, (result.actual, result.golden))
    has_finding = any(subject.verdict.status.is_finding for subject in subjects)
    raise typer.Exit(int(not result.passed or (strict and has_finding)))
