"""Whether the device, the golden, both or neither is at fault."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xref.check.dumps import in_chunks, in_output_dtype
from xref.check.methods import Ruling
from xref.check.patterns import Pattern, pattern_of
from xref.diff import Judge
from xref.model.case import Case
from xref.model.result import RESULT_FORMAT, Status, Verdict
from xref.numerics.rounding import Array

_GRAVITY = (Status.OK, Status.IMPRECISE, Status.DIFFERS, Status.WRONG)


@dataclass(frozen=True)
class Subject:
    """One answer as judged."""

    outputs: Sequence[Array]
    verdict: Verdict
    pattern: Pattern | None

    @property
    def at_fault(self) -> bool:
        return self.verdict.status is Status.WRONG

    def to_json(self) -> dict[str, Any]:
        pattern = (
            {"pattern": self.pattern.name, "pattern_detail": self.pattern.sentence}
            if self.pattern
            else {}
        )
        return {**self.verdict.to_json(), **pattern}


@dataclass(frozen=True)
class Check:
    case: Case
    actual: Subject  # the worst of the runs
    golden: Subject | None = None
    runs: int = 1
    unsteady_elements: int = 0  # whose bits are not the same in every run
    rulings: Mapping[str, Ruling] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not (self.actual.at_fault or self.unsteady_elements)

    @property
    def blame(self) -> str:
        if self.golden and self.golden.at_fault:
            return "golden" if self.passed else "both"
        return "none" if self.passed else "actual"

    @property
    def pattern(self) -> str | None:
        """That of the device's errors, or else of the golden's."""
        if self.unsteady_elements and not self.actual.pattern:
            return "nondeterministic"
        pattern = self.actual.pattern or (self.golden and self.golden.pattern)
        return pattern.name if pattern else None

    def to_json(self) -> dict[str, Any]:
        verdict = self.actual.verdict
        return {
            "schema": RESULT_FORMAT,
            "case": self.case.to_json(),
            "passed": self.passed,
            "blame": self.blame,
            "pattern": self.pattern,
            "max_ulp": verdict.max_ulp,
            "mismatches": verdict.mismatches if verdict.status.is_finding else 0,
            "actual": self.actual.to_json(),
            "golden": self.golden and self.golden.to_json(),
            "deterministic": not self.unsteady_elements if self.runs > 1 else None,
            "methods": {name: vars(ruled) for name, ruled in self.rulings.items()},
        }


def judged(judge: Judge, outputs: Sequence[Array], *, may_be_wider: bool = False) -> Subject:
    """A golden `may_be_wider` than the output, and is then judged as the harness would round it."""
    expected = [output.array for output in judge.expectation.outputs]
    if len(outputs) == len(expected):
        pairs = zip(outputs, expected, strict=True)
        outputs = [in_output_dtype(array, want, rounding=may_be_wider) for array, want in pairs]
    verdict = judge.verdict(outputs)
    return Subject(outputs, verdict, pattern_of(judge, outputs, verdict))


def check(
    case: Case, judge: Judge, runs: Sequence[Sequence[Array]], golden: Sequence[Array] | None
) -> Check:
    subjects = [judged(judge, outputs) for outputs in runs]
    return Check(
        case,
        actual=max(subjects, key=lambda subject: _GRAVITY.index(subject.verdict.status)),
        golden=None if golden is None else judged(judge, golden, may_be_wider=True),
        runs=len(runs),
        unsteady_elements=sum(map(_unsteady, zip(*runs, strict=True))),
    )


def _unsteady(arrays: Sequence[Array]) -> int:
    first = arrays[0]
    if any((array.shape, array.dtype) != (first.shape, first.dtype) for array in arrays):
        return max(first.size, 1)
    bits = [array.view(f"V{first.itemsize}") for array in arrays]
    return sum(
        int(np.count_nonzero(np.any([other != chunk for other in others], axis=0)))
        for chunk, *others in (in_chunks(*bits) if len(bits) > 1 else ())
    )
