"""The exact answer to a problem and the verdicts by it, each worked out when first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from xref.base.arrays import Array, dtype_of, numpy_dtype
from xref.judge import Judge
from xref.oracle import Expectation, expect
from xref.records.result import Verdict
from xref.spec.problem import Problem, Typing


@dataclass(frozen=True)
class OutputForm:
    shape: tuple[int, ...]
    dtype: str
    is_index: bool
    holds_codes: bool
    has_out_dtype: bool

    @property
    def array(self) -> Array:
        """Of this shape and dtype. It takes no memory."""
        return np.broadcast_to(np.zeros((), numpy_dtype(self.dtype)), self.shape)


@dataclass
class Known:
    """What has been worked out for a problem. It is enough to run every route and workaround."""

    objection: str | None = None  # why the specification forbids the problem
    typing: Typing | None = None  # None until it is solved
    forms: list[OutputForm] = field(default_factory=list)
    refusal_is_open: bool | None = None
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by the answer's fingerprint


class Solution:
    def __init__(
        self,
        problem: Problem,
        solve: Callable[[Problem], Expectation] = expect,
        known: Known | None = None,
    ) -> None:
        """Raises `Invalid` if the specification forbids the problem."""
        known = known or Known()
        self.problem, self._solve, self._known = problem, solve, known
        if known.typing is None:
            known.forms = [
                OutputForm(
                    tuple(map(int, output.shape)),
                    dtype_of(output.form),
                    bool(output.is_index),
                    output.holds_codes,
                    bool(output.solver.problem.out_dtype),
                )
                for output in self.expectation.outputs
            ]
            known.typing = self.expectation.typing
        self.typing, self.forms = known.typing, known.forms

    @cached_property
    def expectation(self) -> Expectation:
        return self._solve(self.problem)

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.expectation)

    @property
    def refusal_is_open(self) -> bool:
        if self._known.refusal_is_open is None:
            self._known.refusal_is_open = self.judge.refusal_is_open
        return self._known.refusal_is_open

    def verdict(self, answer: Sequence[Array], fingerprint: str | None) -> Verdict:
        if fingerprint is None:
            return self.judge.verdict(answer)
        if fingerprint not in self._known.verdicts:
            self._known.verdicts[fingerprint] = self.judge.verdict(answer)
        return self._known.verdicts[fingerprint]
