"""Holds each module's error against that of runs with nothing but rounding errors."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from threading import Lock

import numpy as np

from xref.base.arrays import Array
from xref.base.calls import Site
from xref.base.drift import Boundary, Doubt, Noise, Versions
from xref.commands.trace.drift import DriftResult, ModuleDrift
from xref.numerics.error_model import MOST_PARTIALS, PRODUCT_PRECISIONS, ErrorModel
from xref.numerics.gaps import gap_of


@dataclass
class Gauge:
    every_call: bool = False
    precision: str | None = None
    result: DriftResult = field(default_factory=DriftResult)
    _passes: Counter[Hashable] = field(default_factory=Counter)
    _lock: Lock = field(default_factory=Lock)

    def is_due(self, model: Hashable) -> bool:
        with self._lock:
            self._passes[model] += 1
            is_due = self.every_call or self._passes[model].bit_count() == 1
            self.result.passes += 1
            self.result.followed += is_due
            return is_due

    def noise(self, dtype: str, terms: int, stores: int | None, precision: str | None) -> Noise:
        """The partial sums of n terms have half of their squares, and a third of their total's."""
        one = np.ones(1)
        registers = ErrorModel(dtype if dtype == "float64" else "float32", tracks_bound=False)
        total = _only(registers.carried(one, terms).variance)
        step = _only(ErrorModel(dtype, tracks_bound=False).step(one).variance)
        if stores is not None:
            total += min(stores, MOST_PARTIALS) * step
            bits = PRODUCT_PRECISIONS.get(self.precision or precision or "")
            cut = 4.0**-bits if bits and dtype == "float32" else 0.0
            return Noise(math.sqrt(total / 2 + cut), math.sqrt(total / 3 + cut / 2))
        library = _only(registers.step(one, is_library=True).variance)
        return Noise(math.sqrt(total / 2 + step), math.sqrt(total / 3 + library))

    def compare(
        self,
        boundary: Boundary,
        order: int,
        tensors: Sequence[Versions],
        doubt: Doubt | None = None,
        is_own: bool = False,
    ) -> None:
        with np.errstate(all="ignore"):
            gaps = [gap for x in tensors if (gap := gap_of(x, doubt))]
        if not gaps:
            return
        gap = max(gaps, key=lambda x: x.severity)
        with self._lock:
            row = self.result.rows.setdefault(boundary, ModuleDrift(*boundary, order))
            if gap.exceeds:
                row.order = min(row.order, order) if row.exceeds else order
            old = row.own if is_own else row.total
            if old is None or gap.severity > old.severity:
                setattr(row, "own" if is_own else "total", gap)

    def lose(self, site: Site, reason: str) -> None:
        with self._lock:
            self.result.not_followed.setdefault((site.op, reason), Counter())[site.module] += 1


def _only(variance: Array | None) -> float:
    assert variance is not None
    return float(variance[0])
