"""Numbers given as attributes, in a form that leaves a tensor's dtype as it is."""

import re
from typing import Any

import numpy as np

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
    if integer := re.search(r"u?int\d+", str(x.dtype).lower()):  # the conversion might wrap
        need(np.iinfo(integer[0]).min <= value <= np.iinfo(integer[0]).max)
    return xp.asarray(number(x, value), dtype=x.dtype)
