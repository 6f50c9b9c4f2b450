"""The verdict on codes, and the routes of the quantised operators."""

import re

import ml_dtypes
import numpy as np
import pytest
import torch

import xref
from support import case, exact, trail
from xref.errors import Invalid
from xref.oracle import tiles
from xref.records.case import Input

E4M3, BF16, ONE = ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16, np.float32(1)


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def pattern(*arguments, **attrs):
    """That of a wrong answer, or None for one that passes."""
    try:
        xref.assert_matches(*arguments, **attrs)
    except AssertionError as failure:
        return re.search(r"Pattern (\w+):", str(failure))[1]
    return None


def clamped(whole, dtype=np.int8):
    limits = ml_dtypes.iinfo(dtype)
    return np.clip(whole, limits.min, limits.max).astype(np.int8).astype(dtype)


X = np.rint(normal(8, 64) * 32) / 8
SCALES = 2.0 ** -np.float32(np.arange(32).reshape(8, 4) % 3 + 2)
STEPS = X / SCALES.repeat(16, 1)
FAULTS = {
    None: clamped(np.rint(STEPS)),
    "truncation": clamped(np.trunc(STEPS)),
    "ties_away": clamped(np.trunc(STEPS + np.sign(STEPS) / 2)),
    "rounding_mode": clamped(np.floor(STEPS)),
    "missing_clamp": np.rint(STEPS).astype(np.int32).astype(np.int8),
    "zero_point": clamped(np.rint(STEPS) + 1),
    "wrong_scale": clamped(np.rint(X / np.roll(SCALES, 1, 1).repeat(16, 1))),
}


def by_blocks(x, scales):
    steps = x.reshape(8, 4, 16) / scales[..., None]
    return np.clip(np.round(steps), -128, 127).astype(np.int8).reshape(8, 64)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_in_integer_codes_is_named(name):
    attrs = {"dtype": "int8", "block_size": 16}

    assert pattern(FAULTS[name], "quantize_linear", X, SCALES, **attrs) == name
    assert pattern(FAULTS[name], by_blocks, X, SCALES) == name


def test_a_fault_in_small_codes_is_named():
    x = normal(256) * 200
    nibbles = clamped(np.rint(x / 64), ml_dtypes.int4).reshape(-1, 2)[:, ::-1].reshape(-1)

    def to_float8(answer):
        return pattern(answer.astype(E4M3), "quantize_linear", x, ONE, dtype="float8_e4m3fn")

    assert to_float8(x.clip(-448, 448)) is None
    assert to_float8(x.clip(-240, 240)) == "code_range"
    assert to_float8(x) == "missing_clamp"
    assert pattern(nibbles, "quantize_linear", x, ONE * 64, dtype="int4") == "swapped_nibbles"


@pytest.mark.parametrize("code", [1, 2, 3, 4])
def test_a_neighbour_is_right_only_beside_the_midpoint_and_on_its_side(code):
    def passes(x):
        answer, given = np.uint8([code]), np.float32([x])
        return pattern(answer, "quantize_linear", given, ONE * 3) is None

    assert passes(np.nextafter(np.float32(7.5), 0)) == (code in (2, 3))
    assert passes(7.4999) == (code == 2)


def test_codes_that_are_each_possible_may_be_biased_together():
    x, scale = normal(64, 256, dtype=BF16), (0.024 + normal(256) / 500).astype(BF16)
    steps = x.astype(np.float32) / scale.astype(np.float32)

    def judge(steps):
        xref.assert_matches(clamped(np.rint(steps)), "quantize_linear", x, scale, dtype="int8")

    judge((x * (1 / scale).astype(BF16)).astype(BF16).astype(np.float32))
    with pytest.raises(AssertionError, match=r"biased: .* have moved away from zero"):
        judge(steps * 1.005)


@pytest.mark.parametrize("tile", [tiles.TILE, 1024])
@pytest.mark.parametrize("stored", [np.float32, BF16])
def test_codes_go_with_the_kernels_own_scale(stored, tile, monkeypatch):
    def reference(x):
        scale = np.abs(x).max(-1, keepdims=True) / 127
        return np.round(x / scale).clip(-128, 127).astype(np.int8), scale.astype(stored)

    monkeypatch.setattr(tiles, "TILE", tile)
    x = normal(32, 256)
    wide = np.nextafter(np.abs(x).max(-1, keepdims=True) / 127, 1)
    scale, name = wide.astype(stored), np.dtype(stored).name

    for used, found in ((wide, None), (scale, None), (np.roll(wide, 1, 0), "wrong_scale")):
        answer = [clamped(np.rint(x / used.astype(np.float32))), scale]
        assert pattern(answer, "dynamic_quantize", x, scale_dtype=name) == found
        assert pattern(answer, reference, x) == found


def test_codes_must_follow_the_neighbour_that_a_scale_took():
    x = np.float32([[np.nextafter(np.float32(6.375), 7), 2.6]])  # a sixth is just above a tie
    scales = {1.125: [6, 2], 1.0: [6, 3]}

    for scale in scales:
        for used, codes in scales.items():
            answer = [np.array([codes], ml_dtypes.float4_e2m1fn), np.array([[scale]], E4M3)]
            assert (pattern(answer, "nvfp4_quantize", x) is None) == (used == scale)


def test_a_scale_for_the_other_float8_is_named():
    x = normal(8, 64)
    scale = np.abs(x).max(-1, keepdims=True) / 240
    answer = [(x / scale).astype(E4M3), scale]

    assert pattern(answer, "dynamic_quantize", x, dtype="float8_e4m3fn") == "code_range"


def test_a_function_rounds_before_it_adds_its_zero_point():
    def reference(x, zero_point):
        return (torch.round(x) + zero_point).clamp(0, 255).to(torch.uint8)

    x, zero_point = torch.tensor([0.5, 1.5, 2.5, 7.2, 300]), torch.tensor([3])

    assert xref.golden(reference, x, zero_point).tolist() == [3, 5, 5, 10, 255]
    assert pattern(np.uint8([4, 4, 6, 10, 255]), reference, x, zero_point)
    assert pattern(reference(x, zero_point - 1), reference, x, zero_point) == "zero_point"


def test_a_fault_in_an_integer_product_is_named():
    a, b = (clamped(normal(*shape) * 40) for shape in ((8, 96), (96, 8)))
    wide, offset = a.astype(np.int32), np.int8(5)

    assert pattern((wide - 5) @ b, "integer_matmul", a, b, offset) is None
    assert pattern((wide - 6) @ b, "integer_matmul", a, b, offset) == "zero_point"
    assert pattern((wide - 5)[:, :64] @ b[:64], "integer_matmul", a, b, offset) == "dropped_tile"


@pytest.mark.parametrize(
    ("op", "shapes", "attrs", "reason"),
    [
        (
            "scaled_matmul",
            [(4, 64), (64, 8), (4, 3), ()],
            {"block_size": 32},
            r"scale_a must have the shape \[1 or 4, 1 or 2 or 64\], not \[4, 3\]$",
        ),
        ("scaled_matmul", [(4, 64), (64, 8), (), (2, 8)], {}, "; blocks need block_size$"),
        ("quantize_linear", [(4,), ()], {"dtype": "float32"}, "dtype must be one of int8, "),
        ("mx_quantize", [(64,)], {"block_size": [1, 32]}, "block_size has more entries than"),
    ],
)
def test_an_invalid_combination_gets_one_line(op, shapes, attrs, reason):
    with pytest.raises(Invalid, match=reason):
        exact(op, *(np.ones(shape, np.float32) for shape in shapes), **attrs)


def codes(dtype, *shape, **fields):
    return Input(shape, dtype, **fields)


A, B, SCALAR = codes("float8_e4m3fn", 4, 64), codes("float8_e4m3fn", 64, 16), Input(())
ACTIVATIONS, GROUPS = Input((4, 64)), Input((2, 16))
# With AVX2, PyTorch's int8 product saturates on larger codes.
BYTES = codes("int8", 4, 64, range=(-60, 60)), codes("int8", 64, 16, range=(-60, 60))
NATIVE = [
    ("torch", case("scaled_matmul", A, B, Input((4, 1)), Input((1, 16)))),
    ("torch", case("integer_matmul", *BYTES)),
    ("torch", case("weight_only_matmul", ACTIVATIONS, BYTES[1], Input((16,)))),
    (
        "torch",
        case(
            "weight_only_matmul",
            *(ACTIVATIONS, codes("int8", 64, 16, range=(-8, 7)), GROUPS),
            block_size=32,
        ),
    ),
    ("torch", case("grouped_matmul", ACTIVATIONS, Input((2, 64, 8)), Input((2,)))),
    ("jax", case("integer_matmul", *BYTES)),
    ("jax", case("grouped_matmul", ACTIVATIONS, Input((2, 64, 8)), Input((2,)))),
    ("onnxruntime", case("integer_matmul", *BYTES, codes("int8"))),
    ("onnxruntime", case("dynamic_quantize_asymmetric", ACTIVATIONS, block_size=[0, 0])),
    ("onnxruntime", case("quantize_linear", ACTIVATIONS, SCALAR, dtype="float8_e4m3fn")),
    (
        "onnxruntime",
        case("weight_only_matmul", ACTIVATIONS, codes("int4", 64, 16), GROUPS, block_size=32),
    ),
]


@pytest.mark.parametrize(("name", "made"), NATIVE, ids=lambda x: getattr(x, "op", x))
def test_a_framework_answers_with_its_own_kernel(compare, name, made):
    pytest.importorskip(name)
    route, status = trail(compare(made, [name]), name)[-1]

    assert "composite" not in route and status == "ok"


def test_pytorchs_quantised_products_can_be_traced():
    def reference(x, weight, scales, experts, offsets):
        return torch._weight_int8pack_mm(x, weight, scales), torch._grouped_mm(x, experts, offsets)

    floats = (torch.tensor(normal(*shape)) for shape in ((6, 32), (8,), (2, 32, 8)))
    x, scales, experts = floats
    inputs = (
        x,
        torch.tensor(clamped(normal(8, 32) * 40)),
        scales,
        experts,
        torch.tensor([2, 6]).int(),
    )
    dense, grouped = reference(*inputs)

    assert pattern([dense, grouped], reference, *inputs) is None
    assert pattern([dense, x @ experts[0]], reference, *inputs)


def test_small_scales_excuse_nothing():
    x = normal(4, 32) / 100
    codes, scales = exact("nvfp4_quantize", x)

    assert pattern([codes, scales], "nvfp4_quantize", x) is None
    assert pattern([np.zeros_like(codes), np.zeros_like(scales)], "nvfp4_quantize", x)
