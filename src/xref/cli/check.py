"""`xref check`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from xref.cli import options
from xref.cli.case_files import only_entry
from xref.cli.options import flag, takes
from xref.cli.output import complain, print_json
from xref.errors import Invalid

Files = list[Path] | None


def check(
    case: Annotated[Path, takes("FILE", "A case file or a TTK table.")],
    actual: Annotated[
        list[Path],
        takes(
            "FILE",
            "The device's dump. Repeat for more outputs, then for more runs. "
            "none leaves an output out.",
        ),
    ],
    golden: Annotated[Files, takes("FILE", "The golden that it was tested against.")] = None,
    names: options.Names = None,
    inputs: Annotated[
        Files, takes("FILE", "The data that the device was given, input by input.", "--input")
    ] = None,
    method: Annotated[
        list[str] | None,
        takes(
            "NAME",
            "Add a harness's verdict: mixed, stat_rel_err, close, cosine, binary_equal, "
            "cross_check, numpy, torch, mindspore, or all.",
        ),
    ] = None,
    rtol: Annotated[float | None, typer.Option(min=0, help="For --method.")] = None,
    atol: Annotated[float | None, typer.Option(min=0, help="For --method.")] = None,
    third_party: Annotated[Files, takes("FILE", "The third answer, for cross_check.")] = None,
    html: Annotated[Path | None, takes("FILE", "Draw where the errors lie.")] = None,
    force: Annotated[bool, flag("--force", "Replace any file at --html.")] = False,
    precision: options.Precision = None,
    as_json: options.Json = False,
    strict: options.Strict = False,
) -> None:
    """Judge a device's output, and its golden, and say which is at fault.

    \b
    xref check --case case.toml --actual npu_out.bin --golden golden.npy
    xref check --case cases.csv -t t1 --input in0.bin --actual out.bin --method mixed
    """
    from xref.commands.check import blame, dumps
    from xref.commands.check.methods import methods_named, ruling_on_outputs
    from xref.files.output import check_writable, write_text
    from xref.judge import Judge
    from xref.numerics.error_model import precision_named
    from xref.report.check import show_check
    from xref.report.check_page import MARK, check_page
    from xref.report.screen import Screen
    from xref.ttk.entries import RowEntry, device_expectation, unjudged_outputs

    methods = methods_named([name for text in method or () for name in options.listed(text)])
    if html:
        check_writable(html, replacing=force or MARK)
    given = _files(inputs)
    entry = only_entry(case, names or [], row_inputs=given)
    assert entry.case
    with_data = dumps.with_input_files(entry.case, () if isinstance(entry, RowEntry) else given)
    unjudged = unjudged_outputs(entry)
    try:  # a large case is worked out as it is judged, so any part may prove it invalid
        judge = Judge(device_expectation(entry, with_data, precision_named(precision)))
        runs = dumps.read_runs(_files(actual), judge.expectation, unjudged)
        theirs, third = (
            dumps.read_answer(_files(files), judge.expectation, unjudged)
            for files in (golden, third_party)
        )
        result = blame.check(with_data, judge, runs, theirs)
        given_outputs, expected = result.actual.outputs, judge.expectation.outputs
        rulings = {
            name: ruling_on_outputs(name, expected, given_outputs, theirs, third, (rtol, atol))
            for name in methods
        }
    except Invalid as invalid:
        complain(f"the case is invalid, so no output is right: {invalid}")
        raise typer.Exit(1) from None
    result = replace(result, rulings=rulings, unjudged=len(unjudged))
    if html:
        write_text(html, check_page(result), replacing=force or MARK)
    if as_json:
        print_json(result.to_json())
    else:
        show_check(Screen(), result)
    subjects = filter(None, (result.actual, result.golden))
    has_finding = any(subject.verdict.status.is_finding for subject in subjects)
    raise typer.Exit(int(not result.passed or (strict and has_finding)))


def _files(paths: Files) -> list[Path | None]:
    return [None if str(path).lower() == "none" else path for path in paths or ()]
