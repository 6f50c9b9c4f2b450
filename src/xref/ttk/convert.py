"""From a row to a case of the catalogue."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xref.errors import Unmapped, XrefError
from xref.records.case import Case, Input
from xref.spec import Operator
from xref.spec.cases import completed, inputs_of
from xref.spec.signature import Parameter, Role
from xref.ttk import data
from xref.ttk.context import tensors_in
from xref.ttk.declared import declared_dtypes, out_dtype_for
from xref.ttk.kernel import Kernel
from xref.ttk.layouts import check_layouts
from xref.ttk.row import Row, RowTensor
from xref.ttk.table import apis, lookup


def case_for(row: Row) -> tuple[Case, Kernel | None]:
    """The row's case, and the table's entry if it is a kernel's row.

    Raises `Unmapped` if the catalogue has no counterpart, and `XrefError` if the row is faulty.
    """
    if kernel_name := apis.AS_KERNELS.get(row.op):
        attrs = {apis.snake_case(name): value for name, value in row.attrs.items()}
        count = len(lookup(kernel_name)[0].slots)  # an output that is left out may follow them
        row = replace(row, op=kernel_name, attrs=attrs, inputs=row.inputs[:count])
    elif not row.is_kernel:
        return _api_case(row), None
    objections = []
    for kernel in lookup(row.op):
        try:
            return _kernel_case(row, kernel), kernel
        except Unmapped as objection:
            objections.append(objection)
    raise Unmapped(f"{row.op}: {objections[0]}")


def _kernel_case(row: Row, kernel: Kernel) -> Case:
    op, attrs = kernel.operator, data.visible_attributes(row)
    data.stray_attributes(kernel, attrs)
    values = data.values_for(kernel, attrs)
    inputs: list[Any] = list(row.inputs)
    for number, (slot, given) in enumerate(zip(kernel.slots, row.inputs, strict=False)):
        key = data.key_for(slot.name, attrs)
        if slot.constant and isinstance(given, RowTensor):
            values[slot.name] = data.constant_in(given, slot, attrs, number)
        elif key and isinstance(given, RowTensor) and given.dtype in kernel.dtypes:
            inputs[number] = data.filled_with(given, attrs[key], key)
    check_layouts(kernel, values, [(t.format, t.ori_format) for t in tensors_in(row.inputs) if t])
    outputs = [tensor for tensor in tensors_in(row.outputs) if tensor]
    tensors, read = kernel.read(inputs, values, outputs[0].dtype if outputs else None)
    return _case(row, op, tensors, read, kernel)


def _api_case(row: Row) -> Case:
    op = apis.operator_for(row.op)
    written = data.visible_attributes(row)
    if row.scalars > len(written):
        raise Unmapped(f"a scalar argument of {row.op} that is drawn at random is not supported")
    dtype = next((tensor.dtype for tensor in tensors_in(row.inputs) if tensor), None)
    attrs = apis.attributes_for(row.op, op, written, dtype)
    try:
        return _case(row, op, row.inputs, attrs)
    except Unmapped:
        raise
    except XrefError as error:
        raise Unmapped(f"this call of {row.op} is outside xref's catalogue: {error}") from None


def _case(
    row: Row,
    op: Operator,
    tensors: Sequence[Any],
    attrs: dict[str, Any],
    kernel: Kernel | None = None,
) -> Case:
    def recipe(parameter: Parameter, tensor: RowTensor | Input) -> Input:
        if isinstance(tensor, Input):
            return tensor
        made = data.input_for(tensor)
        if parameter.role is Role.INDEX and set(tensor.range or ()) <= {None} and not tensor.file:
            made = Input(made.shape, made.dtype)  # in bounds, as TTK's usual (-2, 2) may not be
        if parameter.role is Role.MASK and made.dtype != "bool":
            raise Unmapped(f"a mask of dtype {made.dtype} is outside xref's catalogue")
        return _as_view(made, tensor.strides)

    def argument(parameter: Parameter, given: Any) -> Any:
        if given is None:
            return None
        if isinstance(given, tuple):
            return tuple(recipe(parameter, tensor) for tensor in given)
        return (recipe(parameter, given),) if parameter.is_list else recipe(parameter, given)

    parameters = op.signature.tensors
    if any(tensors[len(parameters) :]):
        raise XrefError(f"{op.name} takes {len(parameters)} inputs, not {len(tensors)}")
    inputs = list(map(argument, parameters, tensors))
    while inputs and inputs[-1] is None:
        inputs.pop()
    case = completed(op, Case(op.name, tuple(inputs), attrs, name=row.name))
    if case.attrs.get("dtype"):
        return case
    names = [tensor.dtype for parameter, tensor in inputs_of(op, case) if parameter.role.is_data]
    return replace(case, out_dtype=out_dtype_for(op, kernel, names, declared_dtypes(row)))


def _as_view(recipe: Input, strides: tuple[int, ...] | None) -> Input:
    """Keeps the order in memory that the strides give to the axes, though not any gaps."""
    if not strides or len(strides) != len(recipe.shape) or min(strides) <= 0:
        return recipe
    stored = sorted(range(len(strides)), key=lambda axis: -strides[axis])
    if stored == sorted(stored):
        return recipe
    shape = tuple(recipe.shape[axis] for axis in stored)
    array = None if recipe.array is None else np.ascontiguousarray(recipe.array.transpose(stored))
    return replace(
        recipe, array=array, shape=shape, permute=tuple(map(stored.index, range(len(stored))))
    )
