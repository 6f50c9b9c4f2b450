"""`Task`: a problem, with what any subject's reply to it is held against."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from typing_extensions import Self

from xref.base.arrays import Array
from xref.engine.inputs import Target
from xref.engine.rewrites import Rewrite, rewritten
from xref.errors import Invalid
from xref.judge import Judge
from xref.oracle import Expectation, expect
from xref.spec.problem import Problem


@dataclass(frozen=True)
class Task:
    problem: Problem
    expectation: Expectation | None  # None where the specification forbids the problem
    objection: str | None = None  # why it is invalid, by the specification or on the target
    rewrites: Sequence[Rewrite] = ()  # that have made `problem` of the expectation's own

    @classmethod
    def of(cls, problem: Problem, solve: Callable[[Problem], Expectation] = expect) -> Self:
        try:
            return cls(problem, solve(problem))
        except Invalid as invalid:
            return cls(problem, None, str(invalid))

    @property
    def is_valid(self) -> bool:
        return self.objection is None

    @property
    def expected(self) -> list[Array]:
        return [output.array for output in self.expectation.outputs] if self.expectation else []

    @cached_property
    def judge(self) -> Judge:
        assert self.expectation
        return Judge(self.expectation)

    def on(self, target: Target | None) -> Self:
        """The task as a device with these limits has it."""
        objection = target and self.is_valid and target.objection(self.problem, self.expected)
        return replace(self, objection=objection) if objection else self

    def rewritten(self, *rewrites: Rewrite) -> Self | None:
        """None if one of the rewrites has nothing to change."""
        if not rewrites:
            return self
        problem = self.expectation and rewritten(self.expectation, rewrites)
        return replace(self, problem=problem, rewrites=rewrites) if problem else None
