"""The calls of catalogue operators that a node comes down to, and the case that they make."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias, Union

import numpy as np

from xref.base.arrays import Array, dtype_of, numpy_dtype
from xref.base.graph import Recorder, Symbol
from xref.engine import checked, materialise
from xref.ops import catalogue
from xref.oracle import expect
from xref.records.case import Case, Input

Shape: TypeAlias = tuple[int, ...]
Tensor: TypeAlias = Union[Array, "Result"]
# From a node's inputs and attributes to its output, or its outputs with None for an unknown one.
Translations: TypeAlias = Mapping[str, Callable[..., Any]]


class NotInCatalogue(Exception):
    """No operator says what this form of a node does. The message is the reason."""


def only(condition: object, otherwise: str) -> None:
    if not condition:
        raise NotInCatalogue(otherwise)


@dataclass(frozen=True, eq=False)
class _Call:
    op: str
    inputs: tuple[Any, ...]  # each a tensor, a list of tensors or None
    attrs: Mapping[str, Any]
    count: int  # of its outputs

    def arguments(self, change: Callable[[Any], Any]) -> tuple[Any, ...]:
        return tuple(
            tuple(map(change, x)) if isinstance(x, list) else None if x is None else change(x)
            for x in self.inputs
        )

    def operands(self) -> Iterator[Tensor]:
        for x in self.inputs:
            yield from x if isinstance(x, list) else [] if x is None else [x]

    def case(self, array_for: Callable[[Any], Array] = np.asarray) -> Case:
        return checked(Case(self.op, self.arguments(lambda x: _input(array_for(x))), self.attrs))

    @cached_property
    def forms(self) -> list[tuple[Shape, str]]:
        """Its outputs' shapes and dtypes. They are the oracle's, never those of a subject."""
        if catalogue.find(self.op).elementwise:
            shape = np.broadcast_shapes(*(x.shape for x in self.operands()))
            found = expect(materialise(self.case(lambda x: np.ones((), x.dtype))))
            return [(shape, output.dtype.name) for output in found.outputs]
        found = expect(materialise(self.case(_stand_in)), lazily=True)
        return [(output.shape, output.dtype.name) for output in found.outputs]


@dataclass(frozen=True, eq=False)
class Result:
    """An output of a call, which has no values yet. It may be reshaped and transposed."""

    call: _Call
    number: int
    view_of: "Result | None" = None
    view_shape: Shape = ()
    axes: Shape | None = None  # if the view is a transposition

    @property
    def shape(self) -> Shape:
        return self.view_shape if self.view_of else self.call.forms[self.number][0]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self.call.forms[self.number][1])

    def reshape(self, shape: Sequence[int]) -> "Result":
        known = math.prod(size for size in shape if size != -1)
        sizes = tuple(math.prod(self.shape) // max(known, 1) if n == -1 else n for n in shape)
        return self if sizes == self.shape else Result(self.call, self.number, self, sizes)

    def transpose(self, axes: Sequence[int]) -> "Result":
        return Result(self.call, self.number, self, (*(self.shape[n] for n in axes),), (*axes,))

    def viewed(self, output: Array) -> Array:
        """This view of the call's output."""
        if self.view_of is None:
            return output
        base = self.view_of.viewed(output)
        return base.reshape(self.shape) if self.axes is None else base.transpose(self.axes)

    def unviewed(self, given: Array) -> Array:
        """The other way round. A tensor of another shape gets one that the judge will object to."""
        if self.view_of is None:
            return given
        if given.shape != self.shape:
            return given[None] if given.shape == self.call.forms[self.number][0] else given
        if self.axes is None:
            return self.view_of.unviewed(given.reshape(self.view_of.shape))
        return self.view_of.unviewed(given.transpose(np.argsort(self.axes)))


@dataclass(frozen=True)
class SomeRows:
    """An output that is known only where a mask of its leading axes is true."""

    known: Tensor
    mask: Array


def run(op: str, /, *inputs: Any, **attrs: Any) -> Result:
    return several(1, op, *inputs, **attrs)[0]


def several(count: int, op: str, /, *inputs: Any, **attrs: Any) -> list[Result]:
    """All the outputs of an operator that has so many."""
    call = _Call(op, inputs, attrs, count)
    return [Result(call, number) for number in range(count)]


def cast(x: Tensor, dtype: Any) -> Tensor:
    return x if x.dtype == dtype else run("cast", x, dtype=np.dtype(dtype).name)


def plus(x: Tensor, addend: Tensor | None) -> Tensor:
    return x if addend is None else run("add", x, addend)


@dataclass(frozen=True)
class NodeCase:
    """A case, and where a node's outputs are among its own."""

    case: Case
    count: int  # of the case's outputs
    places: Mapping[int, tuple[int, Result]]  # by the number of the node's output
    masks: Mapping[int, Array] = field(default_factory=dict)  # likewise, for `SomeRows`

    def answer(self, outputs: Sequence[Array | None]) -> list[Array | None]:
        """The node's outputs as the judge takes them."""
        answer: list[Array | None] = [None] * self.count
        for number, (place, result) in self.places.items():
            given = outputs[number] if number < len(outputs) else None
            mask = self.masks.get(number)
            if given is not None and mask is not None:
                given = given[mask] if given.shape[:-1] == mask.shape else given[None, None]
            answer[place] = None if given is None else result.unviewed(given)
        return answer

    def outputs(self, answer: Sequence[Array]) -> dict[int, Array]:
        """The other way round, for those that are known whole."""
        whole = ((n, *self.places[n]) for n in self.places if n not in self.masks)
        return {n: result.viewed(answer[place]) for n, place, result in whole}


def node_case(name: str, outputs: Mapping[int, Any]) -> NodeCase:
    """One call is that operator's own case, and several make a graph of this name."""
    if masks := {n: x.mask for n, x in outputs.items() if isinstance(x, SomeRows)}:
        known = {n: x.known if n in masks else x for n, x in outputs.items()}
        return replace(node_case(name, known), masks=masks)
    results = {n: x if isinstance(x, Result) else run("asarray", x) for n, x in outputs.items()}
    call, *others = {result.call for result in results.values()}
    is_each_once = len({result.number for result in results.values()}) == len(results)
    if is_each_once and not (others or any(isinstance(x, Result) for x in call.operands())):
        return NodeCase(call.case(), call.count, {n: (x.number, x) for n, x in results.items()})
    recorder = Recorder(name, line=name)
    made: dict[_Call, tuple[Symbol, ...]] = {}
    given: dict[int, Symbol] = {}

    def symbol(x: Tensor) -> Symbol:
        if not isinstance(x, Result):
            if id(x) not in given:
                given[id(x)] = recorder.input(f"x{len(given)}", np.asarray(x))
            return given[id(x)]
        if x.view_of is None:
            return made[x.call][x.number]
        if x.axes is None:
            return recorder.reshape(symbol(x.view_of), x.shape)
        form = x.shape, x.dtype.name
        return recorder.call("permute_dims", [symbol(x.view_of)], {"axes": [*x.axes]}, form)[0]

    for each in _in_order([result.call for result in results.values()]):
        made[each] = recorder.call(each.op, each.arguments(symbol), each.attrs, *each.forms)
    recording = recorder.finish([*map(symbol, results.values())], 0)
    case = Case(name, tuple(map(_input, recording.arrays)), graph=recording.graph)
    places = {n: (place, replace(results[n], view_of=None)) for place, n in enumerate(results)}
    return NodeCase(checked(case), len(results), places)


def _in_order(last: Sequence[_Call]) -> list[_Call]:
    """Each after those that it needs. An unrolled loop is too deep for recursion."""
    order: dict[_Call, None] = {}
    pending = [*last]
    while pending:
        operands = pending[-1].operands()
        needed = [x.call for x in operands if isinstance(x, Result) and x.call not in order]
        if needed:
            pending += needed
        else:
            order[pending.pop()] = None
    return [*order]


def _stand_in(x: Tensor) -> Array:
    return np.ones(x.shape, x.dtype) if isinstance(x, Result) else np.asarray(x)


def _input(array: Array) -> Input:
    plain = np.asarray(array, order="C")  # ONNX has no views
    return Input(plain.shape, dtype_of(plain), array=plain)
