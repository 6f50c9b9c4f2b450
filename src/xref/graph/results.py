"""`Result`: one tensor of a graph, or a region of it, with all that is uncertain about it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.numerics.arithmetic import current
from xref.numerics.error_model import Error
from xref.numerics.value import Value, exactly
from xref.oracle.tiles import Region, shape_of


@dataclass(frozen=True)
class Result:
    value: Value | Array  # an array of integers or truth values
    # For those: the least and the greatest that a sound kernel may get, if they are not the same.
    ends: tuple[Array, Array] | None = None
    open: Array | None = None
    customary: Array | None = None
    # Signed errors, by number, that elements have in common. See `correlation`.
    common: Mapping[int, Array] = field(default_factory=dict)

    @classmethod
    def of_input(cls, array: Array) -> "Result":
        return cls(exactly(array) if dtype_of(array) in dtypes.INEXACT else array)

    def __getitem__(self, region: Region) -> "Result":
        if shape_of(region) == self.value.shape:
            return self
        return self._with(self.value[region], lambda array: array[region])

    def _with(self, value: Value | Array, change: Callable[[Array], Array]) -> "Result":
        ends = self.ends and (change(self.ends[0]), change(self.ends[1]))
        marks = (None if mask is None else change(mask) for mask in (self.open, self.customary))
        common = {number: change(error) for number, error in self.common.items()}
        return Result(value, ends, next(marks), next(marks), common)

    def as_tracked(self) -> "Result":
        """With only the measures of error that the current evaluation carries."""
        if not isinstance(value := self.value, Value):
            return self
        model, error = current().model, value.error
        bound = error.bound if model.tracks_bound else None
        kept = Error(bound, error.variance if model.tracks_variance else None)
        tracked = Value(value.data, kept, is_complex=value.is_complex).of_terms(value.terms)
        return replace(self, value=tracked)

    def _arrays(self) -> dict[Any, Array | None]:
        arrays: dict[Any, Any] = {"open": self.open, "customary": self.customary, **self.common}
        if isinstance(value := self.value, Value):
            errors = {"bound": value.error.bound, "variance": value.error.variance}
            return {"data": value.data, **errors, **arrays}
        low, high = self.ends or (value, value)
        return {"data": value, "low": low, "high": high, **arrays}


def assembled(shape: tuple[int, ...], pieces: Iterable[tuple[Region, Result]]) -> Result:
    """Of pieces that cover a shape."""
    whole: dict[Any, Any] = {}
    for region, piece in pieces:
        for name, array in piece._arrays().items():
            if array is not None:
                if name not in whole:
                    held = np.float64 if array.dtype == np.float32 else array.dtype
                    whole[name] = np.zeros(shape, held)
                whole[name][region] = array
    value, ends = whole["data"], None
    if isinstance(piece.value, Value):
        error = Error(whole.get("bound"), whole.get("variance"))
        value = Value(value, error, is_complex=piece.value.is_complex).of_terms(piece.value.terms)
    elif (whole["low"] != whole["high"]).any():
        ends = whole["low"], whole["high"]
    common = {name: array for name, array in whole.items() if isinstance(name, int)}
    marks = whole.get("open"), whole.get("customary")
    return Result(value, ends, *marks, common)
