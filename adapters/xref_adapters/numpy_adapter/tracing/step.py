"""One NumPy call, as the rule that turns it into nodes sees it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from xref.base.arrays import dtype_of
from xref.base.graph import Symbol, leaves
from xref_adapters.common.tracing import Number, Unsupported, map_leaves
from xref_adapters.numpy_adapter.tracing.stand_in import is_traced, real

if TYPE_CHECKING:
    from xref_adapters.numpy_adapter.tracing.trace import NumpyTrace

# It takes a NumpyStep and then the call's arguments. An argument that it lacks is refused.
Rule: TypeAlias = Callable[..., Symbol | Sequence[Symbol]]


class Partition(NamedTuple):
    """What np.partition or np.argpartition was called with."""

    x: Symbol
    axis: int
    kth: int
    gives_indices: bool


class NumpyStep:
    def __init__(self, trace: NumpyTrace, results: Sequence[Any]) -> None:
        """The results are NumPy's own, and give the shapes and dtypes."""
        self.trace, self.graph, self.results = trace, trace.graph, results
        self.shape, self.dtype = results[0].shape, dtype_of(results[0])
        self.followed: set[int] = set()  # the ids of the stand-ins that became operands
        self.prototype: Any = None  # an argument that gave only its shape and dtype
        self.has_open_size = False

    def operand(self, x: Any) -> Symbol | Number:
        if is_traced(x):
            self.followed.add(id(x))
            return x.symbol  # type: ignore[no-any-return]
        if isinstance(x, list | tuple) and any(map(is_traced, leaves(x))):
            dtype = dtype_of(np.asarray(real(x)))
            rows = [self.tensor(item, dtype) for item in x]
            return self.graph.concat([self.graph.reshape(row, (1, *row.shape)) for row in rows], 0)
        x = real(x)
        if isinstance(x, np.generic):
            x = x.item()
        if isinstance(x, Number):
            return x
        return self.trace.constant(np.asanyarray(x)).symbol

    def tensor(self, x: Any, dtype: str | None = None) -> Symbol:
        return self.graph.tensor(self.operand(x), dtype or dtype_of(np.asarray(real(x))))

    def cast(self, x: Any) -> Symbol:
        """In the dtype of the result."""
        return self.tensor(x, self.dtype)

    def index(self, x: Any) -> Symbol:
        return self.tensor(x, "int64")

    def emit(self, op: str, /, *inputs: Any, **attrs: Any) -> Symbol:
        return self.graph.op(op, inputs, self.shape, self.dtype, **plain(attrs))

    def emit_all(self, op: str, /, *inputs: Any, **attrs: Any) -> tuple[Symbol, ...]:
        results = [(x.shape, dtype_of(x)) for x in self.results]
        return self.graph.call(op, inputs, plain(attrs), *results)

    def open_size(self, *sources: Any) -> None:
        """The result's shape depends on the values of these."""
        for x in filter(is_traced, sources):
            if not x.storage.is_constant:
                self.has_open_size = True


def plain(tree: Any) -> Any:
    """As JSON holds it."""
    if isinstance(tree, dict):
        return {name: plain(value) for name, value in tree.items()}
    if isinstance(tree, tuple | list | range):
        return [*map(plain, tree)]
    return map_leaves(lambda x: x.tolist() if isinstance(x, np.ndarray | np.generic) else x, tree)


def only(name: str, value: Any, *supported: Any) -> None:
    if not any(value is x or (isinstance(value, str | int) and value == x) for x in supported):
        raise Unsupported(f"with {name}={value!r}" if np.ndim(real(value)) == 0 else f"with {name}")


def each(rule: Rule, names: str) -> dict[str, Rule]:
    """A name may be followed by the operator's, as in "amax=max"."""
    pairs = (name.partition("=") for name in names.split())
    return {name: partial(rule, op or name) for name, _, op in pairs}
