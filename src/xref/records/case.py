"""A case: an operator, its attributes, and a recipe for each input."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.graph import Graph
from xref.base.limits import check_rank
from xref.base.validation import validated
from xref.errors import XrefError, unknown
from xref.records.graph import read_graph
from xref.records.literals import Scalar, array_of, parse_scalar, scalars_of, spell
from xref.records.nibbles import Nibbles
from xref.records.out_dtype import OutDtype, parse_out_dtype
from xref.records.shapes import parse_shape

CASE_FORMAT = 1
MOST_VALUES_SHOWN = 64
_S = TypeVar("_S", bound=msgspec.Struct)


@dataclass(frozen=True)
class Input:
    """One tensor. An empty `dtype` is for the operator to choose."""

    shape: tuple[int, ...]
    dtype: str = ""
    values: tuple[Scalar, ...] | None = None
    fill: Scalar | None = None
    range: tuple[float, float] | None = None
    specials: tuple[Scalar, ...] | None = None  # written over a quarter of a range's values
    spread: str | None = None  # "decades": a range's values come in every magnitude
    file: Path | None = None
    key: str | None = None  # which of the file's tensors
    nibbles: Nibbles | None = field(default=None, kw_only=True)  # if the file packs 4-bit codes
    permute: tuple[int, ...] | None = None
    flip: tuple[int, ...] | None = None
    array: Array | None = field(default=None, compare=False)  # handed over by a Python caller

    def __post_init__(self) -> None:
        rank, shown = len(self.shape), list(self.shape)
        if any(size < 0 for size in self.shape):
            raise XrefError(f"shape {shown} has a negative size")
        check_rank(rank)
        if len(given := self._data_fields()) > 1:
            raise XrefError(f"an input takes one of {' and '.join(given)}, not both")
        if self.values is not None and len(self.values) != self.size:
            raise XrefError(f"shape {shown} needs {self.size} values, not {len(self.values)}")
        if self.range and not -math.inf < self.range[0] <= self.range[1] < math.inf:
            raise XrefError(f"range {list(self.range)} must be finite, with the low end first")
        if (self.specials is not None or self.spread is not None) and not self.range:
            raise XrefError("specials and spread go with a range")
        if self.key is not None and self.file is None:
            raise XrefError("key goes with a file")
        if self.nibbles and self.file is None:
            raise XrefError("nibbles goes with a file")
        if self.spread not in (None, "decades"):
            raise unknown("spread", str(self.spread), ["decades"])
        if self.permute is not None and sorted(self.permute) != list(range(rank)):
            raise XrefError(f"permute {list(self.permute)} is not an order of {rank} axes")
        if self.flip and len({a % rank for a in self.flip if -rank <= a < rank}) != len(self.flip):
            raise XrefError(f"flip {list(self.flip)} does not name distinct axes of rank {rank}")

    def _data_fields(self) -> list[str]:
        names = ("values", "fill", "range", "file", "array")
        return [name for name in names if getattr(self, name) is not None]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_seeded(self) -> bool:
        return not self._data_fields()

    @property
    def literals(self) -> tuple[Scalar, ...]:
        """The values that are written out."""
        return self.values or self.specials or (() if self.fill is None else (self.fill,))

    @property
    def view_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.permute) if self.permute else self.shape

    def to_json(self) -> dict[str, Any]:
        written = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "array"}
        written["file"] = self.file and str(self.file)
        if self.array is not None and self.size <= MOST_VALUES_SHOWN:
            written["values"] = scalars_of(self.array)
        return {name: spell(value) for name, value in written.items() if value is not None}


# What stands at one position of a call: a tensor, a tensor list, or nothing.
Argument: TypeAlias = Input | tuple[Input, ...] | None


@dataclass(frozen=True)
class Case:
    op: str
    inputs: tuple[Argument, ...]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    name: str | None = None
    graph: Graph | None = None  # of the function that `op` names, if it is not the catalogue's
    out_dtype: OutDtype = None

    def tensors(self) -> Iterator[Input]:
        for argument in self.inputs:
            if argument is not None:
                yield from argument if isinstance(argument, tuple) else (argument,)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "op": self.op,
            "seed": self.seed,
            "attrs": spell(dict(self.attrs)),
            "inputs": [_argument_to_json(argument) for argument in self.inputs],
            **({"graph": spell(self.graph.to_json())} if self.graph else {}),
            **({"out_dtype": spell(self.out_dtype)} if self.out_dtype else {}),
        }

    @classmethod
    def from_json(cls, written: object, folder: Path = Path()) -> "Case":
        """Reads a case as a file spells it. Its data files are relative to `folder`."""
        table = _table(written, _CaseTable, "a case")
        check_format(table.schema)
        seed = _whole(table.seed, "seed must be a whole number")
        if seed < 0:
            raise XrefError("seed must not be negative")
        inputs = []
        for number, item in enumerate(table.inputs, 1):
            try:
                inputs.append(_argument_from_json(item, folder))
            except XrefError as error:
                raise XrefError(f"input {number}: {error}") from None
        op = unicodedata.normalize("NFKC", table.op).strip()
        name = None if table.name is None else str(table.name)
        try:
            graph = None if table.graph is None else read_graph(table.graph)
        except XrefError as error:
            raise XrefError(f"graph: {error}") from None
        out_dtype = parse_out_dtype(table.out_dtype)
        return cls(op, tuple(inputs), table.attrs, seed, name, graph=graph, out_dtype=out_dtype)


class _CaseTable(msgspec.Struct):
    """A case as a file spells it. Numbers have many spellings, and are parsed afterwards."""

    op: str
    inputs: list[object]
    name: object = None
    seed: object = 0
    attrs: dict[Any, Any] = {}
    out_dtype: object = None
    schema: object = CASE_FORMAT
    graph: dict[str, Any] | None = None


class _ListTable(msgspec.Struct):
    tensors: list[object]


class _InputTable(msgspec.Struct):
    shape: list[object] | str | int
    dtype: str
    values: list[object] | None = None
    fill: object = None
    range: list[object] | None = None
    specials: list[object] | None = None
    spread: str | None = None
    file: str | None = None
    key: str | None = None
    nibbles: str | None = None
    permute: list[object] | None = None
    flip: list[object] | None = None


def field_name(written: str) -> str:
    return written.strip().lower()


def with_plain_names(table: Mapping[str, Any]) -> dict[str, Any]:
    """A table whose fields may be written in any letter case."""
    plain = {field_name(name): value for name, value in table.items()}
    if len(plain) < len(table):
        raise XrefError(f"a field is given twice among {', '.join(table):.200}")
    return plain


def check_format(version: object) -> None:
    if version != CASE_FORMAT:
        raise XrefError(f"case format {version!r} is not known to this xref, which reads 1")


def _argument_to_json(argument: Argument) -> dict[str, Any]:
    if argument is None:
        return {"absent": True}
    if isinstance(argument, tuple):
        return {"tensors": [tensor.to_json() for tensor in argument]}
    return argument.to_json()


def _argument_from_json(written: object, folder: Path) -> Argument:
    written = with_plain_names(written) if isinstance(written, dict) else written
    if written is None or written == {"absent": True}:
        return None
    if isinstance(written, dict) and "tensors" in written:
        tensors = _table(written, _ListTable, "a tensor list").tensors
        return tuple(_input_from_json(tensor, folder) for tensor in tensors)
    return _input_from_json(written, folder)


def _input_from_json(written: object, folder: Path) -> Input:
    table = _table(written, _InputTable, "an input")
    read = {name: x for name, x in msgspec.structs.asdict(table).items() if x is not None}
    for name, value in read.items():
        if name == "shape" and not isinstance(value, list):
            read[name] = parse_shape(str(value))
        elif name in ("shape", "permute", "flip"):
            read[name] = tuple(_whole(n, f"{name} must be a list of whole numbers") for n in value)
        elif name in ("values", "range", "specials"):
            read[name] = tuple(map(parse_scalar, value))
        elif name == "fill":
            read[name] = parse_scalar(value)
    if "range" in read and [isinstance(end, complex) for end in read["range"]] != [False, False]:
        raise XrefError("range must be two real numbers, [low, high]")
    read["dtype"] = dtypes.canonical(read["dtype"])
    if "range" in read:
        _check_range(read["range"], read["dtype"])
    if "nibbles" in read:
        if read["nibbles"] not in list(Nibbles):
            raise unknown("order of nibbles", read["nibbles"], map(str, Nibbles))
        read["nibbles"] = Nibbles(read["nibbles"])
    if "file" in read:
        read["file"] = folder / read["file"]
    return Input(**read)


def _check_range(ends: tuple[float, float], dtype: str) -> None:
    if dtype in dtypes.INEXACT:
        array_of(ends, dtype)
        return
    low, high = dtypes.integer_range(dtype)
    if not all(low <= end <= high for end in ends):
        raise XrefError(f"the range {list(ends)} does not fit {dtype}")


def _table(written: object, schema: type[_S], what: str) -> _S:
    plain = with_plain_names(written) if isinstance(written, dict) else written
    return validated(plain, schema, what)


def _whole(value: object, rule: str) -> int:
    """Also from `3.0` and `"3"`, as spreadsheets and data frames export it."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, str) and re.fullmatch(r"\s*-?\d{1,20}\s*", value):
        return int(value)
    if isinstance(value, bool) or not isinstance(value, int):
        raise XrefError(f"{rule}, not {value!r:.40}")
    return value
