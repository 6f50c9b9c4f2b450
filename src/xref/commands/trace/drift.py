"""How far each module is from a float64 run, and how far rounding alone would take it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from xref.base.drift import Boundary
from xref.numerics.gaps import Gap
from xref.records.result import RESULT_FORMAT


@dataclass
class ModuleDrift:
    """The worst of a module's calls."""

    module: str
    before: str  # if these are not its outputs, the module that it passes them to
    place: int  # of its first boundary, among all of them
    total: Gap | None = None  # since the model's inputs
    own: Gap | None = None  # since the last boundary of a module, if there is a reference
    order: int = 0  # of the boundary at which it first exceeded

    @property
    def exceeds(self) -> bool:
        return any(gap and gap.exceeds for gap in (self.total, self.own))

    @property
    def gap(self) -> Gap:
        """The one that decides."""
        gaps = [gap for gap in (self.own, self.total) if gap]
        return next((gap for gap in gaps if gap.exceeds), gaps[0])

    def to_json(self) -> dict[str, Any]:
        return {
            "module": self.module,
            "before": self.before or None,
            "exceeds": self.exceeds,
            "total": self.total and self.total.to_json(),
            "own": self.own and self.own.to_json(),
        }


@dataclass
class DriftResult:
    rows: dict[Boundary, ModuleDrift] = field(default_factory=dict)
    # For an operator and a reason, the calls in each module.
    not_followed: dict[tuple[str, str], Counter[str]] = field(default_factory=dict)
    passes: int = 0  # calls of an outermost module
    followed: int = 0  # of those

    @property
    def modules(self) -> list[ModuleDrift]:
        """In the order in which they first end. An input is listed only if a fault begins there."""
        first = self.first
        rows = (
            x
            for x in self.rows.values()
            if not x.before or x is first or x.gap.doubt or (x.own and x.own.exceeds)
        )
        return sorted(rows, key=lambda x: x.place)

    @property
    def first(self) -> ModuleDrift | None:
        """The first to exceed what rounding predicts."""
        exceeding = (x for x in self.rows.values() if x.exceeds)
        return min(exceeding, key=lambda x: x.order, default=None)

    @property
    def doubtful(self) -> list[ModuleDrift]:
        return [x for x in self.modules if x.gap.doubt]

    def to_json(self) -> dict[str, Any]:
        lost = [
            {"op": op, "reason": reason, "calls": sum(calls.values()), "modules": [*calls]}
            for (op, reason), calls in self.not_followed.items()
        ]
        return {
            "schema": RESULT_FORMAT,
            "passes": self.passes,
            "followed": self.followed,
            "first": self.first and self.first.to_json(),
            "modules": [x.to_json() for x in self.modules],
            "not_followed": lost,
        }
