"""The earlier runs in a sweep's database, each in outline."""

from collections import Counter
from dataclasses import dataclass, replace

from xref.commands.sweep.entries import holes_of
from xref.commands.sweep.records import Outline
from xref.commands.sweep.store import Run, Store
from xref.commands.sweep.summary import Summary, summary_of

_MOST_RUNS = 60


@dataclass(frozen=True)
class Night:
    run: Run
    outline: Outline
    # Against the latest earlier run that left nothing out, if there is one.
    since: Run | None
    new: list[str]
    gone: int

    @property
    def by_section(self) -> Counter[str]:
        return Counter(self.outline.findings.values())


def history_of(store: Store, summary: Summary, *, writing: bool = False) -> list[Night]:
    """The finished runs with the same flags, and then this one."""

    def is_alike(run: Run) -> bool:
        seed = run.settings.explore_seed
        is_same = run.settings == replace(summary.run.settings, explore_seed=seed)
        return is_same and run.id < summary.run.id and run.finished is not None

    nights: list[Night] = []
    whole: Night | None = None
    for run in [*filter(is_alike, store.runs()), summary.run][-_MOST_RUNS:]:
        if (outline := store.outline(run)) is None:
            outline = _outline(summary if run is summary.run else summary_of(store, run))
            if writing and run.finished:
                store.add_outline(run, outline)
        before = (whole.outline if whole else outline).findings
        new = [name for name in outline.findings if name not in before]
        gone = len(before.keys() - outline.findings.keys()) if outline.is_whole else 0
        nights.append(Night(run, outline, whole.run if whole else None, new, gone))
        whole = nights[-1] if outline.is_whole else whole
    return nights


def _outline(summary: Summary) -> Outline:
    findings = {finding.id: finding.section.value for finding in summary.findings}
    is_whole = not (summary.left_out or summary.errors)
    return Outline(summary.cases, is_whole, len(holes_of(summary)), findings)
