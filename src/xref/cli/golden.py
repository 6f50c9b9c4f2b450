"""`xref golden`."""

from pathlib import Path
from typing import Annotated

import typer

from xref.base.backports import StrEnum
from xref.cli import options
from xref.cli.case_files import MaxElements, only_entry
from xref.cli.options import an_operator, flag, takes
from xref.cli.output import complain, print_json
from xref.cli.typed_case import typed_case
from xref.cli.typed_function import typed_arguments, typed_call
from xref.errors import XrefError
from xref.records.nibbles import Nibbles


class FileFormat(StrEnum):
    NPY = "npy"
    BIN = "bin"
    SAFETENSORS = "safetensors"


class Precision(StrEnum):
    OUTPUT = "output"
    PROMOTED = "promoted"


def golden(
    op: Annotated[
        str,
        an_operator("An operator, FILE.py:FUNCTION, MODULE:FUNCTION, or a file with the case."),
    ],
    out: Annotated[Path | None, takes("DIR", "The folder to write.")] = None,
    plugin: Annotated[
        Path | None, takes("FILE", "Write a TTK golden script for OP.", "--ttk-plugin")
    ] = None,
    shape: options.Shapes = None,
    dtype: options.Dtypes = None,
    out_dtype: options.OutDtype = None,
    values: options.Values = None,
    attr: options.Attrs = None,
    seed: options.Seed = 0,
    names: options.Names = None,
    max_elements: MaxElements = None,
    file_format: Annotated[
        FileFormat, typer.Option("--format", help="How tensors are stored.")
    ] = FileFormat.NPY,
    nibbles: options.NibbleOrder = Nibbles.LOW_FIRST,
    source: Annotated[
        str | None, takes("REF", "Only this reference, or exact: no fallback.", "--from")
    ] = None,
    precision: Annotated[
        Precision, typer.Option(help="With promoted, outputs stay in the next wider dtype.")
    ] = Precision.OUTPUT,
    force: Annotated[bool, flag("--force", "Replace the bundle or script that is there.")] = False,
    framework: options.Framework = None,
    refs: options.Refs = None,
    prefer: options.Prefer = None,
    max_rank: options.MaxRank = None,
    allow_dtypes: options.AllowDtypes = None,
    timeout: options.Timeout = options.TIMEOUT,
    max_memory: options.MaxMemory = None,
    as_json: options.Json = False,
    strict: options.Strict = False,
) -> None:
    """Write a case's inputs and verified outputs, with a manifest of their origin.

    \b
    xref golden sum --shape 4096 --dtype bf16 --out golden/ --format bin
    xref golden my_cases.toml -t pool_strided_view --from exact --out golden/
    xref golden kernels.py:reference --shape 8,512 --shape 512 --out golden/
    xref golden reduce_sum --ttk-plugin golden.py
    """
    if not (is_function := options.is_function(op)):
        options.check_no_framework(framework)
    if plugin:
        options.check_is_no_function(op, "--ttk-plugin")
        if out or shape or dtype or out_dtype or values or attr or names or source:
            raise XrefError("a plugin serves every case: give only OP, --refs and --prefer")
        _write_plugin(plugin, op, refs, prefer, force, as_json)
        return
    if nibbles is Nibbles.HIGH_FIRST and file_format is not FileFormat.BIN:
        raise XrefError("--nibbles high_first goes with --format bin")
    if out is None:
        raise XrefError("say what to write: --out DIR or --ttk-plugin FILE")
    from xref.ttk.entries import (
        check_declared_outputs,
        expectation_of,
        is_case_file_name,
        kernel_of,
        output_dtypes,
    )

    entry, kernel = None, None
    if not is_function and ("/" in op or is_case_file_name(op)):
        if shape or dtype or values or attr or seed:
            raise XrefError(
                "a case file gives the inputs: drop --shape, --dtype, --values, --attr and --seed"
            )
        entry = only_entry(Path(op), names or [], max_elements, out_dtype=out_dtype)
        assert entry.case
        case, kernel = entry.case, kernel_of(entry)
    elif names or max_elements:
        raise XrefError("-t and --max-elements go with a case file, not with an operator")
    elif is_function:
        arguments = typed_arguments("a function", shape, dtype, values)
    else:
        case = typed_case(op, shape, dtype, values, attr, seed, out_dtype)
    target, references = options.target_with(max_rank, allow_dtypes), options.references_in(refs)
    if source:
        references = references if refs else options.references_in(source)
    from xref.commands import bundle
    from xref.engine import Target, materialise
    from xref.report.comparison import show_comparison
    from xref.report.screen import Screen

    bundle.check_destination(out, force)
    with options.engine_with(timeout, max_memory) as engine:
        preferred = engine.preferred([source] if source else options.listed(prefer), references)
        written = None
        if is_function:
            typed = typed_call(engine, op, framework, arguments, attr, seed, out_dtype)
            case, written = typed.case(), None if source else typed.as_written()
        if precision is Precision.PROMOTED and not target.objection(materialise(case)):
            result = engine.compare(bundle.promoted(case), references, preferred, Target(max_rank))
        else:
            result = engine.compare(case, references, preferred, target, written=written)
    if entry and result.expected is not None:
        if precision is Precision.OUTPUT:
            check_declared_outputs(entry, result.expected)
        elif output_dtypes(entry):
            expectation_of(entry, materialise(case))
    # The bundle comes first, as whoever reads the report may close the pipe.
    manifest = None
    if result.best and not (source and result.best.reference != preferred[0]):
        declared = output_dtypes(entry) if entry else []
        manifest = bundle.write_bundle(
            out, case, result, file_format.value, precision.value, kernel, declared, nibbles
        )
    if not as_json:
        show_comparison(Screen(), result, [])
    if manifest is None:
        reason = f"{source} gives no right answer" if result.valid else result.reason
        complain(f"no golden written: {reason}")
        raise typer.Exit(1)
    if as_json:
        print_json(manifest)
    else:
        Screen().say(f"Wrote {out / bundle.MANIFEST} and its tensors.")
        for number, output in enumerate(manifest["outputs"]):
            if count := output["open_elements"]:
                Screen().say(
                    f"Any value is right at {count} of output_{number}'s elements. "
                    f"Leave those that open_{number} marks out of a comparison."
                )
        if "table" in (row := manifest.get("ttk", {})):
            Screen().say(f"TTK's row is {out / row['table']}.")
        elif row:
            Screen().say(f"No row for TTK is written: {row['reason']}.")
    raise typer.Exit(int(strict and options.fails_when_strict(result, refs)))


def _write_plugin(
    file: Path, op: str, refs: str | None, prefer: str | None, force: bool, as_json: bool
) -> None:
    references = options.references_in(refs)
    from xref.engine import Engine
    from xref.report.screen import Screen
    from xref.ttk.plugin import write_plugin

    preferred = Engine.preferred(options.listed(prefer), references)
    chosen = None if refs is None else [name for name in options.listed(refs) if name != "exact"]
    kernel = write_plugin(file, op, chosen, preferred, force)
    inputs = [slot.name for slot in kernel.slots]
    if as_json:
        print_json({"file": str(file), "kernel": kernel.name, "op": kernel.op, "inputs": inputs})
    else:
        Screen().say(f"Wrote {file}: {kernel.name}({', '.join(inputs)}), as xref's {kernel.op}.")
    if not kernel.confirmed:
        complain(f"check that order of inputs against the definition of {kernel.name}")
