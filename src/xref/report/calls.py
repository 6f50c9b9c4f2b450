"""Callables outside the catalogue, side by side."""

import math

from xref.engine.calls import Evidence
from xref.report.comparison import show_identical
from xref.report.screen import Screen


def show_evidence(screen: Screen, evidence: Evidence) -> None:
    rows = [
        (label, answer.version or "-", answer.status, _ulps(answer.moves), answer.target)
        for label, answer in evidence.answers.items()
    ]
    screen.table(("call", "version", "status", "moves in float64", "callable"), rows)
    screen.blank()
    for label, answer in evidence.answers.items():
        if answer.message:
            screen.say(f"{label}: {answer.message}", hang=2)
    pairs = [
        (f"{first} and {second}", _ulps(ulps, "other shapes or dtypes"), _ulps(wide))
        for first, second, ulps, wide in evidence.distances()
    ]
    if pairs:
        screen.table(("pair", "apart", "apart when run in float64"), pairs)
        screen.blank()
        show_identical(screen, evidence.groups)
    screen.say("This is evidence, not a verdict.", style="bold")
    screen.say(
        "xref has no exact answer here, and those that agree may be wrong together. One that moves "
        "far when it is run in float64 loses digits, or meets an ill-conditioned input."
    )


def _ulps(distance: float | None, otherwise: str = "-") -> str:
    if distance is None:
        return otherwise
    return f"{distance:.4g} ULP" if math.isfinite(distance) else "NaN or inf"
