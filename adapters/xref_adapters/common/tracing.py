"""What tracers share: the steps that any framework's functions come down to, as nodes."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, signature
from math import prod
from typing import Any, TypeAlias

import numpy as np

from xref.base.graph import Recorder, Symbol

Number: TypeAlias = bool | int | float | complex

_SCALAR_FORMS = {
    "add": "value",
    "subtract": "value",
    "multiply": "value",
    "divide": "value",
    "pow": "exponent",
}
_ON_BOOL = {
    "add": "logical_or",
    "maximum": "logical_or",
    "fmax": "logical_or",
    "multiply": "logical_and",
    "minimum": "logical_and",
    "fmin": "logical_and",
    "max": "any",
    "min": "all",
}


class Unsupported(Exception):
    """A call that its rule does not cover. It says how, as in "with order='F'"."""


def is_floating(dtype: str) -> bool:
    return "float" in dtype


def is_inexact(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def map_leaves(change: Callable[[Any], Any], tree: Any) -> Any:
    """The same nesting with each leaf changed. A container with no change is not copied."""
    if not isinstance(tree, tuple | list | Mapping):
        return change(tree)
    old = list(tree.values() if isinstance(tree, Mapping) else tree)
    new = [map_leaves(change, item) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return tree
    if isinstance(tree, Mapping):
        return dict(zip(tree, new, strict=True))
    return getattr(type(tree), "_make", type(tree))(new)


def map_arguments(
    change: Callable[[str, Any], Any],
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments with each leaf changed, in order, given the name of its parameter."""
    try:
        parameters = signature(function).parameters.values()
    except (TypeError, ValueError):
        parameters = {}.values()
    names = [p.name for p in parameters if p.kind <= Parameter.VAR_POSITIONAL] or ["x"]
    names += names[-1:] * len(args)

    def changed(name: str, value: Any) -> Any:
        return map_leaves(lambda leaf: change(name, leaf), value)

    positional = [*map(changed, names, args)]
    return positional, {name: changed(name, value) for name, value in kwargs.items()}


def name_of(function: Callable[..., Any]) -> str:
    function = getattr(function, "func", function)  # of a partial
    return getattr(function, "__name__", type(function).__name__)


class Builder(Recorder):
    """A recorder that works out the shapes of common steps."""

    def op(
        self, op: str, inputs: Sequence[Any], shape: Sequence[int], dtype: str, /, **attrs: Any
    ) -> Symbol:
        op = _ON_BOOL.get(op, op) if dtype == "bool" else op
        return self.call(op, inputs, attrs, (shape, dtype))[0]

    def tensor(self, x: Symbol | Number, dtype: str, shape: Sequence[int] = ()) -> Symbol:
        """A tensor cast to the dtype, or a number spread over the shape."""
        if isinstance(x, Symbol):
            return self.cast(x, dtype)
        if isinstance(x, complex) and dtype.startswith("complex"):
            part = "float32" if dtype == "complex64" else "float64"
            parts = [self.full(number, part, shape) for number in (x.real, x.imag)]
            return self.op("complex", parts, shape, dtype)
        return self.full(_as_held(x.real, dtype), dtype, shape)

    def elementwise(
        self, op: str, operands: Sequence[Symbol | Number], dtype: str, result: str | None = None
    ) -> Symbol:
        """The operands are cast to `dtype`, which is the result's too unless that is given."""
        if op in ("add", "multiply") and not isinstance(operands[0], Symbol):
            operands = operands[::-1]
        x, y = operands[0], operands[-1]
        has_number = isinstance(x, Symbol) and isinstance(y, int | float)
        if op in _SCALAR_FORMS and is_floating(dtype) and has_number:
            x = self.tensor(x, dtype)
            attrs = {_SCALAR_FORMS[op]: float(y)}  # type: ignore[arg-type]
            return self.op(f"{op}_scalar", [x], x.shape, dtype, **attrs)
        inputs = [self.tensor(x, dtype) for x in operands]
        return self.op(op, inputs, _broadcast_shape(inputs), result or dtype)

    def where(self, mask: Symbol, x: Symbol | Number, y: Symbol | Number, dtype: str) -> Symbol:
        inputs = [self.cast(mask, "bool"), self.tensor(x, dtype), self.tensor(y, dtype)]
        return self.op("where", inputs, _broadcast_shape(inputs), dtype)

    def arange(self, size: int, dtype: str = "int64") -> Symbol:
        return self.op("arange", [], [size], dtype, start=0, stop=size, dtype=dtype)

    def broadcast(self, x: Symbol, shape: Sequence[int]) -> Symbol:
        if prod(x.shape) == prod(shape):
            return self.reshape(x, shape)
        if len(x.shape) > len(shape):  # an assignment drops leading axes of size 1
            x = self.reshape(x, x.shape[len(x.shape) - len(shape) :])
        return self.op("broadcast_to", [x], shape, x.dtype, shape=[*shape])

    def flatten(self, x: Symbol) -> Symbol:
        if len(x.shape) == 1:
            return x
        return self.op("reshape", [x], [prod(x.shape)], x.dtype, shape=[-1])

    def permute(self, x: Symbol, axes: Sequence[int]) -> Symbol:
        axes = [int(axis) % len(x.shape) for axis in axes]
        if axes == sorted(axes):
            return x
        return self.op("permute_dims", [x], [x.shape[n] for n in axes], x.dtype, axes=axes)

    def narrow(self, x: Symbol, axis: int, start: int, length: int) -> Symbol:
        if length == x.shape[axis]:
            return x
        shape = _resized(x.shape, axis, length)
        return self.op("narrow", [x], shape, x.dtype, axis=axis, start=start, length=length)

    def sliced(self, x: Symbol, axis: int, piece: slice) -> Symbol:
        kept = range(x.shape[axis])[piece]
        if len(kept) < 2 or kept.step == 1:
            return self.narrow(x, axis, kept[0] if kept else 0, len(kept))
        if kept.step < 0:
            last = x.shape[axis] - 1
            x = self.op("flip", [x], x.shape, x.dtype, axis=axis)
            return self.sliced(x, axis, slice(last - kept[0], last - kept[-1] + 1, -kept.step))
        attrs = {
            "begin": [*[0] * axis, kept.start],
            "end": [*x.shape[:axis], kept[-1] + 1],
            "strides": [*[1] * axis, kept.step],
        }
        return self.op("strided_slice", [x], _resized(x.shape, axis, len(kept)), x.dtype, **attrs)

    def concat(self, tensors: Sequence[Symbol], axis: int) -> Symbol:
        first = tensors[0]
        if len(tensors) == 1:
            return first
        axis %= len(first.shape)
        shape = _resized(first.shape, axis, sum(x.shape[axis] for x in tensors))
        return self.op("concat", [tensors], shape, first.dtype, axis=axis)

    def take(self, x: Symbol, index: Symbol, axis: int = 0) -> Symbol:
        shape = (*x.shape[:axis], *index.shape, *x.shape[axis + 1 :])
        return self.op("take", [x, self._index(index)], shape, x.dtype, axis=axis)

    def nonzero(self, x: Symbol, count: int) -> tuple[Symbol, ...]:
        return self.call("nonzero", [x], {}, *[([count], "int64")] * len(x.shape))

    def subscript(self, x: Symbol, key: Sequence[Any]) -> Symbol:
        """x[key] as in NumPy. The key holds integers, slices, None, ... and integer tensors."""
        advanced = [n for n, item in enumerate(key) if isinstance(item, int | Symbol)]
        are_adjacent = not advanced or advanced[-1] - advanced[0] < len(advanced)
        spare = len(x.shape) - sum(item is not None and item is not ... for item in key)
        key = key if any(item is ... for item in key) else [*key, ...]
        items = [one for item in key for one in ([slice(None)] * spare if item is ... else [item])]

        shape: list[int] = []
        indices: dict[int, Symbol] = {}
        axes = iter(range(len(x.shape)))
        for item in items:
            if item is None:
                shape.append(1)
                continue
            axis = next(axes)
            if isinstance(item, int):
                x = self.narrow(x, axis, item % x.shape[axis], 1)
                continue
            if isinstance(item, slice):
                x = self.sliced(x, axis, item)
            else:
                indices[len(shape)] = item
            shape.append(x.shape[axis])
        x = self.reshape(x, shape)
        return self._gathered(x, indices, min(indices) if are_adjacent else 0) if indices else x

    def _gathered(self, x: Symbol, indices: Mapping[int, Symbol], position: int) -> Symbol:
        """The axes of the broadcast indices come at `position`."""
        if list(indices) == [position]:
            return self.take(x, indices[position], position)
        x = self.permute(x, [*indices, *(n for n in range(len(x.shape)) if n not in indices)])
        tensors = [*map(self._index, indices.values())]
        block = _broadcast_shape(tensors)
        x = self.op("index", [x, tensors], (*block, *x.shape[len(indices) :]), x.dtype)
        rest = range(len(block), len(x.shape))
        return self.permute(x, [*rest[:position], *range(len(block)), *rest[position:]])

    def _index(self, x: Symbol) -> Symbol:
        return x if x.dtype in ("int32", "int64") else self.cast(x, "int64")

    def scatter(self, x: Symbol, places: Symbol, values: Symbol, reduce: str | None) -> Symbol:
        """The values written to these places of the flattened x, or reduced into them."""
        flat, values = self.flatten(x), self.broadcast(values, places.shape)
        if reduce in (None, "sum"):
            inputs: list[Any] = [flat, [places], values]
            flat = self.op("index_put", inputs, flat.shape, x.dtype, accumulate=reduce == "sum")
        else:
            inputs = [flat, self.flatten(places), self.flatten(values)]
            flat = self.op("scatter_reduce", inputs, flat.shape, x.dtype, reduce=reduce)
        return self.reshape(flat, x.shape)

    def pad(self, x: Symbol, widths: Sequence[Sequence[int]], value: Symbol | Number) -> Symbol:
        """By so many elements before and after each axis. A negative width cuts them off."""
        added = [[max(int(width), 0) for width in pair] for pair in widths]
        shape = [size + sum(pair) for size, pair in zip(x.shape, added, strict=True)]
        if isinstance(value, int | float) and any(map(any, added)):
            number = _as_held(value, x.dtype)
            x = self.op("constant_pad", [x], shape, x.dtype, paddings=added, value=number)
        for axis, (before, after) in enumerate(widths):
            if x.shape[axis] < shape[axis]:
                filler = self.tensor(value, x.dtype)
                ends = [self.broadcast(filler, _resized(x.shape, axis, n)) for n in added[axis]]
                x = self.concat([ends[0], x, ends[1]], axis)
            x = self.sliced(x, axis, slice(max(-before, 0), shape[axis] + min(after, 0)))
        return x


def _as_held(number: float, dtype: str) -> float:
    """An integer dtype converts it, and a floating one leaves it unrounded."""
    return float(number) if is_inexact(dtype) else int(np.asarray(number).astype(dtype))


def _resized(shape: Sequence[int], axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _broadcast_shape(tensors: Sequence[Symbol]) -> tuple[int, ...]:
    shapes = {x.shape for x in tensors}
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
