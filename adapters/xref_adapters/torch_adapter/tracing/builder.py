"""A builder that remembers where each tensor came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xref.base.graph import Node, Symbol
from xref_adapters.common.tracing import (
    Builder,
    is_inexact,
)

# They change no value. The first gives a leaf a symbol of its own.
MARKS = ("asarray", "stop_gradient")
# The first axis of their first output has a size that depends on the data.
SIZED_BY_DATA = (
    "argwhere",
    "nonzero",
    "masked_select",
    "bincount",
    "unique_all",
    "unique_consecutive",
)


@dataclass
class TrackingBuilder(Builder):
    producers: dict[Symbol, Node] = field(default_factory=dict)
    # What a tensor held before and after a write that autograd does not see. The gradient for the
    # new elements goes to the old ones, which no node can say.
    hidden_writes: list[tuple[Symbol, Symbol]] = field(default_factory=list)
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
        return self.op(op, inputs, shape, inputs[-1].dtype, **attrs)

    def reshape(self, x: Symbol, shape: Sequence[int]) -> Symbol:
        size = self._data_sizes.get(x)
        if not size or size not in shape or 0 in shape or x.shape == tuple(shape):
            return super().reshape(x, shape)
        inferred = [*shape]
        inferred[inferred.index(size)] = -1
        return self.op("reshape", [x], shape, x.dtype, shape=inferred)

    def stop_gradient(self, x: Symbol) -> Symbol:
        if not is_inexact(x.dtype) or self.op_of(x) == "full":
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

    def varying(self, outputs: Sequence[Symbol], inputs: Sequence[Symbol]) -> set[Symbol]:
        """The inputs, and the tensors on the way to the outputs that have a gradient for them."""
        found = set(inputs)
        for node in self.nodes_for(outputs):
            if node.op != "stop_gradient" and not found.isdisjoint(node.operands()):
                found.update(x for x in node.outputs if is_inexact(x.dtype))
        return found

    def hides_a_gradient(self, outputs: Sequence[Symbol], inputs: Sequence[Symbol]) -> bool:
        if not self.hidden_writes:
            return False
        needed = {x for node in self.nodes_for(outputs) for x in node.outputs}
        overwritten = [old for old, new in self.hidden_writes if new in needed]
        return not self.varying(overwritten, inputs).isdisjoint(overwritten)


def with_size(shape: Sequence[int], axis: int, size: int) -> list[int]:
    changed = [*shape]
    changed[axis] = size
    return changed
