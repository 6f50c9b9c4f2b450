"""What came of one case, and of a search."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from xref.base.backports import StrEnum
from xref.commands.check.blame import JudgedAnswer
from xref.commands.fuzz.cases import FuzzCase
from xref.records.result import RESULT_FORMAT


class Fault(StrEnum):
    WRONG = "wrong"
    WRONG_GRADIENT = "wrong_gradient"
    RAISED = "raised"
    CHANGED_INPUT = "changed_input"
    WROTE_OUTSIDE = "wrote_outside"
    NONDETERMINISTIC = "nondeterministic"
    # The worker died or passed a limit. Each is spelt as its `Outcome`.
    CRASH = "crash"
    TIMEOUT = "timeout"
    MEMORY = "memory"


@dataclass(frozen=True)
class Failure:
    fault: Fault
    lines: Sequence[str] = ()
    answer: JudgedAnswer | None = None  # the answer as it was judged
    place: str = ""  # the input, or the exception and its line

    def is_like(self, other: "Failure") -> bool:
        return (self.fault, self.place) == (other.fault, other.place)


@dataclass(frozen=True)
class Pass:
    varies: bool = False  # the calls differ, and each is right


@dataclass(frozen=True)
class Skip:
    why: str
    is_inconclusive: bool = False
    is_beyond_xref: bool = False  # if it is neither, the reference rejects the case


@dataclass(frozen=True)
class Finding:
    case: FuzzCase  # the simplest that fails
    failure: Failure
    inputs: Sequence[str]  # the dtype and the shape of each
    first: FuzzCase  # as it was found
    passes_with: Sequence[str] = ()  # the changes to `case` that were seen to pass
    is_shrunk: bool = True  # false if the budget ran out first
    repeats: bool = True  # false if it passed when it was run again

    def to_json(self) -> dict[str, Any]:
        answer = self.failure.answer
        return {
            "fault": self.failure.fault,
            "case": str(self.case),
            "dtype": self.case.dtype,
            "sizes": dict(self.case.sizes),
            "layouts": list(self.case.layouts),
            "data": list(self.case.data),
            "details": list(self.failure.lines),
            "actual": answer and answer.to_json(),
            "first_case": str(self.first),
            "passes_with": list(self.passes_with),
            "shrunk": self.is_shrunk,
            "repeats": self.repeats,
        }


@dataclass(repr=False)
class FuzzResult:
    """What a search covered. Only the cases that passed count as cover."""

    framework: str
    dtypes: Counter[str]  # the cases that passed in each
    sizes: dict[str, set[int]]
    layouts: set[str] = field(default_factory=set)
    data: set[str] = field(default_factory=set)
    cases: int = 0  # that were tried, without those of the shrinking
    skipped: int = 0
    inconclusive: int = 0
    varying: int = 0
    reasons: dict[str, Skip] = field(default_factory=dict)  # the first skip in each dtype
    seconds: float = 0.0
    finding: Finding | None = None

    @property
    def passed(self) -> int:
        return self.dtypes.total()

    @property
    def unjudged_dtypes(self) -> list[str]:
        return [dtype for dtype, passed in self.dtypes.items() if not passed]

    def count(self, case: FuzzCase, outcome: Pass | Skip) -> None:
        if isinstance(outcome, Skip):
            self.inconclusive += outcome.is_inconclusive
            self.skipped += not outcome.is_inconclusive
            self.reasons.setdefault(case.dtype, outcome)
            return
        self.dtypes[case.dtype] += 1
        self.varying += outcome.varies
        self.layouts.update(case.layouts)
        self.data.update(case.data)
        for name, size in case.sizes.items():
            self.sizes[name].add(size)

    def lines(self) -> list[str]:
        counts = {"inconclusive": self.inconclusive, "skipped": self.skipped}
        counts["right but not the same in two calls"] = self.varying
        others = "".join(f", {count} {word}" for word, count in counts.items() if count)
        lines = [f"{self.passed} of {self.cases} cases passed in {self.seconds:.1f} s{others}."]
        if self.passed:
            lines.append("dtypes: " + ", ".join(f"{d} ({n})" for d, n in self.dtypes.items()))
            lines += [
                f"{n}: {len(s)} sizes from {min(s)} to {max(s)}" for n, s in self.sizes.items()
            ]
            lines.append(f"layouts: {', '.join(sorted(self.layouts))}")
            lines.append(f"data: {', '.join(sorted(self.data))}")
        skips = [skip.why for skip in self.reasons.values() if not skip.is_inconclusive]
        return lines + [f"the first skipped: {why}" for why in skips[:1]]

    def __repr__(self) -> str:
        return "\n  ".join(self.lines())

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": RESULT_FORMAT,
            "passed": not (self.finding or self.unjudged_dtypes),
            "conclusive": bool(self.finding or not self.unjudged_dtypes),
            "framework": self.framework,
            "cases": {
                "tried": self.cases,
                "passed": self.passed,
                "skipped": self.skipped,
                "inconclusive": self.inconclusive,
                "varying": self.varying,
            },
            "covered": {
                "dtypes": dict(self.dtypes),
                "sizes": {name: sorted(sizes) for name, sizes in self.sizes.items()},
                "layouts": sorted(self.layouts),
                "data": sorted(self.data),
            },
            "reasons": {dtype: skip.why for dtype, skip in self.reasons.items()},
            "seconds": round(self.seconds, 2),
            "finding": self.finding and self.finding.to_json(),
        }
