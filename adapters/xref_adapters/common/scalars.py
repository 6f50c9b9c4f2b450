"""Numbers given as attributes, in a form that leaves a tensor's dtype as it is."""

from typing import Any

from xref.adapter import need


def is_whole(x: Any) -> bool:
    name = str(x.dtype).lower()
    return "int" in name or "bool" in name


def number(x: Any, value: float) -> float:
    if not is_whole(x):
        return value
    need(float(value).is_integer())
    return int(value)


def constant(xp: Any, x: Any, value: float) -> Any:
    return xp.asarray(number(x, value), dtype=x.dtype)
