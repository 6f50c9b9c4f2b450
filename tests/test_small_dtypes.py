"""Dtypes of 8 bits or fewer: their records, their rounding, and verdicts in them."""

import sys
from importlib.util import find_spec

import gfloat.formats
import numpy as np
import pytest

import xref
from support import case, exact, judge_of, literal, wrong_in
from xref.base import dtypes
from xref.base.arrays import numpy_dtype
from xref.base.dtypes import Rounding
from xref.commands.sweep.plan import SweepSettings, batches_of
from xref.engine import checked, materialise
from xref.errors import XrefError
from xref.numerics.rounding import convert, widest
from xref.ops import catalogue
from xref.records.case import Input
from xref.spec.cases import generate
from xref.spec.probes import codes

needs_en_dtypes = pytest.mark.skipif(not find_spec("en_dtypes"), reason="needs en-dtypes")
E8M0 = "float8_e8m0fnu"
IN_GFLOAT = {
    "float8_e4m3fn": gfloat.formats.format_info_ocp_e4m3,
    "float8_e5m2": gfloat.formats.format_info_ocp_e5m2,
    "float6_e2m3fn": gfloat.formats.format_info_ocp_e2m3,
    "float6_e3m2fn": gfloat.formats.format_info_ocp_e3m2,
    "float4_e2m1fn": gfloat.formats.format_info_ocp_e2m1,
    E8M0: gfloat.formats.format_info_ocp_e8m0,
}


def for_each(names):
    marks = {name: [needs_en_dtypes] * (name in dtypes.OF_EN_DTYPES) for name in names}
    return pytest.mark.parametrize("dtype", [pytest.param(n, marks=marks[n]) for n in names])


def numbers_of(dtype):
    numbers = np.unique(widest(codes(dtype)))
    return numbers[np.isfinite(numbers)]


def around_midpoints(dtype):
    """Every number, every midpoint and its float32 neighbours; also as overflow begins."""
    numbers = numbers_of(dtype)
    gap = numbers[-1] / 2 ** (dtypes.format_of(dtype).precision + 2)
    midpoints = np.array(
        [*(numbers[1:] + numbers[:-1]) / 2, *numbers[-1] + gap * np.arange(1, 8)], np.float32
    )
    beside = [np.nextafter(midpoints, np.float32(end)) for end in (-np.inf, np.inf)]
    return np.concatenate([numbers.astype(np.float32), midpoints, *beside])


def assert_same(ours, theirs):
    assert repr(widest(ours).tolist()) == repr(widest(theirs).tolist())


@for_each(dtypes.SMALL_FLOATS)
def test_the_record_says_what_the_codes_hold(dtype):
    form, held = dtypes.format_of(dtype), widest(codes(dtype))

    assert form.has_nan == np.isnan(held).any()
    assert form.has_infinity == np.isinf(held).any()
    assert form.has_zero == (held == 0).any()
    assert form.has_negative_zero == np.signbit(held[held == 0]).any()
    assert form.has_sign == (held < 0).any()
    assert (form.lowest, form.largest) == tuple(numbers_of(dtype)[[0, -1]])
    assert form.smallest_subnormal == held[held > 0].min()


@for_each(dtypes.SMALL_FLOATS)
def test_every_code_and_midpoint_rounds_as_in_the_package_that_stores_it(dtype):
    x = np.append(around_midpoints(dtype), np.float32([np.inf, -np.inf, -0.0, -1e-30, 1e-40]))
    # ml_dtypes misrounds float32 subnormals to e8m0, as the next test shows, but not float64.
    theirs = (widest(x) if dtype == E8M0 else x).astype(numpy_dtype(dtype))

    assert_same(convert(x, dtype), theirs)


@pytest.mark.parametrize("rounding", [None, Rounding.NEAREST_AWAY, Rounding.TOWARD_ZERO])
@for_each(IN_GFLOAT)
def test_every_code_and_midpoint_rounds_as_in_gfloat(dtype, rounding):
    form = dtypes.format_of(dtype)
    x = widest(around_midpoints(dtype))
    x = x[x <= form.largest]
    mode = {
        Rounding.NEAREST_EVEN: gfloat.RoundMode.TiesToEven,
        Rounding.NEAREST_AWAY: gfloat.RoundMode.TiesToAway,
        Rounding.TOWARD_ZERO: gfloat.RoundMode.TowardZero,
    }[rounding or form.rounding]

    theirs = [gfloat.round_float(IN_GFLOAT[dtype], number, mode) for number in x.tolist()]

    assert_same(convert(x, dtype, rounding), np.array(theirs))


@for_each(dtypes.RARE)
def test_cast_goes_to_and_from_every_dtype(dtype):
    one = convert(np.ones(2), dtype)
    for other in dtypes.ALL:
        if other not in dtypes.OF_EN_DTYPES or find_spec("en_dtypes"):
            there = exact("cast", one, dtype=other)
            back = exact("cast", there, dtype=dtype)
            assert (there.dtype.name, back.dtype.name) == (other, dtype)
            assert widest(back).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("x", "attrs", "answer", "status"),
    [
        (500, {"dtype": "e4m3fnuz"}, 240, "differs"),
        (500, {"dtype": "e4m3fnuz", "saturate": False}, 240, "wrong"),
        (500, {"dtype": "e4m3fnuz", "saturate": True}, 240, "ok"),
        (500, {"dtype": "e4m3fnuz", "saturate": True}, np.nan, "wrong"),
        (1e6, {"dtype": "float16", "saturate": True}, 65504, "ok"),
        (100, {"dtype": "float4_e2m1"}, 4, "wrong"),
        (2.5, {"dtype": "float4_e2m1"}, 3, "wrong"),
        (np.nan, {"dtype": "float4_e2m1"}, 6, "ok"),
        (0, {"dtype": "e8m0"}, 2.0**-127, "differs"),
        (0, {"dtype": "e8m0", "saturate": True}, np.nan, "wrong"),
        (3.9, {"dtype": "e8m0", "round_mode": "down"}, 2, "ok"),
        (3.9, {"dtype": "e8m0"}, 2, "wrong"),
        (2.7, {"dtype": "int4"}, 3, "differs"),
        (2.7, {"dtype": "int8"}, 3, "wrong"),
        (9.5, {"dtype": "int4", "saturate": True}, 7, "ok"),
        (9.5, {"dtype": "int4", "saturate": True}, -7, "wrong"),
    ],
)
def test_verdicts_on_a_cast(x, attrs, answer, status):
    made = case("cast", literal([x]), **attrs)
    given = convert(np.array([answer], float), made.attrs["dtype"])

    assert judge_of(made).verdict([given]).status == status


@for_each([name for name in dtypes.RARE if name in dtypes.FLOATS and name != E8M0])
def test_a_float32_kernel_passes_and_one_that_is_a_code_off_does_not(dtype):
    square = Input((48, 48), dtype, range=(-1, 1))
    for made, kernel, statuses in [
        (case("sqrt", Input((999,), dtype, range=(0.25, 200))), np.sqrt, ("wrong", "imprecise")),
        (case("matmul", square, square), np.matmul, ("wrong", "imprecise")),
    ]:
        judge, numbers = judge_of(made), numbers_of(dtype)
        inputs = [x.astype(np.float32) for x in materialise(made).inputs]
        right = convert(kernel(*inputs), dtype)
        lower = numbers[np.maximum(np.searchsorted(numbers, widest(right)) - 1, 0)]

        assert judge.verdict([right]).status == "ok"
        assert judge.verdict([convert(lower, dtype)]).status in statuses


@pytest.mark.parametrize(
    ("value", "dtype"), [(7, "e2m1"), (np.nan, "e2m1"), (0, "e8m0"), (8, "i4")]
)
def test_a_value_that_the_dtype_lacks_is_an_error(value, dtype):
    with pytest.raises(XrefError, match="does not fit"):
        case("negative", literal([value], dtypes.canonical(dtype)))


def test_without_en_dtypes_only_its_dtypes_are_lost(monkeypatch):
    monkeypatch.setitem(sys.modules, "en_dtypes", None)
    numpy_dtype.cache_clear()

    assert all(checked(made.case) for made in generate(catalogue.find("cast"), "float4_e2m1fn"))
    with pytest.raises(XrefError, match="hifloat8 needs en_dtypes: pip install"):
        case("negative", literal([1], "hifloat8"))


def test_a_sweep_tries_rare_dtypes_on_conversions_and_movements_unless_they_are_named():
    def cells(**settings):
        return {(b.op, b.dtype) for b in batches_of(SweepSettings(("numpy",), **settings))}

    rare = {cell for cell in cells() if cell[1] in dtypes.RARE}

    assert {("cast", "int4"), ("cast", E8M0), ("take", "float4_e2m1fn")} <= rare
    assert not any(op == "exp" or dtype in dtypes.OF_EN_DTYPES for op, dtype in rare)
    assert cells(ops=("exp",), dtypes=("hifloat8",)) == {("exp", "hifloat8")}


@pytest.mark.parametrize(
    ("dtype", "having"),
    [
        ("float8_e5m2fnuz", "numpy torch jax onnxruntime"),
        ("float4_e2m1fn", "numpy jax"),
        ("int4", "numpy jax onnxruntime"),
    ],
)
def test_the_frameworks_that_have_a_dtype_convert_it(dtype, having):
    there = xref.compare("cast", np.float32([1, -2, 3]), dtype=dtype, refs=having.split())
    back = xref.compare("cast", there.expected[0], dtype="float32", refs=having.split())

    for result in (there, back):
        assert not wrong_in(result)
        assert all(standing.usable for standing in result.references.values())
