"""MindSpore's routes for gathers, scatters and segment reductions."""

from typing import Any

from mindspore import ops

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.wrappers import only_with, own


def _gather(x: Any, index: Any, *, axis: int) -> Any:
    need((index.asnumpy() >= 0).all())  # it counts others from the end
    return ops.gather_elements(x, axis, index)


def _within(x: Any, index: Any, axis: int) -> Any:
    """It documents no error for an index outside the axis: that is undefined, or skipped."""
    if -x.ndim <= axis < x.ndim:
        places = index.asnumpy()
        need(((places >= 0) & (places < x.shape[axis])).all())
    return index


def _scattering(reduction: str) -> Compute:
    def route(x: Any, index: Any, src: Any, *, axis: int) -> Any:
        need(index.shape == src.shape)
        return ops.tensor_scatter_elements(x, _within(x, index, axis), src, axis, reduction)

    return route


BINDINGS: Bindings = {
    **own(ops, "masked_select"),
    **own(ops, scatter_nd_add="tensor_scatter_add", scatter_nd_sub="tensor_scatter_sub"),
    **own(ops, scatter_nd_max="tensor_scatter_max", scatter_nd_min="tensor_scatter_min"),
    "gather": _gather,
    "gather_v2": lambda x, indices, *, axis, batch_dims: ops.gather(x, indices, axis, batch_dims),
    "gather_nd": only_with(ops.gather_nd, batch_dims=0),
    "index_select": lambda x, index, *, axis: ops.index_select(x, axis, _within(x, index, axis)),
    "scatter": _scattering("none"),
    "scatter_add": _scattering("add"),
    "scatter_nd": lambda indices, updates, *, shape: ops.scatter_nd(indices, updates, tuple(shape)),
    "unsorted_segment_sum": lambda x, ids, *, num_segments: ops.unsorted_segment_sum(
        x, ids, num_segments
    ),
}
