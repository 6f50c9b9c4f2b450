"""Functions that reshape, join, cut, pad and create tensors."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import prod
from typing import Any

from xref.base import dtypes
from xref.case_lines.table.common import (
    Mapped,
    Rule,
    Rules,
    each,
    listed,
    need,
    number,
    numbers,
    to,
    unary,
)
from xref.case_lines.tensor import Tensor

_MOST_PIECES = 10_000
_A_SIZE = 3  # for a tensor that holds a size which nothing else decides


def _reshape(x: Tensor, shape: Any) -> Mapped:
    """A size of 0 copies the input's, unless the input is empty."""
    sizes = _chosen_sizes(x, shape)
    if x.size:
        sizes = [x.shape[n] if size == 0 and n < x.ndim else size for n, size in enumerate(sizes)]
    elif sizes.count(-1) == 1 and 0 in sizes:
        need(x.shape.count(0) >= sizes.count(0), "with -1 beside more zeros than the input has")
        rest, known = prod(filter(None, x.shape)), -prod(filter(None, sizes))
        is_inferred = x.shape.count(0) == sizes.count(0)
        if not is_inferred or rest % known == 0:
            sizes[sizes.index(-1)] = rest // known * is_inferred
    return to("reshape", x, shape=sizes)


def _chosen_sizes(x: Tensor, shape: Any) -> list[int]:
    """Sizes that tensors hold keep the input's where they can, and the last takes what is left."""
    given: list[Any] = [shape] * min(shape.size, 65) if isinstance(shape, Tensor) else listed(shape)
    places = [n for n, size in enumerate(given) if isinstance(size, Tensor)]
    if not places:
        return given
    left = x.size // prod(size for size in given if isinstance(size, int) and size > 0)
    chosen = {}
    for n in places:
        kept = x.shape[n] if n < x.ndim and x.shape[n] and left % x.shape[n] == 0 else 1
        chosen[n] = left if n == places[-1] and -1 not in given else kept
        left //= chosen[n] or 1
    return numbers(shape, lambda n: chosen[n])


def _broadcast_to(x: Tensor, shape: Any) -> Mapped:
    """A size of -1 keeps the input's."""
    rank = shape.size if isinstance(shape, Tensor) else len(shape)

    def own(n: int) -> int:
        return x.shape[n - rank] if rank - n <= x.ndim else -1

    sizes = numbers(shape, lambda n: _A_SIZE if own(n) in (1, -1) else own(n))
    return to("broadcast_to", x, shape=[own(n) if s == -1 else s for n, s in enumerate(sizes)])


def _squeeze(x: Tensor, axis: Any = None) -> Mapped:
    """It skips an axis whose size is not 1."""
    named = numbers([] if axis is None else axis, lambda n: n)
    if not named or not x.ndim:
        need(set(named) <= {0, -1}, "with an axis that a scalar lacks")
        return to("squeeze", x)
    if not all(-x.ndim <= n < x.ndim for n in named):
        return to("squeeze", x, axis=named)
    ones = sorted({n % x.ndim for n in named if x.shape[n] == 1})
    return to("squeeze", x, axis=ones) if ones else to("reshape", x, shape=list(x.shape))


def _unsqueeze(x: Tensor, axis: Any) -> Mapped:
    named, shape = numbers(axis, lambda n: n), list(x.shape)
    if len(named) == 1:
        return to("expand_dims", x, axis=named[0])
    for n in named:
        need(-len(shape) - 1 <= n <= len(shape), "with an axis out of range")
        shape.insert(n % (len(shape) + 1), 1)
    return to("reshape", x, shape=shape)


def _unflatten(x: Tensor, axis: int, shape: Any) -> Mapped:
    axis = range(x.ndim)[axis]
    sizes = _chosen_sizes(x.reshaped([x.shape[axis]]), shape)
    return _reshape(x, [*x.shape[:axis], *sizes, *x.shape[axis + 1 :]])


def _at_least(rank: int, x: Tensor) -> Tensor:
    if x.ndim >= rank:
        return x
    shape = (1, 1, *x.shape)[-min(rank, 2) :]
    return x.reshaped((*shape, 1) if rank == 3 else shape)


def _of_rank(rank: int) -> Rule:
    def rule(*inputs: Tensor) -> Mapped:
        need(len(inputs) == 1, "of several tensors")
        return to("reshape", inputs[0], shape=list(_at_least(rank, inputs[0]).shape))

    return rule


def _hstack(x: Sequence[Tensor]) -> Mapped:
    return to("concat", [_at_least(1, each) for each in x], axis=int(x[0].ndim > 1))


def _vstack(x: Sequence[Tensor]) -> Mapped:
    return to("concat", [_at_least(2, each) for each in x], axis=0)


def _column_stack(x: Sequence[Tensor]) -> Mapped:
    columns = [each.reshaped([each.size, 1]) if each.ndim < 2 else each for each in x]
    return to("concat", columns, axis=1)


def _split(x: Tensor, num_or_sections: Any, axis: Any = 0) -> Mapped:
    length = x.shape[axis := number(axis, 0)]
    if isinstance(num_or_sections, int):
        need(0 < num_or_sections <= _MOST_PIECES, "into so many pieces")
        # Where they do not add up, the case is as invalid as the call.
        return to("split", x, sizes=[length // num_or_sections] * num_or_sections, axis=axis)
    sizes = list(num_or_sections)
    held = [size for size in sizes if isinstance(size, Tensor)]
    left = length - sum(size for size in sizes if isinstance(size, int) and size > 0)
    share = left // max(len(held) + sizes.count(-1), 1)
    sizes = [
        number(size, left - share * (len(held) - 1) if size is held[-1] else share)
        if held and -1 not in sizes
        else number(size, share)
        for size in sizes
    ]
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = length - sum(sizes) - 1
    return to("split", x, sizes=sizes, axis=axis)


def _tensor_split(x: Tensor, num_or_indices: Any, axis: int = 0) -> Mapped:
    length = x.shape[axis]
    if isinstance(num_or_indices, int):
        need(0 < num_or_indices <= _MOST_PIECES, "into so many pieces")
        size, longer = divmod(length, num_or_indices)
        sizes = [size + (n < longer) for n in range(num_or_indices)]
    else:
        sizes = [len(range(length)[a:b]) for a, b in pairwise([0, *num_or_indices, length])]
        need(sum(sizes) == length, "into pieces that overlap")
    return to("split", x, sizes=sizes, axis=axis)


def _split_along(axis: Callable[[Tensor], int], rank: int) -> Rule:
    def rule(x: Tensor, num_or_indices: Any) -> Mapped:
        need(x.ndim >= rank, "of this rank")
        return _tensor_split(x, num_or_indices, axis(x))

    return rule


def _unstack(x: Tensor, axis: int = 0, num: int | None = None) -> Mapped:
    need(num is None or num == x.shape[axis], "with a num that is not the axis's size")
    need(not -x.ndim <= axis < x.ndim or x.shape[axis] <= _MOST_PIECES, "into so many pieces")
    return to("unstack", x, axis=axis)


def _pad(
    x: Tensor,
    pad: Any,
    mode: str = "constant",
    value: Any = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
) -> Mapped:
    """The widths go from the last spatial axis, but from the first if every axis has some."""
    widths, is_spatial = numbers(pad, lambda n: 1), isinstance(pad, Tensor) or mode != "constant"
    value = number(value, 1) if mode == "constant" else 0
    need(min(widths, default=0) >= 0, "with a negative width")
    if is_spatial or len(widths) == 2 * (x.ndim - 2):
        need(3 <= x.ndim <= 5 and len(widths) == 2 * (x.ndim - 2), "with so many widths")
        need(data_format is None or len(data_format) == x.ndim, "with another rank's data_format")
        if data_format and data_format.upper().endswith("C"):
            widths = [0, 0, *widths]
    elif len(widths) == 2 * x.ndim and pad_from_left_axis:
        pairs = [widths[n : n + 2] for n in range(0, len(widths), 2)]
        return to("constant_pad", x, paddings=pairs, value=value)
    return to("pad", x, pad=widths, mode=mode, value=value)


def _repeat_interleave(x: Tensor, repeats: Any, axis: int | None = None) -> Mapped:
    counts = numbers(repeats, lambda n: 1 + n % 3) if isinstance(repeats, Tensor) else repeats
    return to("repeat", x, repeats=counts, axis=axis)


def _diag(x: Tensor, offset: int = 0, padding_value: float = 0) -> Mapped:
    need(padding_value == 0 or x.ndim == 2, "with a padding_value")
    return to("diag", x, offset=offset)


def _assign(x: Any, output: Tensor | None = None) -> Mapped:
    need(isinstance(x, Tensor), "of a list or a number")
    if output is not None:
        output.unused()  # it is overwritten
    return to("asarray", x)


def _as_strided(x: Tensor, shape: Any, stride: Any, offset: int = 0) -> Mapped:
    need(offset == 0, "with an offset, which it counts in bytes")
    return to("as_strided", x, size=shape, stride=stride)


def _full(shape: Any, fill_value: Any, dtype: str | None = None) -> Mapped:
    sorts = {bool: "bool", int: "int64"}
    dtype = dtype or sorts.get(type(fill_value), "float32")
    fill = _fill(number(fill_value, 2), dtype)
    return to("full", shape=numbers(shape, lambda n: _A_SIZE), fill_value=fill, dtype=dtype)


def _full_like(x: Tensor, fill_value: Any, dtype: str | None = None) -> Mapped:
    fill = _fill(number(fill_value, 2), dtype or x.dtype)
    return to("full_like", x, fill_value=fill, dtype=dtype)


def _fill(value: Any, dtype: str) -> Any:
    if dtype in dtypes.INEXACT:
        return value
    return int(bool(value) if dtype == "bool" else value)


def _filled(op: str) -> Rule:
    return lambda shape, dtype=None: to(
        op, shape=numbers(shape, lambda n: _A_SIZE), dtype=dtype or "float32"
    )


def _filled_like(op: str) -> Rule:
    return lambda x, dtype=None: to(op, x, dtype=dtype)


def _arange(start: Any = 0, end: Any = None, step: Any = 1, dtype: str | None = None) -> Mapped:
    start, end = (0, start) if end is None else (start, end)
    is_whole = not any(
        isinstance(value, float) or (isinstance(value, Tensor) and value.dtype in dtypes.INEXACT)
        for value in (start, end, step)
    )
    start, step = number(start, 0), number(step, 1)
    stop, dtype = number(end, start + 7 * step), dtype or ("int64" if is_whole else "float32")
    is_cut = dtype not in dtypes.INEXACT and any(n % 1 for n in (start, stop, step))
    need(not is_cut, "of integers by fractions")
    return to("arange", start=start, stop=stop, step=step, dtype=dtype)


def _linspace(start: Any, stop: Any, num: Any, dtype: str | None = None) -> Mapped:
    ends = {"start": number(start, 0), "stop": number(stop, 10)}
    return to("linspace", **ends, num=number(num, 5), dtype=dtype or "float32")


def _triangle(op: str) -> Rule:
    return lambda x, diagonal=0: to(op, x, k=diagonal)


def _flip(x: Tensor, axis: Any) -> Mapped:
    return to("flip", x, axis=listed(axis))


def _meshgrid(*args: Any) -> Mapped:
    vectors = listed(args[0]) if len(args) == 1 else args
    return to("meshgrid", [_at_least(1, vector) for vector in vectors], indexing="ij")


RULES: Rules = {
    **each(unary, "matrix_transpose", clone="asarray"),
    **each(_triangle, "tril triu"),
    **each(_filled, "ones zeros"),
    **each(_filled_like, "ones_like zeros_like"),
    "reshape": _reshape,
    "view": lambda x, shape_or_dtype: _reshape(x, [size + 0 for size in shape_or_dtype]),
    "view_as": lambda x, other: _reshape(x, other.unused().shape),
    "flatten": lambda x, start_axis=0, stop_axis=-1: to(
        "flatten", x, start_dim=start_axis, end_dim=stop_axis
    ),
    "unflatten": _unflatten,
    "squeeze": _squeeze,
    "unsqueeze": _unsqueeze,
    **{f"atleast_{rank}d": _of_rank(rank) for rank in (1, 2, 3)},
    "broadcast_to": _broadcast_to,
    "expand": _broadcast_to,
    "expand_as": lambda x, y: _broadcast_to(x, y.unused().shape),
    "broadcast_tensors": lambda input: to("broadcast_arrays", list(input)),
    "tile": lambda x, repeat_times: to("tile", x, repetitions=numbers(repeat_times, lambda n: 2)),
    "repeat_interleave": _repeat_interleave,
    "transpose": lambda x, perm: to("permute_dims", x, axes=perm),
    "t": lambda input: to("permute_dims", input, axes=[[], [0], [1, 0]][input.ndim]),
    "moveaxis": lambda x, source, destination: to(
        "moveaxis", x, source=source, destination=destination
    ),
    "flip": _flip,
    "reverse": _flip,
    "roll": lambda x, shifts, axis=None: to(
        "roll", x, shift=numbers(shifts, lambda n: 1), axis=axis
    ),
    "rot90": lambda x, k=1, axes=(0, 1): to("rot90", x, k=k, axes=axes),
    "concat": lambda x, axis=0: to("concat", list(x), axis=number(axis, 0) + 0),
    "stack": lambda x, axis=0: to("stack", list(x), axis=axis),
    "hstack": _hstack,
    "vstack": _vstack,
    "row_stack": _vstack,
    "dstack": lambda x: to("concat", [_at_least(3, each) for each in x], axis=2),
    "column_stack": _column_stack,
    "split": _split,
    "chunk": lambda x, chunks, axis=0: _split(x, chunks, axis),
    "tensor_split": _tensor_split,
    "hsplit": _split_along(lambda x: int(x.ndim > 1), 1),
    "vsplit": _split_along(lambda x: 0, 2),
    "dsplit": _split_along(lambda x: 2, 3),
    "unstack": _unstack,
    "unbind": lambda input, axis=0: _unstack(input, axis),
    "as_strided": _as_strided,
    "diag": _diag,
    "diagflat": lambda x, offset=0: to("diagflat", x, offset=offset),
    "diagonal": lambda x, offset=0, axis1=0, axis2=1: to(
        "diagonal", x, offset=offset, axis1=axis1, axis2=axis2
    ),
    "diag_embed": lambda input, offset=0, dim1=-2, dim2=-1: to(
        "diag_embed", input, offset=offset, axis1=dim1, axis2=dim2
    ),
    "assign": _assign,
    "full": _full,
    "full_like": _full_like,
    "arange": _arange,
    "linspace": _linspace,
    "eye": lambda num_rows, num_columns=None, dtype=None: to(
        "eye",
        n_rows=number(num_rows, _A_SIZE),
        n_cols=number(num_columns, _A_SIZE),
        dtype=dtype or "float32",
    ),
    "meshgrid": _meshgrid,
    "nn.functional.pad": _pad,
    "nn.functional.zeropad2d": lambda x, padding, data_format="NCHW": _pad(
        x, padding, data_format=data_format
    ),
    "Tensor.detach": lambda self: to("asarray", self),
    "Tensor.zero_": lambda x: to("zeros_like", x),
    "Tensor.fill_": lambda x, value: _full_like(x, value),
}
