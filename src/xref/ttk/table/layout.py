"""CANN's operators that only move or make data."""

from typing import Any

from xref.base.dtypes import FLOATS, REALS
from xref.spec import Sample
from xref.spec.operator import Attrs
from xref.spec.signature import REQUIRED
from xref.ttk.kernel import Kernel, Link, Remark, View
from xref.ttk.links import (
    AS_DECLARED,
    counted,
    dtype_code,
    flat,
    need,
    number,
    one_axis,
    only,
    operand,
    pairs,
    single,
    sizes,
    words,
)
from xref.ttk.table.shared import THROUGH_FLOAT32, plain, rank, unconfirmed


def _expanded(view: View) -> Attrs:
    """-1 keeps a size, as in PyTorch."""
    shape = flat(view["shape"])
    axes = range(-len(shape), 0)
    return {"shape": [view.shape()[n] if shape[n] == -1 else shape[n] for n in axes]}


def _from_the_front(view: View, axes: Any) -> list[int]:
    return [axis + view.rank if axis < 0 else axis for axis in flat(axes)]


def _rolled(view: View) -> list[Attrs]:
    dims = [] if view["axis"] is None else _from_the_front(view, view["axis"])
    shifts = flat(view["shift"])
    shifts *= len(dims) if len(shifts) == 1 and dims else 1
    return [{"shifts": shifts, "dims": dims}] if len(shifts) == max(len(dims), 1) else []


def _tiled(view: View) -> list[Attrs]:
    missing = view.rank - len(view["repetitions"])
    return [{"multiples": [1] * missing + view["repetitions"]}] if missing >= 0 else []


def _pieces(view: View) -> list[int]:
    length, listed = view.shape()[view["axis"]], view["sizes"]
    if isinstance(listed, list):
        return listed
    return [min(listed, length - start) for start in range(0, length, listed)]


def _even_pieces(view: View) -> Attrs:
    size, left = divmod(view.shape()[single(view["split_dim"])], view["num_split"])
    need(size and not left, "a length that is no multiple of num_split is outside xref's catalogue")
    return {"sizes": size}


def _listed_pieces(view: View) -> Attrs:
    listed = flat(view["size_splits"])
    need(0 not in listed, "its prototype allows no empty piece")
    rest = view.shape()[single(view["split_dim"])] - sum(size for size in listed if size != -1)
    return {"sizes": [rest if size == -1 else size for size in listed]}


def _sliced(view: View) -> list[Attrs]:
    along = zip(view["size"], view["begin"], view.shape(), strict=True)
    return [{"size": [length - start if size == -1 else size for size, start, length in along]}]


def _along_axes(view: View) -> Attrs:
    """ONNX's form of a slice, which names the axes that it cuts."""
    begin, end = flat(view["begin"]), flat(view["end"])
    axes = range(len(begin)) if view["axes"] is None else flat(view["axes"])
    steps = [1] * len(begin) if view["strides"] is None else flat(view["strides"])
    cuts = [(0, length, 1) for length in view.shape()]
    for axis, start, stop, step in zip(axes, begin, end, steps, strict=True):
        need(min(start, stop) >= -view.shape()[axis], "a place before an axis's start is unsettled")
        cuts[axis] = start, stop, step
    return dict(zip(("begin", "end", "strides"), zip(*cuts, strict=True), strict=True))


def _steps(view: View) -> Attrs:
    return {"strides": view["strides"] or [1] * len(view["begin"])}


def _square_blocks(margins: str) -> list[Link]:
    def write(view: View) -> list[Attrs]:
        height, width = view["block_shape"]
        return [{"block_size": height}] if height == width else []

    def read(view: View) -> Attrs:
        return {"block_shape": [view["block_size"]] * 2}

    # The device reads four numbers, and the published goldens take them only as a flat list.
    return [Link({"block_size": REQUIRED}, ["block_shape"], read, write), pairs(margins, flat)]


def _interval(view: View) -> list[Attrs]:
    start, stop = (0, view["start"]) if view["stop"] is None else (view["start"], view["stop"])
    return [{"start": start, "limit": stop}]


def _one_diagonal(view: View) -> Attrs:
    need(len(named := set(flat(view["k"]))) == 1, "a band of diagonals is outside xref's catalogue")
    return {"k": named.pop()}


def _required(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, REQUIRED)


_CONCAT = [one_axis("concat_dim"), counted()]
_DIAGONAL = number("diagonal", 0, "k")
_OFFSET = number("diagonal", 0, "offset")
_SPLIT_DIM = one_axis("split_dim")
_IMAGE_FORMAT = words("data_format", "NHWC", NHWC="NHWC", NCHW="NCHW")
# Unlike TensorFlow's, its channels in NCHW come in pixel_unshuffle's order.
_MODE_OF_FORMAT = Link(
    {},
    ["mode"],
    lambda view: {"mode": "CRD" if view["data_format"] == "NCHW" else "DCR"},
    lambda view: [{}],
)
_MASKS = [f"{name}_mask" for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")]
_BOUNDS = "x begin=int64 end=int64"
_ALONG_AXES = Link(
    _required("begin", "end") | {"axes": None, "strides": None},
    ["begin", "end", "strides"],
    _along_axes,
    lambda v: [
        {"begin": v["begin"], "end": v["end"], "axes": [*range(len(v["end"]))], **_steps(v)}
    ],
)
_NO_CUTS = Remark("an empty list of places", lambda problem: not problem.attrs["begin"])
_MULTIPLES = Link(
    _required("multiples"), ["repetitions"], lambda v: {"repetitions": flat(v["multiples"])}, _tiled
)
_COLUMNS = Link(
    {"num_columns": 0},
    ["n_cols"],
    lambda view: {"n_cols": view["num_columns"] if view["num_columns"] > 0 else None},
    lambda view: [{"num_columns": view["n_cols"] or 0}],
)

KERNELS = [
    *plain("tensor_move:asarray tensor_redirect:asarray zeros_like ones_like", "x"),
    Kernel(
        "fills", "full_like", links=[operand("value", ours="fill_value")], excuses=[THROUGH_FLOAT32]
    ),
    Kernel(
        "fill",
        "full",
        "dims=int64 value=*",
        [sizes("dims", ours="shape"), number("value", ours="fill_value"), AS_DECLARED],
        limits=[Remark("a scalar", lambda problem: not problem.attrs["shape"])],
    ),
    Kernel(
        "eye",
        "eye",
        "",
        [number("num_rows", ours="n_rows"), _COLUMNS, only(batch_shape=[]), dtype_code("dtype", 0)],
    ),
    Kernel(
        "range",
        "arange",
        "start=* limit=* delta=*",
        [
            Link(
                _required("start", "limit"),
                ["start", "stop"],
                lambda view: {"start": single(view["start"]), "stop": single(view["limit"])},
                _interval,
            ),
            number("delta", ours="step"),
            only(is_closed=False),
            AS_DECLARED,
        ],
        dtypes=REALS,
    ),
    Kernel(
        "lin_space",
        "linspace",
        "start=* stop=* num=int32",
        [number("start"), number("stop"), number("num"), AS_DECLARED],
        dtypes=FLOATS,
    ),
    Kernel("broadcast_to", "broadcast_to", "x shape=int32", [sizes("shape")]),
    Kernel(
        "expand",
        "broadcast_to",
        "x shape=int32",
        [Link(_required("shape"), ["shape"], _expanded, sizes("shape").write)],
    ),
    *(Kernel(name, "tile", "x multiples=int32", [_MULTIPLES]) for name in ("tile", "tile_d")),
    Kernel(
        "transpose",
        "permute_dims",
        "x perm=int32",
        [
            Link(
                _required("perm"),
                ["axes"],
                lambda view: {"axes": flat(view["perm"])},
                lambda view: [{"perm": _from_the_front(view, view["axes"])}],
            )
        ],
    ),
    Kernel(
        "roll",
        "roll",
        links=[
            Link(
                {"shifts": REQUIRED, "dims": []},
                ["shift", "axis"],
                lambda view: {
                    "shift": flat(view["shifts"]),
                    "axis": flat(view["dims"] or []) or None,
                },
                _rolled,
            )
        ],
    ),
    unconfirmed(
        "reverse_v2",
        "flip",
        "x axis=int32",
        [
            Link(
                _required("axis"),
                ["axis"],
                lambda view: {"axis": flat(view["axis"])},
                lambda v: [{"axis": [*range(v.rank)] if v["axis"] is None else flat(v["axis"])}],
            )
        ],
    ),
    Kernel("concat", "concat", "concat_dim=int32 x", _CONCAT),
    Kernel("concat_v2", "concat", "x concat_dim=int32", _CONCAT),
    Kernel("concat_d", "concat", "x", _CONCAT),
    Kernel("pack", "stack", links=[number("axis", 0), counted()]),
    Kernel(
        "unpack",
        "unstack",
        links=[
            number("axis", 0),
            Link({"num": None}, [], lambda view: {}, lambda v: [{"num": v.shape()[v["axis"]]}]),
        ],
        gives_list=True,
    ),
    Kernel(
        "split",
        "split",
        "split_dim=int32 x",
        [
            _SPLIT_DIM,
            Link(
                _required("num_split"),
                ["sizes"],
                _even_pieces,
                lambda v: [{"num_split": len(_pieces(v))}],
            ),
        ],
        gives_list=True,
        samples=[
            Sample((6, 4), sizes=2),
            Sample((2, 3, 8), sizes=4, axis=-1),
            Sample((2, 3, 4, 6), sizes=2, axis=3),
            Sample((5,), sizes=5).edge("one piece"),
        ],
    ),
    Kernel(
        "split_v",
        "split",
        "x size_splits=int32 split_dim=int32",
        [
            _SPLIT_DIM,
            Link(
                {"size_splits": REQUIRED, "num_split": None},
                ["sizes"],
                _listed_pieces,
                lambda view: [{"size_splits": _pieces(view), "num_split": len(_pieces(view))}],
            ),
        ],
        gives_list=True,
    ),
    Kernel(
        "slice",
        "slice",
        "x offsets=int32 size=int32",
        [
            sizes("offsets", ours="begin"),
            Link(_required("size"), ["size"], sizes("size").read, _sliced),
        ],
    ),
    Kernel(
        "strided_slice",
        "strided_slice",
        f"{_BOUNDS} strides=int64",
        [
            sizes("begin"),
            sizes("end"),
            Link(_required("strides"), ["strides"], sizes("strides").read, lambda v: [_steps(v)]),
            *(number(mask, 0) for mask in _MASKS),
        ],
        limits=[_NO_CUTS],
    ),
    Kernel(
        "strided_slice_v2",
        "strided_slice",
        f"{_BOUNDS} axes=int64? strides=int64?",
        [_ALONG_AXES, only(**dict.fromkeys(_MASKS, 0))],
        limits=[_NO_CUTS],
    ),
    Kernel(
        "strided_slice_v3",
        "strided_slice",
        f"{_BOUNDS} axes=int64? strides=int64?",
        [_ALONG_AXES],
        limits=[_NO_CUTS],
    ),
    Kernel(
        "as_strided",
        "as_strided",
        "x size=int64 stride=int64 storage_offset=int64",
        [sizes("size"), sizes("stride"), number("storage_offset", 0)],
        limits=[rank(1)],  # it is given a view's storage
        samples=[
            Sample((24,), size=[4, 3], stride=[1, 8]),
            Sample((24,), size=[2, 3], stride=[5, 2], storage_offset=7),
            Sample((6,), size=[3, 4], stride=[1, 1]).edge("overlapping"),
            Sample((6,), size=[3, 2], stride=[0, 3]).edge("repeating"),
        ],
    ),
    Kernel("tril", "tril", links=[_DIAGONAL]),
    Kernel("triu", "triu", links=[_DIAGONAL]),
    Kernel("trilu", "tril", "x k=int64?", [number("k", 0), only(upper=0)]),
    Kernel("trilu", "triu", "x k=int64?", [number("k", 0), only(0, upper=1)]),
    Kernel("diag", "tensor_diag", limits=[rank(1, 2, 3, 4)]),
    Kernel("diag_part", "tensor_diag_part"),
    Kernel("diag_flat", "diagflat", links=[_OFFSET]),
    Kernel(
        "diag_v2",
        "diag",
        links=[_OFFSET],
        limits=[rank(2)],
        samples=[Sample(shape, offset=k) for shape in ((6, 7), (5, 3)) for k in (0, 2, -1)],
    ),
    Kernel("matrix_diag_part", "diagonal"),
    Kernel("matrix_set_diag", "matrix_set_diag", "x diagonal"),
    Kernel(
        "matrix_set_diag_v2",
        "matrix_set_diag",
        "input diagonal k=int32",
        [Link(_required("k"), ["k"], _one_diagonal, number("k").write)],
    ),
    Kernel(
        "depth_to_space",
        "depth_to_space",
        links=[number("block_size"), words("mode", "DCR", DCR="DCR", CRD="CRD"), _IMAGE_FORMAT],
    ),
    Kernel(
        "space_to_depth",
        "space_to_depth",
        links=[number("block_size"), _MODE_OF_FORMAT, _IMAGE_FORMAT],
    ),
    Kernel(
        "batch_to_space",
        "batch_to_space_nd",
        "x crops=int32",
        _square_blocks("crops"),
        limits=[rank(4)],
        samples=[
            Sample((8, 2, 3, 2), block_shape=[2, 2], crops=[[0, 0], [0, 0]]),
            Sample((9, 2, 3, 2), block_shape=[3, 3], crops=[[1, 2], [0, 3]]),
        ],
    ),
    Kernel(
        "space_to_batch",
        "space_to_batch_nd",
        "x paddings=int32",
        _square_blocks("paddings"),
        limits=[rank(4)],
        samples=[
            Sample((2, 4, 6, 2), block_shape=[2, 2], paddings=[[0, 0], [0, 0]]),
            Sample((2, 3, 4, 2), block_shape=[3, 3], paddings=[[1, 2], [0, 2]]),
        ],
    ),
    Kernel(
        "batch_to_space_nd",
        "batch_to_space_nd",
        "x block_shape=int32 crops=int32",
        [sizes("block_shape"), pairs("crops")],
    ),
    Kernel(
        "space_to_batch_nd",
        "space_to_batch_nd",
        "x block_shape=int32 paddings=int32",
        [sizes("block_shape"), pairs("paddings")],
    ),
]
