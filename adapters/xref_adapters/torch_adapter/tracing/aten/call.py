"""One call of an ATen operator, and the common ways to say it in the catalogue's terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeAlias

import torch

from xref.base.graph import Symbol
from xref_adapters.common.tracing import (
    is_inexact,
)
from xref_adapters.torch_adapter.tracing.builder import TrackingBuilder
from xref_adapters.torch_adapter.tracing.tensors import dtype_name


@dataclass
class Call:
    graph: TrackingBuilder
    read: Callable[[Any], Symbol]
    arguments: Mapping[str, Any]  # by the schema's names, with its defaults
    results: Sequence[Any]  # PyTorch's own, for their shapes and dtypes
    updates: dict[str, Symbol] = field(default_factory=dict)  # of arguments that it writes to

    def __getitem__(self, name: str) -> Any:
        """An argument with symbols for its tensors, or None if this overload lacks it."""
        return self._read(self.arguments.get(name))

    def _read(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [*map(self._read, value)]
        return self.read(value) if isinstance(value, torch.Tensor) else value

    @property
    def x(self) -> Symbol:
        """The first argument, whatever its name."""
        return self.read(next(iter(self.arguments.values())))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.results[0].shape)

    @property
    def dtype(self) -> str:
        return dtype_name(self.results[0].dtype)

    def operand(self, value: Any, dtype: str | None = None) -> Any:
        """A tensor, a list of them or a Python number, in a dtype: by default the result's."""
        dtype = dtype or self.dtype
        if isinstance(value, list):
            return [self.operand(item, dtype) for item in value]
        return None if value is None else self.graph.tensor(value, dtype)

    def node(self, op: str, inputs: Sequence[Any], dtype: str = "", /, **attrs: Any) -> Symbol:
        """A node with the result's shape. An attribute of None is left to its default."""
        return self.graph.op(op, inputs, self.shape, dtype or self.dtype, **_given(attrs))

    def nodes(self, op: str, inputs: Sequence[Any], /, **attrs: Any) -> tuple[Symbol, ...]:
        """A node with all the results' shapes and dtypes."""
        results = [(result.shape, dtype_name(result.dtype)) for result in self.results]
        return self.graph.call(op, inputs, _given(attrs), *results)

    def promoted(self, names: str) -> tuple[list[Any], str]:
        """These tensors in the widest of their floating dtypes and the result's, and that dtype.

        Integers beside floats are indices or masks, and stay as they are.
        """
        inputs = [self[name] for name in names.split()]
        floats = {x.dtype for x in inputs if isinstance(x, Symbol) and is_inexact(x.dtype)}
        dtype = widest(self.dtype, *floats)
        return [
            self.operand(x, dtype) if isinstance(x, Symbol) and x.dtype in floats else x
            for x in inputs
        ], dtype

    def attrs(self, names: str) -> dict[str, Any]:
        """Of "axis=dim eps": the catalogue's name, and the schema's where that differs."""
        pairs = (name.partition("=") for name in names.split())
        return {ours: self[theirs or ours] for ours, _, theirs in pairs}


# It gives a symbol for each result, or None for one that the catalogue lacks. They are then cast to
# the results' dtypes. It gives NotImplemented for a call that is better decomposed.
Rule: TypeAlias = Callable[[Call], Any]
# The key is an operator's name, or "name.overload".
Rules: TypeAlias = dict[str, Rule]


def direct(op: str, tensors: str = "self", attrs: str = "", **fixed: Any) -> Rule:
    """The rule for an operator that the catalogue has too. See `Call.attrs`."""

    def rule(call: Call) -> Any:
        inputs, dtype = call.promoted(tensors)
        return call.node(op, inputs, dtype, **call.attrs(attrs), **fixed)

    return rule


def unpromoted(op: str, tensors: str = "self", attrs: str = "", **fixed: Any) -> Rule:
    """As `direct`, where there are several results or their dtype is not the inputs'."""
    return lambda call: call.nodes(
        op, [call[name] for name in tensors.split()], **call.attrs(attrs), **fixed
    )


def in_result_dtype(op: str, operands: str = "self", attrs: str = "", **fixed: Any) -> Rule:
    """As `direct`, where all operands are cast to the result's dtype, and may be numbers."""

    def rule(call: Call) -> Any:
        given = [call[name] for name in operands.split()]
        if "complex" not in call.dtype and any("complex" in getattr(x, "dtype", "") for x in given):
            return NotImplemented
        return call.node(op, call.operand(given), **call.attrs(attrs), **fixed)

    return rule


def each(names: str, rule: Rule) -> Rules:
    return dict.fromkeys(names.split(), rule)


def renamed(names: str, make: Callable[[str], Rule]) -> Rules:
    """Of "abs neg=negative": ATen's name, and the catalogue's where that differs."""
    pairs = (name.partition("=") for name in names.split())
    return {theirs: make(ours or theirs.removeprefix("special_")) for theirs, _, ours in pairs}


def widest(*dtypes: str) -> str:
    return dtype_name(reduce(torch.promote_types, {getattr(torch, dtype) for dtype in dtypes}))


def held(number: float, dtype: str) -> float:
    """A Python number as PyTorch takes it beside a dtype. Floats stay unrounded."""
    if dtype == "bool":
        return int(bool(number))
    if "int" in dtype:
        limits = torch.iinfo(getattr(torch, dtype))
        return int((int(number) - limits.min) % 2**limits.bits + limits.min)
    return number + 0


def _given(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attrs.items() if value is not None}
