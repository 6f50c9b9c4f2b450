"""How TTK calls a golden: as the kernel of its table, or as a function like the catalogue's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xref.engine.golden.calling import CallingConvention, GoldenCall, PlainConvention, arrays_in
from xref.engine.task import Task
from xref.errors import Unmapped
from xref.records.literals import scalars_of
from xref.spec.cases import Generated
from xref.spec.problem import Problem
from xref.ttk.audit import complex32
from xref.ttk.audit.apis import Api, key_of
from xref.ttk.call import MAX_RANK, Call, calls_for, output_dtype_of
from xref.ttk.context import Described, context_keywords, each_tensor
from xref.ttk.kernel import Kernel
from xref.ttk.table.apis import is_in_place

CONTEXT_NAMES = frozenset(context_keywords("", (), ()))


@dataclass(frozen=True)
class KernelConvention(CallingConvention):
    kernel: Kernel

    @property
    def dtypes(self) -> Sequence[str]:
        known = [dtype for dtype in self.op.dtypes if dtype in self.kernel.dtypes]
        keeps_dtype = self.op.elementwise and "dtype" not in self.op.signature.attributes
        return [*known, complex32.NAME] if keeps_dtype and "complex64" in known else known

    @property
    def data_positions(self) -> Sequence[int]:
        tensors, slots = self.op.signature.tensors, self.kernel.slots
        placed = sorted((s.position, n) for n, s in enumerate(slots) if s.position is not None)
        return [n for position, n in placed if tensors[position].role.is_data]

    def in_dtype(self, dtype: str) -> CallingConvention:
        return _InComplex32(self.op, self.kernel) if dtype == complex32.NAME else self

    def calls_for(self, problem: Problem) -> list[GoldenCall]:
        calls = list(map(self.golden_call, calls_for(self.kernel, problem)))
        if any(call.task.is_valid and not call.task.expected for call in calls):
            raise Unmapped("a kernel has at least one output")
        return [replace(call, asked=problem) for call in calls]

    def with_arguments(self, call: GoldenCall, arguments: Sequence[Any]) -> GoldenCall:
        problem = call.task.problem
        dtypes = output_dtype_of(problem), problem.out_dtype
        return _golden_call(Call(self.kernel, tuple(arguments), call.attrs, *dtypes))

    def golden_call(self, call: Call) -> GoldenCall:
        return _golden_call(call)


@dataclass(frozen=True)
class ApiConvention(KernelConvention):
    """The kernel's inputs and attributes, in the places of an aclnn or e2e function's."""

    api: Api

    @property
    def dtypes(self) -> Sequence[str]:
        return [dtype for dtype in super().dtypes if dtype != complex32.NAME]

    def golden_call(self, call: Call) -> GoldenCall:
        kernel, attrs = self.kernel, dict(call.attrs)
        if is_in_place(self.api.name) and call.problem.data():
            first, target = call.described_outputs()[0], call.problem.data()[0]
            if isinstance(first, Described) and (first.shape, first.dtype) != (
                target.shape,
                target.dtype.name,
            ):
                raise Unmapped(f"{self.api.name} writes its result into a tensor of another form")
        parameters = self.api.parameters([n for n in kernel.defaults if n not in kernel.slot_names])
        values = {key_of(p.name) for p in parameters if not p.is_tensor}
        inputs = []
        for slot, given in zip(kernel.slots, call.inputs, strict=True):
            if key_of(slot.name) in values and isinstance(given, np.ndarray):
                attrs[slot.name] = scalars_of(given)[0]
            else:
                inputs.append(given)
        for name in [name for name in attrs if self.api.is_aclnn and key_of(name) not in values]:
            if attrs.pop(name) != kernel.defaults[name]:
                raise Unmapped(f"{self.api.name} has no parameter for {name}")
        arguments, keywords = self.api.arranged("xref", inputs, call.described_outputs(), attrs)
        return replace(_golden_call(call), arguments=arguments, attrs={}, context=keywords)

    def with_arguments(self, call: GoldenCall, arguments: Sequence[Any]) -> GoldenCall:
        pairs = zip(arrays_in(arguments), arrays_in(call.arguments), strict=True)
        if any(theirs.tobytes() != ours.tobytes() for theirs, ours in pairs):
            raise Unmapped("its input function changes xref's cases")
        return call


class _InComplex32(KernelConvention):
    def cases(self, dtype: str) -> Iterable[Generated]:
        return complex32.cases_of(self.op)

    def calls_for(self, problem: Problem) -> list[GoldenCall]:
        return [complex32.packed(call) for call in super().calls_for(problem) if call.task.is_valid]


def _golden_call(call: Call) -> GoldenCall:
    given = zip(call.kernel.slots, call.inputs, strict=False)
    constants = {
        s.name: scalars_of(x) for s, x in given if s.constant and isinstance(x, np.ndarray)
    }
    return GoldenCall(
        Task.of(call.problem, lambda problem: call.expectation),
        call.inputs,
        call.attrs,
        call.keywords(),
        call.answer,
        call.excuse,
        varied={**constants, **call.attrs},
        spelling=", ".join(f"{k}={v!r}" for k, v in {**constants, **call.attrs}.items()),
    )


class ContextConvention(PlainConvention):
    """A plain function that is also given TTK's keywords."""

    def _call(self, problem: Problem) -> GoldenCall:
        call = super()._call(problem)
        outputs = call.task.expected if call.task.is_valid else problem.data()[:1]
        inputs, described = (
            each_tensor(side, lambda array: Described(array.shape, array.dtype.name))
            for side in (call.arguments, outputs)
        )
        context = context_keywords("xref", inputs, described) if self.context_names else {}
        return replace(call, context=context)


class RegisteredConvention(ContextConvention):
    """TTK passes only what a device can hold."""

    def _call(self, problem: Problem) -> GoldenCall:
        problem = problem.with_tensors(lambda array: np.array(array, order="C", ndmin=1))
        if len({array.dtype for array in problem.data()}) > 1:
            raise Unmapped("a kernel takes its data in one dtype")
        if any(array.ndim > MAX_RANK for _, array in problem.tensors()):
            raise Unmapped(f"CANN takes no rank above {MAX_RANK}")
        return super()._call(problem)
