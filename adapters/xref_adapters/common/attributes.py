"""Attributes in the forms that frameworks take them."""

from collections.abc import Sequence
from typing import Any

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
