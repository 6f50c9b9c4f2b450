from typing import Any

from xref.adapter import Bindings, Compute, composite, need


def compositions(xp: Any, argsort: Compute) -> Bindings:
    """What follows from `argsort(x, axis=, descending=, stable=)`."""

    def sort_with_indices(x: Any, *, axis: int, **order: bool) -> Any:
        need(len(x.shape))
        indices = argsort(x, axis=axis, **order)
        return xp.take_along_axis(x, indices, axis), indices

    def one_of_each_lane(x: Any, axis: int, keepdims: bool, rank_in: Compute) -> Any:
        need(-len(x.shape) <= axis < len(x.shape) and x.shape[axis])
        lanes = sort_with_indices(xp.moveaxis(x, axis, -1), axis=-1, descending=False, stable=True)
        ranks = rank_in(*lanes)
        parts = [xp.take_along_axis(part, ranks, -1) for part in lanes]
        return [xp.moveaxis(part, -1, axis) if keepdims else xp.squeeze(part, -1) for part in parts]

    def kthvalue(x: Any, *, k: int, axis: int, keepdims: bool) -> Any:
        def kth(values: Any, indices: Any) -> Any:
            need(1 <= k <= values.shape[-1])
            return xp.zeros([*values.shape[:-1], 1], indices.dtype) + (k - 1)

        return one_of_each_lane(x, axis, keepdims, kth)

    def most_frequent(values: Any, indices: Any) -> Any:
        need(values.shape[-1] <= 4096)  # every pair is compared
        same = xp.expand_dims(values, -1) == xp.expand_dims(values, -2)
        return xp.expand_dims(xp.argmax(xp.sum(xp.where(same, 1, 0), -1), -1), -1)

    return {
        "sort_with_indices": composite(sort_with_indices),
        "kthvalue": composite(kthvalue),
        "mode": composite(lambda x, **along: one_of_each_lane(x, **along, rank_in=most_frequent)),
    }
