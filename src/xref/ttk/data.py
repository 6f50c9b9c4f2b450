"""A row's data: TTK's ranges as seeded inputs, and the call of a kernel golden on them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.errors import Unmapped, XrefError
from xref.files.tensors import read_tensor
from xref.records.case import Input
from xref.records.literals import Scalar, array_of, scalars_of
from xref.spec.draw import Draw
from xref.ttk.context import context_keywords, each_tensor
from xref.ttk.kernel import Kernel, Slot
from xref.ttk.row import Row, RowTensor

_USUAL_RANGE = (-2, 2)
_WITHHELD = ("!", "#", "@")
_LABELS = ("dynamic_shape", "is_contiguous")  # which many tables keep among the attributes
_INPUT_SUFFIX = "_in__"
_SYNONYMS = {"axis": ["axes"], "axes": ["axis"], "keep_dims": ["keepdims"]}


def input_for(tensor: RowTensor) -> Input:
    """The recipe for a tensor's values, by TTK's rules for a range."""
    shape, dtype = tensor.shape, tensor.dtype
    if dtype not in dtypes.ALL:
        raise Unmapped(f"the dtype {dtype} is outside xref's catalogue")
    if tensor.file:
        return _from_file(tensor, tensor.file)
    written = tensor.range or _USUAL_RANGE
    ends = [_USUAL_RANGE[n] if written[n] is None else written[n] for n in (0, 1)]
    listed = [_held(value, dtype) for value in (*ends, *written[2:]) if value is not None]
    specials = tuple({repr(value): value for value in listed}.values())
    if dtype == "bool" and min(ends) < 0 < max(ends):
        specials = (False, True)
    if len(specials) == 1:
        return Input(shape, dtype, fill=specials[0])
    low, high = sorted(_finite(end, dtype) for end in (specials if dtype == "bool" else listed[:2]))
    wide = dtype in dtypes.FLOATS and low < 0 < high
    wide = wide and max(-low, high) >= 0.99 * dtypes.format_of(dtype).largest
    return Input(
        shape, dtype, range=(low, high), specials=specials, spread="decades" if wide else None
    )


def _from_file(tensor: RowTensor, file: Path) -> Input:
    shape, dtype, offset = tensor.shape, tensor.dtype, tensor.offset
    plain = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    strides, stored = tensor.strides or plain, tensor.storage_shape
    if strides == plain and stored in (None, shape) and not offset:
        return Input(shape, dtype, file=file)
    array = read_tensor(file, shape if stored is None else stored, dtype)
    if stored is not None:
        steps = [stride * array.itemsize for stride in strides]
        memory = array.reshape(-1).view(np.uint8)
        try:
            array = np.ndarray(shape, array.dtype, memory, offset * array.itemsize, steps)
        except (ValueError, TypeError, OverflowError):
            raise XrefError(f"{file}: the view {list(shape)} does not fit its storage") from None
    return Input(shape, dtype, array=array)


def _held(value: Any, dtype: str) -> Scalar:
    """The value as far as the dtype can hold it. A fraction is cut off for an integer."""
    if dtype == "bool":
        return bool(value)
    if dtype not in dtypes.INEXACT:
        low, high = dtypes.integer_range(dtype)
        return 0 if value != value else int(min(max(value, low), high))
    form = dtypes.format_of(dtype)
    if form.has_room_for(value):
        return float(value)
    return 0.0 if value != value else float(min(max(value, form.lowest), form.largest))


def _finite(end: Any, dtype: str) -> Any:
    if dtype not in dtypes.INEXACT:
        return int(end)
    largest = dtypes.format_of(dtype).largest
    return 0.0 if math.isnan(end) else min(max(end, -largest), largest)


def filled_with(tensor: RowTensor, value: Any, name: str) -> Input:
    """A tensor whose values an attribute gives. They decide its shape where the two disagree."""
    nested = np.array(value, object)
    if not all(isinstance(item, int | float) for item in nested.flat):
        raise XrefError(f"the attribute {name} fills an input, and must hold only numbers")
    values = tuple(_held(item, tensor.dtype) for item in nested.flat)
    shape = tensor.shape if nested.ndim == 0 or nested.size == tensor.size else nested.shape
    if tensor.file:  # TTK lets no attribute overwrite it
        return input_for(replace(tensor, shape=shape))
    if nested.ndim == 0:
        return Input(shape, tensor.dtype, fill=values[0])
    return Input(shape, tensor.dtype, values=values)


def array_for(recipe: Input, number: int) -> Array:
    """The values of a row's `number`th tensor."""
    if recipe.file:
        return read_tensor(recipe.file, recipe.shape, recipe.dtype)
    if recipe.array is not None:
        return recipe.array
    if recipe.values is not None:
        return array_of(recipe.values, recipe.dtype).reshape(recipe.shape)
    if recipe.range is None:
        return np.full(recipe.shape, array_of([recipe.fill or 0], recipe.dtype)[0])
    draw = Draw(recipe.shape, recipe.dtype, {}, {}, (0, number))
    values = (draw.decades if recipe.spread else draw.uniform)(*recipe.range)
    return draw.sprinkled(values, array_of(recipe.specials or (), recipe.dtype))


def visible_attributes(row: Row) -> dict[str, Any]:
    return {name: value for name, value in row.attrs.items() if not name.startswith(_WITHHELD)}


def key_for(name: str, attrs: Mapping[str, Any]) -> str | None:
    """The attribute that stands for an input or an attribute of this name."""
    bare = name.removesuffix(_INPUT_SUFFIX)
    spellings = [bare, *_SYNONYMS.get(bare, [])]
    keys = (spelling + suffix for spelling in spellings for suffix in ("", _INPUT_SUFFIX))
    return next((key for key in keys if key in attrs), None)


def values_for(kernel: Kernel, attrs: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that a kernel knows, under its own names for them."""
    keys = {name: key_for(name, attrs) for name in kernel.defaults}
    return {name: attrs[key] for name, key in keys.items() if key}


def stray_attributes(kernel: Kernel, attrs: Mapping[str, Any]) -> list[str]:
    """The keys that mean nothing to the kernel. Raises `XrefError` for one that is misspelt."""
    keys = {
        name: key_for(name, attrs) for name in (*kernel.defaults, *(s.name for s in kernel.slots))
    }
    strays = [key for key in attrs if key not in keys.values() and key not in _LABELS]
    unset = [name for name in kernel.defaults if keys[name] is None]
    for key in strays:
        if meant := get_close_matches(key.strip().lower(), unset, n=1, cutoff=0.75):
            raise XrefError(f"unknown attribute {key!r:.60}; did you mean {meant[0]}?")
    return strays


def constant_in(
    tensor: RowTensor, slot: Slot, attrs: Mapping[str, Any], number: int
) -> list[Scalar]:
    """The values of an input that holds what the catalogue has as an attribute."""
    if tensor.dtype not in dtypes.ALL:
        raise Unmapped(f"the dtype {tensor.dtype} is outside xref's catalogue")
    if (key := key_for(slot.name, attrs)) is None:
        if tensor.size > 4096:
            raise XrefError(f"the input {slot.name} has {tensor.size} elements, and no attribute")
        return scalars_of(array_for(input_for(tensor), number))
    values = np.array(attrs[key], object).ravel().tolist()
    if tensor.file or slot.constant not in dtypes.INTEGERS:  # data, which the tensor rounds
        return scalars_of(array_for(filled_with(tensor, values, key), number))
    return list(values)


def row_call(row: Row, parameters: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
    """The inputs and keywords with which TTK calls a kernel golden on a row, for any operator.

    `parameters`, the golden's positional ones, name the inputs that attributes may fill.
    """
    attrs, numbers = visible_attributes(row), count()
    inputs: list[Any] = []
    for position, given in enumerate(row.inputs):
        key = key_for(parameters[position], attrs) if position < len(parameters) else None
        if isinstance(given, tuple):
            inputs.append([_drawn(tensor, next(numbers)) for tensor in given])
        elif key and attrs[key] is not None:
            tensor = given or RowTensor((), "int64")
            inputs.append(_drawn(tensor, next(numbers), key, attrs.pop(key)))
        else:
            attrs.pop(key or "", None)
            inputs.append(given and _drawn(given, next(numbers)))

    def at_least_1d(tensor: RowTensor) -> RowTensor:
        return replace(tensor, shape=tensor.shape or (1,))

    described = (each_tensor(side, at_least_1d) for side in (row.inputs, row.outputs))
    return inputs, {**context_keywords(row.name, *described), **attrs}


def _drawn(tensor: RowTensor, number: int, key: str = "", value: Any = None) -> Array:
    if tensor.dtype == "complex32":  # pairs of float16
        tensor = replace(tensor, dtype="float16", shape=(*(tensor.shape or (1,)), 2))
    recipe = input_for(tensor)
    return np.atleast_1d(array_for(filled_with(tensor, value, key) if key else recipe, number))
