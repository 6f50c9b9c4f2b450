"""Whether a failure is on ordinary input, and whether its route is the framework's own."""

from collections.abc import Iterable, Mapping
from typing import Any

from xref.records.case import Case, Input
from xref.records.literals import Scalar, parse_scalar

_INPUTS = (1e-4, 100)  # the magnitudes of ordinary values other than zero
_ANSWERS = (1e-6, 1e6)
_HIGHEST_RANK = 5
_LONGEST_AXIS = 4096


def is_composed(route: str) -> bool:
    """Then a fault may lie in the adapter's formula, and in no function of the framework."""
    return bool({"composite", "cast_first", "graph"} & set(route.split("+")))


def is_ordinary(case: Case, worst: Mapping[str, Any] | None = None) -> bool:
    """By its shapes and values. `worst` is the element that failed, as JSON spells it.

    An elementwise operator's other elements have no part in a failure, so they may be extreme.
    """
    tensors = list(case.tensors())
    if not all(map(_has_ordinary_shape, tensors)):
        return False
    if worst and not _within([parse_scalar(worst["expected"])], _ANSWERS):
        return False
    if worst and worst["inputs"]:
        return _within(map(parse_scalar, worst["inputs"].values()), _INPUTS)
    return all(not t.spread and _within((*t.literals, *(t.range or ())), _INPUTS) for t in tensors)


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
