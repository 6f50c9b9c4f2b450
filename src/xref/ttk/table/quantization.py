"""CANN's quantisation."""

from dataclasses import replace

from xref.base.dtypes import FLOATS, INTEGERS
from xref.spec import Sample
from xref.ttk.kernel import Link, Remark
from xref.ttk.links import dtype_code, number, only, pinned, words
from xref.ttk.table.own import entry
from xref.ttk.table.shared import NO_NAN, NOT_EMPTY, unconfirmed

_FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
_CODES = ("int8", "int4", *_FLOAT8)
_DTYPE = replace(
    dtype_code("dtype", known=("int8", "uint8")),
    write=lambda view: [{"dtype": f"torch.{view['dtype']}"}],
)
_DST_TYPE = dtype_code("dst_type", 2, known=_CODES)
_SMOOTHED = "x smooth_scales? -group_index?"
_ROUNDED_FLOATS = Remark(
    "a float8 that is not rounded to the nearest",
    lambda problem: problem.attrs["dtype"] in _FLOAT8 and problem.attrs["round_mode"] != "nearest",
)
_ASYMMETRIC_FLOATS = Remark(
    "floats with an offset, for which no formula is published",
    lambda problem: problem.attrs["dtype"] not in INTEGERS and not problem.attrs["is_symmetrical"],
)
_FLOAT4_SCALES = Remark(
    "another scale_alg for a float4",
    lambda problem: (
        problem.attrs["dtype"] not in _FLOAT8 and problem.attrs["scale_mode"] != "floor"
    ),
)
_ROW_BY_COLUMNS = Link(
    {"row_block_size": 1, "col_block_size": 128},
    ["block_size"],
    lambda view: {"block_size": [view["row_block_size"], view["col_block_size"]]},
    lambda view: [dict(zip(("row_block_size", "col_block_size"), view["block_size"], strict=True))],
)
_SCALE_ALG = Link(
    {"scale_alg": 0},
    ["scale_mode"],
    lambda view: {"scale_mode": {0: "floor", 1: "ceil"}[view["scale_alg"]]},
    lambda view: [{"scale_alg": int(view["scale_mode"] == "ceil")}],
)

KERNELS = [
    # CANN adds a zero point before it rounds, and the catalogue's operator after.
    unconfirmed(
        "quantize",
        "quantize_linear",
        "x scales -zero_points?",
        [_DTYPE, number("axis", 1), pinned(block_size=0)],
        dtypes=FLOATS,
        limits=[NOT_EMPTY, NO_NAN],
    ),
    entry(
        "ascend_quant",
        _DST_TYPE,
        words("round_mode", "Round", Round="nearest", Floor="floor", Ceil="ceil", Trunc="trunc"),
        limits=[_ROUNDED_FLOATS],
    ),
    entry(
        "ascend_quant_v2",
        _DST_TYPE,
        words("round_mode", "round", round="nearest", floor="floor", ceil="ceil", trunc="trunc"),
        limits=[_ROUNDED_FLOATS],
    ),
    entry("quant_max", dtype_code("dst_type", 35, known=_FLOAT8), only(round_mode="rint")),
    entry("dynamic_quant", _DST_TYPE, inputs=_SMOOTHED),
    entry(
        "dynamic_quant_v2",
        _DST_TYPE,
        only(dst_type_max=0.0),
        inputs=_SMOOTHED,
        limits=[_ASYMMETRIC_FLOATS],
    ),
    entry(
        "dynamic_mx_quant",
        dtype_code("dst_type", 40, known=("float4_e2m1fn", *_FLOAT8)),
        words("round_mode", "rint", rint="nearest", round="half_away", floor="floor"),
        _SCALE_ALG,
        only(dst_type_max=0.0, max_low_bound=0.0),
        limits=[_ROUNDED_FLOATS, _FLOAT4_SCALES],
    ),
    unconfirmed(
        "dynamic_block_quant",
        "dynamic_quantize",
        "x",
        [
            dtype_code("dst_type", 35, known=_FLOAT8),
            _ROW_BY_COLUMNS,
            only(min_scale=0.0, round_mode="rint", dst_type_max=0.0),
        ],
        dtypes=FLOATS,
        samples=[
            Sample((4, 200), dtype=dtype, block_size=[rows, 128])
            for dtype, rows in zip(_FLOAT8, (1, 128), strict=True)
        ],
    ),
]
