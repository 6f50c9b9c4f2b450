"""The formats of CANN's tensors, which can change what an operator's axes mean."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from xref.base.arrays import Array
from xref.errors import Unmapped
from xref.spec.operator import Attrs
from xref.ttk.context import Described
from xref.ttk.kernel import Kernel

_ANY_LAYOUT = ("asarray", "full_like", "ones_like", "zeros_like")
_TILED = ("FRACTAL", "NC1HWC0", "NDC1HWC0", "C1HWNC")


def is_tiled(stored: str) -> bool:
    return stored.startswith(_TILED)


def logical_format(tensor: Described) -> str:
    return (tensor.ori_format or "ND") if is_tiled(tensor.format) else tensor.format


def logical(array: Array, tensor: Described) -> Array:
    """A tensor that may be stored in blocks, in its logical layout. Raises `Unmapped`."""
    stored, order, shape = tensor.format, logical_format(tensor), tensor.ori_shape or ()
    if not is_tiled(stored) or order == stored:
        return array
    whole = None
    if stored == "FRACTAL_NZ" and array.ndim >= 4:  # columns' blocks, rows' blocks, rows, columns
        *batch, across, down, height, width = array.shape
        whole = np.moveaxis(array, -4, -2).reshape(*batch, down * height, across * width)
    elif stored in ("NC1HWC0", "NDC1HWC0") and array.ndim == len(stored) - 2:
        axes = stored.replace("C0", "").replace("C1", "C")
        blocks = axes.index("C")
        if sorted(order) == sorted(axes):
            sizes = list(array.shape[:-1])
            sizes[blocks] *= array.shape[-1]
            joined = np.moveaxis(array, -1, blocks + 1).reshape(sizes)
            whole = joined.transpose([*map(axes.index, order)])
    if whole is None or whole.ndim != len(shape) or any(np.less(whole.shape, shape)):
        raise Unmapped(f"the layout {stored} of this tensor is outside xref's catalogue")
    return np.ascontiguousarray(whole[tuple(map(slice, shape))])


def zero_padded(array: Array, tensor: Described) -> Array:
    """TTK draws a tensor in its logical layout, and fills up its blocks with zeros."""
    with suppress(Unmapped):
        if is_tiled(tensor.format):
            places = logical(np.arange(array.size).reshape(array.shape), tensor).ravel()
            padded = np.zeros(array.size, array.dtype)
            padded[places] = array.ravel()[places]
            return padded.reshape(array.shape)
    return array


def layout_of(kernel: Kernel, values: Attrs) -> str | None:
    """The order of axes in which the kernel takes images, if it cares."""
    if "data_format" not in kernel.defaults:
        return kernel.layout
    return str(values.get("data_format", kernel.defaults["data_format"]))


def check_layouts(
    kernel: Kernel, values: Attrs, formats: Iterable[tuple[str | None, str | None]]
) -> None:
    """`formats` has each input's stored and logical format. Raises `Unmapped` for a misfit."""
    layout = layout_of(kernel, values)
    for stored, original in formats:
        if stored in (None, "ND") or kernel.operator.elementwise or kernel.op in _ANY_LAYOUT:
            continue
        assert stored
        # The attributes of a tensor that is stored in blocks refer to its logical layout.
        if is_tiled(stored) and (layout or original not in (None, stored)):
            raise Unmapped(f"the layout {stored} is outside xref's catalogue")
        if layout and (stored[0], stored[1:2] == "C") != (layout[:1], layout[1:2] == "C"):
            raise Unmapped(f"an input in {stored} beside {layout} is outside xref's catalogue")
