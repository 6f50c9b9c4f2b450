"""A check as one self-contained page, with a map of where the errors lie."""

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape

import numpy as np

from xref.check.blame import Check
from xref.numerics.rounding import Array
from xref.report import check as words
from xref.report.comparison import describe_case
from xref.report.verdict import error_in_ulps

_MOST_CELLS = 96  # along each side of a drawing
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem;
  color: #1c1c1c; background: #fff }
h1 { font-size: 1.4rem } h2 { font-size: 1.1rem; margin-top: 2rem }
code, pre { font: 13px ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere }
td, th { text-align: left; padding: .15rem 1.2rem .15rem 0; vertical-align: top }
figure { margin: 1rem 0 } figcaption { color: #555; font-size: 13px }
svg { display: block; width: 100%; background: #eef1f4; fill: #a11212; shape-rendering: crispEdges }
"""


def check_page(check: Check) -> str:
    body = [f"<h1>{escape(words.conclusion(check))}</h1>"]
    body.append(
        f"<p>{escape(check.case.name or '')} <code>{escape(describe_case(check.case))}</code></p>"
    )
    body.append(f"<p>{escape(words.determinism(check))}</p>")
    for name, subject in words.subjects_of(check):
        verdict = subject.verdict
        heading = ", ".join(filter(None, [f"{name}: {verdict.status}", error_in_ulps(verdict)]))
        body.append(f"<h2>{escape(heading)}</h2>")
        body.append(f"<pre>{escape(chr(10).join(words.diagnosis(subject)))}</pre>")
        if subject.pattern and subject.pattern.off is not None:
            body += _drawings(subject.pattern.off)
    if check.rulings:
        body.append("<h2>Other harnesses</h2>")
        body.append(_table(words.ruling_rows(check)))
    head = f'<meta charset="utf-8"><title>xref check: {escape(check.case.op)}</title>'
    return f'<!doctype html>\n<html lang="en">{head}<style>{_STYLE}</style>\n' + "\n".join(body)


def _table(rows: Iterable[Sequence[str]]) -> str:
    lines = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _drawings(off: Array) -> Iterator[str]:
    if off.size < 2:
        return
    # Rows of a whole number of the last axes, chosen to come out nearest to a square.
    widths = [math.prod(off.shape[axis:]) for axis in range(1, off.ndim)] or [64]
    width = min(widths, key=lambda w: abs(math.log(w * w / off.size)))
    padded = np.pad(off.reshape(-1), (0, -off.size % width))
    shares = _pooled(_pooled(padded.reshape(-1, width), 0), 1)
    cells = (
        f'<rect x="{x}" y="{y}" width="1" height="1" opacity="{0.3 + 0.7 * shares[y, x]:.2f}"/>'
        for y, x in np.argwhere(shares)
    )
    caption = f"The output in row-major order, {width} elements to a row. Dark is wrong."
    yield _figure(shares.shape, min(12 * len(shares), 360), cells, caption)
    for axis, size in enumerate(off.shape):
        if size > 1 and off.ndim > 1:
            others = tuple(other for other in range(off.ndim) if other != axis)
            heights = _pooled(off.mean(axis=others), 0)
            bars = (
                f'<rect x="{x + 0.05}" y="{1 - h:.3f}" width="0.9" height="{h:.3f}"/>'
                for x, h in enumerate(np.where(heights > 0, np.maximum(heights, 0.04), 0))
            )
            caption = f"The share that is wrong at each index of axis {axis}, from 0 to {size - 1}."
            yield _figure((1, len(heights)), 48, bars, caption)


def _pooled(values: Array, axis: int) -> Array:
    size = values.shape[axis]
    starts = np.unique(np.arange(_MOST_CELLS) * size // _MOST_CELLS)
    counts = np.diff(starts, append=size).reshape(-1, *[1] * (values.ndim - axis - 1))
    return np.asarray(np.add.reduceat(values, starts, axis, dtype=float) / counts)


def _figure(cells: Sequence[int], pixels: int, shapes: Iterable[str], caption: str) -> str:
    frame = f'viewBox="0 0 {cells[1]} {cells[0]}" height="{pixels}" preserveAspectRatio="none"'
    picture = f'<svg {frame} role="img" aria-label="{escape(caption)}">{"".join(shapes)}</svg>'
    return f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"
