"""`Task`: a problem, with what any subject's reply to it is held against."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from typing_extensions import Self

from xref.base.arrays import Array
from xref.engine.inputs import Target
from xref.engine.rewrites import Rewrite, rewritten
from xref.engine.solution import Known, Solution
from xref.errors import Invalid
from xref.judge import Judge
from xref.oracle import Expectation, expect
from xref.spec.problem import Problem


@dataclass(frozen=True)
class Task:
    problem: Problem
    solution: Solution | None  # None where the specification forbids the problem
    objection: str | None = None  # why it is invalid, by the specification or on the target
    rewrites: Sequence[Rewrite] = ()  # that have made `problem` of the solution's own

    @classmethod
    def of(
        cls,
        problem: Problem,
        solve: Callable[[Problem], Expectation] = expect,
        known: Known | None = None,
    ) -> Self:
        """What is `known` is not worked out again, and what is worked out is added to it."""
        known = known or Known()
        if known.objection is None:
            try:
                return cls(problem, Solution(problem, solve, known))
            except Invalid as invalid:
                known.objection = str(invalid)
        return cls(problem, None, known.objection)

    @property
    def expectation(self) -> Expectation | None:
        return self.solution.expectation if self.solution else None

    @property
    def is_valid(self) -> bool:
        return self.objection is None

    @property
    def expected(self) -> list[Array]:
        return [output.array for output in self.expectation.outputs] if self.expectation else []

    @property
    def forms(self) -> list[Array]:
        """The shapes and dtypes of `expected`, which need no exact answer once they are known."""
        return [form.array for form in self.solution.forms] if self.solution else []

    @property
    def judge(self) -> Judge:
        assert self.solution
        return self.solution.judge

    def on(self, target: Target | None) -> Self:
        """The task as a device with these limits has it."""
        objection = target and self.is_valid and target.objection(self.problem, self.forms)
        return replace(self, objection=objection) if objection else self

    def rewritten(self, *rewrites: Rewrite) -> Self | None:
        """None if one of the rewrites has nothing to change."""
        if not rewrites:
            return self
        problem = self.solution and rewritten(self.solution, rewrites)
        return replace(self, problem=problem, rewrites=rewrites) if problem else None
