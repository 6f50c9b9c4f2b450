"""A recorder that remembers where each tensor came from, and works out the shapes of views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xref.base.graph import Node, Recorder, Symbol
from xref_adapters.torch_adapter.tracing.tensors import has_gradient

# The first axis of their first output has a size that depends on the data.
SIZED_BY_DATA = frozenset(
    [
        "argwhere",
        "nonzero",
        "masked_select",
        "bincount",
        "unique_all",
        "unique_values",
        "unique_consecutive",
    ]
)


@dataclass
class Builder(Recorder):
    producers: dict[Symbol, Node] = field(default_factory=dict)
    _data_sizes: dict[Symbol, int] = field(default_factory=dict)

    def call(
        self,
        op: str,
        inputs: Sequence[Symbol | Sequence[Symbol] | None],
        attrs: Mapping[str, Any],
        *results: tuple[Sequence[int], str],
    ) -> tuple[Symbol, ...]:
        outputs = super().call(op, inputs, attrs, *results)
        node = self._nodes[-1]
        self.producers.update(dict.fromkeys(outputs, node))
        if op in SIZED_BY_DATA:
            self._data_sizes.update(dict.fromkeys(outputs, outputs[0].shape[0]))
        elif self._data_sizes:
            for size in filter(None, map(self._data_sizes.get, node.operands())):
                self._data_sizes.update({x: size for x in outputs if size in x.shape})
        return outputs

    def apply(self, op: str, /, *inputs: Any, **attrs: Any) -> Symbol:
        """An operator whose inputs broadcast, and whose result has the dtype of the last."""
        shape = np.broadcast_shapes(*(x.shape for x in inputs))
        return self.call(op, inputs, attrs, (shape, inputs[-1].dtype))[0]

    def shaped(self, op: str, x: Symbol, result: Sequence[int], /, **attrs: Any) -> Symbol:
        return self.call(op, [x], attrs, (result, x.dtype))[0]

    def reshape(self, x: Symbol, shape: Sequence[int]) -> Symbol:
        size = self._data_sizes.get(x)
        if size not in shape or 0 in shape or x.shape == tuple(shape):
            return super().reshape(x, shape)
        inferred = [*shape]
        inferred[inferred.index(size)] = -1
        return self.shaped("reshape", x, shape, shape=inferred)

    def permute(self, x: Symbol, axes: Sequence[int]) -> Symbol:
        axes = [axis % len(x.shape) for axis in axes]
        if axes == sorted(axes):
            return x
        return self.shaped("permute_dims", x, [x.shape[axis] for axis in axes], axes=axes)

    def broadcast(self, x: Symbol, shape: Sequence[int]) -> Symbol:
        if x.shape == tuple(shape):
            return x
        return self.shaped("broadcast_to", x, shape, shape=[*shape])

    def narrow(self, x: Symbol, axis: int, start: int, length: int) -> Symbol:
        if length == x.shape[axis]:
            return x
        shape = with_size(x.shape, axis, length)
        return self.shaped("narrow", x, shape, start=start, length=length, axis=axis)

    def concat(self, pieces: Sequence[Symbol], axis: int) -> Symbol:
        if len(pieces) == 1:
            return pieces[0]
        shape = with_size(pieces[0].shape, axis, sum(x.shape[axis] for x in pieces))
        return self.call("concat", [pieces], {"axis": axis}, (shape, pieces[0].dtype))[0]

    def stop_gradient(self, x: Symbol) -> Symbol:
        if not has_gradient(x.dtype) or self.op_of(x) == "full":
            return x
        return self.apply("stop_gradient", x)

    def op_of(self, x: Symbol) -> str | None:
        return self.producers[x].op if x in self.producers else None

    def nodes_for(self, outputs: Sequence[Symbol], given: Symbol | None = None) -> list[Node]:
        """The nodes that compute these tensors, in order."""
        found: set[Node] = set()
        pending = [*outputs]
        while pending:
            x = pending.pop()
            if x != given and (node := self.producers.get(x)) and node not in found:
                found.add(node)
                pending.extend(node.operands())
        return sorted(found, key=lambda node: node.outputs[0].number)


def with_size(shape: Sequence[int], axis: int, size: int) -> list[int]:
    changed = [*shape]
    changed[axis] = size
    return changed
