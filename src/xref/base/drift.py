"""The tensors that pass between a model's modules, as its framework's adapter tells of them."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from xref.base.arrays import Array
from xref.base.calls import Site

# Beside the float64 run. The first rounds to nearest, and the others up or down at random.
ROUNDED_RUNS = 4


class Boundary(NamedTuple):
    """A module's outputs, or what it passes to another module."""

    module: str
    before: str = ""  # that other module


class Versions(NamedTuple):
    """One tensor, as each run has it."""

    real: Array
    exact: Array  # in float64
    rounded: Sequence[Array]


class Doubt(NamedTuple):
    """Why two sound runs may differ by more than their roundings."""

    reason: str
    is_in_few_rows: bool = False


class Noise(NamedTuple):
    """The deviations of a sound kernel's relative errors, beside the rounding of its result."""

    operands: float
    results: float


class DriftListener(Protocol):
    def is_due(self, model: Hashable) -> bool:
        """Counts a call of an outermost module, and says whether to follow it."""

    def noise(self, dtype: str, terms: int, stores: int | None, precision: str | None) -> Noise:
        """Of an operator that adds up so many terms.

        A sum or a product does nothing else, and usually `stores` so many of its partial sums.
        """

    def compare(
        self,
        boundary: Boundary,
        order: int,
        tensors: Sequence[Versions],
        doubt: Doubt | None = None,
        is_own: bool = False,
    ) -> None:
        """The error `is_own` if every run went on from the real tensors at each boundary."""

    def lose(self, site: Site, reason: str) -> None:
        """The runs could not follow a call, and go on from its real results."""
