"""A model's inputs: those that the user gives, and seeded ones that make sense to the model."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.limits import TENSOR_FILE, check_rank
from xref.errors import XrefError, unknown
from xref.files.damage import naming
from xref.files.narrowing import from_bit_patterns
from xref.files.tensors import from_bytes, is_opaque, stored_tensors
from xref.numerics.value import check_size
from xref.onnx.model import Model, nodes_in
from xref.records.literals import array_of, parse_scalar

# The first word that is in a size's name gives its default.
_DEFAULTS = {"batch": 1, "past": 0, "channel": 3, "height": 224, "width": 224}
_LENGTH = 32
_TOTAL = re.compile(r"total|past.*\+")
_KEEP_VALUES = ("Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze")
_KEEP_SHAPE = ("Cast", "DequantizeLinear", "Identity")
# For each node that looks indices up: the place of the indices, and that of their table.
_TABLES = {
    "Gather": {1: 0},
    "GatherBlockQuantized": {1: 0},
    "EmbedLayerNormalization": {0: 2, 1: 4, 8: 3},
}
_FEW = 4  # floats, which are then settings such as a speed, and not data


@dataclass(frozen=True)
class Inputs:
    arrays: Mapping[str, Array]
    seeded: Sequence[str]
    sizes: Mapping[str, int]  # of the dynamic axes
    defaulted: Sequence[str]  # those of them that nobody chose


@dataclass(frozen=True)
class _Declared:
    name: str
    dtype: str
    shape: Sequence[int | str] | None  # with the name of each dynamic size

    @classmethod
    def of(cls, proto: Any) -> "_Declared":
        form = proto.type.tensor_type
        known = form.elem_type in onnx.helper.get_all_tensor_dtypes()
        dtype = onnx.helper.tensor_dtype_to_np_dtype(form.elem_type).name if known else ""
        if dtype not in dtypes.ALL:
            raise XrefError(f"the model's input {proto.name} is not a tensor of numbers")
        sizes = [
            size.dim_value
            if size.HasField("dim_value") and size.dim_value >= 0
            else size.dim_param.strip("?") or f"{proto.name}:{axis}"
            for axis, size in enumerate(form.shape.dim)
        ]
        return cls(proto.name, dtype, sizes if form.HasField("shape") else None)

    def __str__(self) -> str:
        sizes = "" if self.shape is None else f"[{','.join(map(str, self.shape))}]"
        return f"{self.name} is {self.dtype}{sizes}"


def inputs_for(model: Model, written: Sequence[str], sizes: Mapping[str, int], seed: int) -> Inputs:
    """Each of `written` is a file, NAME=FILE or NAME=NUMBERS."""
    graph = model.proto.graph
    declared = {x.name: x for x in graph.input}
    constants = {tensor.name for tensor in graph.initializer}
    needed = [_Declared.of(x) for x in graph.input if x.name not in constants]
    dynamic = [*dict.fromkeys(n for x in needed for n in x.shape or () if isinstance(n, str))]
    for name in sizes.keys() - dynamic:
        raise (
            unknown("size", name, dynamic)
            if dynamic
            else XrefError("the model has no dynamic size")
        )
    arrays, known = {}, {**sizes}
    for name, array in (pair for text in written for pair in _read(text, declared, needed, model)):
        if name in arrays:
            raise XrefError(f"the input {name} is given twice")
        arrays[name] = _fitted(array, _Declared.of(declared[name]), known)
        pairs = zip(_Declared.of(declared[name]).shape or (), array.shape, strict=False)
        for size, length in pairs:
            if isinstance(size, str) and sizes.get(size, length) != length:
                raise XrefError(f"--dim sets {size} to {sizes[size]}, but it is {length} in {name}")
    defaulted = [name for name in dynamic if name not in known]
    for name in sorted(defaulted, key=lambda name: bool(_TOTAL.search(name.lower()))):
        known[name] = _default(name, known, needed)
    seeder = _Seeder(model, needed, known)
    seeded = [x for x in needed if x.name not in arrays]
    for x in seeded:
        arrays[x.name] = seeder.values(x, np.random.default_rng([seed, needed.index(x)]))
    return Inputs(arrays, [x.name for x in seeded], {n: known[n] for n in dynamic}, defaulted)


def _read(
    text: str, declared: Mapping[str, Any], needed: Sequence[_Declared], model: Model
) -> Iterator[tuple[str, Array]]:
    name, _, value = (
        ("", "", text) if Path(text).exists() or "=" not in text else text.partition("=")
    )
    if (name := name.strip()) and name not in declared:
        raise unknown("input", name, [x.name for x in needed])
    if name and not Path(value).exists() and not re.search(r"\.[a-df-z]|/", value, re.IGNORECASE):
        yield name, _typed_out(value, _Declared.of(declared[name]))
        return
    tensors = _tensors_in(Path(value), model)
    if name and name not in tensors and len(tensors) != 1:
        raise XrefError(f"{value}: {unknown('tensor', name, tensors)}")
    if name:
        yield name, tensors.get(name, next(iter(tensors.values())))
    elif len(tensors) == len(needed) == 1 and not tensors.keys() <= declared.keys():
        yield needed[0].name, next(iter(tensors.values()))
    elif strange := [key for key in tensors if key not in declared]:
        error = unknown("input", strange[0], [x.name for x in needed])
        raise XrefError(f"{value}: {error}" + "; write NAME=FILE" * (len(tensors) == 1))
    else:
        yield from tensors.items()


def _typed_out(text: str, declared: _Declared) -> Array:
    """One row of numbers."""
    numbers = [parse_scalar(word.strip()) for word in text.strip(" [],").split(",")]
    rank = 1 if declared.shape is None else len(declared.shape)
    shape = [1] * (rank - 1) + [-1] * bool(rank or len(numbers) > 1)
    return array_of(numbers, declared.dtype).reshape(shape)


def _tensors_in(path: Path, model: Model) -> Mapping[str, Array]:
    if path.suffix.lower() != ".pb":
        return stored_tensors(path)
    with naming(path):
        TENSOR_FILE.check(path.stat().st_size)
        data = path.read_bytes()
        try:
            tensor = onnx.load_tensor_from_string(data)
        except Exception:  # protobuf's own
            raise XrefError("not an ONNX tensor") from None
    return {tensor.name or path.stem: Model(path, model.proto).array(tensor)}


def _fitted(array: Array, declared: _Declared, sizes: dict[str, int]) -> Array:
    """In the model's dtype. Its dynamic sizes are added to `sizes`."""
    dtype = declared.dtype
    array = from_bytes(array, dtype) if is_opaque(array) else from_bit_patterns(array, dtype)
    given = f"{array.dtype.name}{[*array.shape]}".replace(" ", "")
    if array.dtype.name not in (dtypes.ALL if dtype in dtypes.COMPLEX else (*dtypes.REALS, "bool")):
        raise XrefError(f"the input {declared}, not {given}")
    with np.errstate(all="ignore"):
        typed = np.asarray(array.astype(dtype), order="C")
    if dtype not in dtypes.INEXACT and (typed != array).any():
        raise XrefError(f"the input {declared}, which cannot hold the values that are given")
    if declared.shape is not None and len(declared.shape) != array.ndim:
        raise XrefError(f"the input {declared}, not {given}")
    for size, length in zip(declared.shape or (), array.shape, strict=False):
        if isinstance(size, int) and size != length:
            raise XrefError(f"the input {declared}, not {given}")
        if isinstance(size, str):  # exporters give one name to sizes that differ, so any will do
            sizes.setdefault(size, length)
    return typed


def _past(sizes: Mapping[str, int]) -> int:
    """The tokens in a decoder's cache."""
    names = (name for name in sizes if "past" in name.lower() and not _TOTAL.search(name.lower()))
    return next(map(sizes.__getitem__, names), 0)


def _default(name: str, known: Mapping[str, int], needed: Sequence[_Declared]) -> int:
    if _TOTAL.search(name.lower()):  # a decoder's mask covers the past and the new tokens
        return _past(known) + known.get(
            "sequence_length", known.get("decoder_sequence_length", _LENGTH)
        )
    named = (size for word, size in _DEFAULTS.items() if word in name.lower())
    leads = any(x.shape and len(x.shape) > 1 and x.shape[0] == name for x in needed)
    return next(named, 1 if leads else _LENGTH)


@dataclass(frozen=True)
class _Seeder:
    model: Model
    needed: Sequence[_Declared]
    sizes: Mapping[str, int]

    def shape(self, x: _Declared) -> tuple[int, ...]:
        return tuple(self.sizes[n] if isinstance(n, str) else n for n in x.shape or ())

    def values(self, x: _Declared, random: np.random.Generator) -> Array:
        if x.shape is None:
            raise XrefError(f"the model does not state the shape of {x.name}; give it with --input")
        shape = self.shape(x)
        check_rank(len(shape))
        check_size(shape)
        return np.asarray(
            np.broadcast_to(self._numbers(x, shape, random), shape).astype(x.dtype), order="C"
        )

    def _numbers(self, x: _Declared, shape: tuple[int, ...], random: np.random.Generator) -> Any:
        name, length = x.name.lower(), shape[-1] if shape else 1
        if "mask" in name:  # with some padding, unless a cache would take that for tokens
            has_cache = any("past" in other.name.lower() for other in self.needed)
            return np.arange(length) < length - (0 if has_cache else length // 4) if shape else 1
        if x.dtype in dtypes.INEXACT:
            return (
                random.uniform(0.5, 1.5, shape)
                if math.prod(shape) <= _FEW
                else random.standard_normal(shape)
            )
        if x.dtype == "bool":
            return random.random(shape) < 0.5 if math.prod(shape) > 1 else False
        rows = self._rows_indexed_by(x.name)
        if "position" in name and shape:
            return (_past(self.sizes) + np.arange(length)) % (rows or math.inf)
        if rows:
            return random.integers(0, min(rows, dtypes.integer_range(x.dtype)[1] + 1), shape)
        if re.search(r"len(gth)?s?($|_)", name):
            longer = (
                self.shape(other) for other in self.needed if len(self.shape(other)) > len(shape)
            )
            return next((sizes[1] for sizes in longer if len(sizes) > 1), 1)
        if dtypes.bits_of(x.dtype) <= 8:  # an image, or quantised data
            return random.integers(*dtypes.integer_range(x.dtype), shape, endpoint=True)
        return random.integers(0, 2, shape) if math.prod(shape) > 1 else 1

    def _rows_indexed_by(self, name: str) -> int | None:
        """Those of the smallest constant table in which an input is looked up."""
        readers, shapes = self._graph
        rows, pending, seen = [], [name], set()
        while pending:
            seen.add(name := pending.pop())
            for node, place in readers[name]:
                if node.op_type in _KEEP_VALUES and not place:
                    pending += {*node.output} - seen
                table = _TABLES.get(node.op_type, {}).get(place, len(node.input))
                if table < len(node.input) and (shape := shapes.get(node.input[table])):
                    axis = next(
                        (x.i for x in node.attribute if x.name in ("axis", "gather_axis")), 0
                    )
                    rows.append(shape[axis % len(shape)])
        return min(filter(None, rows), default=None)

    @cached_property
    def _graph(self) -> tuple[Mapping[str, list[tuple[Any, int]]], Mapping[str, Sequence[int]]]:
        """The nodes that read each tensor, and the shape of each constant."""
        readers = defaultdict(list)
        shapes = {x.name: x.dims for x in self.model.proto.graph.initializer}
        for node in nodes_in(self.model.proto.graph):
            for place, name in enumerate(node.input):
                readers[name].append((node, place))
            for output in node.output[:1]:
                if node.op_type == "Constant":
                    shapes[output] = next((x.t.dims for x in node.attribute), ())
                elif node.op_type in _KEEP_SHAPE:
                    shapes[output] = next((shapes.get(x, ()) for x in node.input), ())
        return readers, shapes
