"""A model's drift, in words."""

import math
from collections.abc import Sequence

from xref.commands.trace.drift import DriftResult, ModuleDrift
from xref.numerics.gaps import Gap
from xref.report.screen import Screen
from xref.report.verdict import counted

_MOST_ROWS = 24
_MOST_NAMED = 4


def place(row: ModuleDrift) -> str:
    return f"{row.module}, in what it passes to {row.before}" if row.before else row.module


def figure(x: float) -> str:
    return f"{x:.1e}" if x and math.isfinite(x) else f"{x:g}"


def conclusion(result: DriftResult) -> str:
    if first := result.first:
        return f"The first module to exceed what rounding predicts is {place(first)}."
    if not result.modules:
        return "No module's drift was measured."
    count = len({row.module for row in result.modules})
    if doubtful := len({row.module for row in result.doubtful}):
        return f"No module exceeds what rounding predicts, but of {doubtful} xref cannot tell."
    return f"No module exceeds what rounding predicts, of {count} that xref measured."


def details(result: DriftResult) -> list[str]:
    lines = []
    if first := result.first:
        gap = first.gap
        whose = "own error" if gap is first.own else "error"
        lines.append(
            f"{gap.remark[0].upper()}{gap.remark[1:]}."
            if gap.remark
            else f"Its {whose} in {gap.dtype} is {figure(gap.error)}, where rounding predicts "
            f"{figure(gap.predicted)} and allows {figure(gap.limit)}."
        )
        if 0 < 2 * gap.rows[0] <= gap.rows[1]:
            lines.append("It is that large in only {} of {} rows.".format(*gap.rows))
        faulty = [x.module for x in result.modules if x.own and x.own.exceeds]
        if others := [x for x in dict.fromkeys(faulty) if x != first.module]:
            lines.append(f"The own error is too large in {_some(others)} too.")
    for doubt in dict.fromkeys(row.gap.doubt for row in result.doubtful):
        modules = [row.module for row in result.doubtful if row.gap.doubt == doubt]
        lines.append(f"Cannot tell in {_some(modules)}: {doubt}.")
    for (op, reason), calls in result.not_followed.items():
        count = counted(sum(calls.values()), "call")
        lines.append(f"Not followed: {op}, {count}, in {_some([*calls])}: {reason}.")
    if result.followed < result.passes:
        lines.append(f"xref followed {result.followed} of {result.passes} calls of a model.")
    return lines


def _some(modules: Sequence[str]) -> str:
    names = [*dict.fromkeys(modules)]
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more


def outcome(row: ModuleDrift) -> str:
    """Where there are own errors, a total one may only have been handed on."""
    if row.exceeds:
        is_inherited = row.own is not None and not row.own.exceeds
        return "exceeds in total" if is_inherited else "exceeds"
    return "cannot tell" if row.gap.doubt else ""


def table(result: DriftResult, rows: Sequence[ModuleDrift]) -> tuple[list[str], list[list[str]]]:
    has_own = any(row.own for row in result.modules)

    def cells(gap: Gap | None) -> list[str]:
        return [figure(gap.error), figure(gap.predicted)] if gap else ["", ""]

    header = ["module", "error", "predicted", *["own error", "predicted"] * has_own, ""]
    return header, [
        [
            f"{row.module} > {row.before.removeprefix(row.module + '.')}"
            if row.before
            else row.module,
            *cells(row.total),
            *cells(row.own) * has_own,
            outcome(row),
        ]
        for row in rows
    ]


def _outline(result: DriftResult) -> list[ModuleDrift]:
    """The outer modules, as deep as there is room for, and those around the first to exceed."""
    every, first = result.modules, result.first
    outputs = [row for row in every if not row.before]
    levels = [[x for x in outputs if x.module.count(".") <= depth] for depth in range(8)]
    level = next((x for x in reversed(levels) if len(x) <= _MOST_ROWS), levels[0])
    shown = {id(row) for row in [*level[:: len(level) // _MOST_ROWS + 1], *every[-1:]]}
    if first:
        at = next(n for n, row in enumerate(every) if row is first)
        shown |= {id(row) for row in every[max(at - 2, 0) : at + 2]}
    return [row for row in every if id(row) in shown]


def lines_of(result: DriftResult) -> list[str]:
    header, rows = table(result, _outline(result))
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows]]
    return [conclusion(result), *(f"  {x}" for x in [*details(result), *lines * bool(rows)])]


def show_drift(screen: Screen, result: DriftResult) -> None:
    if rows := _outline(result):
        screen.table(*table(result, rows))
        if len(rows) < len(result.modules):
            screen.say(f"--json and --html list all {len(result.modules)} rows.")
        screen.blank()
    screen.say(conclusion(result), hang=2, style="bold red" if result.first else "bold")
    screen.details(details(result))
    screen.blank()
