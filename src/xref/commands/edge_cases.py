"""What the comparisons of an operator's edge cases come to."""

from collections import Counter
from dataclasses import dataclass, field

from xref.engine.grouping import FindingGroup, FindingSet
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


@dataclass(frozen=True)
class FirstRouteFailure:
    reference: str
    verdict: Verdict
    case: Case
    sizes: list[int]  # of the outputs


@dataclass
class EdgeCaseTally:
    cases: int = 0
    without_reference: int = 0
    statuses: dict[str, Counter[Status]] = field(default_factory=dict)
    mended: Counter[str] = field(default_factory=Counter)  # by a workaround, for each reference
    _found: FindingSet[FirstRouteFailure] = field(default_factory=FindingSet)

    def add(self, comparison: Comparison, dtype: str) -> None:
        self.cases += 1
        usable = any(result.usable for result in comparison.references.values())
        self.without_reference += comparison.valid and not usable
        case, sizes = comparison.case, [array.size for array in comparison.expected or ()]
        size = sum(tensor.size for tensor in case.tensors())
        for name, result in comparison.references.items():
            self.statuses.setdefault(name, Counter())[result.status] += 1
            if result.status in _GRAVEST_FIRST:
                self.mended[name] += result.usable and len(result.attempts) > 1
                verdict = result.attempts[0].verdict
                failure = FirstRouteFailure(name, verdict, case, sizes)
                self._found.add((name, verdict.status, verdict.kind), failure, size, [dtype])

    def ranked(self) -> list[FindingGroup[FirstRouteFailure]]:
        groups = self._found.values()
        return sorted(groups, key=lambda g: _GRAVEST_FIRST.index(g.example.verdict.status))
