"""Gathers what many comparisons found under its causes."""

from collections import Counter
from dataclasses import dataclass, field

from xref.records.case import Case
from xref.records.result import Comparison, Status, Verdict

_GRAVEST_FIRST = (
    Status.CRASH,
    Status.WRONG,
    Status.TIMEOUT,
    Status.MEMORY,
    Status.UNSUPPORTED,
    Status.ACCEPTS_INVALID,
    Status.DIFFERS,
    Status.IMPRECISE,
)


@dataclass
class Group:
    """The cases on which one reference's first route failed in one way."""

    reference: str
    verdict: Verdict  # on the smallest case
    smallest: Case
    sizes: list[int]  # of that case's outputs
    count: int = 0
    dtypes: list[str] = field(default_factory=list)


@dataclass
class Groups:
    cases: int = 0
    without_reference: int = 0
    statuses: dict[str, Counter[Status]] = field(default_factory=dict)
    _groups: dict[tuple[str, Status, str | None], Group] = field(default_factory=dict)

    def add(self, result: Comparison, dtype: str) -> None:
        self.cases += 1
        usable = any(standing.usable for standing in result.references.values())
        self.without_reference += result.valid and not usable
        for name, standing in result.references.items():
            self.statuses.setdefault(name, Counter())[standing.status] += 1
            if standing.status not in _GRAVEST_FIRST:
                continue
            verdict = standing.attempts[0].verdict
            key = name, verdict.status, verdict.kind
            sizes = [array.size for array in result.expected or ()]
            group = self._groups.setdefault(key, Group(name, verdict, result.case, sizes))
            group.count += 1
            group.dtypes += [dtype] * (dtype not in group.dtypes)
            if _size(result.case) < _size(group.smallest):
                group.verdict, group.smallest, group.sizes = verdict, result.case, sizes

    def ranked(self) -> list[Group]:
        return sorted(self._groups.values(), key=lambda g: _GRAVEST_FIRST.index(g.verdict.status))


def _size(case: Case) -> int:
    return sum(tensor.size for tensor in case.tensors())
