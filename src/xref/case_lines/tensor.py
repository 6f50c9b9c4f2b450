"""A tensor of a line, which gives its shape and dtype and never its values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, TypeVar

from xref.records.case import Input
from xref.records.literals import Scalar

_T = TypeVar("_T")


@dataclass
class Tensor:
    shape: tuple[int, ...]
    dtype: str
    place: int | None = None  # among the line's tensors; None for a number or a list of the line
    permute: tuple[int, ...] | None = None
    range: tuple[float, float] | None = None
    values: tuple[Scalar, ...] | None = None
    fill: Scalar | None = None
    chosen: Any = None  # what it is taken to hold, where it stands for an attribute
    is_unused: bool = False  # the result does not depend on its values

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def reshaped(self, shape: Sequence[int]) -> "Tensor":
        return replace(self, shape=tuple(shape))

    def swapped(self, first: int, second: int) -> "Tensor":
        """A view with two axes exchanged."""
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return replace(self, permute=tuple(order))

    def within(self, low: float, high: float) -> "Tensor":
        return replace(self, range=(low, high))

    def holding(self, value: _T) -> _T:
        self.chosen = value
        return value

    def unused(self) -> "Tensor":
        self.is_unused = True
        return self

    def to_input(self) -> Input:
        return Input(
            self.shape, self.dtype, self.values, self.fill, self.range, permute=self.permute
        )
