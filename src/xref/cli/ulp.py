"""`xref ulp`."""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from xref.base import dtypes
from xref.base.progress import Progress
from xref.cli import options
from xref.cli.options import an_operator, flag, takes
from xref.cli.output import complain, print_json
from xref.errors import XrefError

_SECONDS_BETWEEN_SAVES = 5


def ulp(
    op: Annotated[
        str,
        an_operator("An elementwise operator of one tensor."),
    ],
    dtype: Annotated[str, typer.Option(help="float32 or any narrower float.")] = "bfloat16",
    attr: options.Attrs = None,
    exhaustive: Annotated[
        bool, flag("--exhaustive", "All 2^32 float32 values, not a sample.")
    ] = False,
    state: Annotated[Path | None, takes("FILE", "Where --exhaustive keeps its progress.")] = None,
    plot: Annotated[Path | None, takes("FILE", "Write the plot as SVG.")] = None,
    force: Annotated[bool, flag("--force", "Replace any file at --plot.")] = False,
    refs: options.Refs = None,
    timeout: options.Timeout = options.TIMEOUT,
    max_memory: options.MaxMemory = None,
    as_json: options.Json = False,
    strict: options.Strict = False,
) -> None:
    """Measure a unary operator's error on every input of a dtype.

    \b
    xref ulp tanh --dtype bfloat16
    xref ulp exp --dtype float32 --exhaustive --refs numpy --plot exp.svg
    """
    options.check_is_no_function(op, "ulp")
    name, written = dtypes.canonical(dtype), options.parse_attributes(attr)
    if name not in dtypes.FLOATS or name == "float64":
        raise XrefError(f"{name} has no list of inputs to walk; use float32 or a narrower float")
    if state and not exhaustive:
        raise XrefError("--state goes with --exhaustive")
    from xref.commands.ulp.survey import UlpErrors, UlpSurvey, resumed, save, what_has_changed
    from xref.engine.inventory import describe_references
    from xref.engine.user_files import UserFiles
    from xref.files.output import check_writable, write_text
    from xref.ops import catalogue
    from xref.report import ulp as views
    from xref.report.screen import Screen

    function = catalogue.function(op, written)
    operator, references = function.op, options.references_in(refs)
    if not operator.elementwise or len(operator.signature.tensors) != 1:
        raise XrefError(f"{operator.name} is not an elementwise operator of one tensor")
    attrs = function.attributes(options.none_as_word(operator, written))
    survey = UlpSurvey(
        operator.name, name, attrs, exhaustive, {r.name: UlpErrors() for r in references}
    )
    if plot:
        check_writable(plot, replacing=force or views.MARK)
    # A narrower dtype is done in one step, and has no progress to keep.
    is_long = exhaustive and name == "float32"
    state = (state or Path(f"xref-ulp-{operator.name}.json")) if is_long else None
    if state:
        check_writable(state, replacing=True)
    files, saved = UserFiles(), time.monotonic()
    with options.engine_with(timeout, max_memory) as engine, Progress(survey.total) as progress:
        if state:
            survey.setup = json.dumps(describe_references(engine, references), sort_keys=True)
        if state and state.exists():
            stored = resumed(survey, state)
            if changed := what_has_changed(stored, survey):
                complain(f"not resuming from {state}, as {changed} has changed")
            else:
                complain(f"resuming from {state}, at {stored.inputs / stored.total:.1%}")
                survey = stored
        for _ in survey.proceed(engine, operator, references):
            progress.update(survey.inputs, f"{survey.inputs / survey.total:.1%} done")
            if state and time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
                workers = engine.started(references)
                survey.user_files |= files.new_digests(workers, with_host=True)
                save(survey, state)
                saved = time.monotonic()
    if plot:
        write_text(plot, views.plot(survey), replacing=force or views.MARK)
    if as_json:
        print_json(survey.to_json())
    else:
        views.show_survey(Screen(), survey)
    if state:
        state.unlink(missing_ok=True)
    found = any(errors.has_finding for errors in survey.references.values())
    absent = [errors.version is None for errors in survey.references.values()]
    found |= options.lacks_a_reference(absent, refs)
    raise typer.Exit(int(not survey.answered or (strict and found)))
