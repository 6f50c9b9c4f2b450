"""`xref golden`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xref.cli import options
from xref.cli.output import complain, print_json
from xref.cli.run import entries_in
from xref.cli.typed_case import typed_case
from xref.errors import XrefError

if TYPE_CHECKING:
    from xref.model.case import Case


class FileFormat(StrEnum):
    NPY = "npy"
    BIN = "bin"
    SAFETENSORS = "safetensors"


class Precision(StrEnum):
    OUTPUT = "output"
    PROMOTED = "promoted"


def golden(
    op: Annotated[str, typer.Argument(help="An operator, or a file with the case.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    shape: options.Shapes = None,
    dtype: options.Dtypes = None,
    values: options.Values = None,
    attr: options.Attrs = None,
    seed: options.Seed = 0,
    names: options.Names = None,
    file_format: Annotated[
        FileFormat, typer.Option("--format", help="How tensors are stored.")
    ] = FileFormat.NPY,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="REF", help="Only this reference, or exact: no fallback."),
    ] = None,
    precision: Annotated[
        Precision, typer.Option(help="With promoted, outputs stay in the next wider dtype.")
    ] = Precision.OUTPUT,
    force: Annotated[bool, typer.Option("--force", help="Replace a bundle in DIR.")] = False,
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
    """
    if Path(op).suffix and Path(op).is_file():
        if shape or dtype or values or attr:
            raise XrefError("a case file gives the inputs: drop --shape, --dtype, --values, --attr")
        case = _only_case(Path(op), names or [])
    else:
        case = typed_case(op, shape, dtype, values, attr, seed)
    target, references = options.target_with(max_rank, allow_dtypes), options.references_in(refs)
    if source:
        references = references if refs else options.references_in(source)
    from xref import bundle
    from xref.engine import Target, pose
    from xref.report.comparison import show_comparison
    from xref.report.screen import Screen

    bundle.check_destination(out, force)
    with options.engine_with(timeout, max_memory) as engine:
        preferred = engine.preferred([source] if source else options.listed(prefer), references)
        if precision is Precision.PROMOTED and not target.objection(pose(case)):
            result = engine.compare(bundle.promoted(case), references, preferred, Target(max_rank))
        else:
            result = engine.compare(case, references, preferred, target)
    if not as_json:
        show_comparison(Screen(), result, [])
    if result.best is None or (source and result.best.reference != preferred[0]):
        reason = f"{source} gives no right answer" if result.valid else result.reason
        complain(f"no golden written: {reason}")
        raise typer.Exit(1)
    manifest = bundle.write_bundle(out, case, result, file_format.value, precision.value)
    if as_json:
        print_json(manifest)
    else:
        Screen().say(f"Wrote {out / bundle.MANIFEST} and its tensors.")
    raise typer.Exit(int(strict and result.has_finding))


def _only_case(file: Path, names: list[str]) -> "Case":
    from xref.engine import checked

    entries = entries_in([file], names)
    if len(entries) > 1:
        raise XrefError(f"{file} holds {len(entries)} cases; pick one with -t NAME")
    entry = entries[0]
    try:
        if entry.case:
            return checked(entry.case)
    except XrefError as error:
        entry = entry.failed(error)
    raise XrefError(entry.error)
