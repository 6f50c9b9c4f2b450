"""`xref trace`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from xref.cli import options, report_files
from xref.cli.options import flag, takes
from xref.cli.output import complain, print_json
from xref.errors import XrefError

EveryCall = Annotated[bool, flag("--every-call", "Judge repeats too, and not only a sample.")]
Save = Annotated[Path | None, takes("FOLDER", "Write each failure there as a case with its data.")]
SaveAll = Annotated[bool, flag("--save-all", "With --save: write each distinct call.")]


def trace(
    script: Annotated[Path, typer.Argument(help="A Python file that uses PyTorch.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(help="The script's own, after --.")
    ] = None,
    every_call: EveryCall = False,
    drift: Annotated[
        bool, flag("--drift", "Also hold each module's error against what rounding predicts.")
    ] = False,
    save: Save = None,
    save_all: SaveAll = False,
    reference: Annotated[
        list[str] | None,
        takes("OP=FUNCTION", "What a custom operator computes: mylib::fused=refs.py:fused."),
    ] = None,
    precision: options.Precision = None,
    html: report_files.Html = None,
    force: report_files.Force = False,
    as_json: options.Json = False,
    strict: Annotated[
        bool, flag("--strict", "Exit with 1 on any finding, or if a call is not judged.")
    ] = False,
) -> None:
    """Run a PyTorch script, and judge each operator that it calls on the inputs that it had.

    \b
    xref trace infer.py --html model.html --save cases/
    xref trace train.py --every-call --json -- --steps 1
    """
    if not script.is_file():
        raise XrefError(f"{script}: {'it is a folder' if script.is_dir() else 'no such file'}")
    if script.suffix.lower() == ".onnx":
        raise XrefError("xref trace takes a Python script; an ONNX model goes with xref run")
    targets = _targets(reference or [])
    from xref.base.imports import once_imported
    from xref.commands.trace import script as scripts
    from xref.commands.trace.collector import Collector
    from xref.files.output import check_writable, write_text
    from xref.models import watched
    from xref.numerics.error_model import precision_named
    from xref.report.screen import Screen
    from xref.report.trace import show_trace
    from xref.report.trace_page import MARK, trace_page

    # The script may change the working folder.
    if html := html and html.absolute():
        check_writable(html, force or MARK)
    collector = Collector(
        every_call, save and save.absolute(), save_all, precision_named(precision), bool(html)
    )
    with ExitStack() as stack:
        if as_json:
            stack.enter_context(scripts.output_on_standard_error())
        references = {op: scripts.reference_named(name, script) for op, name in targets.items()}
        watching = watched(collector, references, drift)
        stack.enter_context(once_imported("torch", lambda: stack.enter_context(watching)))
        failure = scripts.run_script(script, arguments or [])
    result = collector.result
    if not (failure or result.judged):
        failure = f"no call was judged: {script} ran {result.calls} operators in this process"
    if not failure and result.drift and not result.drift.modules:
        failure = f"no drift was measured: {script} called no torch.nn.Module that computes"
    if html:
        write_text(html, trace_page(result, script.name, failure=failure), force or MARK)
    if as_json:
        print_json({**result.to_json(), "error": failure})
    else:
        show_trace(Screen(), result)
    if failure:
        complain(failure)
    if result.failing(strict) or (result.drift and result.drift.first):
        raise typer.Exit(1)
    raise typer.Exit(2 if failure else int(strict and result.has_gaps))


def _targets(settings: list[str]) -> dict[str, str]:
    targets = {}
    for setting in settings:
        op, _, function = (part.strip() for part in setting.partition("="))
        if not (op and function):
            raise XrefError(f"bad reference {setting!r}: write mylib::fused=refs.py:fused")
        if op in targets:
            raise XrefError(f"{op} is given two references")
        targets[op] = function
    return targets
