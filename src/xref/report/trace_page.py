"""The calls of a model as one self-contained page."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from xref.base.calls import Site
from xref.commands.trace.drift import DriftResult
from xref.commands.trace.results import Finding, Tally, TraceResult
from xref.numerics.gaps import Gap
from xref.records.result import Status
from xref.report import drift as drift_words
from xref.report import trace as words
from xref.report.error_maps import figures_of
from xref.report.pages import render
from xref.report.screen import harmless
from xref.report.verdict import counted

MARK = "<!-- xref trace -->"
_MOST_MAPS = 40  # a map may have 4,096 cells
_MOST_LINKS = 12
_MOST_DECADES = 12
# What became of a call, from the best to the worst. The page's script has the same order.
_OUTCOMES = ("repeat", "ok", "imprecise", "unjudged", "other", "wrong")


def trace_page(
    result: TraceResult,
    title: str,
    notes: Sequence[str] = (),
    others: Mapping[str, TraceResult] | None = None,
    failure: str | None = None,
) -> str:
    """`others` are other references, on the same calls. `failure` is what cut the run short."""
    places = {site: place for place, site in enumerate(result.tallies)}
    findings = sorted(result.findings, key=lambda x: x.status is not Status.WRONG)
    numbers = {site: n for n, x in reversed([*enumerate(findings)]) for site in x.sites}
    sites = [_row(site, tally, numbers.get(site)) for site, tally in result.tallies.items()]
    theirs = [finding for other in (others or {}).values() for finding in other.findings]
    cards = [_card(x, n, places) for n, x in enumerate([*findings, *theirs])]
    return render(
        "trace.html",
        MARK,
        title=title,
        notes=notes,
        failure=failure,
        drift=result.drift and _drift(result.drift),
        result=result,
        conclusion=_conclusion(result, findings),
        totals=_totals(result),
        others={
            name: (other.versions[name], _totals(other)) for name, other in (others or {}).items()
        },
        cards=cards[: len(findings)],
        their_cards=cards[len(findings) :],
        words=words,
        data={"sites": sites},
    )


def _conclusion(result: TraceResult, findings: Sequence[Finding]) -> tuple[str, str]:
    """An outcome, and a sentence."""
    if findings and findings[0].status is Status.WRONG:
        site = findings[0].site
        line = f" at {site.line}" if site.line and not site.module else ""
        return "wrong", f"The first wrong call is {words.call_at(site)}{line}."
    if result.drift and result.drift.first:
        return "wrong", drift_words.conclusion(result.drift)
    if not result.judged:
        return "unjudged", "No call was judged."
    sentence = f"Of {counted(result.judged, 'call')} that xref judged, none is wrong"
    if findings:
        return "other", f"{sentence}, but it has {counted(len(findings), 'other finding')}."
    return "ok", f"{sentence}."


def _drift(drift: DriftResult) -> dict[str, Any]:
    """Its table. Each row has places, in percent of one logarithmic scale, for a drawing."""
    modules, first = drift.modules, drift.first
    figures = (x for row in modules for x in (row.gap.error, row.gap.predicted, row.gap.limit))
    powers = [math.log10(x) for x in figures if 0 < x < math.inf] or [0.0]
    high = math.floor(max(powers)) + 1
    low = max(math.floor(min(powers)), high - _MOST_DECADES)

    def places(gap: Gap) -> list[str]:
        logs = (math.log10(x) if x > 0 else low for x in (gap.error, gap.predicted, gap.limit))
        return [f"{100 * min(max((x - low) / (high - low), 0), 1):.1f}%" for x in logs]

    header, cells = drift_words.table(drift, modules)
    outcomes = ("wrong" if x.exceeds else "unjudged" if x.gap.doubt else "ok" for x in modules)
    return {
        "conclusion": drift_words.conclusion(drift),
        "details": drift_words.details(drift),
        "header": header,
        "ends": (f"1e{low}", f"1e{high}"),
        "rows": [
            (its, outcome, places(row.gap), row is first)
            for row, its, outcome in zip(modules, cells, outcomes, strict=True)
        ],
    }


def _counts(tally: Tally) -> list[int]:
    """For each of `_OUTCOMES`."""
    ok, imprecise, wrong = (tally.statuses[x] for x in (Status.OK, Status.IMPRECISE, Status.WRONG))
    other = tally.judged - ok - imprecise - wrong
    return [tally.repeats, ok, imprecise, sum(tally.unjudged.values()), other, wrong]


def _totals(result: TraceResult) -> dict[str, int]:
    counts = [*map(_counts, result.tallies.values())]
    return {name: sum(row[n] for row in counts) for n, name in enumerate(_OUTCOMES)}


def _row(site: Site, tally: Tally, finding: int | None) -> list[Any]:
    place = ", called from ".join(filter(None, [site.library_line, site.line]))
    texts = [
        site.op + " (backward)" * site.is_backward,
        site.module,
        place,
        "; ".join(tally.unjudged),
    ]
    errors = (
        float(f"{x:.3g}") if x is not None and math.isfinite(x) else None
        for x in (tally.relative_error, tally.max_ulp)
    )
    return [*map(harmless, texts), _counts(tally), *errors, finding]


def _card(finding: Finding, number: int, places: Mapping[Site, int]) -> dict[str, Any]:
    reference = next(iter(places)).reference
    first_in = {site.module: site._replace(reference=reference) for site in reversed(finding.sites)}
    modules = finding.modules
    return {
        "number": number,
        "outcome": "wrong" if finding.status is Status.WRONG else "other",
        "heading": words.heading(finding),
        "details": "\n".join(words.details(finding)),
        "command": " ".join(words.check_command(finding)),
        "figures": figures_of(finding.answer) if number < _MOST_MAPS else [],
        "links": [(name, places.get(first_in[name])) for name in modules[:_MOST_LINKS]],
        "more": max(len(modules) - _MOST_LINKS, 0),
    }
