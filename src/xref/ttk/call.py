"""`Call`: a problem as TTK hands it to a kernel golden, and that golden's answer read back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.errors import Invalid, Unmapped, XrefError
from xref.oracle import Expectation
from xref.records.literals import array_of, scalars_of
from xref.records.out_dtype import OutDtype, names_in
from xref.spec.operator import Attrs
from xref.spec.problem import Given, Problem
from xref.ttk.context import Described, context_keywords, each_tensor
from xref.ttk.kernel import Kernel, Slot, View
from xref.ttk.layouts import layout_of

MAX_RANK = 8


@dataclass(frozen=True, eq=False)
class Call:
    kernel: Kernel
    inputs: tuple[Given, ...]  # in CANN's order
    attrs: Attrs  # under CANN's names
    output_dtype: str | None = None  # of its first output, for a kernel that learns it from there
    out_dtype: OutDtype = None

    @cached_property
    def problem(self) -> Problem:
        """What the call asks for, with its scalars of shape (1,) and its constants rounded."""
        values = dict(self.attrs)
        for slot, given in zip(self.kernel.slots, self.inputs, strict=False):
            if slot.constant and isinstance(given, np.ndarray):
                values[slot.name] = scalars_of(given)
        inputs, attrs = self.kernel.read(self.inputs, values, self.output_dtype)
        op = self.kernel.operator
        return Problem(op, inputs, op.signature.with_defaults(attrs), self.out_dtype)

    @cached_property
    def expectation(self) -> Expectation:
        return self.kernel.expectation(self.problem)

    @property
    def excuse(self) -> str | None:
        """Why a wrong value here may be a faithful copy of the device, and so only a note."""
        return next((e.text for e in self.kernel.excuses if e.applies(self.problem)), None)

    def keywords(self, name: str = "xref") -> dict[str, Any]:
        """The attributes, and the context that TTK adds to them."""
        inputs = each_tensor(self.inputs, lambda array: Described(array.shape, array.dtype.name))
        layout = layout_of(self.kernel, self.attrs)

        def laid_out(tensor: Described) -> Described:
            fits = layout and len(layout) == len(tensor.shape)
            return replace(tensor, format=layout) if layout and fits else tensor

        sides = (each_tensor(side, laid_out) for side in (inputs, self._described_outputs()))
        return {**context_keywords(name, *sides), **self.attrs}

    def answer(self, returned: Sequence[Array]) -> list[Array]:
        """A golden's outputs, as a flat list, in the catalogue's order and form."""
        order = self.kernel.outputs or range(len(returned))
        placed = {n: array for n, array in zip(order, returned, strict=False) if n is not None}
        outputs = [placed[n] for n in sorted(placed)]
        try:
            wanted = [output.array for output in self.expectation.outputs]
        except Invalid:
            return outputs
        return list(map(_as_ttk_takes_it, outputs, wanted))

    def returned(self, answer: Sequence[Array]) -> list[Array]:
        """The catalogue's outputs as a golden returns them."""
        order = self.kernel.outputs or range(len(answer))
        if None in order:
            raise Unmapped(f"xref has no answer for some outputs of {self.kernel.name}")
        return [np.atleast_1d(answer[n]) for n in order if n is not None]

    def _described_outputs(self) -> list[Any]:
        like_input = Described((1,), next(iter(self.problem.data()), np.empty(0, "f")).dtype.name)
        try:
            known = [
                Described(
                    output.array.shape or (1,),
                    self.kernel.index_dtype if output.is_index else output.array.dtype.name,
                )
                for output in self.expectation.outputs
            ]
        except Invalid:
            return [like_input] * len(self.kernel.outputs or [0])
        if self.kernel.gives_list:
            return [known]
        order = self.kernel.outputs or range(len(known))
        return [like_input if n is None or n >= len(known) else known[n] for n in order]


def _as_ttk_takes_it(array: Array, wanted: Array) -> Array:
    """TTK holds a scalar as one element, and a truth value in any integer."""
    if array.size == 1 == wanted.size and min(array.ndim, wanted.ndim) <= 1:
        array = array.reshape(wanted.shape)
    if wanted.dtype == bool and array.dtype.kind in "iu" and np.isin(array, (0, 1)).all():
        return array.astype(bool)
    return array


def output_dtype_of(problem: Problem) -> str | None:
    """That of its first output, where the problem states it."""
    return problem.attrs.get("dtype") or next(iter(names_in(problem.out_dtype)), None)


def calls_for(kernel: Kernel, problem: Problem) -> list[Call]:
    """Every way to put the problem to the kernel. Raises `Unmapped` if there is none.

    Where CANN rounds an attribute or has it built in, a call's own `problem` is the nearest one.
    """
    problem = problem.with_tensors(lambda array: np.array(array, order="C", ndmin=1))
    _check_limits(kernel, problem)
    output_dtype = output_dtype_of(problem)
    view = View(problem.attrs, problem.inputs, output_dtype)
    calls, objection = [], f"{kernel.name} has no attributes that say this"
    try:
        spellings = [list(link.write(view)) for link in kernel.links]
    except (ArithmeticError, LookupError, TypeError, ValueError):  # attributes that fit no input
        raise Unmapped(objection) from None
    for parts in product(*spellings):
        values = {name: value for part in parts for name, value in part.items()}
        try:
            inputs = tuple(_inputs(kernel, problem, values))
            constants = {slot.name for slot in kernel.slots}
            attrs = {name: value for name, value in values.items() if name not in constants}
            call = Call(kernel, inputs, attrs, output_dtype, problem.out_dtype)
            if call.problem:  # reading it back shows whether its meaning is known
                calls.append(call)
        except XrefError as error:
            objection = str(error)
    if not calls:
        raise Unmapped(objection)
    return calls


def _check_limits(kernel: Kernel, problem: Problem) -> None:
    linked = {name for link in kernel.links for name in link.ours}
    for name, attribute in problem.op.signature.attributes.items():
        if name not in linked and problem.attrs[name] != attribute.default:
            raise Unmapped(f"{kernel.name} has no attribute like {name}")
    for slot in kernel.slots:
        if (
            slot.position is not None
            and not slot.optional
            and problem.inputs[slot.position] is None
        ):
            raise Unmapped(f"{kernel.name} needs its input {slot.name}")
    for position, given in enumerate(problem.inputs):
        if given is not None and position not in kernel.positions:
            name = problem.op.signature.tensors[position].name
            raise Unmapped(f"{kernel.name} has no input like {name}")
    if any(array.ndim > MAX_RANK for _, array in problem.tensors()):
        raise Unmapped(f"CANN takes no rank above {MAX_RANK}")
    if len({array.dtype for array in problem.data()}) > 1:
        raise Unmapped(f"{kernel.name} takes its data in one dtype")
    for limit in kernel.limits:
        if limit.applies(problem):
            raise Unmapped(f"{kernel.name} does not take {limit.text}")


def _inputs(kernel: Kernel, problem: Problem, values: Attrs) -> Iterator[Given]:
    for slot in kernel.slots:
        if slot.position is not None:
            yield problem.inputs[slot.position]
        elif slot.is_unused:
            yield None if slot.optional else np.zeros_like(problem.data()[-1])
        else:
            yield None if values[slot.name] is None else _constant(slot, problem, values[slot.name])


def _constant(slot: Slot, problem: Problem, value: Any) -> Array:
    assert slot.constant
    data = problem.data()
    dtype = slot.constant
    if dtype in ("*", "+"):
        dtype = data[0].dtype.name if data else problem.attrs.get("dtype") or dtypes.FLOATS[0]
        dtype = "float32" if (slot.constant, dtype) == ("+", "bfloat16") else dtype
    nested = np.array(value, object, ndmin=1)
    return array_of(list(nested.ravel()), dtype).reshape(nested.shape)
