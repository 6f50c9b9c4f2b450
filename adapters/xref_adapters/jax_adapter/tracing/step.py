"""One equation of a jaxpr, as the rule that turns it into nodes sees it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from xref.base.graph import Symbol
from xref_adapters.common.tracing import Builder, Number

# It takes a JaxStep, the equation's operands and its parameters.
Rule: TypeAlias = Callable[..., Symbol | Number | Sequence[Symbol]]


@dataclass(eq=False)
class Atom:
    """A tensor of the graph, or an unrounded number that fills a shape."""

    operand: Symbol | Number
    aval: Any
    concrete: Any = None  # JAX's own result, which is computed only for a predicate
    source: Computation | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.aval.shape)

    @property
    def dtype(self) -> str:
        return str(self.aval.dtype.name)

    @property
    def is_number(self) -> bool:
        return not isinstance(self.operand, Symbol)

    def tensor(self, graph: Builder) -> Symbol:
        return graph.tensor(self.operand, self.dtype, self.shape)

    def evaluated(self) -> Any:
        pending = [self]
        while pending:  # not recursive, as an unrolled loop is deep
            x = pending[-1]
            if x.concrete is None and x.is_number:
                x.concrete = np.full(x.shape, x.operand, x.aval.dtype)
            if x.concrete is not None or x.source is None:
                pending.pop()
            elif unknown := [one for one in x.source.inputs if one.concrete is None]:
                pending += unknown
            else:
                x.concrete = x.source.compute(*(one.concrete for one in x.source.inputs))
        return self.concrete


@dataclass(frozen=True)
class Computation:
    compute: Callable[..., Any]
    inputs: Sequence[Atom]


class JaxStep:
    def __init__(self, graph: Builder, avals: Sequence[Any]) -> None:
        self.graph = graph
        self.results = [(tuple(aval.shape), aval.dtype.name) for aval in avals]
        self.shape, self.dtype = self.results[0]

    def tensor(self, x: Atom) -> Symbol:
        return x.tensor(self.graph)

    def emit(self, op: str, /, *inputs: Atom | Symbol | None, **attrs: Any) -> Symbol:
        tensors = [self.tensor(x) if isinstance(x, Atom) else x for x in inputs]
        return self.graph.op(op, tensors, self.shape, self.dtype, **attrs)


def whole(numbers: Iterable[Any]) -> list[int]:
    """JAX's parameters may hold NumPy's integers, which JSON cannot."""
    return [*map(int, numbers)]
