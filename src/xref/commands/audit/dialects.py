"""The ways to put a problem to a golden: as TTK calls a kernel's, or as a plain function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.commands.audit.runner import Parameter
from xref.errors import Invalid
from xref.oracle import Expectation, expect
from xref.records.literals import scalars_of
from xref.records.result import Verdict
from xref.spec import Operator
from xref.spec.problem import Problem
from xref.spec.signature import REQUIRED
from xref.ttk import Call, Kernel, Unmapped, calls_for
from xref.ttk.call import MAX_RANK
from xref.ttk.context import Described, context_keywords, each_tensor

# Other names that a plain function may have for an attribute.
_SPELLINGS = {
    "axis": ("dim", "dims", "axes"),
    "keepdims": ("keepdim", "keep_dims"),
    "eps": ("epsilon",),
    "stride": ("strides",),
    "correction": ("ddof",),
}
_Parameters = Sequence[Parameter] | None  # None where the function has no signature to read


@dataclass(frozen=True)
class Posed:
    """One call, and what its answer is held against."""

    problem: Problem
    expectation: Expectation | None
    objection: str | None  # why the problem is invalid
    arguments: Sequence[Any]
    attrs: Mapping[str, Any]  # as the golden spells them
    context: Mapping[str, Any] = field(default_factory=dict)
    answer: Callable[[Sequence[Array]], Sequence[Array]] = list
    excuse: str | None = None  # why a wrong value may be a faithful copy of the device
    judge: Callable[[Sequence[Array]], Verdict] | None = None  # where `Judge` does not serve
    spelling: str = ""  # its attributes and constant inputs, where they are not the case's own
    asked: Problem | None = None  # where `problem` is only the nearest that the golden can be told


class Dialect(Protocol):
    @property
    def op(self) -> Operator: ...

    @property
    def dtypes(self) -> Sequence[str]:
        """Those in which the golden's meaning is known."""

    @property
    def data_positions(self) -> Sequence[int]:
        """Where the data stands among the golden's inputs."""

    @property
    def as_torch(self) -> bool: ...

    def materialise(self, problem: Problem) -> list[Posed]:
        """Each way to say the problem. Raises `Unmapped` if there is none."""

    def with_arguments(self, posed: Posed, arguments: Sequence[Any]) -> Posed:
        """The call with the inputs that an input function has made instead."""


def accepted(keywords: Mapping[str, Any], parameters: _Parameters, given: int) -> dict[str, Any]:
    """The keywords that a function can take after `given` positional arguments, as in TTK."""
    filled = [p.name for p in parameters or () if p.is_positional][:given]
    names = {p.name for p in parameters or () if not p.is_variadic}
    takes_any = any(p.kind == "var_keyword" for p in parameters or ())
    return {k: v for k, v in keywords.items() if k not in filled and (takes_any or k in names)}


def passed(arguments: Sequence[Any], parameters: _Parameters) -> list[Any]:
    """The arguments, less absent ones at the end for which a function has no parameter."""
    kept = list(arguments)
    if parameters is not None and not any(p.kind == "var_positional" for p in parameters):
        while len(kept) > sum(p.is_positional for p in parameters) and kept[-1] is None:
            kept.pop()
    return kept


@dataclass(frozen=True)
class KernelDialect:
    kernel: Kernel
    as_torch = False

    @property
    def op(self) -> Operator:
        return self.kernel.operator

    @property
    def dtypes(self) -> Sequence[str]:
        return [dtype for dtype in self.op.dtypes if dtype in self.kernel.dtypes]

    @property
    def data_positions(self) -> Sequence[int]:
        tensors, slots = self.op.signature.tensors, self.kernel.slots
        placed = sorted((s.position, n) for n, s in enumerate(slots) if s.position is not None)
        return [n for position, n in placed if tensors[position].role.is_data]

    def materialise(self, problem: Problem) -> list[Posed]:
        calls = [self._posed(call) for call in calls_for(self.kernel, problem)]
        if any(posed.expectation and not posed.expectation.outputs for posed in calls):
            raise Unmapped("a kernel has at least one output")
        return [replace(posed, asked=problem) for posed in calls]

    def with_arguments(self, posed: Posed, arguments: Sequence[Any]) -> Posed:
        return self._posed(
            Call(self.kernel, tuple(arguments), posed.attrs, posed.problem.attrs.get("dtype"))
        )

    @staticmethod
    def _posed(call: Call) -> Posed:
        expectation, objection = _solved(lambda: call.expectation)
        given = zip(call.kernel.slots, call.inputs, strict=False)
        constants = {
            s.name: scalars_of(x) for s, x in given if s.constant and isinstance(x, np.ndarray)
        }
        return Posed(
            call.problem,
            expectation,
            objection,
            call.inputs,
            call.attrs,
            call.keywords(),
            call.answer,
            call.excuse,
            spelling=", ".join(f"{k}={v!r}" for k, v in {**constants, **call.attrs}.items()),
        )


@dataclass(frozen=True)
class PlainDialect:
    """Tensors by position, and attributes under the catalogue's names or their usual synonyms."""

    op: Operator
    parameters: _Parameters
    as_torch: bool = False
    for_ttk: bool = False  # it is registered with TTK, which passes only what a device can hold
    takes_output: bool = False  # aclnn's: a tensor for the result follows the inputs
    wants_context: bool = False
    built_in: Mapping[str, Any] = field(default_factory=dict)  # attributes that it has no name for

    @property
    def dtypes(self) -> Sequence[str]:
        return self.op.dtypes

    @property
    def data_positions(self) -> Sequence[int]:
        return [n for n, tensor in enumerate(self.op.signature.tensors) if tensor.role.is_data]

    @cached_property
    def names(self) -> dict[str, str]:
        """The function's name for each attribute that it takes."""
        own = {p.name for p in self.parameters or () if not p.is_variadic}
        takes_any = any(p.kind == "var_keyword" for p in self.parameters or ())
        found = {}
        for name in self.op.signature.attributes:
            spelled = [each for each in (name, *_SPELLINGS.get(name, ())) if each in own]
            if spelled or takes_any:
                found[name] = spelled[0] if spelled else name
        return found

    @cached_property
    def _tensor_parameters(self) -> list[Parameter]:
        attributes = self.names.values()
        return [p for p in self.parameters or () if p.is_positional and p.name not in attributes]

    @cached_property
    def _most_tensors(self) -> int:
        unlimited = self.parameters is None or any(
            p.kind == "var_positional" for p in self.parameters
        )
        count = len(self.op.signature.tensors) + self.takes_output
        return count if unlimited else min(count, len(self._tensor_parameters))

    @property
    def strangers(self) -> list[Parameter]:
        """The function's parameters that are neither a tensor nor an attribute of the operator."""
        known = {
            *self.names.values(),
            *(p.name for p in self._tensor_parameters[: self._most_tensors]),
        }
        known |= set(context_keywords("", (), ())) if self.wants_context else set()
        return [p for p in self.parameters or () if not p.is_variadic and p.name not in known]

    def misfit(self) -> str | None:
        """Why the function cannot be called as this operator."""
        needed = sum(not tensor.optional for tensor in self.op.signature.tensors)
        if self._most_tensors < needed + self.takes_output or any(
            p.required for p in self.strangers
        ):
            own = ", ".join(p.name for p in self.parameters or () if not p.is_variadic)
            return f"it takes ({own}), but {self.op.name} takes {self.op.signature}"
        return None

    def materialise(self, problem: Problem) -> list[Posed]:
        attributes = self.op.signature.attributes
        for name in set(attributes) - set(self.names):
            fixed = self.built_in.get(name, attributes[name].default)
            if fixed is REQUIRED or problem.attrs[name] != fixed:
                raise Unmapped(f"it has no parameter for the attribute {name}")
        if self.for_ttk:
            problem = problem.with_tensors(lambda array: np.array(array, order="C", ndmin=1))
            if len({array.dtype for array in problem.data()}) > 1:
                raise Unmapped("a kernel takes its data in one dtype")
            if any(array.ndim > MAX_RANK for _, array in problem.tensors()):
                raise Unmapped(f"CANN takes no rank above {MAX_RANK}")
        if any(given is not None for given in problem.inputs[self._most_tensors :]):
            raise Unmapped("it has no parameter for an optional input")
        return [self._posed(problem)]

    def with_arguments(self, posed: Posed, arguments: Sequence[Any]) -> Posed:
        inputs = [*arguments, *posed.problem.inputs[len(arguments) :]]
        return self._posed(
            replace(posed.problem, inputs=tuple(inputs[: len(posed.problem.inputs)]))
        )

    def _posed(self, problem: Problem) -> Posed:
        expectation, objection = _solved(lambda: expect(problem))
        outputs = (
            [output.array for output in expectation.outputs] if expectation else problem.data()[:1]
        )
        arguments = list(problem.inputs[: self._most_tensors])
        required = sum(parameter.required for parameter in self._tensor_parameters)
        while len(arguments) > required and arguments[-1] is None:
            arguments.pop()
        arguments += [np.zeros_like(outputs[0])] if self.takes_output else []
        attrs = {own: _as_passed(name, problem.attrs[name]) for name, own in self.names.items()}
        context = {}
        if self.wants_context:
            inputs, described = (
                each_tensor(side, lambda array: Described(array.shape, array.dtype.name))
                for side in (arguments, outputs)
            )
            context = context_keywords("xref", inputs, described)
        return Posed(problem, expectation, objection, arguments, attrs, context)


def _as_passed(name: str, value: Any) -> Any:
    if name == "dtype" and value in dtypes.ALL:
        return numpy_dtype(value)
    return tuple(value) if isinstance(value, list) else value


def _solved(solve: Callable[[], Expectation]) -> tuple[Expectation | None, str | None]:
    try:
        return solve(), None
    except Invalid as invalid:
        return None, str(invalid)
