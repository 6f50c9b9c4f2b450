"""What came of a model's calls. It holds counts and examples, and no activations."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xref.base.calls import Site
from xref.commands.check.blame import JudgedAnswer
from xref.commands.trace.drift import DriftResult
from xref.records.case import Case
from xref.records.result import RESULT_FORMAT, Status


@dataclass
class Tally:
    """The calls of one site."""

    calls: int = 0
    statuses: Counter[Status] = field(default_factory=Counter)  # of those that were judged
    unjudged: Counter[str] = field(default_factory=Counter)  # by reason
    max_ulp: float | None = None
    bound_share: float | None = None
    relative_error: float | None = None

    @property
    def judged(self) -> int:
        return sum(self.statuses.values())

    @property
    def repeats(self) -> int:
        """Those that sampling passed over."""
        return self.calls - self.judged - sum(self.unjudged.values())


@dataclass
class Finding:
    """The calls of one operator that fail in one way. The first stands for them."""

    site: Site
    case: Case  # without its data
    answer: JudgedAnswer  # its outputs have only their form
    sites: Counter[Site] = field(default_factory=Counter)
    saved: Path | None = None  # the folder of the first one's case

    @property
    def op(self) -> str:
        return self.site.op

    @property
    def module(self) -> str:
        return self.site.module

    @property
    def kind(self) -> str | None:
        return self.answer.verdict.kind

    @property
    def status(self) -> Status:
        return self.answer.verdict.status

    @property
    def modules(self) -> list[str]:
        return [*dict.fromkeys(site.module for site in self.sites)]

    def to_json(self) -> dict[str, Any]:
        return {
            **self.site.to_json(),
            "kind": None,
            **self.answer.to_json(),
            "inputs": [{"shape": [*x.shape], "dtype": x.dtype} for x in self.case.tensors()],
            "calls": sum(self.sites.values()),
            "modules": self.modules,
            "saved": self.saved and str(self.saved),
        }


@dataclass
class TraceResult:
    """Sites and findings are in the order in which they first ran."""

    tallies: dict[Site, Tally] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    imprecise: list[Finding] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)  # of the references
    saved: int = 0
    drift: DriftResult | None = None  # if it was asked for

    @property
    def calls(self) -> int:
        """Those that compute. A view or an allocation is none."""
        return sum(tally.calls for tally in self.tallies.values())

    @property
    def judged(self) -> int:
        return sum(tally.judged for tally in self.tallies.values())

    @property
    def repeats(self) -> int:
        return sum(tally.repeats for tally in self.tallies.values())

    @property
    def unjudged(self) -> dict[tuple[str, str, str], Counter[str]]:
        """For a reference, an operator and a reason, the calls in each module."""
        found: dict[tuple[str, str, str], Counter[str]] = {}
        for site, tally in self.tallies.items():
            for reason, count in tally.unjudged.items():
                found.setdefault((site.reference, site.op, reason), Counter())[site.module] += count
        return dict(sorted(found.items(), key=lambda item: -sum(item[1].values())))

    @property
    def has_gaps(self) -> bool:
        """Whether a call was not judged, or a part of the drift not measured."""
        drift = self.drift
        return bool(self.unjudged or (drift and (drift.not_followed or drift.doubtful)))

    def failing(self, strict: bool = False) -> list[Finding]:
        return [x for x in self.findings if strict or x.status is Status.WRONG]

    def to_json(self) -> dict[str, Any]:
        unjudged = [
            {"reference": name, "op": op, "reason": why, "calls": sum(n.values()), "modules": [*n]}
            for (name, op, why), n in self.unjudged.items()
        ]
        return {
            "schema": RESULT_FORMAT,
            "versions": self.versions,
            "calls": self.calls,
            "judged": self.judged,
            "repeats": self.repeats,
            "not_judged": unjudged,
            "findings": [finding.to_json() for finding in self.findings],
            "imprecise": [finding.to_json() for finding in self.imprecise],
            "saved": self.saved,
            "drift": self.drift and self.drift.to_json(),
        }
