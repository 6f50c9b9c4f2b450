"""Takes a model's nodes in turn, and holds only the values that are still to be read."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

import numpy as np
import onnx

from xref.base.limits import NODES
from xref.errors import XrefError
from xref.onnx.model import Model, in_order, name_of, names_read_by, nodes_in, subgraphs_of, type_of

NOT_REACHED = "a node before it gave no output"
_CONTROL = "it only runs the nodes inside it"


class Visitor(Protocol):
    def run(
        self, node: Any, values: Mapping[str, Any], constants: Sequence[str], used: set[str]
    ) -> list[Any]:
        """A value for each output, or None. `used` has the names that anything reads."""

    def leave(self, node: Any, reason: str) -> None: ...


@dataclass
class Walk:
    """It follows If and Loop itself, so that their nodes are run one by one too."""

    model: Model
    visitor: Visitor
    _plans: dict[int, tuple[Any, list[tuple[Any, list[str]]]]] = field(default_factory=dict)

    def through(self, graph: Any, given: Mapping[str, Any], outer: Mapping[str, Any]) -> list[Any]:
        """The graph's outputs. A constant stays a TensorProto until a node reads it."""
        own = {tensor.name: tensor for tensor in graph.initializer} | {**given}
        scope: ChainMap[str, Any] = ChainMap(own, outer)  # type: ignore[arg-type]
        plan, results = self._plan(graph), [output.name for output in graph.output]
        last = {name: place for place, (_, names) in enumerate(plan) for name in names}
        last |= dict.fromkeys(results, len(plan))
        used = {*last}
        for place, (node, names) in enumerate(plan):
            if absent := [name for name in names if name not in scope]:
                raise XrefError(f"the node {name_of(node)} reads {absent[0]}, which nothing gives")
            own.update(zip(node.output, self._outputs(node, names, scope, used), strict=False))
            for name in (*names, *node.output):
                if last.get(name, place) == place:
                    own.pop(name, None)
        return [self._value(scope.get(name)) for name in results]

    def _plan(self, graph: Any) -> list[tuple[Any, list[str]]]:
        """The graph is kept with it, so that no other gets its id."""
        if id(graph) not in self._plans:
            self._plans[id(graph)] = graph, [(x, names_read_by(x)) for x in in_order(graph)]
        return self._plans[id(graph)][1]

    def _value(self, held: Any) -> Any:
        return self.model.array(held) if isinstance(held, onnx.TensorProto) else held

    def _outputs(
        self, node: Any, names: Sequence[str], scope: Mapping[str, Any], used: set[str]
    ) -> Sequence[Any]:
        kind, nothing = type_of(node), [None] * len(node.output)
        if kind == "Constant":
            return [self._constant(node)]
        if any(scope[name] is None for name in names):
            self._leave([node, *_inside(node)], NOT_REACHED)
            return nothing
        if kind in ("If", "Loop"):
            self.visitor.leave(node, _CONTROL)
            inputs = [self._value(scope[name]) if name else None for name in node.input]
            follow = self._branch if kind == "If" else self._loop
            try:
                outputs = follow({x.name: x.g for x in node.attribute}, scope, *inputs)
            except XrefError:
                raise
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise XrefError(f"the node {name_of(node)} is malformed: {error!r:.200}") from None
            return [*outputs, *nothing]
        self._leave([*_inside(node)], f"it lies inside {kind}, which runs as a whole")
        constants = [name for name in names if isinstance(scope[name], onnx.TensorProto)]
        return self.visitor.run(node, {n: self._value(scope[n]) for n in names}, constants, used)

    def _constant(self, node: Any) -> Any:
        """To ONNX Runtime it is an initializer, and no node."""
        if len(node.attribute) != 1 or node.attribute[0].name == "sparse_value":
            raise XrefError(f"the constant {name_of(node)} is sparse, or has no one value")
        if node.attribute[0].name == "value":
            return node.attribute[0].t
        ((name, value),) = self.model.attributes(node).items()
        dtype = np.float32 if "float" in name else np.int64 if "int" in name else object
        return onnx.numpy_helper.from_array(np.array(value, dtype))

    def _leave(self, nodes: Sequence[Any], reason: str) -> None:
        for node in nodes:
            if type_of(node) != "Constant":
                self.visitor.leave(node, reason)

    def _branch(
        self, graphs: Mapping[str, Any], scope: Mapping[str, Any], condition: Any
    ) -> list[Any]:
        return self.through(graphs["then_branch" if condition.item() else "else_branch"], {}, scope)

    def _loop(
        self,
        graphs: Mapping[str, Any],
        scope: Mapping[str, Any],
        most: Any = None,
        condition: Any = None,
        *carried: Any,
    ) -> list[Any]:
        body = graphs["body"]
        names, goes_on = (
            [x.name for x in body.input],
            np.array(True) if condition is None else condition,
        )
        scans: list[list[Any]] = [[] for _ in body.output[1 + len(carried) :]]
        for turn in count() if most is None else range(most.item()):
            if not goes_on.item():
                break
            if turn == NODES.value:
                raise XrefError(f"a loop takes over {NODES.value} turns; see {NODES.variable}")
            given = dict(zip(names, [np.array(turn, np.int64), goes_on, *carried], strict=True))
            outputs = self.through(body, given, scope)
            if any(output is None for output in outputs):
                return []
            goes_on, carried = outputs[0], tuple(outputs[1 : 1 + len(carried)])
            for scan, output in zip(scans, outputs[1 + len(carried) :], strict=True):
                scan.append(output)
        declared = body.output[1 + len(carried) :]
        return [*carried, *map(_stacked, scans, declared)]


def _stacked(turns: Sequence[Any], declared: Any) -> Any:
    if turns:
        return np.stack(turns)
    form = declared.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(form.elem_type or onnx.TensorProto.FLOAT)
    return np.empty([0, *(size.dim_value for size in form.shape.dim)], dtype)


def _inside(node: Any) -> Iterator[Any]:
    for graph in subgraphs_of(node):
        yield from nodes_in(graph)
