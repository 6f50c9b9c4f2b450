"""ONNX Runtime's routes for gathers, scatters and segment reductions."""

from typing import Any

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.wrappers import only_with
from xref_adapters.onnxruntime_adapter.session import cast, node, reshape, run

_REDUCTIONS = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}


def _take(x: Any, indices: Any, *, axis: int | None) -> Any:
    return run("Gather", reshape(x, [x.size]) if axis is None else x, indices, axis=axis or 0)


def _index_select(x: Any, index: Any, *, axis: int) -> Any:
    need(index.ndim <= 1)
    return run("Gather", x, reshape(index, [index.size]), axis=axis)


def _masked_select(x: Any, mask: Any) -> Any:
    need(x.shape == mask.shape)
    return run("Compress", reshape(x, [x.size]), reshape(mask, [mask.size]))


def _scatter(x: Any, index: Any, src: Any, *, axis: int, reduction: str = "none") -> Any:
    need(index.ndim == src.ndim)
    covered = src[tuple(map(slice, index.shape))]
    return run("ScatterElements", x, index, covered, axis=axis, reduction=reduction)


def _scatter_reduce(*tensors: Any, axis: int, reduce: str, include_self: bool) -> Any:
    need(include_self and reduce in _REDUCTIONS)
    return _scatter(*tensors, axis=axis, reduction=_REDUCTIONS[reduce])


def _to_points(reduction: str) -> Compute:
    return lambda x, indices, updates: run(
        "ScatterND", x, cast(indices, "int64"), updates, reduction=reduction
    )


def counting_from_the_front(compute: Compute) -> Compute:
    """ONNX gives a negative index a meaning, which these operators do not."""

    def route(x: Any, indices: Any, *others: Any, **attrs: Any) -> Any:
        need((indices >= 0).all())
        return compute(x, indices, *others, **attrs)

    return route


_FROM_THE_FRONT: dict[str, Compute] = {
    "gather": node("GatherElements"),
    "index_select": _index_select,
    "gather_v2": only_with(node("Gather"), batch_dims=0),
    "gather_nd": lambda x, indices, **attrs: run("GatherND", x, cast(indices, "int64"), **attrs),
    "scatter": _scatter,
    "scatter_add": lambda *tensors, axis: _scatter(*tensors, axis=axis, reduction="add"),
    "scatter_reduce": _scatter_reduce,
    "scatter_nd_update": _to_points("none"),
    **{f"scatter_nd_{how}": _to_points(how) for how in ("add", "max", "min")},
}


BINDINGS: Bindings = {
    **{op: counting_from_the_front(compute) for op, compute in _FROM_THE_FRONT.items()},
    "take": _take,
    "masked_select": _masked_select,
}
