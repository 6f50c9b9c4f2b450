"""What a search for a kernel's failures found, in words."""

import math
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from xref.base.layouts import CONTIGUOUS
from xref.commands.fuzz.data import USUAL
from xref.commands.fuzz.results import Fault, Finding, FuzzResult
from xref.report.check import diagnosis

_WHAT_HAPPENED = {
    Fault.WRONG: "gives a wrong answer",
    Fault.WRONG_GRADIENT: "gives a wrong gradient",
    Fault.RAISED: "raises an exception",
    Fault.CHANGED_INPUT: "changes an input",
    Fault.WROTE_OUTSIDE: "writes outside an input",
    Fault.NONDETERMINISTIC: "gives results that vary between calls",
    Fault.CRASH: "crashes",
    Fault.TIMEOUT: "hangs",
    Fault.MEMORY: "takes too much memory",
}


def describe_finding(kernel: str, result: FuzzResult, allow_variation: str) -> list[str]:
    """A heading and its details. `allow_variation` is that option as the user would write it."""
    finding = result.finding
    assert finding
    case, failure = finding.case, finding.failure
    sizes = "".join(f", {name}={size}" for name, size in case.sizes.items())
    lines = [f"{kernel} {_WHAT_HAPPENED[failure.fault]} in {case.dtype}{sizes}"]
    lines.append(f"Inputs ({result.framework}): {'; '.join(_inputs(finding))}")
    lines += [*(diagnosis(failure.answer) if failure.answer else ()), *failure.lines]
    if failure.fault is Fault.NONDETERMINISTIC:
        lines.append(f"Neither is wrong. If atomics explain it, give {allow_variation}.")
    if finding.passes_with:
        lines.append(f"It passes with {', or with '.join(finding.passes_with)}.")
    if finding.first != case:
        lines.append(f"Shrunk from case {result.cases}: {finding.first}")
    if not finding.is_shrunk:
        lines.append("The budget ran out before the shrinking was done.")
    return lines


def _inputs(finding: Finding) -> list[str]:
    parts = zip(finding.inputs, finding.case.layouts, finding.case.data, strict=True)
    return [" ".join(word for word in words if word not in (CONTIGUOUS, USUAL)) for words in parts]


def describe_unjudged(kernel: str, result: FuzzResult) -> list[str]:
    dtypes = result.unjudged_dtypes
    heading = f"cannot tell whether {kernel} is right: no case in {' or '.join(dtypes)} was judged"
    return [heading, result.lines()[0], *(result.reasons[dtype].why for dtype in dtypes)]


def repeat_call(
    scope: Mapping[str, Any], kernel: Any, reference: Any, keywords: Mapping[str, Any]
) -> str:
    """A line of Python that runs where the variables are those of `scope`."""
    words = [_spelt(scope, kernel, "kernel"), _spelt(scope, reference, "reference")]
    words += [f"{name}={_spelt(scope, value, name)}" for name, value in keywords.items()]
    return f"xref.fuzz({', '.join(words)})"


def _spelt(scope: Mapping[str, Any], value: Any, otherwise: str) -> str:
    if isinstance(value, list | tuple):
        items = ", ".join(_spelt(scope, item, otherwise) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or isinstance(value, int | float | complex | str):
        return repr(value)
    return name_in(scope, value, otherwise)


def name_in(scope: Mapping[str, Any], value: Any, otherwise: str) -> str:
    """That of a variable that holds it, or of a member of an imported module."""
    names = [name for name in scope if name.isidentifier()]  # pytest adds others
    for name in names:
        if scope[name] is value:
            return name
    for name in names:
        if isinstance(scope[name], ModuleType):
            for member, held in vars(scope[name]).items():
                if held is value:
                    return f"{name}.{member}"
    return otherwise
