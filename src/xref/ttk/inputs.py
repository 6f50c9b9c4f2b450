"""What a device was given for a row: TTK's dumps of its inputs, and those that stay unknown."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from xref.errors import XrefError
from xref.ops import catalogue
from xref.records.case import Case, Input
from xref.spec.cases import inputs_of
from xref.ttk import data
from xref.ttk.context import each_tensor, tensors_in
from xref.ttk.kernel import Kernel
from xref.ttk.row import Row, RowTensor
from xref.ttk.table import lookup


def with_dumps(row: Row, files: Sequence[Path | None]) -> Row:
    """The files go in the row's order, with or without those of the constant inputs."""
    slots = lookup(row.op)[0].slots if row.is_kernel else ()
    is_data = [
        position >= len(slots) or slots[position].position is not None
        for position, given in enumerate(row.inputs)
        for tensor in tensors_in([given])
        if tensor
    ]
    if len(files) not in (len(is_data), sum(is_data)):
        raise XrefError(f"{len(files)} files for --input, but the row has {len(is_data)} inputs")
    remaining = iter(files)
    placed = (next(remaining) if taken or len(files) == len(is_data) else None for taken in is_data)

    def dumped(tensor: RowTensor) -> RowTensor:
        file = next(placed)  # TTK dumps a view's values, and not its storage
        return replace(tensor, file=file, storage_shape=None, offset=0) if file else tensor

    return replace(row, inputs=each_tensor(row.inputs, dumped))


def drawn_inputs(row: Row, kernel: Kernel | None, case: Case) -> list[str]:
    """The names of the inputs whose values are random."""
    slots = kernel.slots if kernel else ()
    theirs = {slot.position: slot.name for slot in slots}
    op, attrs = catalogue.find(case.op), data.visible_attributes(row)
    drawn = [
        theirs.get(op.signature.tensors.index(parameter), parameter.name)
        for parameter, tensor in inputs_of(op, case)
        if _is_drawn(tensor)
    ]
    drawn += [
        slot.name
        for slot, given in zip(slots, row.inputs, strict=False)
        if slot.constant and isinstance(given, RowTensor) and not data.key_for(slot.name, attrs)
        if _is_drawn(data.input_for(given))
    ]
    return list(dict.fromkeys(drawn))


def _is_drawn(tensor: Input) -> bool:
    return bool(tensor.size and (tensor.is_seeded or tensor.range))
