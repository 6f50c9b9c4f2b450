"""A unary operator's errors: a table, and a plot of error against input."""

import math

from xref.commands.ulp.survey import BINS, UlpSurvey
from xref.report.pages import render
from xref.report.screen import Screen

MARK = "<!-- xref ulp -->"  # begins the plot, so that the next one may replace it
_LEVELS = "▁▂▃▄▅▆▇█"  # up to 1, 2, 4 ... 64 ULP, and beyond


def _level(ulps: float) -> int:
    return min(math.ceil(math.log2(max(ulps, 1))), len(_LEVELS) - 1)


def _tick_labels(survey: UlpSurvey) -> dict[int, str]:
    edges = survey.bin_edges()
    return {position: f"{edges[position]:.2g}" for position in range(8, BINS, 8)}


def show_survey(screen: Screen, survey: UlpSurvey) -> None:
    which = "all" if survey.step == 1 else "an even sample of"
    screen.say(f"{survey.op} on {which} {survey.inputs:,} {survey.dtype} inputs", style="bold")
    screen.blank()
    answered = survey.answered
    statuses, rows = ("imprecise", "wrong", "differs"), []
    for name, errors in answered.items():
        worst = f"{float(errors.worst_input or 0):.9g}" if errors.max_ulp else "-"
        counts = [f"{errors.counts[status]:,}" for status in statuses]
        rows.append([name, errors.route or "", f"{errors.max_ulp:.3g}", worst, *counts])
    screen.table(("reference", "route", "max ULP", "at input", *statuses), rows)
    for name, errors in survey.references.items():
        if errors.failure:
            screen.say(f"{name} gave no answer: {errors.failure}", hang=2)
        elif errors.wrong_class:
            first = f"{errors.wrong_class:,} inputs, first at {errors.first_wrong_class}"
            screen.say(f"{name} is wrong about NaN or infinity on {first}.", hang=2)
    screen.blank()
    screen.say(f"Largest error by input: . is none, {_LEVELS} up to 1, 2, 4 ... 64 ULP and beyond")
    axis = ""
    for position, label in _tick_labels(survey).items():
        axis = axis.ljust(position) + f"|{label}"[:8]
    plots = [
        (name, "".join(_LEVELS[_level(ulps)] if ulps else "." for ulps in errors.by_bin))
        for name, errors in answered.items()
    ]
    screen.table(("", ""), [*plots, ("", axis.replace(" ", "\N{NO-BREAK SPACE}"))])


def plot(survey: UlpSurvey) -> str:
    """An SVG with one panel for each reference, on a logarithmic scale of error."""
    highest = max([math.log2(1 + errors.max_ulp) for errors in survey.answered.values()] + [2])
    scale = {"bins": BINS, "ticks": _tick_labels(survey), "highest": highest, "log2": math.log2}
    return render("ulp.svg", MARK, survey=survey, **scale)
