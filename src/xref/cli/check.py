"""`xref check`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xref.cli import options
from xref.cli.case_files import only_entry
from xref.cli.options import flag, takes
from xref.cli.output import complain, print_json
from xref.cli.typed_function import stored_arguments, typed_call
from xref.errors import Invalid, XrefError
from xref.records.nibbles import Nibbles

if TYPE_CHECKING:
    from xref.files.cases import Entry
    from xref.records.case import Input

Files = list[Path] | None


def check(
    actual: Annotated[
        list[Path],
        takes(
            "FILE",
            "The device's dump. Repeat for more outputs, then for more runs. "
            "none leaves an output out.",
        ),
    ],
    case: Annotated[Path | None, takes("FILE", "A case file or a TTK table.")] = None,
    reference: Annotated[
        str | None,
        takes("FUNCTION", "In place of a case: FILE.py:FUNCTION or MODULE:FUNCTION."),
    ] = None,
    golden: Annotated[Files, takes("FILE", "The golden that it was tested against.")] = None,
    names: options.Names = None,
    inputs: Annotated[
        Files, takes("FILE", "The data that the device was given, input by input.", "--input")
    ] = None,
    shape: Annotated[
        list[str] | None,
        takes("2,3", "For --reference: each input's, if a file is raw."),
    ] = None,
    dtype: Annotated[
        list[str] | None,
        typer.Option("--dtype", metavar="DTYPE", help="For --reference: likewise."),
    ] = None,
    attr: Annotated[list[str] | None, takes("NAME=VALUE", "For --reference: a keyword.")] = None,
    framework: options.Framework = None,
    method: Annotated[
        list[str] | None,
        takes(
            "NAME",
            "Add a harness's verdict: mixed, stat_rel_err, close, cosine, binary_equal, "
            "cross_check, cross_check_l0, cross_check_l2, quant, requant, "
            "numpy, torch, mindspore, or all.",
        ),
    ] = None,
    rtol: Annotated[float | None, typer.Option(min=0, help="For --method.")] = None,
    atol: Annotated[float | None, typer.Option(min=0, help="For --method.")] = None,
    ptol: Annotated[
        float | None, typer.Option(min=0, max=1, help="For --method: the share that may be apart.")
    ] = None,
    third_party: Annotated[Files, takes("FILE", "The third answer, for cross_check.")] = None,
    html: Annotated[Path | None, takes("FILE", "Draw where the errors lie.")] = None,
    force: Annotated[bool, flag("--force", "Replace any file at --html.")] = False,
    out_dtype: options.OutDtype = None,
    nibbles: options.NibbleOrder = Nibbles.LOW_FIRST,
    precision: options.Precision = None,
    as_json: options.Json = False,
    strict: options.Strict = False,
) -> None:
    """Judge a device's output, and its golden, and say which is at fault.

    \b
    xref check --case case.toml --actual npu_out.bin --golden golden.npy
    xref check --case cases.csv -t t1 --input in0.bin --actual out.bin --method mixed
    xref check --reference kernels.py:reference --input x.npy --input w.npy --actual out.npy
    """
    if (case is None) == (reference is None):
        raise XrefError("say what the output should be, with either --case or --reference")
    if case and (shape or dtype or attr or framework):
        raise XrefError("--shape, --dtype, --attr and --framework go with --reference")
    if reference and names:
        raise XrefError("-t goes with --case")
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
    if case:
        entry = only_entry(case, names or [], row_inputs=given, out_dtype=out_dtype)
    else:
        arguments = stored_arguments(given, shape, dtype, nibbles)
        entry = _traced(str(reference), framework, arguments, attr, out_dtype)
    assert entry.case
    has_data = reference or isinstance(entry, RowEntry)
    with_data = dumps.with_input_files(entry.case, () if has_data else given, nibbles)
    unjudged = unjudged_outputs(entry)
    try:  # a large case is worked out as it is judged, so any part may prove it invalid
        judge = Judge(device_expectation(entry, with_data, precision_named(precision)))
        runs = dumps.read_runs(_files(actual), judge.expectation, unjudged, nibbles=nibbles)
        theirs, third = (
            dumps.read_answer(_files(files), judge.expectation, unjudged, nibbles)
            for files in (golden, third_party)
        )
        result = blame.check(with_data, judge, runs, theirs)
        given_outputs, expected = result.actual.outputs, judge.expectation.outputs
        row = entry.row if isinstance(entry, RowEntry) else None
        rulings = {
            name: ruling_on_outputs(
                name, expected, given_outputs, theirs, third, (rtol, atol, ptol), row
            )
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


def _traced(
    target: str,
    framework: str | None,
    arguments: list["Input"],
    settings: list[str] | None,
    out_dtype: str | None,
) -> "Entry":
    from xref.engine import checked
    from xref.files.cases import Entry

    with options.engine_with() as engine:
        call = typed_call(engine, target, framework, arguments, settings, out_dtype=out_dtype)
        case = call.case(as_graph=False)
    return Entry(Path(target), target, checked(case))


def _files(paths: Files) -> list[Path | None]:
    return [None if str(path).lower() == "none" else path for path in paths or ()]
