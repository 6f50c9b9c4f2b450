"""`xref compare`."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from xref.base.progress import with_progress
from xref.cli import options
from xref.cli.calls import typed_calls
from xref.cli.options import an_operator, flag, takes
from xref.cli.output import print_json
from xref.cli.typed_case import typed_case
from xref.cli.typed_function import typed_arguments, typed_call, typed_words
from xref.errors import XrefError, unknown
from xref.records.out_dtype import parse_out_dtype, spell_out_dtype

if TYPE_CHECKING:
    from xref.base.arrays import Array
    from xref.engine import Engine
    from xref.engine.calls import UserCall
    from xref.records.case import Case
    from xref.records.result import Comparison


def compare(
    op: Annotated[
        str | None,
        an_operator(
            "An operator of `xref ops`, a framework's function such as torch.var, "
            "or your own as FILE.py:FUNCTION or MODULE:FUNCTION."
        ),
    ] = None,
    shape: options.Shapes = None,
    dtype: options.Dtypes = None,
    out_dtype: options.OutDtype = None,
    values: options.Values = None,
    attr: options.Attrs = None,
    seed: options.Seed = 0,
    edge_cases: Annotated[
        bool,
        flag("--edge-cases", "Run the generated cases, in each --dtype or all, and group them."),
    ] = False,
    names: options.Names = None,
    call: Annotated[
        list[str] | None, takes("REF=CALLABLE", "Compare callables, in place of an operator.")
    ] = None,
    framework: options.Framework = None,
    refs: options.Refs = None,
    prefer: options.Prefer = None,
    max_rank: options.MaxRank = None,
    allow_dtypes: options.AllowDtypes = None,
    timeout: options.Timeout = options.TIMEOUT,
    max_memory: options.MaxMemory = None,
    precision: options.Precision = None,
    as_json: options.Json = False,
    strict: options.Strict = False,
) -> None:
    """Judge each reference on one case, and say which to take the golden from.

    \b
    xref compare mul_no_nan --shape 2,3,2,2,2,2 --shape 1,3,1,2,1,2
    xref compare sum --shape 4096 --dtype bf16 --attr axis=0
    xref compare kernels.py:reference --shape 8,512 --shape 512 --dtype bf16
    xref compare tanh --edge-cases --dtype float16
    xref compare --call torch=torch.special.airy_ai --call numpy=mine:airy --shape 100
    """
    is_function = bool(op and options.is_function(op))
    if not is_function:
        options.check_no_framework(framework)
    if call:
        if op or edge_cases or names or max_rank is not None or allow_dtypes or out_dtype:
            raise XrefError("--call takes no operator; `xref audit` judges a function against one")
        arguments = typed_arguments("--call", shape, dtype, values)
        from xref.engine.function_case import arrays_of

        inputs = arrays_of(arguments, seed)
        calls, attrs = typed_calls(call), options.parse_attributes(attr)
        engine = options.engine_with(timeout, max_memory)
        _compare_calls(engine, calls, inputs, attrs, as_json, strict)
    if op is None:
        raise XrefError("name an operator, as in `xref compare tanh`; `xref ops` lists them")
    if edge_cases:
        options.check_is_no_function(op, "--edge-cases")
    if edge_cases and (shape or values or attr):
        raise XrefError("--edge-cases makes its own cases: drop --shape, --values and --attr")
    if names and not edge_cases:
        raise XrefError("-t picks among generated cases, and so needs --edge-cases")
    if edge_cases:
        cases = _generated(op, dtype or (), seed, names or (), out_dtype)
    elif is_function:
        cases, arguments = [], typed_arguments("a function", shape, dtype, values)
    else:
        cases = [typed_case(op, shape, dtype, values, attr, seed, out_dtype)]
    from xref.numerics.error_model import precision_named

    target, references = options.target_with(max_rank, allow_dtypes), options.references_in(refs)
    with options.engine_with(timeout, max_memory) as engine:
        written, again = None, None
        if is_function:
            engine.started(references)  # they import while the function is loaded
            typed = typed_call(engine, op, framework, arguments, attr, seed, out_dtype)
            cases, written = [typed.case()], typed.as_written()
            texts = {"--shape": shape, "--dtype": dtype, "--values": values, "--attr": attr}
            texts |= {
                "--seed": [str(seed)] * bool(seed),
                "--out-dtype": [*filter(None, [out_dtype])],
            }
            again = ["xref compare", *typed_words(op, texts)]

        def run(case: "Case") -> "Comparison":
            return engine.compare(
                case,
                references,
                options.listed(prefer),
                target,
                precision=precision_named(precision),
                written=written,
            )

        if len(cases) == 1:
            result = run(cases[0])
            flags = {"--refs": refs, "--prefer": prefer, "--max-rank": max_rank}
            flags |= {"--allow-dtypes": allow_dtypes, "--framework": framework}
            _show(result, as_json, None if edge_cases else flags, again)
            failed = not result.valid or (strict and options.fails_when_strict(result, refs))
        else:
            failed = _run_and_group(cases, run, refs, as_json) and strict
    raise typer.Exit(int(failed))


def _compare_calls(
    engine: "Engine",
    calls: Sequence["UserCall"],
    inputs: Sequence["Array"],
    attrs: Mapping[str, object],
    as_json: bool,
    strict: bool,
) -> NoReturn:
    from xref.engine.calls import compare_calls
    from xref.report.calls import show_evidence
    from xref.report.screen import Screen

    with engine:
        evidence = compare_calls(engine, calls, inputs, attrs)
    if as_json:
        print_json(evidence.to_json())
    else:
        show_evidence(Screen(), evidence)
    raise typer.Exit(int(len(evidence.answered) < (len(calls) if strict else 1)))


def _generated(
    op: str, dtype_texts: Sequence[str], seed: int, names: Sequence[str], out_dtype: str | None
) -> list["Case"]:
    chosen, asked = options.dtypes_in(dtype_texts), parse_out_dtype(out_dtype)
    from xref.ops import catalogue
    from xref.spec.cases import default_dtypes, generate, with_out_dtype

    operator = catalogue.find(op)
    cases = [
        with_out_dtype(made.case, asked)
        for d in chosen or default_dtypes(operator)
        for made in generate(operator, d, seed)
    ]
    known = [case.name or "" for case in cases]
    for name in names:
        if name not in known:
            raise unknown("case", name, known)
    return [case for case in cases if not names or case.name in names]


def _show(
    result: "Comparison",
    as_json: bool,
    flags: Mapping[str, object] | None,
    command: Sequence[str] | None,
) -> None:
    """`flags` are those that a repetition needs too; None where there is nothing to repeat.

    `command` is that of a function, which its case does not name.
    """
    if as_json:
        print_json(result.to_json())
        return
    from xref.report.comparison import show_comparison
    from xref.report.repeat import configuration_flags, repeat_command
    from xref.report.screen import Screen, option

    given = [option(flag, value) for flag, value in (flags or {}).items() if value is not None]
    again = [*command, *configuration_flags()] if command else repeat_command(result.case)
    show_comparison(Screen(), result, again + given if flags else [])


def _run_and_group(
    cases: Sequence["Case"], run: Callable[["Case"], "Comparison"], refs: str | None, as_json: bool
) -> bool:
    """Whether --strict would fail."""
    from xref.commands.edge_cases import EdgeCaseTally
    from xref.report.groups import show_groups
    from xref.report.repeat import configuration_flags
    from xref.report.screen import Screen, option

    groups, found = EdgeCaseTally(), False
    for case in with_progress(cases):
        result = run(case)
        groups.add(result, (case.name or "").partition(":")[0])
        found |= options.fails_when_strict(result, refs)
        if as_json:
            print_json(result.to_json())
    if not as_json:
        flags = [option("--refs", refs)] * bool(refs) + configuration_flags()
        if out_dtype := cases[0].out_dtype:
            flags.append(option("--out-dtype", spell_out_dtype(out_dtype)))
        show_groups(Screen(), cases[0].op, groups, flags)
    return found
