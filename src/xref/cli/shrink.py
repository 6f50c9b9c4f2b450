"""`xref shrink`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from xref.cli import options
from xref.cli.options import flag, takes
from xref.cli.output import complain, print_json
from xref.cli.typed_function import typed_arguments, typed_call
from xref.errors import XrefError


def shrink(
    file: Annotated[
        str, typer.Argument(help="A file with the case that fails, or FILE.py:FUNCTION.")
    ],
    ref: Annotated[str, takes("NAME", "The reference that fails on it.")],
    names: options.Names = None,
    shape: options.Shapes = None,
    dtype: options.Dtypes = None,
    values: options.Values = None,
    attr: options.Attrs = None,
    seed: options.Seed = 0,
    framework: options.Framework = None,
    kind: Annotated[
        str | None, typer.Option(help="The kind of failure to keep, where there are several.")
    ] = None,
    steps: Annotated[int, typer.Option(min=0, help="The most cases to run.")] = 300,
    script: Annotated[Path | None, takes("FILE", "Write a script that needs no xref.")] = None,
    force: Annotated[bool, flag("--force", "Replace the file at --script.")] = False,
    timeout: options.Timeout = options.TIMEOUT,
    max_memory: options.MaxMemory = None,
    as_json: options.Json = False,
) -> None:
    """Find the smallest case on which a reference fails in the same way.

    \b
    xref shrink big_case.toml --ref tf --script bug.py
    xref shrink kernels.py:reference --shape 64,4096 --dtype bf16 --ref numpy
    """
    if is_function := options.is_function(file):
        arguments = typed_arguments("a function", shape, dtype, values)
    elif shape or dtype or values or attr or seed or framework:
        raise XrefError("a case file gives the inputs; --shape and the like go with a function")
    from xref.cli.case_files import only_case
    from xref.commands.sweep.failure import FailurePredicate, Shown
    from xref.commands.sweep.records import first_route_failures
    from xref.commands.sweep.script import script_for
    from xref.engine.simpler import spelled_out
    from xref.files.output import check_writable, write_text
    from xref.report.comparison import show_comparison
    from xref.report.repeat import repeat_command
    from xref.report.screen import Screen, option
    from xref.runtime.pool import references_named

    stored = None if is_function else only_case(Path(file), names or [])
    (reference,) = references_named([ref])
    if script:
        check_writable(script, replacing=force)
    with options.engine_with(timeout, max_memory) as engine:
        if stored is None:
            call = typed_call(engine, file, framework, arguments, attr, seed)
        result = engine.compare(stored or call.case(), [reference], workarounds=False)
        of_reference = result.references[reference.name]
        failed = [a for a in first_route_failures(of_reference) if kind in (None, a.kind)]
        if not failed:
            found = of_reference.message or f"it is {of_reference.status}"
            complain(f"{ref} shows no {kind or 'failure'} on this case to shrink: {found}")
            raise typer.Exit(1)
        failure = FailurePredicate(engine, reference, failed[0].status, failed[0].kind)
        shown = Shown(result, failed[0])
        if alone := failure.in_one_step(shown, steps):
            shown, failure = alone, replace(failure, kind=alone.attempt.kind)
        elif stored is None:
            shown = failure.retraced(replace(call, arguments=tuple(arguments)), shown, steps)
        smallest = failure.shrunk(shown, steps)
        if script:
            if not (text := script_for(engine, reference, smallest.result, smallest.attempt)):
                raise XrefError("this failure cannot be written as a standalone script")
            write_text(script, text, replacing=force)
        case = smallest.result.case  # a module's parameters must get into the line that repeats it
        has_arrays = any(tensor.array is not None for tensor in case.tensors())
        result = engine.compare(spelled_out(case) if has_arrays else case, [reference])
    if as_json:
        print_json(result.to_json())
    else:
        show_comparison(
            Screen(), result, [*repeat_command(result.case), option("--refs", reference.name)]
        )
