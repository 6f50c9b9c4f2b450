"""`Sample`: the shapes and attributes of a generated case, with its dtype still to be chosen."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from enum import Enum, auto
from typing import Any, TypeAlias

from typing_extensions import Self

from xref.records.case import Argument, Input

Shape: TypeAlias = tuple[int, ...]


class Sort(Enum):
    ORDINARY = auto()  # everyday shapes and values
    EDGE = auto()
    INVALID = auto()


class Sample:
    """`Sample((2, 3), Input((3,), fill=1), axis=0)`: a list is a tensor list, None is absent."""

    def __init__(self, *inputs: Shape | Input | list[Any] | None, **attrs: Any) -> None:
        self.inputs: tuple[Argument, ...] = tuple(
            tuple(map(_input, given)) if isinstance(given, list) else _optional(given)
            for given in inputs
        )
        self.attrs: Mapping[str, Any] = attrs
        self.sort = Sort.ORDINARY
        self.label = ""
        self.dtypes: Sequence[str] | None = None

    def edge(self, label: str) -> Self:
        return self.but(sort=Sort.EDGE, label=label)

    def invalid(self, label: str) -> Self:
        return self.but(sort=Sort.INVALID, label=label)

    def only(self, dtypes: Sequence[str]) -> Self:
        return self.but(dtypes=dtypes)

    def but(self, **changes: Any) -> Self:
        changed = copy(self)
        vars(changed).update(changes)
        return changed


# An operator's samples, perhaps depending on the dtype. The first is its example at the prompt.
Samples: TypeAlias = Sequence[Sample] | Callable[[str], Iterable[Sample]]


def samples_for(samples: Samples, dtype: str) -> list[Sample]:
    listed = samples(dtype) if callable(samples) else samples
    return [sample for sample in listed if sample.dtypes is None or dtype in sample.dtypes]


def _input(given: Shape | Input) -> Input:
    return given if isinstance(given, Input) else Input(given)


def _optional(given: Shape | Input | None) -> Input | None:
    return None if given is None else _input(given)
