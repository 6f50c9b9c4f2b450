"""Reducing the terms that share a destination."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from xref.spec import REALS, Array, Value, m

Reduce: TypeAlias = Literal["sum", "prod", "mean", "amax", "amin"]

COMPLEX_PRODUCTS = "A complex product that is not finite."
NAN_EXTREMES = "Whether a NaN wins."
# The traits of an operator that takes the largest or the smallest term of each group.
EXTREME: dict[str, Any] = {"dtypes": REALS, "signed_zero": False, "open_points": NAN_EXTREMES}

_PAIRWISE: dict[str, Callable[[Value, Value], Value]] = {
    "prod": Value.__mul__,
    "amax": m.maximum,
    "amin": m.minimum,
}


def reduced_by_target(
    terms: Value, targets: Array, size: int, how: Reduce, empty: float = 0
) -> Value:
    """For each of `size` destinations, the reduction of the vector's terms that go there.

    One that gets none holds `empty`, or 0 in a sum or a mean. An integer mean is rounded down.
    """
    if how in _PAIRWISE:
        results, reached = _folded(terms, targets, _PAIRWISE[how])
        sources = np.zeros(size, int)
        sources[reached] = np.arange(len(reached)) + 1
        filler = np.array([empty], m.dtype() if m.is_integer() else float)
        padding = m.make_complex(m.exactly(filler), 0) if terms.is_complex else m.exactly(filler)
        return m.concat([padding, results])[sources]
    totals = m.accumulate(terms, targets, size)
    if how == "sum":
        return totals
    counts = m.exactly(np.maximum(np.bincount(targets, minlength=size), 1))
    return m.on_integers(int.__floordiv__, totals, counts) if m.is_integer() else totals / counts


def _folded(
    terms: Value, targets: Array, combine: Callable[[Value, Value], Value]
) -> tuple[Value, Array]:
    """Combines neighbours with one destination, halving each group until one term is left."""
    order = np.argsort(targets, kind="stable")
    terms, targets = terms[order], targets[order]
    while (has_next := targets[:-1] == targets[1:]).any():
        leads = (np.arange(len(targets)) - np.searchsorted(targets, targets)) % 2 == 0
        paired = np.flatnonzero(leads[:-1] & has_next)
        sources = np.arange(len(targets))
        sources[paired] = len(targets) + np.arange(len(paired))
        terms = m.concat([terms, combine(terms[paired], terms[paired + 1])])[sources[leads]]
        targets = targets[leads]
    return terms, targets
