"""CANN's reductions, scans and products."""

import numpy as np

from xref.dtypes import FLOATS
from xref.numerics.rounding import widest
from xref.ttk.kernel import Kernel, Remark
from xref.ttk.links import axes, flag, idle, one_axis, only, same, unsaid
from xref.ttk.table.shared import keeps_dtype

_KEEP_DIMS = flag("keep_dims", ours="keepdims")
_EITHER = axes(noop=True, empty="all none")
_SCAN = [one_axis("axis"), flag("exclusive"), flag("reverse")]
_WITH_VALUE = [one_axis("dimension"), _KEEP_DIMS, unsaid("indice_dtype")]
_MOMENTS = [
    axes("dim", empty="all"),
    flag("keepdim", ours="keepdims"),
    same("correction", 1, write=int),
    only(is_mean_out=True),
]
_RUNNING_MEAN = Remark(
    "a running mean turns NaN after an infinity",
    lambda problem: bool(np.isinf(widest(problem.data()[0])).any()),
)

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
    Kernel("arg_max_with_value", "arg_max_with_value", links=_WITH_VALUE),
    Kernel("arg_min_with_value", "arg_min_with_value", links=_WITH_VALUE),
    Kernel("reduce_var", "var_mean", links=_MOMENTS, dtypes=FLOATS, excuses=[_RUNNING_MEAN]),
    Kernel("reduce_std_v2", "std_mean", links=_MOMENTS, dtypes=FLOATS, excuses=[_RUNNING_MEAN]),
    Kernel(
        "cumsum",
        "cumulative_sum",
        "x axis=int32",
        _SCAN,
        works_in=keeps_dtype,
    ),
    Kernel(
        "cumulative_logsumexp",
        "logcumsumexp",
        "x axis=int32",
        _SCAN,
    ),
]
