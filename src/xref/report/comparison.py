"""One comparison on one screen."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from rich.text import Text

from xref.records.case import Argument, Case
from xref.records.out_dtype import spell_out_dtype
from xref.records.result import (
    AS_WRITTEN,
    EXACT,
    Attempt,
    Comparison,
    Instability,
    ReferenceResult,
    Status,
)
from xref.report.repeat import attribute_text
from xref.report.screen import Screen, status_text
from xref.report.verdict import describe_verdict, error_in_ulps

_MOST_INPUTS_SHOWN = 12


def describe_case(case: Case) -> str:
    attrs = [f"{name}={attribute_text(value)}" for name, value in case.attrs.items()]
    attrs += [f"out_dtype={spell_out_dtype(case.out_dtype)}"] if case.out_dtype else []
    shown = [*map(_argument, case.inputs)]
    if case.graph and len(shown) > _MOST_INPUTS_SHOWN:  # a module has many parameters
        shown[_MOST_INPUTS_SHOWN - 1 :] = [f"and {len(shown) - _MOST_INPUTS_SHOWN + 1} more"]
    return f"{case.op}({', '.join([*shown, *attrs])})"


def describe_instabilities(found: Sequence[Instability]) -> list[str]:
    places = ((f" at {one.line}" if one.line else "", one) for one in found)
    return [f"The function loses accuracy{at} ({one.kind}): {one.message}" for at, one in places]


def show_comparison(screen: Screen, result: Comparison, repeat: Sequence[str]) -> None:
    heading = describe_case(result.case)
    if result.expected is not None:
        outputs = [_tensor(array.dtype.name, array.shape) for array in result.expected]
        heading += f" -> {', '.join(outputs)}"
    screen.say(heading, hang=2, style="bold")
    if not result.valid:
        screen.say(f"This case is invalid: {result.reason}.", style="red")
    screen.blank()
    if result.references:
        screen.table(("reference", "version", "route", "status", "error"), _rows(result))
        for line in _circumstances(result):
            screen.say(line, hang=2)
        screen.blank()
    explained = [_explain(screen, result, name) for name in result.references]
    for line in describe_instabilities(result.instabilities or ()):
        screen.say(line, hang=2, style="bold red")
        screen.blank()
    if result.all_agree_against_exact and not result.case.graph:
        screen.say(
            "Every framework that answered gives the same result, and xref's exact answer is "
            "another. They may share a fault; `xref ops "
            f"{result.case.op}` shows the definition, should xref's be the one at fault.",
            style="bold red",
        )
        screen.blank()
    if result.valid and result.groups:
        show_identical(screen, result.groups)
    for line in _between_versions(result):
        screen.say(line, hang=2)
    if result.best:
        best = result.best
        source = (
            "xref's exact answer" if best.reference == EXACT else f"{best.reference} ({best.route})"
        )
        screen.say(f"Take the golden from {source}: {best.why}.", hang=2, style="bold")
    if result.case.graph and result.valid:
        if result.instabilities is None:
            screen.say(
                "It is too large to look for a step that loses accuracy; try smaller shapes."
            )
        screen.say("This checks the function's arithmetic, not that it is the function you intend.")
    if (any(explained) or result.instabilities) and repeat:
        screen.say("To repeat:")
        screen.command(repeat)


def show_identical(screen: Screen, groups: Sequence[Sequence[str]]) -> None:
    for group in groups:
        if len(group) > 1:
            screen.say(f"Bit-identical: {' = '.join(group)}", hang=2)
    if len(groups) > 1:
        screen.say(f"Different bits: {' != '.join(group[0] for group in groups)}", hang=2)


def show_in_brief(screen: Screen, result: Comparison) -> None:
    """A line for the case, and one for each reference that is not simply right."""
    best = result.best
    source = best and (best.reference + (f" ({best.route})" if best.route else ""))
    outcome = f"golden from {source}" if result.valid else f"invalid, as {result.reason}"
    screen.say(f"{result.case.name}: {outcome}", hang=4, style="bold")
    for name, of_reference in result.references.items():
        if of_reference.status is not Status.OK:
            kind = f" ({of_reference.attempts[0].kind})" if of_reference.attempts else ""
            cure = f"; {of_reference.attempts[-1].route} works" if of_reference.usable else ""
            screen.say(f"{name}: {of_reference.status}{kind}{cure}", indent=2, hang=2)
    for one in result.instabilities or ():
        screen.say(f"{one.kind} in {one.op} at {one.line}", indent=2, style="red")
    if result.all_agree_against_exact:
        screen.say("all that answered agree, against xref's exact answer", indent=2, style="red")


def _rows(result: Comparison) -> Iterator[Sequence[str | Text]]:
    for name, of_reference in result.references.items():
        name, version = _label(result, name), of_reference.version or "-"
        if not of_reference.attempts:
            yield name, version, "-", status_text(of_reference.status), ""
        for number, attempt in enumerate(of_reference.attempts):
            who = ("", "") if number else (name, version)
            yield *who, attempt.route, status_text(attempt.status), _error(result, attempt)


def _label(result: Comparison, name: str) -> str:
    """A name without its interpreter's path, which would push the table off the screen."""
    elsewhere = [other for other in result.references if "@" in other]
    return f"{name.partition('@')[0]}@{elsewhere.index(name) + 1}" if "@" in name else name


def _circumstances(result: Comparison) -> Iterator[str]:
    for name, of_reference in result.references.items():
        facts = [f"is {name}"] * ("@" in name)
        facts += [f"ran on {of_reference.device}"] * (of_reference.device not in (None, "cpu"))
        facts += [f"ran in the mode {of_reference.mode}"] * bool(of_reference.mode)
        facts += ["had TF32 on"] * bool(of_reference.tf32)
        if facts:
            yield f"{_label(result, name)} {', '.join(facts)}"


def _between_versions(result: Comparison) -> Iterator[str]:
    tried = [(name, s) for name, s in result.references.items() if s.attempts]
    for (name, one), (other_name, other) in combinations(tried, 2):
        if one.title == other.title:
            first, second = (
                " ".join(filter(None, [s.status, s.attempts[0].kind])) for s in (one, other)
            )
            change = "nothing changes" if one.fingerprint == other.fingerprint else "bits change"
            change = change if first == second else f"{first} becomes {second}"
            ends = f"{_label(result, name)} {one.version} to {_label(result, other_name)}"
            yield f"From {ends} {other.version}: {change}."


def _error(result: Comparison, attempt: Attempt) -> str:
    if not result.valid and attempt.status is Status.OK:
        return "answers" if (attempt.verdict.message or "").startswith("answered") else "refuses"
    return ", ".join(part for part in (error_in_ulps(attempt.verdict), attempt.kind) if part)


def _explain(screen: Screen, result: Comparison, name: str) -> bool:
    """Says what went wrong with a reference, and whether there was a failed attempt to tell of."""
    of_reference = result.references[name]
    lines = [
        f"An error in xref's adapter, not in {name}: {e}" for e in of_reference.adapter_errors[:1]
    ]
    failed = bool(of_reference.attempts) and of_reference.status is not Status.OK
    if failed:
        sizes = [array.size for array in result.expected or ()]
        verdict, written = of_reference.attempts[0].verdict, result.references.get(AS_WRITTEN)
        is_same = name != AS_WRITTEN and written and written.attempts[0].verdict == verdict
        lines = [
            *(["The same as the function."] if is_same else describe_verdict(verdict, sizes)),
            *(_outcome(result, of_reference) if name != AS_WRITTEN else ()),
            *lines,
        ]
    elif of_reference.status is Status.MISSING and result.case.graph:
        lines = [f"{of_reference.message}.", *lines]
    elif of_reference.status is Status.UNAVAILABLE:
        why, advice, install = (of_reference.message or "").partition(". Install it with: ")
        screen.say(f"{name}: {why}{advice or '.'}", hang=2)
        if install:
            screen.command([install], indent=4)
        screen.blank()
        return False
    if lines:
        screen.section(name, lines)
        screen.blank()
    return failed


def _outcome(result: Comparison, of_reference: ReferenceResult) -> list[str]:
    if not result.valid:
        return []
    last = of_reference.attempts[-1]
    if of_reference.usable:
        return [f"What works: {last.route}" + (f" ({last.why})." if last.why else ".")]
    return ["No workaround gives a right answer."]


def _argument(argument: Argument) -> str:
    if argument is None:
        return "None"
    if isinstance(argument, tuple):
        return f"[{', '.join(map(_argument, argument))}]"
    view = " view" if argument.permute or argument.flip else ""
    return _tensor(argument.dtype, argument.view_shape) + view


def _tensor(dtype: str, shape: Sequence[int]) -> str:
    return f"{dtype}[{','.join(map(str, shape))}]"
