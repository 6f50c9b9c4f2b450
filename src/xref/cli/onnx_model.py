"""`xref run` on an ONNX model."""

import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xref.cli import options
from xref.cli.options import flag, takes
from xref.cli.output import complain, print_json
from xref.errors import XrefError

if TYPE_CHECKING:
    from xref.commands.trace.onnx_model import ModelResult
    from xref.engine import Engine

Inputs = Annotated[
    list[str] | None,
    takes(
        "NAME=FILE",
        "A model's input, or NAME=1,2, or a file of several. Default: seeded.",
        "--input",
    ),
]
Sizes = Annotated[list[str] | None, takes("NAME=SIZE", "A dynamic size of a model.", "--dim")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds a model's inputs.")]
Optimize = Annotated[bool, flag("--optimize", "Judge the fused nodes that ONNX Runtime makes.")]
_OF_MODELS = (
    "inputs",
    "sizes",
    "seed",
    "optimize",
    "every_call",
    "save",
    "save_all",
    "html",
    "force",
)
_OF_CASES = ("names", "max_elements", "dry_run", "prefer", "max_rank", "allow_dtypes")


@dataclass(frozen=True)
class Options:
    inputs: Sequence[str] | None
    sizes: Sequence[str] | None
    seed: int
    optimize: bool
    every_call: bool
    save: Path | None
    save_all: bool
    html: Path | None


def is_asked_for(context: typer.Context, files: Sequence[Path]) -> bool:
    """Raises `XrefError` for a flag that was typed, and that goes with the other kind of file."""
    is_model = any(file.suffix.lower() == ".onnx" and not file.is_dir() for file in files)
    if is_model and len(files) > 1:
        raise XrefError("give an ONNX model by itself, with no other file")
    for parameter in context.command.params:
        if parameter.name in (_OF_CASES if is_model else _OF_MODELS):
            source = context.get_parameter_source(parameter.name)
            if source and source.name == "COMMANDLINE":
                wanted = "case files, not with a model" if is_model else "an ONNX model"
                raise XrefError(f"{parameter.opts[0]} goes with {wanted}")
    return is_model


def run(
    path: Path,
    how: Options,
    engine: "Engine",
    refs: str | None,
    as_json: bool,
    strict: bool,
    force: bool,
) -> int:
    from xref.files.output import check_writable, write_text
    from xref.report import onnx_model as words
    from xref.report.screen import Screen
    from xref.report.trace_page import MARK

    if how.html:
        check_writable(how.html, force or MARK)
    result = _judged(path, how, engine, refs)
    if how.html:
        write_text(how.html, words.page_of(result), force or MARK)
    if as_json:
        print_json(result.to_json())
    else:
        words.show_model(Screen(), result)
    if result.stopped:
        complain(result.stopped)
    elif not result.runtime.judged:
        complain("no node could be judged")
    if result.runtime.failing(strict):
        return 1
    if result.stopped or not result.runtime.judged:
        return 2
    is_lacking = bool(result.runtime.unjudged or (refs is not None and result.unavailable))
    return int(strict and (is_lacking or any(other.findings for other in result.others.values())))


def _judged(path: Path, how: Options, engine: "Engine", refs: str | None) -> "ModelResult":
    sizes, references = _sizes_in(how.sizes or ()), options.references_in(refs)
    if not find_spec("onnx"):
        raise XrefError(f"to read a model, run {sys.executable} -m pip install onnx onnxruntime")
    from xref.base.progress import Progress
    from xref.commands.trace.collector import Collector
    from xref.commands.trace.onnx_model import judge_model
    from xref.files.output import scratch_folder
    from xref.onnx.inputs import inputs_for
    from xref.onnx.model import Model
    from xref.onnx.runtime import Runtime, runs_models
    from xref.runtime.pool import Unavailable

    subject = next(filter(runs_models, references), None) or options.references_in("onnxruntime")[0]
    with ExitStack() as stack:
        progress = stack.enter_context(Progress())

        def new_collector() -> Collector:
            return Collector(
                how.every_call, how.save, how.save_all, measures=bool(how.html), progress=progress
            )

        new_collector()  # it checks the folder
        model = Model.read(path)
        inputs = inputs_for(model, how.inputs or (), sizes, how.seed)
        worker, *others = engine.started([subject, *(x for x in references if x is not subject)])
        try:
            worker.handshake()
        except Unavailable as error:
            advice = f". Install it with: {error.install}" if error.install else ""
            raise XrefError(f"{subject.name} is unavailable: {error}{advice}") from None
        runtime = Runtime(worker)
        if how.optimize:
            model = runtime.optimized(model, stack.enter_context(scratch_folder("xref-")))
        return replace(judge_model(model, inputs, runtime, others, new_collector), model=str(path))


def _sizes_in(settings: Sequence[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for setting in (part for text in settings for part in options.listed(text)):
        if not (match := re.fullmatch(r"(.+?)\s*=\s*(\d{1,12})", setting)):
            raise XrefError(f"bad size {setting!r}: write NAME=SIZE, as in batch_size=2")
        if sizes.setdefault(match[1], int(match[2])) != int(match[2]):
            raise XrefError(f"the size {match[1]} is given twice")
    return sizes
