"""Rows that no table has: made from an operator's definition, or from a row of another size."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from xref.base import dtypes
from xref.spec.signature import REQUIRED
from xref.ttk.audit.definitions import Definition
from xref.ttk.context import each_tensor, tensors_in
from xref.ttk.row import Row, RowTensor

_SCALAR = re.compile(
    r"lr\w*|l[12]\w*|alpha|beta\d\w*|eps\w*|rho|momentum|learning_rate|\w*decay\w*|logbase|steps?"
    r"|scalars?|(mul\d|add\d|greater|minimum)_(x|y|sub\d?)|do_\w+"
)
_LIKE_THE_DATA = re.compile(r"d?[xy]\d?|grads?|\w+_grad|grad_\w+|\w+_?x|input|self")
# The shape of the data, and that of the other inputs.
_SHAPES = (((4, 8), (4, 8)), ((4, 8), (8,)), ((4, 8), (4,)), ((2, 4, 3, 5), (4,)), ((4, 4), (4, 4)))
_MOST_COLUMNS = 4
_LONG = 4000  # a half-precision sum stalls on half as many


def from_definition(name: str, file: Path, definition: Definition) -> Iterator[list[Row]]:
    """For each combination of dtypes, guesses at a valid row. A definition states no shapes."""
    attrs = {k: v for k, v in definition.attributes.items() if v is not REQUIRED}
    ports = [*definition.inputs.values(), *definition.outputs.values()]
    if not (definition.inputs and all(ports)):
        return
    columns = [[port[min(n, len(port) - 1)] for port in ports] for n in range(max(map(len, ports)))]
    distinct = {column[0]: column for column in reversed(columns) if {*column} <= {*dtypes.ALL}}
    usual = sorted(distinct, key=lambda dtype: dtype not in ("float16", "float32", "bfloat16"))
    for column in (distinct[dtype] for dtype in usual[:_MOST_COLUMNS]):
        count = len(definition.inputs)
        outputs = tuple(RowTensor((), dtype, shape_is_known=False) for dtype in column[count:])
        guesses = [
            tuple(
                _guessed(definition, port, dtype, shapes, with_optional)
                for port, dtype in zip(definition.inputs, column, strict=False)
            )
            for with_optional in dict.fromkeys((not definition.optional, True))
            for shapes in _SHAPES
        ]
        if isinstance(first := guesses[0][0], RowTensor):  # a gate halves the last axis
            guesses.append((replace(first, shape=(4, 4)), *guesses[0][1:]))
        yield [Row(file, 0, name, name, "kernel", inputs, outputs, attrs) for inputs in guesses]


def _guessed(
    definition: Definition, port: str, dtype: str, shapes: Any, with_optional: bool
) -> Any:
    if port in definition.optional and not with_optional:
        return None
    is_data = port == next(iter(definition.inputs)) or _LIKE_THE_DATA.fullmatch(port)
    shape = shapes[0 if is_data else 1]
    if dtype in dtypes.INTEGERS and re.search("ind|target|label", port):
        return RowTensor(shapes[0] if shapes == _SHAPES[-1] else shapes[0][:1], dtype, range=(0, 1))
    tensor = RowTensor((1,) if _SCALAR.fullmatch(port) else shape, dtype, range=(0.25, 1))
    return (tensor, tensor) if port in definition.lists else tensor


def scaled_down(row: Row, most: int) -> Iterator[Row]:
    """Guesses at the row with no tensor above `most` elements. Equal sizes stay equal."""
    tensors = [tensor for tensor in tensors_in(row.inputs) if tensor]
    leading = {size for tensor in tensors for size in tensor.shape[:1]}
    last = {size for tensor in tensors for size in tensor.shape[-1:]}
    every = {size for tensor in tensors for size in tensor.shape}
    for sizes in (leading - last, every - last, every):
        for cap in (128, 32, 8, 2):
            small = _resized(row, {size: cap for size in sizes if size > cap}.get)
            if small.elements <= most:
                yield small
                break


def lengthened(row: Row, most: int) -> Iterator[Row]:
    """The row with one size long and the others short, for each of its first input's sizes."""
    first = next(filter(None, tensors_in(row.inputs)), None)
    shape = first.shape if first else ()
    for long in dict.fromkeys(size for size in (*shape[:1], *shape[-1:]) if size > 1):
        sizes = {size: min(size, 2) for size in shape} | {long: _LONG}
        if (changed := _resized(row, sizes.get)).elements <= most:
            yield changed


def _resized(row: Row, new: Callable[[int, int], int]) -> Row:
    def resized(tensor: RowTensor) -> RowTensor:
        ends = tensor.range
        if ends and tensor.dtype in dtypes.INTEGERS and isinstance(high := ends[1], int):
            ends = (ends[0], min(new(high + 1, high + 1) - 1, new(high, high + 1) - 1))
        shape, logical = (
            tuple(new(size, size) for size in sizes)
            for sizes in (tensor.shape, tensor.ori_shape or ())
        )
        return replace(tensor, shape=shape, ori_shape=logical or None, range=ends, file=None)

    inputs, outputs = (each_tensor(side, resized) for side in (row.inputs, row.outputs))
    return replace(row, inputs=inputs, outputs=outputs)
