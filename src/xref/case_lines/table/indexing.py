"""Subscripts, slices, gathers and scatters."""

from collections.abc import Sequence
from typing import Any

from xref.base import dtypes
from xref.case_lines.table.common import Mapped, Rules, constant, need, number, numbers, to
from xref.case_lines.tensor import Tensor

_ALL = slice(None)
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _strided(entries: Sequence[Any]) -> dict[str, Any]:
    """The attributes of `strided_slice` for a subscript of integers, slices, None and `...`."""
    rows, masks = [], dict.fromkeys(_MASKS, 0)
    for n, entry in enumerate(entries):
        if isinstance(entry, slice):
            step = 1 if entry.step is None else entry.step
            rows.append((entry.start or 0, entry.stop or 0, step))
            masks["begin_mask"] |= (entry.start is None) << n
            masks["end_mask"] |= (entry.stop is None) << n
        elif entry is None or entry is ...:
            rows.append((0, 0, 1))
            masks["new_axis_mask" if entry is None else "ellipsis_mask"] |= 1 << n
        else:
            rows.append((entry, entry + 1, 1))
            masks["shrink_axis_mask"] |= 1 << n
    lists = {name: [row[n] for row in rows] for n, name in enumerate(("begin", "end", "strides"))}
    return lists | {name: mask for name, mask in masks.items() if mask}


def _entries(x: Tensor, item: Any) -> list[Any]:
    """A subscript's entries. Lists become tensors, and tensors that hold one index, integers."""

    def plain(entry: Any) -> Any:
        need(not isinstance(entry, bool), "with True or False for an index")
        if isinstance(entry, slice):
            start = number(entry.start, 0)
            return slice(start, number(entry.stop, (start or 0) + 1), number(entry.step, 1))
        if isinstance(entry, list | tuple):
            need({type(n) for n in entry} == {int}, "with such a list in a subscript")
            return Tensor((len(entry),), "int64", values=tuple(entry))
        if isinstance(entry, Tensor) and not entry.ndim and entry.dtype in dtypes.INTEGERS:
            return entry.holding(0)
        return entry

    entries = [plain(entry) for entry in (item if isinstance(item, tuple) else [item])]
    if entries.count(...) == 1 and any(isinstance(entry, Tensor) for entry in entries):
        at, used = entries.index(...), sum(entry is not None for entry in entries) - 1
        entries[at : at + 1] = [_ALL] * (x.ndim - used)
    return entries


def _indices(entries: list[Any]) -> list[Tensor]:
    """Those that index the leading axes, if the subscript has nothing else."""
    while entries and entries[-1] == _ALL:
        entries = entries[:-1]
    entries = [constant(n, "int64") if isinstance(n, int) else n for n in entries]
    is_plain = all(isinstance(n, Tensor) and n.dtype in dtypes.INTEGERS for n in entries)
    need(is_plain, "with a mask of some axes, or with tensors among slices")
    return entries


def _is_mask_of(x: Tensor, item: Any) -> bool:
    return isinstance(item, Tensor) and (item.dtype, item.shape) == ("bool", x.shape) and x.ndim > 0


def _getitem(x: Tensor, item: Any) -> Mapped:
    if _is_mask_of(x, item):
        return to("masked_select", x, item)
    entries = _entries(x, item)
    if not any(isinstance(entry, Tensor) for entry in entries):
        return to("strided_slice", x, **_strided(entries))
    (axis, index), *others = [(n, entry) for n, entry in enumerate(entries) if entry != _ALL]
    if axis and not others and index.dtype in dtypes.INTEGERS:
        return to("take", x, index, axis=axis)
    return to("index", x, _indices(entries))


def _setitem(x: Tensor, item: Any, value: Any) -> Mapped:
    if not isinstance(value, Tensor):
        need(isinstance(value, int | float | complex), "with a list for a value")
        value = constant(value, x.dtype)
    need(value.dtype == x.dtype, "with a value of another dtype")
    if _is_mask_of(x, item) and not value.ndim:
        return to("where", item, value, x)
    entries = _entries(x, item)
    if any(isinstance(entry, Tensor) for entry in entries):
        return to("index_put", x, _indices(entries), value)
    return to("strided_slice_update", x, value, **_strided(entries))


def _block(x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any) -> dict[str, Any]:
    first = numbers(starts, lambda n: 0)
    last = numbers(
        ends, lambda n: (first[n] % max(x.shape[axes[n]], 1) + x.shape[axes[n]] + 1) // 2
    )
    entries = [_ALL] * x.ndim
    need(len({axis % x.ndim for axis in axes}) == len(axes), "with an axis named twice")
    for axis, *bounds in zip(axes, first, last, numbers(strides, lambda n: 1), strict=True):
        entries[axis] = slice(*bounds)
    return _strided(entries)


def _strided_slice(x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any) -> Mapped:
    return to("strided_slice", x, **_block(x, axes, starts, ends, strides))


def _gather(x: Tensor, index: Tensor, axis: Any = None) -> Mapped:
    axis = number(axis, 0) or 0
    if not index.ndim:
        return to("take", x, index, axis=axis)
    need(index.shape[1:] in ((), (1,)), "with an index of several axes")
    return to("index_select", x, index.reshaped([index.size]), axis=axis)


def _take(x: Tensor, index: Tensor, mode: str = "raise") -> Mapped:
    need(mode in ("raise", "wrap", "clip"), "with this mode")
    # The modes differ only for other indices than these.
    return to("take", x, index.within(0, max(min(x.size, 2**31) - 1, 0)))


def _take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Mapped:
    return to("take_along_axis" if broadcast else "gather", arr, indices, axis=axis)


def _index_fill(x: Tensor, index: Tensor, axis: int, value: Any) -> Mapped:
    return to("index_fill", x, index, axis=axis, value=number(value, 1))


def _select_scatter(x: Tensor, values: Tensor, axis: int, index: int) -> Mapped:
    return _setitem(x, (*[_ALL] * range(x.ndim)[axis], index), values)


RULES: Rules = {
    "slice": lambda input, axes, starts, ends: _strided_slice(
        input, axes, starts, ends, [1] * len(axes)
    ),
    "strided_slice": _strided_slice,
    "slice_scatter": lambda x, value, axes, starts, ends, strides: to(
        "strided_slice_update", x, value, **_block(x, axes, starts, ends, strides)
    ),
    "select_scatter": _select_scatter,
    "gather": _gather,
    "gather_nd": lambda x, index: to("gather_nd", x, index),
    "take": _take,
    "take_along_axis": _take_along_axis,
    "index_select": lambda x, index, axis=0: to("index_select", x, index, axis=axis),
    "index_sample": lambda x, index: to("gather", x, index, axis=1),
    "index_fill": _index_fill,
    "index_add": lambda x, index, axis, value: to("index_add", x, index, value, axis=axis),
    "index_put": lambda x, indices, value, accumulate=False: to(
        "index_put", x, _indices(list(indices)), value, accumulate=accumulate
    ),
    "masked_select": lambda x, mask: to("masked_select", x, mask),
    "masked_scatter": lambda x, mask, value: to("masked_scatter", x, mask, value),
    "scatter_nd": lambda index, updates, shape: to("scatter_nd", index, updates, shape=shape),
    "scatter_nd_add": lambda x, index, updates: to("scatter_nd_add", x, index, updates),
}

OPERATORS: Rules = {"Tensor.__getitem__": _getitem, "Tensor.__setitem__": _setitem}
