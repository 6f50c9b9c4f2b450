"""The ways to put a problem to a golden, and the way for a plain function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.engine.task import Task
from xref.errors import Unmapped
from xref.records.result import Verdict
from xref.runtime.messages import FunctionParameter
from xref.spec import Operator
from xref.spec.cases import Generated, generate
from xref.spec.problem import Problem
from xref.spec.signature import REQUIRED

# Other names that a plain function may have for an attribute.
_SPELLINGS = {
    "axis": ("dim", "dims", "axes"),
    "keepdims": ("keepdim", "keep_dims"),
    "eps": ("epsilon",),
    "stride": ("strides",),
    "correction": ("ddof",),
}
Parameters: TypeAlias = (
    Sequence[FunctionParameter] | None
)  # None where the function has no signature


@dataclass(frozen=True)
class GoldenCall:
    """One call, and what its answer is held against."""

    task: Task
    arguments: Sequence[Any]
    attrs: Mapping[str, Any]  # as the golden spells them
    context: Mapping[str, Any] = field(default_factory=dict)
    answer: Callable[[Sequence[Array]], Sequence[Array]] = list
    excuse: str | None = None  # why a wrong value may be a faithful copy of the device
    judge: Callable[[Sequence[Array]], Verdict] | None = None  # where `Judge` does not serve
    spelling: str = ""  # its attributes and constant inputs, where they are not the case's own
    asked: Problem | None = None  # where the task's is only the nearest that the golden can be told


@dataclass(frozen=True)
class CallingConvention(ABC):
    op: Operator
    as_torch: bool = field(default=False, kw_only=True)

    @property
    def dtypes(self) -> Sequence[str]:
        """Those in which the golden's meaning is known."""
        return self.op.dtypes

    @property
    def data_positions(self) -> Sequence[int]:
        """Where the data stands among the golden's inputs."""
        return [n for n, tensor in enumerate(self.op.signature.tensors) if tensor.role.is_data]

    def in_dtype(self, dtype: str) -> "CallingConvention":
        """A harness may have dtypes of its own, with their own calls and cases."""
        return self

    def cases(self, dtype: str) -> Iterable[Generated]:
        return generate(self.op, dtype)

    @abstractmethod
    def calls_for(self, problem: Problem) -> list[GoldenCall]:
        """Each way to say the problem. Raises `Unmapped` if there is none."""

    @abstractmethod
    def with_arguments(self, call: GoldenCall, arguments: Sequence[Any]) -> GoldenCall:
        """The call with the inputs that an input function has made instead."""


def arrays_in(nesting: Any) -> list[Array]:
    if isinstance(nesting, list | tuple):
        return [array for part in nesting for array in arrays_in(part)]
    return [nesting] if isinstance(nesting, np.ndarray) else []


def accepted(keywords: Mapping[str, Any], parameters: Parameters, given: int) -> dict[str, Any]:
    """The keywords that a function can take after `given` positional arguments."""
    filled = [p.name for p in parameters or () if p.is_positional][:given]
    names = {p.name for p in parameters or () if not p.is_variadic}
    takes_any = any(p.kind == "var_keyword" for p in parameters or ())
    return {k: v for k, v in keywords.items() if k not in filled and (takes_any or k in names)}


def passed(arguments: Sequence[Any], parameters: Parameters) -> list[Any]:
    """The arguments, less absent ones at the end for which a function has no parameter."""
    kept = list(arguments)
    if parameters is not None and not any(p.kind == "var_positional" for p in parameters):
        while len(kept) > sum(p.is_positional for p in parameters) and kept[-1] is None:
            kept.pop()
    return kept


@dataclass(frozen=True)
class PlainConvention(CallingConvention):
    """Tensors by position, and attributes under the catalogue's names or their usual synonyms."""

    parameters: Parameters
    built_in: Mapping[str, Any] = field(default_factory=dict)  # attributes that it has no name for
    buffers: int = 0  # how many tensors follow the inputs, to take the results
    context_names: frozenset[str] = frozenset()  # the keywords that its harness adds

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
    def _tensor_parameters(self) -> list[FunctionParameter]:
        attributes = self.names.values()
        return [p for p in self.parameters or () if p.is_positional and p.name not in attributes]

    @cached_property
    def _most_tensors(self) -> int:
        unlimited = self.parameters is None or any(
            p.kind == "var_positional" for p in self.parameters
        )
        count = len(self.op.signature.tensors) + self.buffers
        return count if unlimited else min(count, len(self._tensor_parameters))

    @property
    def strangers(self) -> list[FunctionParameter]:
        """The function's parameters that are neither a tensor nor an attribute of the operator."""
        known = {
            *self.names.values(),
            *self.context_names,
            *(p.name for p in self._tensor_parameters[: self._most_tensors]),
        }
        return [p for p in self.parameters or () if not p.is_variadic and p.name not in known]

    def misfit(self) -> str | None:
        """Why the function cannot be called as this operator."""
        needed = sum(not tensor.optional for tensor in self.op.signature.tensors)
        if self._most_tensors < needed + self.buffers or any(p.required for p in self.strangers):
            own = ", ".join(p.name for p in self.parameters or () if not p.is_variadic)
            return f"it takes ({own}), but {self.op.name} takes {self.op.signature}"
        return None

    def calls_for(self, problem: Problem) -> list[GoldenCall]:
        attributes = self.op.signature.attributes
        if problem.out_dtype and not any(p.name == "out_dtype" for p in self.parameters or ()):
            raise Unmapped("it has no parameter out_dtype")
        for name in set(attributes) - set(self.names):
            fixed = self.built_in.get(name, attributes[name].default)
            if fixed is REQUIRED or problem.attrs[name] != fixed:
                raise Unmapped(f"it has no parameter for the attribute {name}")
        if any(given is not None for given in problem.inputs[self._most_tensors :]):
            raise Unmapped("it has no parameter for an optional input")
        return [self._call(problem)]

    def with_arguments(self, call: GoldenCall, arguments: Sequence[Any]) -> GoldenCall:
        problem = call.task.problem
        inputs = [*arguments, *problem.inputs[len(arguments) :]]
        return self._call(replace(problem, inputs=tuple(inputs[: len(problem.inputs)])))

    def _call(self, problem: Problem) -> GoldenCall:
        arguments = list(problem.inputs[: self._most_tensors])
        required = sum(parameter.required for parameter in self._tensor_parameters)
        while len(arguments) > required and arguments[-1] is None:
            arguments.pop()
        given = problem.passed_attrs
        attrs = {own: _as_passed(n, given[n]) for n, own in self.names.items() if n in given}
        if problem.out_dtype:
            attrs["out_dtype"] = _as_passed("dtype", problem.out_dtype)
        return GoldenCall(Task.of(problem), arguments, attrs)


def _as_passed(name: str, value: Any) -> Any:
    if name == "dtype" and value in dtypes.ALL:
        return numpy_dtype(value)
    return tuple(value) if isinstance(value, list) else value
