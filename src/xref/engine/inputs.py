"""From a case to its problem, with the data in hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from xref.base.arrays import Array, dtype_of
from xref.errors import Invalid, XrefError
from xref.files.tensors import read_tensor
from xref.graph import checked_graph, operator_of
from xref.graph.tracing import digest_of
from xref.graph.values import check_fit
from xref.numerics.rounding import convert, widest
from xref.numerics.value import check_size
from xref.ops import catalogue
from xref.oracle import ExpectedOutput, expect
from xref.records.case import Argument, Case, Input
from xref.records.literals import array_of
from xref.spec import Operator
from xref.spec.cases import example_case, seeded
from xref.spec.problem import Given, Problem
from xref.spec.signature import Parameter


@dataclass(frozen=True)
class Target:
    """The limits of the device under test, which narrow what is valid."""

    max_rank: int | None = None
    dtypes: Sequence[str] | None = None

    def objection(self, problem: Problem, outputs: Sequence[Array] = ()) -> str | None:
        for array in [*(array for _, array in problem.tensors()), *outputs]:
            if self.max_rank is not None and array.ndim > self.max_rank:
                return f"rank {array.ndim} is above the target's limit of {self.max_rank}"
        for array in problem.data():
            if self.dtypes is not None and dtype_of(array) not in self.dtypes:
                return f"{dtype_of(array)} is not among the target's dtypes"
        return None


def checked(case: Case) -> Case:
    """The case with its operator and attributes resolved. Raises `XrefError` if it is malformed."""
    if case.graph:
        case = checked_graph(case)
    else:
        case = catalogue.function(case.op, case.attrs).completed(case)
    for tensor in case.tensors():
        check_size(tensor.shape)
        if tensor.literals:
            array_of(tensor.literals, tensor.dtype)
    return case


def check_examples(op: Operator) -> None:
    """Raises `XrefError` unless the formula gives what each of its examples says."""
    for number, example in enumerate(op.examples, 1):
        try:
            outputs = expect(materialise(example_case(op, example))).outputs
        except Invalid as invalid:
            raise XrefError(f"example {number} of {op.name} is invalid: {invalid}") from None
        gives = example.gives if isinstance(example.gives, tuple) else (example.gives,)
        if len(gives) != len(outputs) or not all(map(_holds, outputs, gives)):
            found = ", ".join(str(output.array.tolist()) for output in outputs)
            raise XrefError(f"example {number} of {op.name} says {example.gives}, not {found}")


def _holds(output: ExpectedOutput, gives: Any) -> bool:
    if gives is None:
        return True
    said, found = np.array(gives, object), widest(output.array)
    if said.shape != found.shape:
        return False
    is_fixed = np.not_equal(said, np.array(None))
    wanted = widest(convert(said[is_fixed].astype(found.dtype), output.dtype.name))
    return bool(np.allclose(found[is_fixed], wanted, rtol=1e-6, atol=0, equal_nan=True))


def materialise(case: Case) -> Problem:
    """Builds the inputs of a checked case."""
    op, numbers = operator_of(case), count()

    def built(parameter: Parameter, tensor: Input) -> Array:
        number = next(numbers)
        if tensor.array is not None:
            array = tensor.array
        elif tensor.values is not None:
            array = array_of(tensor.values, tensor.dtype).reshape(tensor.shape)
        elif tensor.fill is not None:
            array = np.full(tensor.shape, array_of([tensor.fill], tensor.dtype)[0])
        elif tensor.file:
            array = read_tensor(tensor.file, tensor.shape, tensor.dtype, tensor.key, tensor.nibbles)
        else:
            array = np.asarray(seeded(op, case, parameter, tensor, number), order="C")
        array = np.flip(array, tensor.flip) if tensor.flip else array
        return array.transpose(tensor.permute) if tensor.permute else array

    def given(parameter: Parameter, argument: Argument) -> Given:
        if isinstance(argument, tuple):
            return [built(parameter, tensor) for tensor in argument]
        return None if argument is None else built(parameter, argument)

    absent = (None,) * (len(op.signature.tensors) - len(case.inputs))
    inputs = tuple(map(given, op.signature.tensors, case.inputs + absent))
    problem = Problem(op, inputs, op.signature.with_defaults(case.attrs), case.out_dtype)
    if case.graph and case.graph.is_from_a_file:
        check_fit(case.graph, problem.data())
        if case.graph.digest and case.graph.digest != digest_of(problem.data()):
            raise XrefError(
                f"{case.op} read a tensor's values, so its graph holds only for the data that it "
                "was traced with; judge other data with xref check --reference"
            )
    return problem
