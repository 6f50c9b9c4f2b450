"""An adapter's routes for an operator, and the request that runs one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from xref.engine.rewrites import Rewrite
from xref.errors import Invalid
from xref.numerics.rounding import convert
from xref.runtime.messages import Handshake, RunRoute
from xref.runtime.wire import Tensor
from xref.spec import Operator
from xref.spec.problem import Problem


@dataclass(frozen=True)
class Binding:
    """One of the adapter's routes, perhaps that of the operator which this one derives from."""

    name: str
    why: str
    op: str
    number: int
    derive: str | None = None

    @property
    def is_composite(self) -> bool:
        return self.name == "composite"


@dataclass(frozen=True)
class Step:
    """A binding and the workarounds around it."""

    binding: Binding
    rewrites: Sequence[Rewrite] = ()
    bit_view: bool = False
    mode: str | None = None


def bindings_of(op: Operator, handshake: Handshake) -> list[Binding]:
    def bound(name: str) -> list[tuple[int, Sequence[str]]]:
        return list(enumerate(handshake.routes.get(name, ())))

    own = [Binding(name, why, op.name, number) for number, (name, why) in bound(op.name)]
    if op.derivation is None:
        return own
    base, way = op.derivation.base.name, op.derivation.way
    if way == "foreach":
        why = f"calls {base} on each tensor"
        return own + [Binding("composite", why, base, n, way) for n, _ in bound(base)]
    if not handshake.has_autodiff:
        return own
    return own + [Binding(name, why, base, n, way) for n, (name, why) in bound(base)]


def in_one_dtype(problem: Problem) -> Problem:
    """Where a composition promoted would depend on the order in which the adapter wrote it."""
    if problem.op.is_foreach or problem.keeps_dtypes:
        return problem
    try:
        typing = problem.typing()
    except Invalid:
        return problem
    dtype = typing.common if problem.op.works_in else typing.working
    return problem.with_data(lambda array: convert(array, dtype))


def request_for(step: Step, problem: Problem) -> RunRoute:
    if step.binding.is_composite:
        problem = in_one_dtype(problem)
    positions, derivation = count(), problem.op.derivation
    differentiable = derivation.differentiable if derivation else ()
    return RunRoute(
        step.binding.op,
        step.binding.number,
        arguments=problem.arguments(lambda parameter, array: next(positions)),
        attrs=problem.passed_attrs,
        tensors=[Tensor.of(array) for _, array in problem.tensors()],
        derive=step.binding.derive,
        differentiable=[n for n in differentiable if problem.inputs[n + 1] is not None],
        bit_view=step.bit_view,
        mode=step.mode,
    )
