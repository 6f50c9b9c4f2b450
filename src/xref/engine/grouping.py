"""One finding for each cause, however many cases show it."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

_Example = TypeVar("_Example")


@dataclass
class FindingGroup(Generic[_Example]):
    example: _Example  # the first of those with the lowest rank
    rank: Any
    count: int = 0
    tags: Counter[str] = field(default_factory=Counter)  # such as dtypes, in order of appearance


class FindingSet(dict[Hashable, FindingGroup[_Example]]):
    """The groups by their cause."""

    def add(
        self,
        cause: Hashable,
        example: _Example,
        rank: Any = 0,
        tags: Iterable[str] = (),
        count: int = 1,
    ) -> None:
        group = self.setdefault(cause, FindingGroup(example, rank))
        if rank < group.rank:
            group.example, group.rank = example, rank
        group.count += count
        group.tags.update(tags)
