"""CANN's reductions, scans and products."""

from xref.ttk.kernel import Kernel
from xref.ttk.links import axes, flag, idle, one_axis, only
from xref.ttk.table.shared import keeps_dtype

_KEEP_DIMS = flag("keep_dims", ours="keepdims")
_EITHER = axes(noop=True, empty="all none")
_FORWARD = only(exclusive=False, reverse=False)

KERNELS = [
    Kernel("reduce_sum", "sum", "x axes=int32", [_EITHER, _KEEP_DIMS], works_in=keeps_dtype),
    Kernel("reduce_prod", "prod", "x axes=int32", [_EITHER, _KEEP_DIMS], works_in=keeps_dtype),
    Kernel("reduce_max", "max", "x axes=int32", [_EITHER, _KEEP_DIMS]),
    Kernel("reduce_min", "min", "x axes=int32", [_EITHER, _KEEP_DIMS]),
    # For these two the prototype and the published golden disagree on whether no axes can be none.
    Kernel("reduce_mean", "mean", "x axes=int32", [axes(noop=True, empty="all"), _KEEP_DIMS]),
    Kernel("reduce_log_sum_exp", "logsumexp", "x axes=int32", [axes(noop=False), _KEEP_DIMS]),
    Kernel("reduce_all", "all", "x axes=int32", [axes(), _KEEP_DIMS], dtypes=["bool"]),
    Kernel("reduce_any", "any", "x axes=int32", [axes(), _KEEP_DIMS], dtypes=["bool"]),
    Kernel("arg_max_v2", "argmax", "x dimension=int32", [one_axis("dimension"), idle(dtype=3)]),
    Kernel("arg_min", "argmin", "x dimension=int32", [one_axis("dimension"), idle(dtype=3)]),
    Kernel(
        "cumsum",
        "cumulative_sum",
        "x axis=int32",
        [one_axis("axis"), _FORWARD],
        works_in=keeps_dtype,
    ),
    Kernel(
        "cumulative_logsumexp",
        "logcumsumexp",
        "x axis=int32",
        [one_axis("axis"), flag("exclusive"), flag("reverse")],
    ),
]
