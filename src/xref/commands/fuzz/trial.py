"""One case: its inputs are made, the kernel is called twice, and all that it did is judged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.base.graph import Recording
from xref.base.layouts import view_in
from xref.commands.check.blame import as_it_is
from xref.commands.fuzz.cases import FuzzCase
from xref.commands.fuzz.data import poisoned_memory, values_of
from xref.commands.fuzz.results import Failure, Fault, Pass, Skip
from xref.commands.fuzz.shapes import Shapes
from xref.engine import checked, materialise
from xref.engine.functions import recording_in
from xref.errors import Invalid, XrefError
from xref.graph.gradient import upstream_for, with_gradients
from xref.graph.out_dtype import with_casts
from xref.graph.tracing import case_of
from xref.judge import Judge
from xref.numerics.rounding import widest
from xref.ops import catalogue
from xref.oracle import EvalOptions, expect
from xref.records.case import Case, Input
from xref.records.out_dtype import OutDtype
from xref.runtime.messages import CallKernel, KernelReply, Outcome, Reply, Traced, TraceFunction
from xref.runtime.wire import Tensor
from xref.spec.cases import seeded
from xref.spec.draw import Draw
from xref.spec.operator import Operator
from xref.spec.problem import Problem


@dataclass(frozen=True)
class _Call:
    outputs: Sequence[Array]
    memories: Sequence[Array]  # of the inputs, afterwards


@dataclass(frozen=True)
class Trial:
    """The kernel and the reference answer requests, in this process or in a worker."""

    kernel: Callable[[CallKernel], Reply]
    reference: Callable[[TraceFunction], Reply] | str
    shapes: Shapes
    framework: str
    device: str = "cpu"
    keywords: Mapping[str, Any] = field(default_factory=dict)
    attrs: Mapping[str, Any] = field(default_factory=dict)  # the keywords, for an operator
    gradients: bool = False
    deterministic: bool = True
    strict: bool = False
    precision: str | None = None
    out_dtype: OutDtype = None
    # An answer that does not fit fails at once: no cause is sought, and no convention is tried.
    is_hasty: bool = False

    def __post_init__(self) -> None:
        if self.gradients and (self._operator or self.framework == "numpy"):
            raise XrefError("gradients are fuzzed against a function of torch or JAX tensors")
        if self._operator and any(p.is_list for p in self._operator.signature.tensors):
            raise XrefError(f"{self.reference} takes a tensor list; fuzz a function that calls it")
        if self._operator:  # a wrong count of inputs or an unknown attribute is no case's fault
            self._operator_case([Input(())] * len(self.shapes.inputs))

    @property
    def has_views(self) -> bool:
        return self.framework != "jax"

    @property
    def free_inputs(self) -> list[int]:
        """Those whose values nothing confines."""
        return [
            number
            for number, form in enumerate(self.shapes.inputs)
            if form.dtype in (None, *dtypes.FLOATS) and not (form.ends or self._has_domain(number))
        ]

    @property
    def _operator(self) -> Operator | None:
        name = self.reference
        return catalogue.function(name, self.attrs).op if isinstance(name, str) else None

    def _has_domain(self, number: int) -> bool:
        if not (op := self._operator):
            return False
        parameter = op.signature.tensors[number]
        return not parameter.role.is_data or op.domain_of(parameter.name) is not None

    def _operator_case(self, inputs: Sequence[Input], seed: int = 0) -> Case:
        assert isinstance(self.reference, str)
        return checked(
            Case(self.reference, tuple(inputs), self.attrs, seed, out_dtype=self.out_dtype)
        )

    def forms(self, case: FuzzCase) -> list[Input]:
        """An operator's indices and masks have dtypes of their own."""
        op, forms = self._operator, []
        for number, form in enumerate(self.shapes.inputs):
            is_data = op is None or op.signature.tensors[number].role.is_data
            forms.append(Input(form.shape(case.sizes), form.dtype or case.dtype * is_data))
        return [*self._operator_case(forms).tensors()][: len(forms)] if op else forms

    def inputs(self, case: FuzzCase) -> list[Array]:
        op, forms, arrays = self._operator, self.forms(case), []
        for number, (form, tensor) in enumerate(zip(self.shapes.inputs, forms, strict=True)):
            if op and self._has_domain(number) and not form.ends:
                whole, parameter = (
                    self._operator_case(forms, case.seed),
                    op.signature.tensors[number],
                )
                arrays.append(np.asarray(seeded(op, whole, parameter, tensor, number), order="C"))
                continue
            draw = Draw(tensor.shape, tensor.dtype, {}, {}, (case.seed, number))
            ends = form.ends and (form.ends[0].at(case.sizes), form.ends[1].at(case.sizes))
            arrays.append(values_of(draw, case.data[number], ends))
        return arrays

    def problem(self, arrays: Sequence[Array]) -> tuple[Problem, Sequence[int]]:
        """With the inputs that the reference writes, which are its last outputs."""
        if isinstance(self.reference, str):
            inputs = [Input(array.shape, dtype_of(array), array=array) for array in arrays]
            return materialise(self._operator_case(inputs)), ()
        reply = self._traced(arrays, with_written=True)
        written = reply.written if isinstance(reply, Traced) else ()
        return materialise(checked(case_of(self._recording(reply, len(written))))), written

    def _recording(self, reply: Reply, written: int = 0) -> Recording:
        recording = recording_in(reply)
        return replace(recording, graph=with_casts(recording.graph, self.out_dtype, written))

    def _traced(self, arrays: Sequence[Array], with_written: bool) -> Reply:
        assert callable(self.reference)
        tensors = [*map(Tensor.of, arrays)]
        return self.reference(
            TraceFunction(self.framework, self.device, self.keywords, tensors, with_written)
        )

    def run(self, case: FuzzCase) -> Pass | Skip | Failure:
        try:
            arrays = self.inputs(case)
            forward = self._forward(case, arrays)
            if not self.gradients or not isinstance(forward, Pass):
                return forward
            backward = self._backward(case, arrays)
        except Invalid as invalid:
            return Skip(f"the reference rejects {case}: {invalid}")
        except XrefError as error:
            return Skip(str(error), is_beyond_xref=True)
        return forward if backward == Pass() else backward

    def _forward(self, case: FuzzCase, arrays: Sequence[Array]) -> Pass | Skip | Failure:
        problem, written = self.problem(arrays)
        judge, memories = self._judge(problem), self._memories(case, arrays)
        calls = self._calls(case, arrays, memories)
        if isinstance(calls, Failure):
            return calls
        in_place = [n for n, form in enumerate(self.shapes.inputs) if form.is_in_place]
        answers = []
        for call in calls:
            after = []
            for number, memory in enumerate(call.memories):
                view = arrays[number].shape, case.layouts[number]
                may_change = number in (*written, *in_place)
                if failure := _stray_write(number, memories[number], memory, view, may_change):
                    return failure
                after.append(np.array(view_in(memory, *view), order="C"))
            # A kernel that returns nothing has left its answer in its inputs.
            results = written or (in_place if after and not call.outputs else ())
            answers.append([*call.outputs, *(after[number] for number in results)])
        first = len(judge.expectation.outputs) - len(written)
        notes = [
            f"Output {first + n} is input {number} after the call, as the reference writes to it."
            for n, number in enumerate(written)
        ]
        return self._outcome(judge, answers, Fault.WRONG, notes)

    def _backward(self, case: FuzzCase, arrays: Sequence[Array]) -> Pass | Skip | Failure:
        recording = self._recording(self._traced(arrays, with_written=False))
        upstream = upstream_for(recording.graph, None)
        judge = self._judge(materialise(checked(case_of(with_gradients(recording, upstream)))))
        calls = self._calls(case, arrays, [*self._memories(case, arrays), *upstream])
        if isinstance(calls, Failure):
            return replace(calls, lines=[*calls.lines, "It happens when gradients are taken."])
        notes = [f"The outputs are the gradients of {', '.join(recording.differentiable)}."]
        return self._outcome(judge, [call.outputs for call in calls], Fault.WRONG_GRADIENT, notes)

    def _judge(self, problem: Problem) -> Judge:
        """All is worked out first, so that the kernel never meets an invalid case."""
        return Judge(expect(problem, EvalOptions(precision=self.precision)))

    def _memories(self, case: FuzzCase, arrays: Sequence[Array]) -> Sequence[Array]:
        return [*map(poisoned_memory, arrays, case.layouts)] if self.has_views else arrays

    def _calls(
        self, case: FuzzCase, arrays: Sequence[Array], given: Sequence[Array]
    ) -> list[_Call] | Failure:
        pairs = zip(arrays, case.layouts, strict=True)
        views = [(array.shape, layout) if self.has_views else () for array, layout in pairs]
        tensors = [*map(Tensor.of, given)]
        reply = self.kernel(CallKernel(self.framework, self.device, self.keywords, views, tensors))
        if reply.was_stopped:
            return Failure(Fault(reply.outcome.value), [reply.message])
        if reply.outcome is Outcome.RAISED and isinstance(reply, KernelReply):
            lines = [reply.message, *[f"at {reply.line}"] * bool(reply.line)]
            return Failure(Fault.RAISED, lines, place=reply.message.split(":")[0] + reply.line)
        if not (reply.returned and isinstance(reply, KernelReply)):
            raise XrefError(reply.message)
        results, memories = iter(reply.outputs), len(arrays) * self.has_views
        return [
            _Call([next(results) for _ in range(count)], [next(results) for _ in range(memories)])
            for count in reply.counts
        ]

    def _outcome(
        self, judge: Judge, answers: Sequence[Sequence[Array]], fault: Fault, notes: Sequence[str]
    ) -> Pass | Skip | Failure:
        if self.is_hasty and not all(map(judge.admits, answers)):
            return Failure(fault)
        bits = [[(x.shape, x.dtype, x.tobytes()) for x in answer] for answer in answers]
        varies = bits[0] != bits[1]
        judged_answers = [
            as_it_is(judge, one, of_function=callable(self.reference))
            for one in (answers if varies else answers[:1])
        ]
        notes = [*notes, *["Two calls on equal inputs give different results."] * varies]
        for answer in judged_answers:
            if answer.at_fault or (self.strict and answer.verdict.status.is_finding):
                return Failure(fault, notes, answer)
        if varies and self.deterministic:
            return Failure(Fault.NONDETERMINISTIC, [_difference(*answers)])
        for answer in judged_answers:
            if not answer.verdict.conclusive:
                return Skip(answer.verdict.message or "", is_inconclusive=True)
        if not any(np.isfinite(widest(x)).any() for x in answers[0]):
            return Skip("The answer holds no finite number.", is_inconclusive=True)
        return Pass(varies)


def _bits(array: Array) -> Array:
    return array.view(f"V{array.itemsize}")


def _stray_write(
    number: int, before: Array, after: Array, view: tuple[Sequence[int], str], may_change: bool
) -> Failure | None:
    changed = _bits(before) != _bits(after)
    inside = view_in(changed, *view)
    if outside := np.count_nonzero(changed) - np.count_nonzero(inside):
        line = f"Elements written around or between those of input {number}: {outside}."
        return Failure(Fault.WROTE_OUTSIDE, [line], place=str(number))
    if may_change or not inside.any():
        return None
    index = tuple(map(int, np.unravel_index(inside.argmax(), inside.shape)))
    old, new = (view_in(memory, *view)[index] for memory in (before, after))
    lines = [
        f"{np.count_nonzero(inside)} of the {inside.size} elements of input {number} are changed; "
        f"the first is at {list(index)}, from {old} to {new}.",
        'If that is meant, end its shape with ": inplace".',
    ]
    return Failure(Fault.CHANGED_INPUT, lines, place=str(number))


def _difference(one: Sequence[Array], other: Sequence[Array]) -> str:
    pairs = zip(one, other, strict=True)
    count = sum(
        np.count_nonzero(_bits(a) != _bits(b)) if a.dtype == b.dtype else a.size for a, b in pairs
    )
    return f"{count} of {sum(x.size for x in one)} elements differ between two calls."
