"""`xref fuzz`."""

import shlex
from typing import Annotated

import typer

from xref.base import config
from xref.cli import options
from xref.cli.output import print_json
from xref.errors import XrefError
from xref.records.out_dtype import parse_out_dtype

Words = list[str] | None


def fuzz(
    kernel: Annotated[str, typer.Argument(help="FILE.py:FUNCTION or MODULE:FUNCTION.")],
    reference: Annotated[str, typer.Argument(help="The same, or an operator of `xref ops`.")],
    shape: Annotated[
        list[str],
        typer.Option(
            metavar='"m 2*n"',
            help='An input\'s sizes, in order; "" is a scalar. After a colon may come a dtype, '
            "<SIZE for an index, LOW..HIGH, contiguous and inplace.",
        ),
    ],
    dtype: Annotated[
        Words, typer.Option("--dtype", metavar="A,B", help="The dtypes to try. Default: float32.")
    ] = None,
    size: Annotated[
        Words, typer.Option(metavar="NAME=SIZES", help="What a name may be: d=64,128 or n=1..512.")
    ] = None,
    attr: Annotated[
        Words, typer.Option(metavar="NAME=VALUE", help="A keyword for both functions.")
    ] = None,
    layouts: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="Only these of contiguous, offset, strided, padded and the rest."
        ),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Only these of usual, small_rows, outliers and the rest."),
    ] = None,
    gradients: Annotated[
        bool, typer.Option("--gradients", help="Judge the backward pass too.")
    ] = False,
    deterministic: Annotated[
        bool, typer.Option(help="Whether two calls must give the same bits.")
    ] = True,
    framework: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="torch, jax or numpy, or NAME@PYTHON. Default: theirs."),
    ] = None,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="Default: cpu.")] = None,
    budget: Annotated[
        str, typer.Option(metavar="DURATION", help="For the search and the shrinking.")
    ] = "30s",
    max_cases: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the cases and their order.")] = 0,
    case: Annotated[
        str | None, typer.Option("--repeat", metavar="CASE", help="Run one case of a finding.")
    ] = None,
    timeout: options.Timeout = options.TIMEOUT,
    max_memory: options.MaxMemory = None,
    out_dtype: options.OutDtype = None,
    precision: options.Precision = None,
    as_json: options.Json = False,
    strict: options.Strict = False,
) -> None:
    """Search for the sizes, layouts and data on which a kernel fails, and shrink the failure.

    \b
    xref fuzz kernels.py:rms_norm kernels.py:reference --shape "m n" --shape n --dtype bf16,f32
    xref fuzz kernels.py:row_softmax softmax --shape "m n" --attr axis=-1 --size m=1..64
    """
    limits = options.limits_with(timeout, max_memory)
    keywords, dtypes = options.parse_attributes(attr), options.dtypes_in(dtype or ["float32"])
    sizes = dict(map(_named_sizes, size or ()))
    from xref.commands.fuzz import search
    from xref.commands.fuzz.shapes import Shapes
    from xref.commands.fuzz.trial import Trial
    from xref.commands.fuzz.workers import functions_in_workers
    from xref.numerics.error_model import precision_named
    from xref.ops import catalogue
    from xref.report.fuzz import describe_finding, describe_unjudged
    from xref.report.screen import Screen, option

    shapes, precision = Shapes.parse(shape, sizes), precision_named(precision)
    effort = search.Effort(options.parse_duration(budget), max_cases, seed)
    is_operator = ":" not in reference
    if is_operator:
        keywords = options.none_as_word(catalogue.function(reference, keywords).op, keywords)
    traced = None if is_operator else reference
    with functions_in_workers(kernel, traced, framework, device, limits) as (called, tracing):
        trial = Trial(
            called.ask,
            tracing.ask if tracing else reference,
            shapes,
            called.function.framework,
            called.function.worker.reference.device,
            keywords,
            keywords,
            gradients=gradients,
            deterministic=deterministic,
            strict=strict,
            precision=precision,
            out_dtype=parse_out_dtype(out_dtype),
        )
        space = search.space_of(trial, dtypes, options.listed(layouts), options.listed(data))
        result = search.search(trial, space, effort) if case is None else search.repeat(trial, case)
        timeout = called.function.worker.limits.seconds

    repeat = None
    if result.finding:
        values = [("--shape", text) for text in shape] + [("--attr", text) for text in attr or ()]
        values += [("--plugin", str(file)) for file in config.active().plugins]
        given = {"--framework": framework, "--device": device, "--precision": precision}
        given |= {"--out-dtype": out_dtype}
        given |= {"--max-memory": max_memory, "--repeat": str(result.finding.case)}
        given["--timeout"] = None if timeout == options.TIMEOUT else f"{timeout:g}"
        flags = {"--gradients": gradients, "--no-deterministic": not deterministic}
        words = [shlex.join(["xref", "fuzz", kernel, reference])]
        words += [
            option(flag, value) for flag, value in (*values, *given.items()) if value is not None
        ]
        words += [flag for flag, is_set in (flags | {"--strict": strict}).items() if is_set]
        repeat = " ".join(words)
    if as_json:
        print_json({**result.to_json(), "repeat": repeat})
    else:
        screen, lines = Screen(), result.lines()
        if result.finding:
            lines = describe_finding(kernel, result, "--no-deterministic")
        elif result.unjudged_dtypes:
            lines = describe_unjudged(kernel, result)
        screen.say(lines[0], hang=2, style="bold")
        screen.details(lines[1:])
        if repeat:
            screen.say("To repeat it:", indent=2)
            screen.command([repeat], indent=4)
    raise typer.Exit(int(bool(result.finding or result.unjudged_dtypes)))


def _named_sizes(setting: str) -> tuple[str, str]:
    name, equals, sizes = setting.partition("=")
    if not equals:
        raise XrefError(f"bad size {setting!r}: write it as d=64,128 or n=1..512")
    return name.strip(), sizes
