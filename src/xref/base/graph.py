"""A traced function as plain data: calls of catalogue operators, with a dtype on each result.

Tracers run beside their framework, so this needs only the standard library and NumPy.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from xref.base.arrays import Array, dtype_of
from xref.errors import XrefError

GRAPH_FORMAT = 1
PLUMBING = [
    "xref",
    "xref_adapters",
    "torch",
    "jax",
    "numpy",
    "scipy",
    "einops",
    "contextlib",
    "functools",
]


@dataclass(frozen=True)
class Symbol:
    """One tensor of a graph."""

    number: int
    shape: tuple[int, ...]
    dtype: str


# What stands at one position of a call: a tensor, a tensor list, or nothing.
Operand: TypeAlias = Symbol | tuple[Symbol, ...] | None


@dataclass(frozen=True, eq=False)
class Node:
    op: str  # the catalogue's own name
    inputs: tuple[Operand, ...]
    attrs: Mapping[str, Any]
    outputs: tuple[Symbol, ...]
    line: str = ""  # "file.py:12"

    @property
    def place(self) -> str:
        """As a sentence names it."""
        return f"{self.op} at {self.line}" if self.line else self.op

    def operands(self) -> Iterator[Symbol]:
        for operand in self.inputs:
            if operand is not None:
                yield from operand if isinstance(operand, tuple) else (operand,)

    def arguments(self, change: Callable[[Symbol], Any]) -> list[Any]:
        """The inputs in their nesting, each tensor changed."""
        return [
            [*map(change, x)] if isinstance(x, tuple) else None if x is None else change(x)
            for x in self.inputs
        ]


@dataclass(frozen=True, eq=False)
class Graph:
    """Its nodes come in an order in which they can be run."""

    name: str
    inputs: Mapping[str, Symbol]  # the arguments, and then the parameters and other constants
    nodes: tuple[Node, ...]
    outputs: tuple[Symbol, ...]
    is_from_a_file: bool = False  # so no tracer vouches for its tensors
    # Of its inputs' values, if the function read a value, and so may take other steps on others.
    digest: str = ""

    @cached_property
    def producers(self) -> Mapping[Symbol, Node]:
        return {output: node for node in self.nodes for output in node.outputs}

    def giving(self, *outputs: Symbol) -> Graph:
        """The part that these tensors need, with the same inputs."""
        needed, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(node.operands())
                nodes.append(node)
        return replace(self, nodes=tuple(reversed(nodes)), outputs=outputs)

    def to_json(self) -> dict[str, Any]:
        def typed(x: Symbol) -> dict[str, Any]:
            return {"id": x.number, "shape": list(x.shape), "dtype": x.dtype}

        nodes = [
            {
                "op": node.op,
                "inputs": node.arguments(lambda x: x.number),
                "attrs": dict(node.attrs),
                "outputs": [*map(typed, node.outputs)],
                "line": node.line,
            }
            for node in self.nodes
        ]
        return {
            "schema": GRAPH_FORMAT,
            "name": self.name,
            "inputs": [{"name": name, **typed(x)} for name, x in self.inputs.items()],
            "nodes": nodes,
            "outputs": [x.number for x in self.outputs],
            "digest": self.digest,
        }

    @classmethod
    def from_json(cls, written: Mapping[str, Any]) -> Graph:
        """Of a document that has the form of `to_json`'s."""
        symbols: dict[int, Symbol] = {}

        def defined(x: Mapping[str, Any]) -> Symbol:
            if x["id"] in symbols:
                raise XrefError(f"the graph defines tensor {x['id']} twice")
            symbols[x["id"]] = Symbol(x["id"], tuple(x["shape"]), x["dtype"])
            return symbols[x["id"]]

        def used(x: Any) -> Any:
            if isinstance(x, int) and x not in symbols:
                raise XrefError(f"the graph uses tensor {x} before it is defined")
            return tuple(map(used, x)) if isinstance(x, list) else symbols.get(x)

        inputs = {x["name"]: defined(x) for x in written["inputs"]}
        nodes = tuple(
            Node(n["op"], used(n["inputs"]), n["attrs"], (*map(defined, n["outputs"]),), n["line"])
            for n in written["nodes"]
        )
        outputs, digest = used(written["outputs"]), written.get("digest", "")
        return cls(written["name"], inputs, nodes, outputs, digest=digest)


class Guard(NamedTuple):
    """A tensor whose value Python read, so that the graph holds only where it has that value."""

    symbol: Symbol
    value: Array
    line: str


@dataclass(frozen=True)
class Recording:
    graph: Graph  # it may have nodes that no output needs
    arrays: Sequence[Array]  # of its inputs, as they were before the call
    arguments: int  # how many of those the caller passed
    guards: Sequence[Guard] = ()
    # The inputs that have a gradient: floating arguments, and a module's parameters.
    differentiable: Sequence[str] = ()


@dataclass
class Recorder:
    """What a tracer builds a graph with."""

    name: str
    _inputs: dict[str, Symbol] = field(default_factory=dict)
    _arrays: list[Array] = field(default_factory=list)
    _nodes: list[Node] = field(default_factory=list)
    _guards: list[Guard] = field(default_factory=list)
    _count: int = 0
    line: str | None = None  # of the nodes to come; by default the caller's

    @classmethod
    def continuing(cls, graph: Graph, arrays: Sequence[Array], after: Graph) -> Recorder:
        """Its new tensors are numbered after all of that graph's."""
        count = max(x.number for x in (*after.inputs.values(), *after.producers)) + 1
        return cls(graph.name, {**graph.inputs}, [*arrays], [*graph.nodes], [], count)

    def input(self, name: str, array: Array) -> Symbol:
        """The arguments must come first. A name that is taken gets a number."""
        unique = name if name not in self._inputs else f"{name}_{len(self._inputs)}"
        self._inputs[unique] = self._symbol(array.shape, dtype_of(array))
        self._arrays.append(array)
        return self._inputs[unique]

    def call(
        self,
        op: str,
        inputs: Sequence[Symbol | Sequence[Symbol] | None],
        attrs: Mapping[str, Any],
        *results: tuple[Sequence[int], str],
    ) -> tuple[Symbol, ...]:
        """`results` are the shape and dtype of each of the operator's outputs."""
        operands = tuple(tuple(x) if isinstance(x, Sequence) else x for x in inputs)
        outputs = tuple(self._symbol(*result) for result in results)
        line = users_line() if self.line is None else self.line
        self._nodes.append(Node(op, operands, dict(attrs), outputs, line))
        return outputs

    def cast(self, x: Symbol, dtype: str) -> Symbol:
        if x.dtype == dtype:
            return x
        return self.call("cast", [x], {"dtype": dtype}, (x.shape, dtype))[0]

    def reshape(self, x: Symbol, shape: Sequence[int]) -> Symbol:
        if x.shape == tuple(shape):
            return x
        return self.call("reshape", [x], {"shape": [*shape]}, (shape, x.dtype))[0]

    def full(self, number: float, dtype: str, shape: Sequence[int] = ()) -> Symbol:
        """A Python number. It is given unrounded, as a kernel may hold it in a wider register."""
        attrs = {"shape": [*shape], "fill_value": number + 0, "dtype": dtype}
        return self.call("full", [], attrs, (shape, dtype))[0]

    def guard(self, x: Symbol, value: Array) -> None:
        self._guards.append(Guard(x, value, self.line or users_line()))

    def refusal(self, step: str, why: str = "xref cannot follow it") -> XrefError:
        line = self.line or users_line()
        return XrefError(f"{line or self.name}: {step} in {self.name}: {why}")

    def finish(
        self, outputs: Sequence[Symbol], arguments: int, differentiable: Sequence[Symbol] = ()
    ) -> Recording:
        if not outputs:
            raise XrefError(f"{self.name} returns no tensor")
        graph = Graph(self.name, self._inputs, tuple(self._nodes), tuple(outputs))
        names = [name for name, x in self._inputs.items() if x in differentiable]
        return Recording(graph, self._arrays, arguments, self._guards, names)

    def _symbol(self, shape: Sequence[int], dtype: str) -> Symbol:
        self._count += 1
        return Symbol(self._count - 1, tuple(map(int, shape)), dtype)


@dataclass(frozen=True)
class Tracer:
    """How xref deals with the functions and tensors of one framework."""

    owns: Callable[[Any], bool]  # a tensor, or a callable such as a module
    # Of a function, its arguments and its keywords. It leaves them all as they were.
    trace: Callable[[Callable[..., Any], Sequence[Any], Mapping[str, Any]], Recording]
    # A copy on a device. It keeps the strides and the offset of a view, if the framework has those.
    to_tensor: Callable[[Array, str], Any]
    to_array: Callable[[Any], Array]
    # The function's own outputs, in the order of its graph's. This too leaves everything as it was.
    run: Callable[[Callable[..., Any], Sequence[Any], Mapping[str, Any]], list[Array]]
    # Of a function, its arguments, its keywords and a gradient for each floating output: its
    # outputs, and its gradients by its own autodiff in the order of `Recording.differentiable`.
    gradients: Callable[..., tuple[list[Any], list[Any]]] | None = None


def leaves(tree: Any) -> Iterator[Any]:
    """What nested tuples, lists and mappings hold, in order."""
    if isinstance(tree, tuple | list | Mapping):
        for item in tree.values() if isinstance(tree, Mapping) else tree:
            yield from leaves(item)
    else:
        yield tree


def users_line() -> str:
    """The innermost line on the stack that is neither xref's nor a framework's."""
    frame: Any = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in PLUMBING:
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else ""
