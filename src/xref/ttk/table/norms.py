"""CANN's normalisations. Their statistics, which they return too, mostly have no answer here."""

from functools import partial

from xref.base.dtypes import FLOATS
from xref.spec.operator import Attrs
from xref.ttk.kernel import Link, View
from xref.ttk.links import channels, flat, idle, need, number, only
from xref.ttk.table.shared import NOT_EMPTY, rank, unconfirmed

_norm = partial(unconfirmed, dtypes=FLOATS, limits=[NOT_EMPTY])
_epsilon = partial(number, "epsilon", ours="eps")
_STARTS = ("begin_norm_axis", "begin_params_axis")


def _normalised(view: View) -> list[int]:
    if view["normalized_shape"] is not None:
        return flat(view["normalized_shape"])
    return list(view.shape()[-1:] if view.tensors[1] is None else view.shape(1))


def _from_axis(view: View) -> Attrs:
    first, second = (view[name] % view.rank for name in _STARTS)
    need(first == second, f"a {_STARTS[1]} other than {_STARTS[0]} is outside xref's catalogue")
    return {"normalized_shape": view.shape()[first:]}


_FROM_AXIS = Link(
    dict.fromkeys(_STARTS, 0),
    ["normalized_shape"],
    _from_axis,
    lambda view: [dict.fromkeys(_STARTS, view.rank - len(_normalised(view)))],
)
_OVER_GAMMA = Link({}, ["normalized_shape"], lambda view: {}, lambda view: [{}])
_GROUPS = [
    number("num_groups"),
    number("eps", 1e-4),
    channels("NCHW", "NCHW"),
    idle(is_training=True),
]
_STATISTICS = [0, None, None]

KERNELS = [
    _norm("rms_norm", "rms_norm", "x gamma", [_epsilon(1e-6), _OVER_GAMMA], outputs=[0, None]),
    _norm("add_rms_norm", "add_rms_norm", "x1 x2 gamma", [_epsilon(1e-6)]),
    _norm("inplace_add_rms_norm", "add_rms_norm", "x1 x2 gamma", [_epsilon(1e-6)]),
    _norm(
        "layer_norm",
        "layer_norm",
        "x gamma beta",
        [_FROM_AXIS, _epsilon(1e-7)],
        outputs=_STATISTICS,
    ),
    _norm(
        "layer_norm_v3",
        "layer_norm",
        "x gamma beta",
        [_FROM_AXIS, _epsilon(1e-5)],
        outputs=_STATISTICS,
    ),
    _norm("group_norm", "group_norm", "x gamma beta", _GROUPS, outputs=_STATISTICS),
    _norm("group_norm_v2", "group_norm", "x gamma beta", _GROUPS, outputs=_STATISTICS),
    _norm(
        "batch_norm",
        "batch_norm",
        "x scale:3 offset:4 mean:1 variance:2",
        [_epsilon(1e-4), channels("NHWC", "NCHW", "NHWC"), only(True, is_training=False)],
        outputs=[*_STATISTICS, None, None],
        limits=[NOT_EMPTY, rank(4)],
    ),
    _norm(
        "batch_norm_v3",
        "batch_norm",
        "x weight:3 bias:4 running_mean:1 running_var:2",
        [_epsilon(1e-5), idle(momentum=0.1), only(True, is_training=False)],
        outputs=[*_STATISTICS, None, None],
        layout="NCHW",
        limits=[NOT_EMPTY, rank(4)],
    ),
]
