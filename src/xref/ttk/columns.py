"""From the parallel columns of a line (shapes, dtypes, formats, ranges) to its tensors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from xref.errors import XrefError
from xref.ttk.cells import parse_cell
from xref.ttk.context import each_tensor, tensors_in
from xref.ttk.dtypes import dtype_named
from xref.ttk.row import Argument, Range, RowTensor

UNKNOWN_SIZE, UNKNOWN_RANK = -1, -2
_STAND_IN_SIZE, _STAND_IN_SHAPE = 5, (3, 5)


@dataclass(frozen=True)
class Columns:
    cells: Mapping[str, str]

    def read(self, column: str, shaped: Callable[[Any], Any] = lambda x: x, **how: bool) -> Any:
        try:
            return shaped(parse_cell(self.cells.get(column, ""), **how))
        except XrefError as error:
            raise XrefError(f"{column}: {error}") from None

    def shapes(self, column: str) -> tuple[Argument, ...]:
        """The tensors of a column of shapes, with nothing else known of them yet."""
        return tuple(self.read(column, _arguments, shapes=True))

    def add(self, tensors: Sequence[Argument], field: str, column: str) -> tuple[Argument, ...]:
        """The tensors with one more field, from a column that nests as their shapes do."""
        kind = _KINDS[field]

        def filled(written: Any) -> tuple[Argument, ...]:
            return tuple(_spread(tensors, written, field, kind))

        result: tuple[Argument, ...] = self.read(
            column, filled, **dict.fromkeys(kind.spelling, True)
        )
        return result


def is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple)


def whole_numbers(written: Any) -> tuple[int, ...]:
    listed = () if written is None else written if is_sequence(written) else (written,)
    if not all(type(number) is int for number in listed):
        raise XrefError(f"{written!r:.60} is not a tuple of whole numbers")
    return tuple(listed)


def _is_flat(value: Any) -> bool:
    return is_sequence(value) and not any(map(is_sequence, value))


def _is_word(value: Any) -> bool:
    return not is_sequence(value)


def _is_shape(value: Any) -> bool:
    return _is_flat(value) and None not in value


def _shape(written: Any) -> tuple[int, ...]:
    if not is_sequence(written):
        raise XrefError(f"{written!r:.40} is not a shape; one of rank 1 is written as (5,)")
    shape = whole_numbers(written)
    if min(shape, default=0) < UNKNOWN_SIZE and shape != (UNKNOWN_RANK,):
        raise XrefError(f"shape {shape} has a negative size other than -1")
    return shape


def _arguments(written: Any) -> tuple[Argument, ...]:
    def argument(item: Any) -> Argument:
        if item is None:
            return None
        if is_sequence(item) and not _is_flat(item):
            return tuple(RowTensor(_shape(shape), "") for shape in item)
        return RowTensor(_shape(item), "")

    if written is None:
        return ()
    if not is_sequence(written) or (written and _is_shape(written)):
        return (argument(written),)
    return tuple(map(argument, written))


def _range(written: Any) -> Range:
    if not _is_flat(written) or not all(isinstance(end, int | float | None) for end in written):
        raise XrefError(f"{written!r:.60} is not a range, (low, high, ...)")
    return tuple(written) * (2 if len(written) == 1 else 1)


def _format(written: Any) -> str:
    if not isinstance(written, str):
        raise XrefError(f"{written!r:.40} is not a format's name")
    return written.strip().upper()


@dataclass(frozen=True)
class _Kind:
    is_one: Callable[[Any], bool]  # whether this is one tensor's value, not a nesting of them
    read: Callable[[Any], Any]
    spelling: Sequence[str] = ()  # the options of `parse_cell` that apply
    required: bool = False


_KINDS = {
    "dtype": _Kind(_is_word, dtype_named, ["words"], required=True),
    "format": _Kind(_is_word, _format, ["words"]),
    "ori_format": _Kind(_is_word, _format, ["words"]),
    "ori_shape": _Kind(_is_shape, _shape, ["shapes"]),
    "strides": _Kind(_is_shape, whole_numbers),
    "storage_shape": _Kind(_is_shape, _shape, ["shapes"]),
    "offset": _Kind(_is_word, lambda written: whole_numbers(written)[0]),
    "range": _Kind(_is_flat, _range, ["signed_zero"]),
}


def _spread(tensors: Any, written: Any, field: str, kind: _Kind) -> Any:
    """One value, bare or in a container of its own, serves every tensor below it."""
    if tensors is None or tensors == ():
        return tensors
    if written is None or (is_sequence(written) and not written):
        if kind.required and (isinstance(tensors, RowTensor) or any(tensors)):
            raise XrefError(f"a tensor has no {field}")
        return tensors
    is_one = kind.is_one(written) or not is_sequence(written)
    if isinstance(tensors, RowTensor):
        if not is_one and len(written) == 1:
            return _spread(tensors, written[0], field, kind)
        return replace(tensors, **{field: kind.read(written)})
    values = [written] if is_one else list(written)
    if len(values) == 1:
        values *= len(tensors)
    elif len(values) == len(tensors_in(tensors)) != len(tensors):
        rest = iter(values)
        values = [list(islice(rest, len(t))) if is_sequence(t) else next(rest) for t in tensors]
    elif len(values) == sum(map(bool, tensors)) != len(tensors) and kind.required:
        rest = iter(values)
        values = [next(rest) if tensor else None for tensor in tensors]
    elif kind.required and any(values[len(tensors) :] + list(tensors[len(values) :])):
        raise XrefError(f"{len(values)} {field}s do not fit {len(tensors)} tensors")
    values += [None] * len(tensors)
    return tuple(_spread(*pair, field, kind) for pair in zip(tensors, values, strict=False))


def is_dynamic(tensor: RowTensor | None) -> bool:
    return tensor is not None and min(tensor.shape, default=0) < 0


def with_concrete_sizes(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
    """An unknown size or rank follows the other inputs, as broadcasting aligns them."""
    shapes = [t.shape for t in tensors_in(arguments) if t and t.shape != (UNKNOWN_RANK,)]
    # Of several sizes on an axis, the first input's counts.
    known = {-n: size for s in shapes[::-1] for n, size in enumerate(s[::-1], 1) if size > 1}
    ranked = [shape for shape in shapes if len(shape) > 1 or min(shape, default=0) < 0]
    longest = max(ranked, key=len, default=_STAND_IN_SHAPE)

    def concrete(tensor: RowTensor) -> RowTensor:
        shape = longest if tensor.shape == (UNKNOWN_RANK,) else tensor.shape
        sizes = tuple(
            known.get(axis, _STAND_IN_SIZE) if size == UNKNOWN_SIZE else size
            for axis, size in enumerate(shape, -len(shape))
        )
        return replace(tensor, shape=sizes, ori_shape=None) if is_dynamic(tensor) else tensor

    return each_tensor(arguments, concrete)
