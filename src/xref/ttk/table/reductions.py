"""CANN's reductions, scans and products."""

import numpy as np

from xref.base.dtypes import FLOATS, INTEGERS
from xref.numerics.rounding import widest
from xref.spec import Input, Sample
from xref.spec.operator import Attrs
from xref.spec.signature import REQUIRED
from xref.ttk.kernel import Kernel, Link, Remark, View
from xref.ttk.links import axes, flag, idle, need, one_axis, only, pinned, same, single, unsaid
from xref.ttk.table.shared import NO_NAN, NOT_EMPTY, keeps_dtype, rank, unconfirmed


def _own_width(view: View) -> Attrs:
    """Integers wrap in their own dtype, where the catalogue would take them to 64 bits."""
    dtype = str(view.tensors[0].dtype)
    return {"dtype": dtype} if dtype in INTEGERS else {}


def _bins(view: View) -> Attrs:
    """CANN leaves out the values from `size` on, where the catalogue adds bins for them."""
    x, size = view.tensors[0], single(view["size"])
    values = x.ravel().tolist() if isinstance(x, np.ndarray) else x.range or [None]
    fits = all(value is not None and 0 <= value < size for value in values)
    need(fits, "values that may lie outside 0 to size are outside xref's catalogue")
    need(view.shape(1) == view.shape(), "empty weights are outside xref's catalogue")
    return {"minlength": size}


def _size(view: View) -> list[Attrs]:
    return [{"size": max(view["minlength"], int(view.tensors[0].max(initial=0)) + 1)}]


_WRAPS = Link({}, ["dtype"], _own_width, lambda view: [] if view["dtype"] else [{}])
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
    Kernel(
        "reduce_sum", "sum", "x axes=int32", [_EITHER, _KEEP_DIMS, _WRAPS], works_in=keeps_dtype
    ),
    Kernel(
        "reduce_prod", "prod", "x axes=int32", [_EITHER, _KEEP_DIMS, _WRAPS], works_in=keeps_dtype
    ),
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
        "bincount",
        "bincount",
        "array size=int32 weights",
        [Link({"size": REQUIRED}, ["minlength"], _bins, _size)],
        limits=[NOT_EMPTY],
    ),
    unconfirmed(
        "bucketize_v2",
        "bucketize",
        "x boundaries",
        [flag("right"), idle(out_int32=False)],
        index_dtype="int64",
        limits=[NOT_EMPTY, NO_NAN],
    ),
    Kernel(
        "radix_sort",
        "sort_with_indices",
        links=[flag("descending"), pinned(axis=-1, stable=True)],
        dtypes=("int32", "uint32", "int64", "uint64"),
        index_dtype="int64",
        limits=[rank(1)],
        samples=[Sample((300,)), Sample(Input((40,), range=(0, 5)), descending=True)],
    ),
    Kernel("arg_max_with_value", "arg_max_with_value", links=_WITH_VALUE),
    Kernel("arg_min_with_value", "arg_min_with_value", links=_WITH_VALUE),
    Kernel("reduce_var", "var_mean", links=_MOMENTS, dtypes=FLOATS, excuses=[_RUNNING_MEAN]),
    Kernel("reduce_std_v2", "std_mean", links=_MOMENTS, dtypes=FLOATS, excuses=[_RUNNING_MEAN]),
    Kernel(
        "cumsum",
        "cumulative_sum",
        "x axis=int32",
        [*_SCAN, _WRAPS],
        works_in=keeps_dtype,
    ),
    Kernel(
        "cumulative_logsumexp",
        "logcumsumexp",
        "x axis=int32",
        _SCAN,
    ),
]
