"""Looking rows up in a table, and one-hot encoding."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from xref.base.dtypes import NUMBERS
from xref.ops.common.copying import backward_of_linear, moving, picked, result_shape
from xref.ops.common.groups import NAN_EXTREMES, Reduce
from xref.ops.common.indices import valid_indices, within
from xref.ops.common.samples import MANY_ONES, MATRIX
from xref.ops.common.scalars import UNFIT_CONSTANT, constant, dtype_asked_for, fits
from xref.ops.common.tilings import by_last_axis
from xref.ops.indexing.segments import by_segment
from xref.spec import Array, Example, Input, Output, Sample, Value, m, operator
from xref.spec.accuracy import ACCUMULATED
from xref.spec.checks import axis_of, require
from xref.spec.signature import DType, Index

FAMILY = "embedding"
_TABLE = [[1.0, 2.0], [3.0, -4.0], [5.0, 6.0]]
_OFFSETS = Input((3,), values=(0, 4, 5))


@moving(
    [
        Sample(MATRIX, (2, 6)),
        Sample(MATRIX, Input((9,), "int32")),
        Sample(MATRIX, ()).edge("a scalar index"),
        Sample(MATRIX, (2, 0)).edge("no indices"),
        Sample((2, 1), MANY_ONES).edge("one crowded row"),
        Sample(MATRIX, Input((2,), fill=5)).invalid("an index past the end"),
    ],
    domain={"indices": within("weight", 0)},
    examples=[Example(_TABLE, [[2], [0]], gives=[[[5.0, 6.0]], [[1.0, 2.0]]])],
    tiling=by_last_axis,
)
def embedding(weight: Value, indices: Index) -> Value:
    """The row of a matrix for each index."""
    require(weight.ndim == 2, "weight must be a matrix")
    return picked(weight, [valid_indices(indices, weight.shape[0])])


embedding_backward = backward_of_linear(embedding)


@operator(
    ACCUMULATED,
    [
        Sample((2, 6, 7), (2, 6), num_weights=5),
        Sample((9, 7), Input((9,), "int32"), num_weights=3, padding_idx=1),
        Sample((9, 7), (9,), num_weights=4, scale_grad_by_freq=True),
        Sample((0, 7), (0,), num_weights=2).edge("no indices"),
        Sample(Input((4099, 1), fill=1), MANY_ONES, num_weights=2).edge("one crowded row"),
    ],
    domain={"indices": lambda draw: draw.below(draw.attrs["num_weights"])},
    aliases=["embedding_dense_grad"],
    examples=[
        Example(_TABLE, [1, 1, 0], num_weights=2, padding_idx=0, gives=[[0, 0], [4, -2]]),
        Example(_TABLE, [1, 1, 0], num_weights=2, scale_grad_by_freq=True, gives=[[5, 6], [2, -1]]),
    ],
    tiling=by_last_axis,
)
def embedding_dense_backward(
    grad: Value,
    indices: Index,
    *,
    num_weights: int,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
) -> Output:
    """Row n is the sum of the rows of grad whose index is n, or their mean if scale_grad_by_freq.

    Row padding_idx is zero.
    """
    require(grad.ndim and grad.shape[:-1] == indices.shape, "grad needs a row for each index")
    counted = indices != padding_idx
    ids = valid_indices(indices[counted], max(num_weights, 0))
    return by_segment(grad[counted], ids, num_weights, "mean" if scale_grad_by_freq else "sum")


def _bags(indices: Array, offsets: Array | None, include_last_offset: bool) -> tuple[Array, int]:
    """The bag of each index, and the number of bags."""
    if offsets is None:
        require(indices.ndim == 2, "without offsets, indices must be a matrix")
        return np.indices(indices.shape)[0], len(indices)
    require(indices.ndim == offsets.ndim == 1, "indices and offsets must be vectors")
    ends = offsets if include_last_offset else np.append(offsets, indices.size)
    spans = ends.size and ends[0] == 0 and ends[-1] == indices.size and (np.diff(ends) >= 0).all()
    require(spans, f"offsets must rise from 0 to the number of indices, {indices.size}")
    return np.repeat(np.arange(len(ends) - 1), np.diff(ends)), len(ends) - 1


@operator(
    ACCUMULATED,
    [
        *(Sample(MATRIX, (9,), _OFFSETS, mode=mode) for mode in ("mean", "sum", "max")),
        Sample(MATRIX, (3, 4)),
        Sample(MATRIX, (9,), _OFFSETS, (9,), mode="sum"),
        Sample(MATRIX, (5,), _OFFSETS, include_last_offset=True),
        Sample((3, 7), (9,), _OFFSETS, padding_idx=-1),
        *(
            Sample(MATRIX, (4,), Input((3,), values=(0, 0, 4)), mode=mode).edge("empty bags")
            for mode in ("mean", "max")
        ),
        Sample((2, 1), Input((1, 4099), fill=1), mode="sum").edge("one long bag"),
        Sample(MATRIX, Input((2, 2), fill=5)).invalid("an index past the end"),
        Sample(MATRIX, (9,), _OFFSETS, (9,)).invalid("weights for a mean"),
    ],
    domain={
        "indices": within("weight", 0),
        "offsets": lambda draw: (
            np.arange(draw.shape[0])
            * draw.shapes["indices"][0]
            // max(draw.shape[0] - draw.attrs["include_last_offset"], 1)
        ),
    },
    open_points=NAN_EXTREMES,
    examples=[
        Example(_TABLE, [0, 1, 2], [0, 2, 2], gives=[[2, -1], [0, 0], [5, 6]]),
        Example(_TABLE, [[0, 1, 2]], mode="max", padding_idx=2, gives=[[3, 2]]),
        Example(_TABLE, [0, 2], [0], [2.0, -1.0], mode="sum", gives=[[-3, -2]]),
    ],
    tiling=by_last_axis,
)
def embedding_bag(
    weight: Value,
    indices: Index,
    offsets: Index | None = None,
    per_sample_weights: Value | None = None,
    *,
    mode: Literal["sum", "mean", "max"] = "mean",
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Output:
    """For each bag of indices, the reduction of those rows of weight, or zeros if it is empty.

    A bag is a row of indices, or runs from one offset to the next. padding_idx is left out.
    """
    rows = embedding.formula(weight, indices)
    bags, count = _bags(indices, offsets, include_last_offset)
    if per_sample_weights is not None:
        require(mode == "sum", "per_sample_weights needs mode sum")
        require(per_sample_weights.shape == indices.shape, "each index needs one weight")
        rows = rows * per_sample_weights[..., None]
    if padding_idx is not None:
        size = weight.shape[0]
        require(-size <= padding_idx < size, f"padding_idx is outside {-size} to {size - 1}")
        bags = np.where(indices == padding_idx % size, -1, bags)
    how: Reduce = "amax" if mode == "max" else mode
    return by_segment(rows, bags, count, how)


def _encodings(dtype: str) -> Iterator[Sample]:
    yield Sample((2, 6), num_classes=5, dtype=dtype)
    yield Sample(Input((9,), range=(0, 4)), dtype=dtype)
    yield Sample(Input((2, 6), "int32"), num_classes=5, axis=1, dtype=dtype)
    yield Sample((9,), num_classes=5, on_value=7, off_value=2, dtype=dtype).only(NUMBERS)
    yield Sample((), num_classes=3, dtype=dtype).edge("scalar")
    yield Sample((0,), num_classes=3, dtype=dtype).edge("no indices")
    outside = Input((3,), values=(-1, 1, 3))
    yield Sample(outside, num_classes=3, dtype=dtype).edge("indices that name no class")
    yield Sample((0,), dtype=dtype).invalid("nothing to count the classes from")


@moving(
    _encodings,
    works_in=dtype_asked_for,
    domain={"indices": lambda draw: draw.below(max(draw.attrs["num_classes"], 0) or 5)},
    open_points=f"What an index that names no class gives. {UNFIT_CONSTANT}",
    examples=[
        Example([2, 0], gives=[[0, 0, 1], [1, 0, 0]]),
        Example([1, 5], num_classes=2, axis=0, on_value=7, off_value=3, gives=[[3, 3], [7, 3]]),
    ],
)
def one_hot(
    indices: Index,
    *,
    num_classes: int = -1,
    axis: int = -1,
    on_value: int | float = 1,
    off_value: int | float = 0,
    dtype: DType = "int64",
) -> Output:
    """on_value at each index along a new axis of classes, and off_value elsewhere.

    With num_classes -1 the largest index is the last class.
    """
    if num_classes == -1:
        require(indices.size and indices.max() >= 0, "num_classes needs an index to follow from")
        num_classes = int(indices.max()) + 1
    axis = axis_of(axis, indices.ndim + 1)
    result_shape([*indices.shape, num_classes])
    hot = np.moveaxis(indices[..., None] == np.arange(num_classes), -1, axis)
    return Output(
        m.where(hot, constant(on_value), constant(off_value)),
        open=np.where(hot, not fits(on_value), not fits(off_value)),
        customary=~hot.any(axis, keepdims=True),
    )
