"""Attributes in the forms that frameworks take them."""

from typing import Any

from xref.adapter import need


def axes(axis: Any) -> Any:
    return tuple(axis) if isinstance(axis, list) else axis


def per_axis(value: Any, count: int) -> list[int]:
    values = value if isinstance(value, list) else [value]
    return values * count if len(values) == 1 else values


def listed(axis: Any) -> Any:
    return [axis] if isinstance(axis, int) else axis


def adaptive_counts(x: Any, output_size: Any) -> list[int]:
    """An adaptive pooling's output sizes, where None keeps that of the channels-first batch."""
    counts = per_axis(output_size, len(x.shape) - 2)
    need(len(counts) == len(x.shape) - 2)
    return [size if n is None else n for size, n in zip(x.shape[2:], counts, strict=True)]
