"""A check as one self-contained page, with a map of where the errors lie."""

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape

import numpy as np

from xref.base.arrays import Array
from xref.commands.check.blame import Check, Subject
from xref.report import check as words
from xref.report.comparison import describe_case
from xref.report.screen import harmless
from xref.report.verdict import error_in_ulps

MARK = "<!-- xref check -->"  # begins the page, so that the next one may replace it
_MOST_ROWS, _MOST_COLUMNS = 32, 128  # of a drawing, so that one cell can still be seen
_VECTOR = 64  # elements to a row of a 1-D output, so that a bad lane shows as a column
_MOST_TICKS = 16
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem;
  color: #1c1c1c; background: #fff; overflow-wrap: break-word }
h1 { font-size: 1.4rem } h2 { font-size: 1.1rem; margin: 1.8rem 0 .5rem }
code, pre { font: 13px/1.45 ui-monospace, monospace; white-space: pre-wrap }
table { border-collapse: collapse }
td, th { text-align: left; padding: .2rem 1rem .2rem 0; vertical-align: top;
  border-bottom: 1px solid #d5dae0 }
figure { margin: 1rem 0; color: #555; font-size: 13px } figcaption { margin-bottom: .2rem }
svg { display: block; width: 100%; background: #eef1f4; fill: #a11212; shape-rendering: crispEdges }
.ends, .ticks { display: flex; justify-content: space-between }
.ticks span { flex: 1; text-align: center }
"""


def check_page(check: Check) -> str:
    body = [_element("h1", words.conclusion(check))]
    body.append(
        f"<p>{_element('b', check.case.name)} {_element('code', describe_case(check.case))}</p>"
    )
    body += [_element("p", text) for text in (words.unjudged(check), words.determinism(check))]
    for name, subject in words.subjects_of(check):
        body += _section(name, subject)
    if check.rulings:
        body.append("<h2>Other harnesses</h2>")
        body.append(_table(words.RULING_COLUMNS, words.ruling_rows(check)))
    head = (
        f'{MARK}\n<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_element('title', f'xref check: {check.case.op}')}<style>{_STYLE}</style>"
    )
    return "\n".join(filter(None, [head, *body])) + "\n"


def _element(tag: str, text: str | None) -> str:
    return f"<{tag}>{escape(harmless(text))}</{tag}>" if text else ""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["".join(_element("th", title) for title in header)]
    lines += ["".join(_element("td", cell) for cell in row) for row in rows]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _section(name: str, subject: Subject) -> Iterator[str]:
    verdict, pattern = subject.verdict, subject.pattern
    heading = ", ".join(filter(None, [f"{name}: {verdict.status}", error_in_ulps(verdict)]))
    yield _element("h2", heading)
    yield _element("pre", "\n".join(words.diagnosis(subject)))
    if pattern and pattern.off is not None and (off := pattern.off()).size > 1:
        yield _map(off, f"Output {pattern.output}" if len(subject.outputs) > 1 else "The output")
        yield from (_bars(off, axis) for axis in range(off.ndim) if off.shape[axis] > 1)


def _map(off: Array, output: str) -> str:
    # Rows of a whole number of the last axes, chosen to come out nearest to a square.
    widths = [math.prod(off.shape[axis:]) for axis in range(1, off.ndim)]
    width = min(widths or [min(off.size, _VECTOR)], key=lambda w: abs(math.log(w * w / off.size)))
    grid = np.pad(off.reshape(-1), (0, -off.size % width)).reshape(-1, width)
    shares = _pooled(_pooled(grid, _MOST_ROWS).T, _MOST_COLUMNS).T
    cells = (
        f'<rect x="{x}" y="{y}" width="1" height="1" opacity="{0.5 + 0.5 * shares[y, x]:.2f}"/>'
        for y, x in np.argwhere(shares)
    )
    caption = f"{output}, {list(off.shape)}, in row-major order with {width} elements to a row. "
    caption += "Red is wrong."
    if shares.size < grid.size:
        caption += " A cell stands for several elements, and is paler if only some are."
    return _figure(caption, shares.shape, max(8 * len(shares), 24), cells, _scale(width))


def _bars(off: Array, axis: int) -> str:
    shares = off.mean(axis=tuple(set(range(off.ndim)) - {axis})) if off.ndim > 1 else off
    pooled = _pooled(shares, _MOST_COLUMNS)
    heights = np.maximum(pooled / (pooled.max() or 1), 0.06)
    bars = (
        f'<rect x="{x + 0.05}" y="{1 - heights[x]:.3f}" width="0.9" height="{heights[x]:.3f}"/>'
        for x in np.flatnonzero(pooled)
    )
    caption = f"The share that is wrong along axis {axis}: up to {100 * pooled.max():.3g}%."
    return _figure(caption, (1, len(pooled)), 36, bars, _scale(len(shares)))


def _pooled(values: Array, most: int) -> Array:
    """The means of at most so many runs along the first axis."""
    starts = np.unique(np.arange(most) * len(values) // most)
    return np.array([run.mean(axis=0) for run in np.split(values, starts[1:])])


def _scale(size: int) -> str:
    kind, places = ("ticks", range(size)) if size <= _MOST_TICKS else ("ends", [0, size - 1])
    return f'<div class="{kind}">{"".join(f"<span>{place}</span>" for place in places)}</div>'


def _figure(
    caption: str, cells: Sequence[int], pixels: int, shapes: Iterable[str], scale: str
) -> str:
    frame = f'viewBox="0 0 {cells[1]} {cells[0]}" height="{pixels}" preserveAspectRatio="none"'
    picture = f'<svg {frame} role="img" aria-label="{escape(caption)}">{"".join(shapes)}</svg>'
    return f"<figure>{_element('figcaption', caption)}{picture}{scale}</figure>"
