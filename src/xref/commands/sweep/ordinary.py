"""Whether a failure is on ordinary input, and whether its route is the framework's own."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from xref.records.case import Case, Input
from xref.records.literals import Scalar, parse_scalar

_INPUTS = (1e-4, 100)  # the magnitudes of ordinary values other than zero
_ANSWERS = (1e-6, 1e6)
_HIGHEST_RANK = 5
_LONGEST_AXIS = 4096
_HIGHEST_ORDER = 10  # of a norm


def is_composed(route: str) -> bool:
    """Then a fault may lie in the adapter's formula, and in no function of the framework."""
    return bool({"composite", "cast_first", "graph"} & set(route.split("+")))


def is_ordinary(case: Case, worst: Mapping[str, Any] | None = None) -> bool:
    """By its shapes, attributes and values. `worst` is the element that failed, as JSON spells it.

    An elementwise operator's other elements have no part in a failure, so they may be extreme.
    """
    tensors = list(case.tensors())
    if not all(map(_has_ordinary_shape, tensors)):
        return False
    if not all(_is_ordinary_attribute(*pair) for pair in case.attrs.items()):
        return False
    if worst and not _within([parse_scalar(worst["expected"])], _ANSWERS):
        return False
    if worst and worst["inputs"]:
        values = [*map(parse_scalar, worst["inputs"].values())]
    elif any(t.spread for t in tensors):
        return False
    else:
        values = [x for t in tensors for x in (*t.literals, *(t.range or ()))]
    is_of_a_sign = worst and parse_scalar(worst["expected"]) == parse_scalar(worst["actual"])
    return _within(values, _INPUTS) and not (is_of_a_sign and any(map(_is_minus_zero, values)))


def _is_ordinary_attribute(name: str, value: Any) -> bool:
    """An infinity is a usual order of a norm, and a usual mask."""
    most = _HIGHEST_ORDER if name in ("ord", "p", "norm_type") else _ANSWERS[1]
    numbers = value if isinstance(value, list | tuple) else [value]
    return not any(isinstance(x, int | float) and most < abs(x) < math.inf for x in numbers)


def _is_minus_zero(value: Scalar) -> bool:
    return any(not part and math.copysign(1, part) < 0 for part in (value.real, value.imag))


def _has_ordinary_shape(tensor: Input) -> bool:
    shape = tensor.shape
    return len(shape) <= _HIGHEST_RANK and all(0 < size <= _LONGEST_AXIS for size in shape)


def _within(values: Iterable[Scalar], magnitudes: tuple[float, float]) -> bool:
    low, high = magnitudes
    return all(
        not part or low <= abs(part) <= high
        for value in values
        for part in (value.real, value.imag)
    )
