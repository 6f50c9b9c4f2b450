"""The nodes of an ONNX model, in words."""

from pathlib import Path

from xref.commands.trace.onnx_model import ModelResult
from xref.records.result import Status
from xref.report.screen import Screen
from xref.report.trace import check_command, heading, show_trace
from xref.report.trace_page import trace_page
from xref.report.verdict import counted

_MOST_INPUTS = 6
_COUNTED = (Status.OK, Status.IMPRECISE, Status.WRONG)


def notes(result: ModelResult) -> list[str]:
    """What the model was run on."""
    inputs = result.inputs
    forms = [
        f"{name} {x.dtype.name}[{','.join(map(str, x.shape))}]"
        + " (seeded)" * (name in inputs.seeded)
        for name, x in inputs.arrays.items()
    ]
    more = f" and {len(forms) - _MOST_INPUTS} more" * (len(forms) > _MOST_INPUTS)
    lines = [f"Inputs: {', '.join(forms[:_MOST_INPUTS]) or 'none'}{more}."]
    if inputs.defaulted:
        sizes = ", ".join(f"{name}={inputs.sizes[name]}" for name in inputs.defaulted)
        lines.append(f"By default {sizes}; --dim sets another size.")
    return lines


def page_of(result: ModelResult) -> str:
    title = Path(result.model).name
    return trace_page(result.runtime, title, notes(result), result.others, result.stopped)


def show_model(screen: Screen, result: ModelResult) -> None:
    (runtime,) = (f"{name} {version}" for name, version in result.runtime.versions.items())
    screen.say(f"{result.model} in {runtime}, node by node", style="bold")
    for line in notes(result):
        screen.say(line, hang=2)
    screen.blank()
    if result.others or result.unavailable:
        _show_others(screen, result)
    show_trace(screen, result.runtime)


def _show_others(screen: Screen, result: ModelResult) -> None:
    rows = []
    for name, other in result.others.items():
        counts = [sum(t.statuses[s] for t in other.tallies.values()) for s in _COUNTED]
        rest = other.judged - sum(counts)
        rows.append([name, other.versions[name], *map(str, [other.judged, *counts, rest])])
    rows += [[name, "unavailable", *[""] * 5] for name in result.unavailable]
    screen.table(("on the same nodes", "version", "judged", *_COUNTED, "other"), rows)
    for other in result.others.values():
        for finding in other.findings:
            calls = counted(sum(finding.sites.values()), "call")
            screen.details([f"{heading(finding)}, {calls}, first at {finding.site.line}"])
            if words := check_command(finding):
                screen.command(words, indent=4)
    screen.blank()
