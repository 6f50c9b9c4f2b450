"""Whether the device, the golden, both or neither is at fault."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.commands.check.likeness import is_unrelated
from xref.errors import XrefError
from xref.files.narrowing import in_chunks, narrowed
from xref.files.packing import from_codes
from xref.graph.stability import instabilities
from xref.judge import Answer, Judge
from xref.judge.diagnosis.patterns import Pattern
from xref.judge.status import STATUSES
from xref.oracle import ExpectedOutput
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import RESULT_FORMAT, Instability, Status, Verdict, described_instabilities
from xref.records.rulings import Ruling


@dataclass(frozen=True)
class JudgedAnswer:
    """One answer as judged."""

    outputs: Answer
    verdict: Verdict
    pattern: Pattern | None
    relative_error: float | None = None  # measured only for a page that draws it

    @property
    def at_fault(self) -> bool:
        return self.verdict.status is Status.WRONG

    @property
    def passed(self) -> bool:
        return not self.at_fault and self.verdict.conclusive

    @property
    def judged_outputs(self) -> list[int]:
        return [number for number, output in enumerate(self.outputs) if output is not None]

    def to_json(self) -> dict[str, Any]:
        found = self.pattern
        pattern = {"pattern": found.name, "pattern_detail": found.sentence} if found else {}
        return {**self.verdict.to_json(), **pattern, "judged_outputs": self.judged_outputs}


@dataclass(frozen=True)
class Check:
    case: Case
    actual: JudgedAnswer  # the worst of the runs
    golden: JudgedAnswer | None = None
    runs: int = 1
    unsteady_elements: int = 0  # whose bits are not the same in every run
    rulings: Mapping[str, Ruling] = field(default_factory=dict)
    inputs_may_differ: bool = False  # they are seeded, and nothing shows that the device had them
    unjudged: int = 0  # how many further outputs the kernel has, which xref has no answer for
    instabilities: Sequence[Instability] | None = None  # of a function, if xref cannot tell

    @property
    def passed(self) -> bool:
        return self.actual.passed and not self.unsteady_elements

    @property
    def conclusive(self) -> bool:
        """Whether the device's output is known to be right, or known to be at fault."""
        return self.actual.verdict.conclusive or bool(self.unsteady_elements)

    @property
    def blame(self) -> str:
        is_device = self.actual.at_fault or self.unsteady_elements
        if self.golden and self.golden.at_fault:
            return "both" if is_device else "golden"
        return "actual" if is_device else "none"

    @property
    def pattern(self) -> str | None:
        """That of the device's errors, or else of the golden's."""
        if self.unsteady_elements and not self.actual.pattern:
            return Kind.NONDETERMINISTIC
        pattern = self.actual.pattern or (self.golden and self.golden.pattern)
        return pattern.name if pattern else None

    def to_json(self) -> dict[str, Any]:
        verdict = self.actual.verdict
        return {
            "schema": RESULT_FORMAT,
            "case": self.case.to_json(),
            "passed": self.passed,
            "conclusive": self.conclusive,
            "blame": self.blame,
            "inputs_may_differ": self.inputs_may_differ,
            "pattern": self.pattern,
            "max_ulp": verdict.max_ulp,
            "mismatches": verdict.mismatches if verdict.status.is_finding else 0,
            "actual": self.actual.to_json(),
            "golden": self.golden and self.golden.to_json(),
            "deterministic": not self.unsteady_elements if self.runs > 1 else None,
            "methods": {name: vars(ruled) for name, ruled in self.rulings.items()},
            **described_instabilities(self.case, self.instabilities),
        }


def judged(
    judge: Judge, outputs: Answer, *, may_be_wider: bool = False, of_function: bool = False
) -> JudgedAnswer:
    """A golden `may_be_wider` than the output, and is then judged as the harness would round it."""
    expected = judge.expectation.outputs
    if outputs and all(output is None for output in outputs):
        raise XrefError("every output is left out, so there is nothing to judge")
    if len(outputs) == len(expected):
        outputs = [
            None if array is None else _in_output_dtype(array, want.form, may_be_wider)
            for array, want in zip(outputs, expected, strict=True)
        ]
    answer = as_it_is(judge, outputs, of_function=of_function)
    if answer.verdict.kind == Kind.PROPERTY and answer.at_fault:
        _check_none_is_needed(judge, outputs)
    return answer


def as_it_is(judge: Judge, outputs: Answer, *, of_function: bool) -> JudgedAnswer:
    """In the dtypes that the outputs have. The reference may be a function of one operator."""
    verdict, pattern = judge.verdict_and_pattern(outputs)
    if verdict.kind == Kind.OUTPUT_DTYPE and verdict.status is Status.WRONG:
        is_function = of_function or judge.expectation.problem.op.graph is not None
        advice = _advice_on_dtypes(outputs, judge.expectation.outputs, is_function)
        verdict = replace(verdict, message=f"{verdict.message}. {advice}")
    return JudgedAnswer(outputs, verdict, pattern)


def _advice_on_dtypes(
    outputs: Answer, expected: Sequence[ExpectedOutput], is_function: bool
) -> str:
    pairs = zip(outputs, expected, strict=True)
    names = [(want if got is None else got).dtype.name for got, want in pairs]
    advice = (
        f"If that is meant, give out_dtype={json.dumps(names[0] if len(names) == 1 else names)}"
    )
    if is_function:
        return f"{advice}, which casts the function's result, or work in that dtype inside it."
    return f"{advice}."


def _check_none_is_needed(judge: Judge, outputs: Answer) -> None:
    """Factors such as Q and R are right only together, and each is one right answer of many."""
    free = [n for n, output in enumerate(judge.expectation.outputs) if output.by_property]
    absent = [number for number in free if outputs[number] is None]
    if absent and absent != free:
        raise XrefError(f"the other outputs cannot be judged without output {absent[0]}")


def _in_output_dtype(array: Array, want: Array, may_be_wider: bool) -> Array:
    array = from_codes(array, want.shape, want.dtype.name, None)
    # NumPy has no bfloat16, so one often comes as float32.
    is_excused = may_be_wider or want.dtype.name in dtypes.NOT_IN_NUMPY
    return narrowed(array, want.dtype.name, rounding=may_be_wider) if is_excused else array


def check(case: Case, judge: Judge, runs: Sequence[Answer], golden: Answer | None) -> Check:
    subjects = [judged(judge, outputs) for outputs in runs]
    actual = max(subjects, key=lambda each: (not each.passed, STATUSES.index(each.verdict.status)))
    theirs = None if golden is None else judged(judge, golden, may_be_wider=True)
    is_seeded = any(tensor.is_seeded or tensor.range for tensor in case.tensors())
    given = [*subjects, *filter(None, [theirs])]
    return Check(
        case,
        actual,
        theirs,
        runs=len(runs),
        unsteady_elements=sum(
            _unsteady([array for array in arrays if array is not None])
            for arrays in zip(*runs, strict=True)
        ),
        inputs_may_differ=is_seeded and all(_bears_no_relation(judge, each) for each in given),
        instabilities=None
        if actual.verdict.conclusive
        else instabilities(judge.expectation.problem),
    )


def _bears_no_relation(judge: Judge, subject: JudgedAnswer) -> bool:
    if not (subject.at_fault and subject.pattern):
        return False
    number, name = subject.pattern.output, subject.pattern.name
    got, expected = subject.outputs[number], judge.expectation.outputs[number]
    if got is None or got.shape != expected.shape:
        return False
    region, want = expected.sample()
    got = np.asarray(got[region])
    # A few values fit some pattern by chance.
    is_unexplained = name in ("scattered", Kind.PROPERTY) or (want.size < 8 and name != "zeros")
    return is_unexplained and is_unrelated(got, want)


def _unsteady(arrays: Sequence[Array]) -> int:
    if len(arrays) < 2:
        return 0
    first = arrays[0]
    if any((array.shape, array.dtype) != (first.shape, first.dtype) for array in arrays):
        return max(first.size, 1)
    bits = [array.view(f"V{first.itemsize}") for array in arrays]
    return sum(
        int(np.count_nonzero(np.any([other != chunk for other in others], axis=0)))
        for chunk, *others in in_chunks(*bits)
    )
