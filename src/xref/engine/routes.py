"""An adapter's routes for an operator, and the request that runs one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from xref.adapter import OUT_DTYPE
from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.engine.rewrites import Rewrite
from xref.errors import Invalid
from xref.numerics.rounding import convert
from xref.records.out_dtype import OutDtype, names_in
from xref.runtime.messages import Handshake, RunRoute
from xref.runtime.wire import Tensor
from xref.spec import Operator
from xref.spec.problem import Problem

_CAST_FIRST = "casts the inputs to a dtype that is wide enough, and the result to out_dtype"


@dataclass(frozen=True)
class Binding:
    """One of the adapter's routes, perhaps that of the operator which this one derives from."""

    name: str
    why: str
    op: str
    number: int
    derive: str | None = None
    casts_first: bool = False  # and its results afterwards, for a case with `out_dtype`

    @property
    def is_composite(self) -> bool:
        return self.name == "composite" or self.casts_first


@dataclass(frozen=True)
class Step:
    """A binding and the workarounds around it."""

    binding: Binding
    rewrites: Sequence[Rewrite] = ()
    bit_view: bool = False
    mode: str | None = None


def bindings_of(op: Operator, handshake: Handshake, out_dtype: OutDtype = None) -> list[Binding]:
    plain = _plain_bindings(op, handshake)
    if not out_dtype:
        return plain
    key = op.name + OUT_DTYPE
    routes = handshake.routes.get(key, ()) if isinstance(out_dtype, str) else ()
    own = [Binding(name, why, key, number) for number, (name, why) in enumerate(routes)]

    def casting_first(binding: Binding) -> Binding:
        name = "cast_first" if binding.name == "native" else f"{binding.name}+cast_first"
        return replace(binding, name=name, why=_CAST_FIRST, casts_first=True)

    return [*own, *map(casting_first, plain)]


def _plain_bindings(op: Operator, handshake: Handshake) -> list[Binding]:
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


def _cast_first(problem: Problem) -> Problem:
    try:
        own = problem.typing().working
    except Invalid:
        return problem
    working = [problem.working_for(own, name) for name in names_in(problem.out_dtype)]
    has_floats = any(dtype_of(array) in dtypes.INEXACT for array in problem.data())

    def wider(array: Array) -> Array:
        dtype = dtype_of(array)
        if has_floats and (dtype not in dtypes.INEXACT or working == [own]):
            return array  # such integers are codes, and are not promoted
        return convert(array, dtypes.promote([dtype, *working]))

    return problem.with_data(wider) if problem.op.widens else problem


def as_given_to(binding: Binding, problem: Problem) -> Problem:
    problem = _cast_first(problem) if binding.casts_first else problem
    return in_one_dtype(problem) if binding.name.split("+")[0] == "composite" else problem


def request_for(step: Step, problem: Problem) -> RunRoute:
    problem, own_way = as_given_to(step.binding, problem), step.binding.op.endswith(OUT_DTYPE)
    positions, derivation = count(), problem.op.derivation
    differentiable = derivation.differentiable if derivation else ()
    return RunRoute(
        step.binding.op,
        step.binding.number,
        arguments=problem.arguments(lambda parameter, array: next(positions)),
        attrs=problem.passed_attrs | ({"out_dtype": problem.out_dtype} if own_way else {}),
        tensors=[Tensor.of(array) for _, array in problem.tensors()],
        derive=step.binding.derive,
        differentiable=[n for n in differentiable if problem.inputs[n + 1] is not None],
        bit_view=step.bit_view,
        mode=step.mode,
    )
