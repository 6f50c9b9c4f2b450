"""CANN's gathers, scatters and segment reductions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xref.base.dtypes import FLOATS, NUMBERS, REALS
from xref.spec.operator import Attrs
from xref.spec.problem import Problem
from xref.spec.signature import REQUIRED, Role
from xref.ttk.kernel import Kernel, Link, Remark, View
from xref.ttk.links import (
    AS_DECLARED,
    flag,
    flat,
    idle,
    need,
    number,
    one_axis,
    only,
    single,
    sizes,
    words,
)
from xref.ttk.table.shared import NO_NAN, NOT_EMPTY, unconfirmed


def _has_unusual_index(problem: Problem) -> bool:
    indices = [array for parameter, array in problem.tensors() if parameter.role is Role.INDEX]
    return any(a.dtype.name not in ("int32", "int64") or not a.size or a.min() < 0 for a in indices)


_USUAL_INDICES = Remark(
    "indices that are negative, none, or not int32 or int64", _has_unusual_index
)
_NO_BROADCAST = Remark(
    "a mask of another shape", lambda p: len({a.shape for _, a in list(p.tensors())[:2]}) > 1
)


def _indexed(
    name: str, op: str, inputs: str, links: Sequence[Link] = (), *limits: Remark, **fields: Any
) -> Kernel:
    every = [_USUAL_INDICES, NOT_EMPTY, *limits]
    return unconfirmed(name, op, inputs, links, limits=every, **({"dtypes": REALS} | fields))


def _classes(view: View) -> Attrs:
    need(single(view["depth"]) >= 0, "a negative depth is outside xref's catalogue")
    return {"num_classes": single(view["depth"])}


def _depth(view: View) -> list[Attrs]:
    count = view["num_classes"]
    return [{"depth": count if count >= 0 else int(view.tensors[0].max()) + 1}]


def _new_axis(view: View) -> list[Attrs]:
    """It counts from the end only as far as -1."""
    return [{"axis": view["axis"] if view["axis"] >= -1 else view["axis"] + view.rank + 1}]


def _repeats(view: View) -> Attrs:
    listed = flat(view["repeats"])
    return {"repeats": listed[0] if len(listed) == 1 else listed}


def _scatters(name: str, inputs: str, *links: Link) -> list[Kernel]:
    """One operator whose attribute `reduction` chooses among several of the catalogue's."""
    common = [number("axis", 0), *links]
    return [
        _indexed(name, "scatter", inputs, [*common, only(reduction="none")]),
        _indexed(name, "scatter_add", inputs, [*common, only("none", reduction="add")]),
        _indexed(
            name,
            "scatter_reduce",
            inputs,
            [*common, words("reduction", "none", "reduce", mul="prod")],
        ),
    ]


def _vector_of_indices(view: View) -> Attrs:
    need(len(view.shape(1)) == 1, "indices of several axes are outside xref's catalogue")
    return {}


def _piles_up(problem: Problem) -> bool:
    """Whether many updates in 16 bits go to the same place."""
    (index,) = (array for parameter, array in problem.tensors() if parameter.role is Role.INDEX)
    return problem.data()[0].itemsize == 2 and index.size > max(64, 8 * np.unique(index).size)


_ONE_AXIS_OF_INDICES = Link({}, [], _vector_of_indices, lambda view: [{}])
_IN_MEMORY = [Remark("the kernel adds each update to the stored half-precision total", _piles_up)]
_LOCKING = [idle(use_locking=False)]
_NEGATIVES = idle(negative_index_support=False)
_UPDATE = "var indices updates"
_SEGMENTS = "x segment_ids num_segments=int32"

KERNELS = [
    unconfirmed("non_zero", "argwhere", "x", [only(transpose=False), idle(dtype=9)]),
    Kernel("masked_select_v3", "masked_select", "x mask"),
    Kernel(
        "one_hot",
        "one_hot",
        "x depth=int32 on_value=* off_value=*",
        [
            Link({"depth": REQUIRED}, ["num_classes"], _classes, _depth),
            Link({"axis": -1}, ["axis"], number("axis").read, _new_axis),
            number("on_value"),
            number("off_value"),
            AS_DECLARED,
        ],
    ),
    _indexed(
        "gather_v2",
        "gather_v2",
        "x indices axis=int32",
        [number("axis"), number("batch_dims", 0), _NEGATIVES],
    ),
    _indexed("gather_elements", "gather", "x index", [number("dim", 0, "axis")]),
    _indexed("gather_nd", "gather_nd", "x indices", [_NEGATIVES]),
    _indexed("embedding", "embedding", "x indices"),
    _indexed(
        "embedding_dense_grad",
        "embedding_dense_backward",
        "grad indices",
        [number("num_weights"), number("padding_idx", -1), flag("scale_grad_by_freq")],
    ),
    _indexed(
        "index_fill",
        "index_fill",
        "x indices value=*",
        [number("value"), number("dim", ours="axis")],
    ),
    _indexed(
        "inplace_index_add",
        "index_add",
        f"{_UPDATE} alpha=*?",
        [number("axis"), number("alpha", 1)],
        excuses=_IN_MEMORY,
    ),
    _indexed("masked_scatter", "masked_scatter", "x mask updates", (), _NO_BROADCAST),
    _indexed(
        "repeat_interleave",
        "repeat",
        "x repeats=int64",
        [
            Link({"repeats": REQUIRED}, ["repeats"], _repeats, sizes("repeats").write),
            one_axis("axis"),
        ],
    ),
    *_scatters("scatter_elements", "data indices updates"),
    *_scatters("scatter_elements_v2", _UPDATE, only(include_self=True)),
    _indexed(
        "scatter_add", "index_add", _UPDATE, [*_LOCKING, _ONE_AXIS_OF_INDICES], excuses=_IN_MEMORY
    ),
    _indexed("inplace_add", "index_add", "x indices v", [_ONE_AXIS_OF_INDICES]),
    _indexed("inplace_sub", "scatter_sub", "x indices v", [_ONE_AXIS_OF_INDICES], dtypes=NUMBERS),
    _indexed("scatter_div", "scatter_div", _UPDATE, _LOCKING, dtypes=FLOATS),
    *(
        _indexed(name, name, _UPDATE, _LOCKING)
        for name in ("scatter_mul", "scatter_update", "scatter_nd_update")
    ),
    *(
        _indexed(name, name, _UPDATE, _LOCKING, excuses=_IN_MEMORY)
        for name in ("scatter_nd_add", "scatter_nd_sub")
    ),
    *(
        _indexed(name, name, _UPDATE, _LOCKING, NO_NAN)
        for name in ("scatter_max", "scatter_min", "scatter_nd_max", "scatter_nd_min")
    ),
    _indexed(
        "scatter_nd",
        "scatter_nd",
        "indices x shape=int32",
        [sizes("shape"), *_LOCKING],
        excuses=_IN_MEMORY,
    ),
    _indexed("segment_sum", "segment_sum", "x segment_ids", excuses=_IN_MEMORY),
    _indexed("sparse_segment_mean", "sparse_segment_mean", "x indices segment_ids", dtypes=FLOATS),
    _indexed(
        "unsorted_segment_sum",
        "unsorted_segment_sum",
        _SEGMENTS,
        [number("num_segments")],
        excuses=_IN_MEMORY,
    ),
    _indexed(
        "unsorted_segment_min", "unsorted_segment_min", _SEGMENTS, [number("num_segments")], NO_NAN
    ),
]
