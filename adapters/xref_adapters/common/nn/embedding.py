"""Embeddings composed from a look-up and a reduction of segments."""

from typing import Any

import numpy as np

from xref.adapter import Compute, need
from xref_adapters.common.attributes import from_front
from xref_adapters.common.indexing import ReduceRows


def class_count(indices: Any, num_classes: int) -> int:
    if num_classes != -1:
        return num_classes
    need(0 not in indices.shape)
    largest = int(np.asarray(indices).max())
    need(largest >= 0)
    return largest + 1


def one_hot(
    xp: Any,
    constant: Compute,
    indices: Any,
    *,
    num_classes: int,
    axis: int,
    on_value: float,
    off_value: float,
    dtype: Any,
) -> Any:
    count = class_count(indices, num_classes)
    need(count >= 0)
    hot = xp.moveaxis(
        indices[..., None] == xp.arange(count), -1, from_front(axis, indices.ndim + 1)
    )
    return xp.where(hot, constant(on_value, dtype), constant(off_value, dtype))


def embedding_reductions(xp: Any, reduce_rows: ReduceRows) -> dict[str, Compute]:
    def dense_backward(
        grad: Any, indices: Any, *, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
    ) -> Any:
        need(len(grad.shape) >= 1 and grad.shape[:-1] == indices.shape and num_weights >= 0)
        ids = np.asarray(indices).ravel()
        kept = np.flatnonzero(ids != padding_idx)
        rows = xp.take(xp.reshape(grad, [len(ids), grad.shape[-1]]), kept, 0)
        return reduce_rows("mean" if scale_grad_by_freq else "sum", rows, ids[kept], num_weights, 0)

    def bag(
        weight: Any,
        indices: Any,
        offsets: Any,
        per_sample_weights: Any,
        *,
        mode: str,
        include_last_offset: bool,
        padding_idx: int | None,
    ) -> Any:
        need(len(weight.shape) == 2 and len(indices.shape) == (2 if offsets is None else 1))
        ids = np.asarray(indices).ravel()
        if offsets is None:
            starts = np.arange(indices.shape[0]) * indices.shape[1]
        else:
            edges = np.append(np.asarray(offsets), [] if include_last_offset else len(ids))
            need(len(offsets.shape) == 1 and edges.size and (edges[0], edges[-1]) == (0, len(ids)))
            need((edges[:-1] <= edges[1:]).all())
            starts = edges[:-1]
        bags = np.searchsorted(starts, np.arange(len(ids)), "right") - 1
        rows = xp.take(weight, ids, 0)
        if per_sample_weights is not None:
            need(mode == "sum" and tuple(per_sample_weights.shape) == tuple(indices.shape))
            rows = rows * xp.reshape(per_sample_weights, [-1, 1])
        if padding_idx is not None:
            kept = np.flatnonzero(ids != from_front(padding_idx, weight.shape[0]))
            rows, bags = xp.take(rows, kept, 0), bags[kept]
        return reduce_rows("amax" if mode == "max" else mode, rows, bags, len(starts), 0)

    return {"embedding_dense_backward": dense_backward, "embedding_bag": bag}
