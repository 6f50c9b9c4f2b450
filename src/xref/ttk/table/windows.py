"""CANN's pooling and convolution, where padding is the same on both sides of an axis."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from xref.base.dtypes import FLOATS
from xref.spec.operator import Attrs
from xref.spec.signature import REQUIRED
from xref.ttk.kernel import Kernel, Link, Remark, View
from xref.ttk.links import channels, flag, flat, idle, need, number, only, pinned, same, unsaid
from xref.ttk.table.shared import NO_NAN, NOT_EMPTY, rank, unconfirmed

_UNEVEN = "padding that differs between the two sides is outside xref's catalogue"


def _spread(value: Any, count: int) -> list[Any]:
    listed = flat(value)
    return listed * count if len(listed) == 1 else listed


def _spatial(view: View, listed: Sequence[int]) -> list[int]:
    """Without the entries for the batch and the channels."""
    return list(listed[1:-1] if _is_last(view) else listed[2:])


def _is_last(view: View) -> bool:
    return bool(view.attrs.get("data_format", "").endswith(("C", "last")))


def _per_axis(theirs: str, ours: str, count: int, default: Any = REQUIRED, *, full: bool) -> Link:
    """A size for each spatial axis. With `full`, CANN lists a 1 for the batch and the channels."""

    def read(view: View) -> Attrs:
        listed = flat(view[theirs])
        if len(listed) == count + 2:
            others = (listed[0], listed[-1] if _is_last(view) else listed[1])
            need(
                others == (1, 1), f"{theirs} across images or channels is outside xref's catalogue"
            )
            listed = _spatial(view, listed)
        return {ours: _spread(listed, count)}

    def write(view: View) -> list[Attrs]:
        listed = _spread(view["kernel_size"] if view[ours] is None else view[ours], count)
        if len(listed) != count or None in listed:
            return []
        whole = [1, *listed, 1] if _is_last(view) else [1, 1, *listed]
        return [{theirs: whole if full else listed}]

    return Link({theirs: default}, [ours], read, write)


def _padding(
    count: int, mode: str = "", default: Any = REQUIRED, stated: str = "", position: int = 0
) -> Link:
    """`pads` before and after each axis, unless the attribute `mode` is VALID or SAME.

    `stated` is the mode's word for taking `pads`, if the operator has those.
    """

    def read(view: View) -> Attrs:
        word = view[mode] if mode else stated
        if word == stated:
            pads = _spread(view["pads"], 2 * count)
            need(len(pads) == 2 * count and pads[::2] == pads[1::2], _UNEVEN)
            return {"padding": pads[::2]}
        need(not view.attrs.get("ceil_mode"), f"what ceil_mode does with {word} is not documented")
        if word == "VALID":
            return {"padding": 0}
        need(
            word == "SAME" and "ksize" in view.attrs, f"{mode}={word!r} is outside xref's catalogue"
        )
        need(
            set(flat(view.attrs.get("dilation", 1))) == {1}, "SAME with dilation is not documented"
        )
        listed = (view.shape(position), flat(view["ksize"]), flat(view["strides"]))
        along = zip(*(_spatial(view, sizes) for sizes in listed), strict=True)
        totals = [max((-(-size // step) - 1) * step + k - size, 0) for size, k, step in along]
        need(len(totals) == count and not any(total % 2 for total in totals), _UNEVEN)
        return {"padding": [total // 2 for total in totals]}

    def write(view: View) -> list[Attrs]:
        padding = _spread(view["padding"], count)
        if len(padding) != count or not all(isinstance(pad, int) for pad in padding):
            return []
        if not stated:
            return [{mode: "SAME" if any(padding) else "VALID"}]
        pads = {"pads": [pad for pad in padding for _ in "ab"]}
        return [pads | ({mode: stated} if mode else {})]

    theirs = ({mode: default} if mode else {}) | ({"pads": 0} if stated else {})
    return Link(theirs, ["padding"], read, write)


def _window(count: int, *, full: bool) -> list[Link]:
    return [
        _per_axis("ksize", "kernel_size", count, full=full),
        _per_axis("strides", "stride", count, full=full),
    ]


def _input_shape(name: str) -> dict[str, Any]:
    """The fields of a gradient that is given its forward input's shape, and not the input."""
    return {"stand_ins": {1: lambda view: flat(view[name])}}


def _with_indices(name: str, count: int, layout: str) -> Kernel:
    links = [
        *_window(count, full=False),
        _per_axis("pads", "padding", count, full=False),
        _per_axis("dilation", "dilation", count, 1, full=False),
        flag("ceil_mode"),
        channels(layout, layout),
        idle(dtype=3),
    ]
    return _images(name, f"max_pool{count}d_with_indices", "x", links, count)


def _convolution(name: str, count: int, layout: str) -> Kernel:
    links = [
        _per_axis("strides", "stride", count, full=True),
        _per_axis("dilations", "dilation", count, 1, full=True),
        _padding(count, "pad_mode", "SPECIFIC", "SPECIFIC"),
        number("groups", 1),
        channels(layout, layout),
        only(offset_x=0, enable_hf32=False),
    ]
    inputs = (
        "x filter bias? -offset_w?" if count == 2 else "x filter bias? -scale? -offset? -offset_w?"
    )
    return _images(name, f"conv{count}d", inputs, links, count)


def _images(
    name: str,
    op: str,
    inputs: str,
    links: Sequence[Link],
    count: int,
    *limits: Remark,
    **fields: Any,
) -> Kernel:
    every = [rank(count + 2), NOT_EMPTY, *limits]
    return unconfirmed(name, op, inputs, links, dtypes=FLOATS, limits=every, **fields)


_ORIGINAL = "orig_input_shape"
_SHAPE_OF_X = Link({_ORIGINAL: REQUIRED}, [], lambda v: {}, lambda v: [{_ORIGINAL: [*v.shape(1)]}])
_DIVISOR = Link(
    {"divisor_override": 0},
    ["divisor_override"],
    lambda view: {"divisor_override": view["divisor_override"] or None},
    lambda view: [{"divisor_override": view["divisor_override"] or 0}],
)
_EXCLUSIVE = same(
    "exclusive", True, "count_include_pad", read=lambda on: not on, write=lambda on: not on
)
_EXCLUDES_PADDING = pinned(count_include_pad=False)
_FIRST, _LAST = (channels(default, "NCHW", "NHWC") for default in ("NCHW", "NHWC"))
_OF_TENSORFLOW = [*_window(2, full=True), _LAST]
_OF_PADDLE = [*_window(2, full=True), _FIRST, flag("ceil_mode"), only(global_pooling=False)]
_calculated = partial(_padding, 2, "padding_mode", "CALCULATED", "CALCULATED")
# The frameworks that these operators follow treat a last, partial window differently.
_FLOOR = Remark("ceil_mode, whose last window is not documented", lambda p: p.attrs["ceil_mode"])
_OF_VOLUMES = [*_window(3, full=True), flag("ceil_mode"), channels("NDHWC", "NCDHW", "NDHWC")]

KERNELS = [
    _images(
        "avg_pool",
        "avg_pool2d",
        "x",
        [*_OF_TENSORFLOW, _padding(2, "padding"), _EXCLUDES_PADDING],
        2,
    ),
    _images(
        "avg_pool_grad",
        "avg_pool2d_backward",
        f"{_ORIGINAL}=int32 input_grad",
        [*_OF_TENSORFLOW, _padding(2, "padding", position=1), _EXCLUDES_PADDING, _SHAPE_OF_X],
        2,
        **_input_shape(_ORIGINAL),
    ),
    _images(
        "avg_pool_v2",
        "avg_pool2d",
        "x",
        [*_OF_PADDLE, _calculated(), _EXCLUSIVE, _DIVISOR],
        2,
        _FLOOR,
    ),
    _images(
        "avg_pool_v2_grad",
        "avg_pool2d_backward",
        f"{_ORIGINAL}=int32 input_grad",
        [*_OF_PADDLE, _calculated(position=1), _EXCLUSIVE, _DIVISOR, _SHAPE_OF_X],
        2,
        _FLOOR,
        **_input_shape(_ORIGINAL),
    ),
    _images(
        "avg_pool3_d",
        "avg_pool3d",
        "x",
        [*_OF_VOLUMES, _padding(3, stated="pads"), flag("count_include_pad", True), _DIVISOR],
        3,
        is_only_read=True,  # its lists have several lengths
    ),
    _images(
        "max_pool_v2",
        "max_pool2d",
        "x ksize=int32 strides=int32",
        [*_OF_TENSORFLOW, _padding(2, "padding")],
        2,
        NO_NAN,
    ),
    _images("max_pool_v3", "max_pool2d", "x", [*_OF_PADDLE, _calculated()], 2, NO_NAN, _FLOOR),
    _images(
        "max_pool3_d",
        "max_pool3d",
        "x",
        [
            *_OF_VOLUMES,
            _padding(3, "padding", stated="CALCULATED"),
            _per_axis("dilation", "dilation", 3, 1, full=True),
        ],
        3,
        is_only_read=True,
    ),
    _images(
        "max_pool_grad",
        "max_pool2d_backward",
        "x1:1 -x2 grad:0",
        [*_OF_TENSORFLOW, _padding(2, "padding", position=1)],
        2,
        NO_NAN,
        forward_output="x2",
    ),
    _images(
        "max_pool_v3_grad",
        "max_pool2d_backward",
        "orig_input:1 -orig_output grad:0",
        [*_OF_PADDLE, _calculated(position=1)],
        2,
        NO_NAN,
        _FLOOR,
        forward_output="orig_output",
    ),
    _images(
        "max_pool_with_argmax",
        "max_pool2d",
        "x",
        [
            *_OF_TENSORFLOW,
            _padding(2, "padding"),
            unsaid("Targmax", "include_batch_in_index", "nan_prop"),
        ],
        2,
        NO_NAN,
        outputs=[0, None],  # its indices count through the channels too
    ),
    _with_indices("max_pool_with_argmax_v3", 2, "NCHW"),
    _with_indices("max_pool3d_with_argmax_v2", 3, "NCDHW"),
    _images(
        "adaptive_avg_pool2d",
        "adaptive_avg_pool2d",
        "x",
        [_per_axis("output_size", "output_size", 2, full=False)],
        2,
        layout="NCHW",
    ),
    _images(
        "adaptive_avg_pool2d_grad",
        "adaptive_avg_pool2d_backward",
        "input_grad",
        [
            _SHAPE_OF_X,
            Link({}, ["output_size"], lambda v: {"output_size": v.shape()[-2:]}, lambda v: [{}]),
        ],
        2,
        layout="NCHW",
        **_input_shape(_ORIGINAL),
    ),
    _images(
        "adaptive_avg_pool3d",
        "adaptive_avg_pool3d",
        "x",
        [
            _per_axis("output_size", "output_size", 3, full=False),
            channels("NDHWC", "NCDHW", "NDHWC"),
        ],
        3,
    ),
    _images(
        "adaptive_avg_pool3d_grad",
        "adaptive_avg_pool3d_backward",
        "y_grad x",
        [
            channels("NDHWC", "NCDHW", "NDHWC"),
            Link(
                {},
                ["output_size"],
                lambda v: {"output_size": _spatial(v, v.shape())},
                lambda v: [{}],
            ),
        ],
        3,
    ),
    _images(
        "adaptive_max_pool3d",
        "adaptive_max_pool3d_with_indices",
        "x",
        [_per_axis("output_size", "output_size", 3, full=False), idle(indices_dtype=3)],
        3,
        layout="NCDHW",
    ),
    _convolution("conv2d_v2", 2, "NCHW"),
    _convolution("conv3d_v2", 3, "NCDHW"),
]
