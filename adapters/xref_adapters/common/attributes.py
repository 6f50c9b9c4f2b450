"""Attributes in the forms that frameworks take them."""

from typing import Any


def axes(axis: Any) -> Any:
    return tuple(axis) if isinstance(axis, list) else axis


def per_axis(value: Any, count: int) -> list[int]:
    values = value if isinstance(value, list) else [value]
    return values * count if len(values) == 1 else values


def listed(axis: Any) -> Any:
    return [axis] if isinstance(axis, int) else axis
