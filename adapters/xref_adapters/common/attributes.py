"""Attributes in the forms that frameworks take them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from xref.adapter import need


def axes(axis: Any) -> Any:
    return tuple(axis) if isinstance(axis, list) else axis


def per_axis(value: Any, count: int) -> list[int]:
    values = value if isinstance(value, list) else [value]
    return values * count if len(values) == 1 else values


def listed(axis: Any) -> Any:
    return [axis] if isinstance(axis, int) else axis


def output_sizes(sizes: Sequence[int], output_size: Any) -> list[int]:
    """An adaptive pooling's output sizes, where None keeps the input's."""
    counts = output_size if isinstance(output_size, list) else [output_size] * len(sizes)
    need(len(counts) == len(sizes))
    return [size if n is None else n for size, n in zip(sizes, counts, strict=True)]


def adaptive_counts(x: Any, output_size: Any) -> list[int]:
    """`output_sizes` for a channels-first batch."""
    return output_sizes(x.shape[2:], output_size)


def from_front(axis: int, rank: int) -> int:
    need(-rank <= axis < rank)
    return axis % rank


def named_axes(axis: Any, rank: int) -> list[int]:
    return list(range(rank) if axis is None else listed(axis))


def is_whole(x: Any) -> bool:
    name = str(x.dtype).lower()
    return "int" in name or "bool" in name


def number(x: Any, value: float) -> float:
    if not is_whole(x):
        return value
    need(float(value).is_integer())
    return int(value)


def constant(xp: Any, x: Any, value: float) -> Any:
    """A number in a form that leaves x's dtype as it is."""
    if integer := re.search(r"u?int\d+", str(x.dtype).lower()):  # the conversion might wrap
        need(np.iinfo(integer[0]).min <= value <= np.iinfo(integer[0]).max)
    return xp.asarray(number(x, value), dtype=x.dtype)
