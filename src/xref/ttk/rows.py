"""TTK's case files, in the kernel (and GEIR), legacy, aclnn and e2e dialects."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from xref.errors import XrefError
from xref.ttk.columns import Columns, is_dynamic, is_sequence, whole_numbers, with_concrete_sizes
from xref.ttk.context import each_tensor, tensors_in
from xref.ttk.row import Argument, BadRow, Row, RowTensor
from xref.ttk.sheets import ATTRIBUTES, Line, read_lines
from xref.ttk.table import apis

_SWITCHES = dict.fromkeys(("", "true", "1", "1.0"), True)
_SWITCHES |= dict.fromkeys(("false", "0", "0.0"), False)
_API_FILES = "manual_tensor_binaries"


def read_rows(path: Path, sheet: str | None = None) -> Iterator[Row | BadRow]:
    """Raises `XrefError` if the file as a whole cannot be read, or is not TTK's."""
    try:
        lines = list(read_lines(path, sheet))
    except OSError as error:
        raise XrefError(error.strerror or str(error)) from None
    for line in lines:
        name = line.cells.get("testcase_name") or f"{path.stem}#{line.number}"
        try:
            yield _row(path, name, line)
        except XrefError as error:
            yield BadRow(path, line.number, name, str(error))


def _row(path: Path, name: str, line: Line) -> Row:
    if line.fault:
        raise XrefError(line.fault)
    cells, columns = line.cells, Columns(line.cells)
    op_column = "api_name" if line.dialect == "api" else "op_name"
    if op_column not in cells:
        raise XrefError(f"{op_column} is empty")
    if (enabled := _SWITCHES.get(cells.get("is_enabled", "").lower())) is None:
        raise XrefError(f"is_enabled must be True or False, not {cells['is_enabled']!r:.40}")
    row = Row(
        path,
        line.number,
        name,
        unicodedata.normalize("NFKC", cells[op_column]),
        "kernel",
        inputs=(),
        outputs=(),
        attrs={k: v for c in ATTRIBUTES for k, v in columns.read(c, _attributes).items()},
        enabled=enabled,
        precision_tolerances=columns.read("precision_tolerances"),
        absolute_precision=columns.read("absolute_precision"),
    )
    row = _DIALECTS[line.dialect](row, columns)
    outputs = each_tensor(row.outputs, lambda t: _unknown(t) if is_dynamic(t) else t)
    if any(map(is_dynamic, tensors_in(row.inputs))):
        inputs, outputs = with_concrete_sizes(row.inputs), each_tensor(outputs, _unknown)
        shown = ", ".join(str(list(tensor.shape)) for tensor in tensors_in(inputs) if tensor)
        row = replace(row, inputs=inputs, notes=(f"dynamic shapes are taken as {shown}",))
    return replace(row, outputs=outputs)


def _attributes(written: Any) -> dict[str, Any]:
    if written and not isinstance(written, dict):
        raise XrefError(f"{written!r:.60} is not a dict")
    return dict(written or {})


def _unknown(tensor: RowTensor) -> RowTensor:
    return replace(tensor, shape=(), shape_is_known=False)


def _described(columns: Columns, tensors: Sequence[Argument], **fields: str) -> Any:
    for field, column in fields.items():
        tensors = columns.add(tensors, field, column)
    return tensors


def _kernel(row: Row, columns: Columns) -> Row:
    def side(name: str, tensors: Sequence[Argument]) -> Any:
        fields = ("dtype", "format", "ori_format", "ori_shape")
        return _described(columns, tensors, **{field: f"{name}_{field}s" for field in fields})

    if columns.cells.get("output_shapes", "").strip("'\"(").upper().startswith(("ELEW", "REDUCE")):
        names = columns.read("output_dtypes", words=True)
        count = len(names) if is_sequence(names) else 1
        outputs: Sequence[Argument] = [_unknown(RowTensor((), ""))] * count
    else:
        outputs = columns.shapes("output_shapes")
    inputs = side("input", columns.shapes("input_shapes"))
    inputs = columns.add(inputs, "range", "input_data_ranges")
    inputs = columns.read("manual_input_binaries", lambda names: _stored(inputs, names, row.file))
    return replace(row, inputs=inputs, outputs=side("output", outputs))


def _stored(inputs: Sequence[Argument], names: Any, table: Path) -> Sequence[Argument]:
    """The inputs with the files that hold their data."""
    if not names:
        return inputs
    listed = tensors_in(names if is_sequence(names) else [names])
    tensors = tensors_in(inputs)
    if len(listed) == len(tensors):
        listed = [name for name, tensor in zip(listed, tensors, strict=True) if tensor]
    if len(listed) != sum(map(bool, tensors)) or not all(isinstance(n, str | None) for n in listed):
        raise XrefError("it must name one file for each input")
    files = iter([table.parent / name if name else None for name in listed])
    return each_tensor(inputs, lambda tensor: replace(tensor, file=next(files)))


def _legacy(row: Row, columns: Columns) -> Row:
    kind = "stc" if "stc_inputs" in columns.cells else "dyn"
    typed = kind if f"{kind}_input_dtypes" in columns.cells else "dyn"
    inputs = _described(
        columns,
        columns.shapes(f"{kind}_inputs"),
        dtype=f"{typed}_input_dtypes",
        format=f"{kind}_input_formats",
        range="input_data_ranges",
    )
    lengths = columns.read(f"{kind}_input_as_list_distribution", whole_numbers)
    inputs = list(_in_lists(inputs, lengths))
    if kind == "stc":  # the static form has its constant inputs among the attributes only
        for position in sorted(columns.read("const_input_indexes", whole_numbers)):
            inputs.insert(position, None)
    outputs = _described(
        columns, columns.shapes(f"{kind}_outputs"), dtype="output_dtypes", format="output_formats"
    )
    attrs = dict(row.attrs)
    for column in ("other_compilation_params", "other_runtime_params"):
        attrs |= columns.read(column, _attributes)
    return replace(row, dialect="legacy", inputs=tuple(inputs), outputs=outputs, attrs=attrs)


def _in_lists(tensors: Sequence[Any], lengths: Sequence[int]) -> Iterator[Argument]:
    """A flat run of tensors in lists of these lengths, where 0 is a plain tensor."""
    if min(lengths, default=0) < 0 or sum(max(length, 1) for length in lengths) > len(tensors):
        raise XrefError(f"lists of {list(lengths)} tensors cannot be made of {len(tensors)}")
    rest = iter(tensors)
    for length in lengths:
        members = tuple(islice(rest, max(length, 1)))
        if length and not all(isinstance(member, RowTensor) for member in members):
            raise XrefError("a tensor list can hold only tensors")
        yield members if length else members[0]
    yield from rest


def _api(row: Row, columns: Columns) -> Row:
    """Inputs and outputs share one list, in the order of the function's parameters."""
    tensors = _described(
        columns,
        columns.shapes("tensor_view_shapes"),
        dtype="tensor_dtypes",
        format="tensor_formats",
        strides="tensor_view_strides",
        range="input_data_ranges",
    )
    if columns.read(_API_FILES):
        tensors = _with_storages(tensors, columns, row.file)
    tensors = list(_in_lists(tensors, columns.read("tensor_list_distribution", whole_numbers)))

    def positions(column: str) -> list[int]:
        listed = columns.read(column, whole_numbers)
        if not all(-len(tensors) <= n < len(tensors) for n in listed):
            raise XrefError(f"{column}: {list(listed)} is outside the {len(tensors)} tensors")
        return [n % len(tensors) for n in listed]

    is_aclnn = row.op.startswith("aclnn")
    outputs, both = positions("output_tensor_indexes"), positions("output_inplace_indexes")
    if apis.is_in_place(row.op):
        outputs = both = outputs or [0]
    elif is_aclnn and not outputs:
        outputs = [len(tensors) - 1]
    scalars = columns.read("scalar_dtypes", words=True) or ()
    return replace(
        row,
        dialect="aclnn" if is_aclnn else "e2e",
        inputs=tuple(t for n, t in enumerate(tensors) if n in both or n not in outputs),
        outputs=tuple(tensors[n] for n in outputs if tensors),
        scalars=len(scalars) if is_sequence(scalars) else 1,
    )


def _with_storages(tensors: Sequence[Argument], columns: Columns, table: Path) -> Any:
    """The files go with the tensors from the first on. The last, such as outputs, may have none."""
    names = columns.read(_API_FILES, lambda each: tensors_in(each if is_sequence(each) else [each]))
    slots = tensors_in(tensors)
    if len(names) > len(slots) or not all(isinstance(name, str | None) for name in names):
        raise XrefError(f"{_API_FILES}: it must name at most one file for each tensor")
    files = (name and table.parent / name for name, t in zip(names, slots, strict=False) if t)
    tensors = _described(
        columns, tensors, storage_shape="tensor_storage_shapes", offset="tensor_view_offsets"
    )

    def stored(tensor: RowTensor) -> RowTensor:
        shape = tensor.storage_shape or tensor.shape
        return replace(tensor, file=next(files, None) or None, storage_shape=shape)

    return each_tensor(tensors, stored)


_DIALECTS: dict[str, Callable[[Row, Columns], Row]] = {
    "kernel": _kernel,
    "legacy": _legacy,
    "api": _api,
}
