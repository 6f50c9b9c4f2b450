"""What a search for a kernel's failures found, in words."""

import ast
import inspect
import linecache
import math
from collections.abc import Mapping
from itertools import takewhile
from types import FrameType, ModuleType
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
    if failure.fault is Fault.RAISED and f"{CONTIGUOUS} inputs" in finding.passes_with:
        lines.append('If an input must be contiguous, end its shape with ": contiguous".')
    if not finding.repeats:
        lines.append("It passed when it was run again, so chance or earlier calls have a part.")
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


class CallSite:
    """Spells values as the code that called `xref.fuzz` would."""

    def __init__(self, frame: FrameType) -> None:
        self._scope = {**frame.f_globals, **frame.f_locals}
        self._written = _arguments_at(frame)

    def line(self, function: Any, args: Mapping[str, Any], keywords: Mapping[str, Any]) -> str:
        """A call that runs there. The names of `args` serve where nothing better is found."""
        words = [self.spelt(args[name], name, place) for place, name in enumerate(args)]
        words += [f"{name}={self.spelt(value, name, name)}" for name, value in keywords.items()]
        return f"{self.spelt(function, 'xref.fuzz')}({', '.join(words)})"

    def spelt(self, value: Any, otherwise: str, place: int | str | None = None) -> str:
        """A literal, a variable, the argument at that place as it was written, or a module's."""
        if isinstance(value, list | tuple):
            items = ", ".join(self.spelt(item, otherwise) for item in value)
            return (
                f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
            )
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        scope = {name: held for name, held in self._scope.items() if name.isidentifier()}
        variables = (name for name, held in scope.items() if held is value)
        members = (
            f"{name}.{member}"
            for name, module in scope.items()
            if isinstance(module, ModuleType)
            for member, held in vars(module).items()
            if held is value
        )
        return next(variables, None) or self._written.get(place) or next(members, otherwise)


def _arguments_at(frame: FrameType) -> dict[int | str | None, str]:
    """The source of the arguments of the call that a frame is making, by position or keyword."""
    where = getattr(inspect.getframeinfo(frame, context=0), "positions", None)  # from Python 3.11
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except (SyntaxError, ValueError):  # the file has changed
        return {}
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and where == (
            (call.lineno, call.end_lineno, call.col_offset, call.end_col_offset)
        ):
            plain = takewhile(lambda arg: not isinstance(arg, ast.Starred), call.args)
            given: list[tuple[int | str | None, ast.expr]] = [*enumerate(plain)]
            given += [(word.arg, word.value) for word in call.keywords if word.arg]
            return {place: ast.unparse(arg) for place, arg in given}
    return {}
