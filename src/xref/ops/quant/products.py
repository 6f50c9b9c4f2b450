"""Matrix products of quantised operands."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import dtype_of
from xref.numerics.arithmetic import Arithmetic, Tier, current, without_errors
from xref.numerics.codes import misplaced, range_of
from xref.numerics.rounding import convert
from xref.ops.quant._scales import (
    NEAR_TIES,
    WIDE_FLOATS,
    at_least_16_bits,
    codes_output,
    coding_of,
    miscounted,
    numbers_of,
    quotient,
    require_codes,
    require_zero_point,
    spread,
)
from xref.spec import (
    Array,
    Codes,
    Draw,
    Example,
    Index,
    Input,
    Latitude,
    Output,
    Sample,
    Value,
    backward,
    broadcast,
    m,
    operator,
    require,
)
from xref.spec.accuracy import ACCUMULATED, EXACT, PROPAGATED
from xref.spec.tiling import Labels, Tiler, Tiling, numbered

FAMILY = "quantized_products"

_E8M0, _E4M3, _E2M1 = "float8_e8m0fnu", "float8_e4m3fn", "float4_e2m1fn"
_BYTES = ("int8", "uint8", "int4", "uint4")
_SCALES = (0.25, 2)
# From this many terms on, a sum's own error covers that of scaling each of them.
_LONG = 64


def _any_code(draw: Draw) -> Array:
    is_integer = draw.dtype in dtypes.INTEGERS
    return draw.uniform(*range_of(draw.dtype)) if is_integer else draw.usual()


def _require_product(a: Any, b: Any, names: str) -> None:
    require(a.ndim >= 2 and b.ndim >= 2, f"{names} must be matrices")
    inner = a.shape[-1], b.shape[-2]
    require(inner[0] == inner[1], f"the inner sizes {inner[0]} and {inner[1]} differ")
    broadcast(a.shape[:-2], b.shape[:-2])


def _for_each(name: str, given: Value, shape: tuple[int, ...], block_size: int, axis: int) -> Value:
    """An operand's scales or zero points, as they broadcast with it. A vector lies along `axis`."""
    require(block_size >= 0, "block_size must not be negative")
    own = given.shape
    if given.ndim == 1 and axis == -2:
        given = given[:, None]
    given = given.reshape(*[1] * (len(shape) - given.ndim), *given.shape)
    blocks = [-(-length // block_size) if block_size else length for length in shape[-2:]]
    choices = [
        dict.fromkeys([1, count, length])
        for count, length in zip([*shape[:-2], *blocks], shape, strict=True)
    ]
    fits = given.ndim == len(shape) and all(map(dict.__contains__, choices, given.shape))
    wanted = ", ".join(" or ".join(map(str, choice)) for choice in choices)
    hint = "" if block_size else "; blocks need block_size"
    require(fits, f"{name} must have the shape [{wanted}], not {list(own)}{hint}")
    given = miscounted(given, name) if "zero_point" in name else misplaced(given, name)
    return spread(given, shape, [block_size] * len(shape))


def _with_bias(product: Value, bias: Value | None) -> Value:
    if bias is None:
        return product
    require(bias.shape == product.shape[-1:], f"bias must have the shape [{product.shape[-1]}]")
    return product + m.as_term(bias, product.terms)


def _tiled(sides: str) -> Tiler:
    """`sides` has "a" or "b" for each input, as it goes with the left or the right operand, which
    come first. Blocks stay whole, and so do pairs of 4-bit codes."""

    def parts(axis: int, block_size: int, x: Array, *others: Array) -> int:
        length = int(x.shape[axis])
        blocks = {y.shape[axis if y.ndim > 1 else 0] for y in others if y.ndim} - {1, length}
        if any(count * block_size != length for count in blocks):
            return 1
        is_packed = dtypes.bits_of(dtype_of(x)) == 4 and length % 2 == 0 and axis == -1
        return length // math.lcm(block_size if blocks else 1, 2 if is_packed else 1)

    def tiling(*inputs: Any, block_size: int = 0, **attrs: Any) -> Tiling:
        pairs = [*zip(inputs, sides, strict=True)]
        a, b = ([x for x, its in pairs if its == side and x is not None] for side in "ab")
        counts = {"row": parts(-2, block_size, *a), "column": parts(-1, block_size, *b)}
        row, column = (label if count > 1 else None for label, count in counts.items())
        stack = broadcast(a[0].shape[:-2], b[0].shape[:-2])
        batch = numbered(len(stack))

        def labels(x: Array | None, side: str) -> Labels:
            if side == "b":
                return [*batch, None, column]
            return [row] if x is not None and x.ndim == 1 else [*batch, row, None]

        # Large tiles, since each reads its rows and columns in full.
        size = math.prod((*stack, a[0].shape[-2], b[0].shape[-1])) // 2 + 1
        lengths = {label: count for label, count in counts.items() if count > 1}
        return Tiling([labels(*pair) for pair in pairs], [[*batch, row, column]], size, lengths)

    return tiling


def _scaled_product(a: Array, b: Array, scale_a: Value, scale_b: Value, block_size: int) -> Value:
    _require_product(a, b, "a and b")
    left, right = numbers_of(a), numbers_of(b, (-2, -1))
    of_a = _for_each("scale_a", scale_a, a.shape, block_size, -2)
    of_b = _for_each("scale_b", scale_b, b.shape, block_size, -1)
    if a.shape[-1] <= _LONG:
        return m.matmul(left * of_a, right * of_b)
    if of_a.shape[-1] == of_b.shape[-2] == 1:
        return (m.matmul(left, right) * of_a * of_b).of_terms(a.shape[-1])
    with current().untracked():
        left, right = left * of_a, right * of_b
    # Kernels that scale the sums, and not the terms, round those twice more.
    return m.rounded_again(m.rounded_again(m.matmul(left, right))).of_terms(a.shape[-1])


def _codes(dtype: str, *shape: int) -> Input:
    return Input(shape, dtype)


def _powers_of_two(*shape: int) -> Input:
    return Input(shape, _E8M0, range=_SCALES)


_A, _B = (5, 64), (64, 16)
_SCALED: dict[str, Any] = {
    "dtypes": WIDE_FLOATS,
    "works_in": at_least_16_bits,
    "codes_in": lambda dtype: _E4M3,
    "nonfinite": Latitude.LIMIT,  # it depends on whether terms or sums are scaled
    "works_in_out_dtype": True,
    "scales": ["scale_a", "scale_b"],
    "domain": {"a": _any_code, "b": _any_code, "scale_a": _SCALES, "scale_b": _SCALES},
}


@operator(
    ACCUMULATED,
    [
        Sample(_A, _B, (), ()),
        Sample(_A, _B, (5, 1), (1, 16), (16,)),
        Sample(_codes("float8_e5m2", *_A), _B, (), ()),
        Sample(_codes("int8", *_A), _codes("int8", *_B), (5,), (16,)),
        Sample((3, 96), (96, 16), (3, 6), (6, 1), block_size=16),
        Sample((2, 3, 35), (35, 20), (2, 3, 3), (3, 2), block_size=16),
        Sample(_A, _B, _powers_of_two(5, 2), _powers_of_two(2, 16), block_size=32).only(
            ["float32"]
        ),
        Sample(_codes(_E2M1, *_A), _codes(_E2M1, *_B), (5, 4), (4, 16), block_size=16),
        Sample((3, 0), (0, 2), (), ()).edge("empty inner axis"),
        Sample((0, 16), (16, 16), (), ()).edge("empty"),
        Sample(_A, _B, (5, 2), ()).invalid("blocks without their size"),
        Sample(_A, (32, 16), (), ()).invalid("inner sizes that differ"),
    ],
    long=lambda n, data: Sample((4, n), (n, 16), (4, 1), (1, 16)),
    aliases=["scaled_mm"],
    examples=[
        Example([[1, 2]], [[3], [4]], 0.5, 4.0, [1.0], gives=[[23]]),
        Example([[1, 2, 3]], [[1], [1], [2]], [[1.0, 10.0]], 1.0, block_size=2, gives=[[63]]),
    ],
    tiling=_tiled("ababb"),
    **_SCALED,
)
def scaled_matmul(
    a: Codes,
    b: Codes,
    scale_a: Value,
    scale_b: Value,
    bias: Value | None = None,
    *,
    block_size: int = 0,
    alpha: float = 1.0,
) -> Value:
    """alpha (a * scale_a) @ (b * scale_b) + bias. Along each axis of its matrix, a scale has one
    number, one for each element, or one for each block of block_size. A vector has one for each row
    of a, or each column of b. alpha is the product of any global scales, as NVFP4 has."""
    product = _scaled_product(a, b, scale_a, scale_b, block_size)
    return _with_bias(product if alpha == 1 else product * alpha, bias)


@operator(
    PROPAGATED,
    [
        Sample(_A, _B, (16,)),
        Sample(_A, _codes("int4", *_B), (2, 16), block_size=32),
        Sample(_A, Input(_B, "int8", range=(-8, 7)), (2, 16), block_size=32),
        Sample(_A, _codes("uint4", *_B), (2, 16), _codes("uint4", 2, 16), (16,), block_size=32),
        Sample((2, 3, 35), _codes("uint8", 35, 7), (3, 7), _codes("uint8", 3, 7), block_size=16),
        Sample(_A, _codes(_E4M3, *_B), ()),
        Sample(_A, _codes(_E2M1, *_B), _powers_of_two(2, 16), block_size=32),
        Sample((0, 16), (16, 16), ()).edge("empty"),
        Sample(_A, _B, (3, 16), block_size=32).invalid("a scale for other blocks"),
    ],
    long=lambda n, data: Sample(data(4, n), (n, 8), (8,)),
    dtypes=WIDE_FLOATS,
    works_in=at_least_16_bits,
    codes_in=lambda dtype: "int8",
    scales=["scale"],
    nonfinite=Latitude.LIMIT,
    domain={"weight": _any_code, "scale": (0.01, 0.1), "zero_point": _any_code},
    examples=[Example([[1.0, 2.0]], [[9], [6]], [[0.5], [3.0]], 8, gives=[[-11.5]])],
    tiling=_tiled("abbbb"),
)
def weight_only_matmul(
    x: Value,
    weight: Codes,
    scale: Value,
    zero_point: Codes | None = None,
    bias: Value | None = None,
    *,
    block_size: int = 0,
) -> Value:
    """x @ ((weight - zero_point) * scale) + bias. scale and zero_point are laid out as scale_b is
    in scaled_matmul."""
    _require_product(x, weight, "x and weight")
    steps = _from_zero("zero_point", weight, zero_point, -1, block_size)
    scaled = steps * _for_each("scale", scale, weight.shape, block_size, -1)
    return _with_bias(m.matmul(x, scaled), bias)


def _from_zero(
    name: str, codes: Array, zero_point: Array | None, axis: int, block_size: int = 0
) -> Value:
    """The codes of a left (-2) or right (-1) operand, less their zero points. Whole numbers round
    nothing."""
    numbers = numbers_of(codes, (-2, -1) if axis == -1 else (-1,))
    if zero_point is None:
        return m.unrounded(miscounted(numbers, name, sign=-1))
    steps = numbers - _for_each(name, numbers_of(zero_point, ()), codes.shape, block_size, axis)
    return m.unrounded(steps) if dtype_of(zero_point) in dtypes.INTEGERS else steps


def _integer_product(a: Array, b: Array, of_a: Array | None, of_b: Array | None) -> Value:
    """float64 holds every partial sum."""
    _require_product(a, b, "a and b")
    for name, codes, zero_point in (("a", a, of_a), ("b", b, of_b)):
        require(dtype_of(codes) in _BYTES, f"{name} must be of {', '.join(_BYTES)}")
        if zero_point is not None:
            require_zero_point(zero_point, coding_of(dtype_of(codes)))
    with Arithmetic(
        Tier.FLOAT64, without_errors(m.dtype()), mistake=current().mistake, trace=current().trace
    ).active():
        left, right = (
            _from_zero("a_zero_point", a, of_a, -2),
            _from_zero("b_zero_point", b, of_b, -1),
        )
        total = m.matmul(left, right).data
    return m.exactly(total)


_INTEGERS = dict.fromkeys(["a", "b", "a_zero_point", "b_zero_point"], _any_code)


@operator(
    EXACT,
    [
        Sample((5, 19), (19, 7)),
        Sample((5, 19), (19, 7), (), ()),
        Sample((5, 19), _codes("int8", 19, 7), (5,), _codes("int8", 7)),
        Sample((2, 5, 4), (4, 3), (), (3,)),
        Sample((24, 32), (32, 8)),
        Sample(Input((2, 64), "uint8", fill=255), Input((64, 2), "int8", fill=-128)).edge(
            "pairs of products that overflow 16 bits"
        ),
        Sample((3, 0), (0, 2)).edge("empty inner axis"),
        Sample((5, 19), (19, 7), (4,)).invalid("zero points of another length"),
    ],
    dtypes=_BYTES,
    works_in=lambda common, attrs: "float64",
    codes_in=lambda dtype: dtype,
    widens=False,
    domain=_INTEGERS,
    aliases=["matmul_integer", "int_mm"],
    open_points="A sum that overflows int32.",
    examples=[Example([[100, 100]], [[100], [101]], None, 1, gives=[[19900]])],
    tiling=_tiled("abab"),
)
def integer_matmul(
    a: Codes, b: Codes, a_zero_point: Codes | None = None, b_zero_point: Codes | None = None
) -> Output:
    """(a - a_zero_point) @ (b - b_zero_point) in int32. A zero point is one number, or one for each
    row of a or each column of b."""
    total = _integer_product(a, b, a_zero_point, b_zero_point).nearest()
    wrapped = convert(total.astype(np.int64), "int32")
    return Output(wrapped, customary=np.asarray(wrapped != total))


_REQUANTIZED = ((5, 19), (), (), (19, 7), (), (), (), ())


@operator(
    PROPAGATED,
    [
        Sample(*_REQUANTIZED),
        Sample((2, 5, 19), (), (), _codes("int8", 19, 7), (7,), _codes("int8", 7), (), ()),
        Sample((0, 19), *_REQUANTIZED[1:]).edge("empty"),
        Sample(*_REQUANTIZED[:6], (7,), ()).invalid("several scales of the result"),
    ],
    dtypes=WIDE_FLOATS,
    works_in=at_least_16_bits,
    codes_in=lambda dtype: "uint8",
    domain={
        **dict.fromkeys(["a_scale", "b_scale"], (0.01, 0.02)),
        **dict.fromkeys(["a_zero_point", "b_zero_point", "zero_point"], (100, 127)),
        "a": _any_code,
        "b": _any_code,
        "scale": (0.1, 0.2),
    },
    aliases=["qlinear_matmul"],
    open_points=NEAR_TIES,
    examples=[Example([[3, 5]], 0.5, 1, [[4], [9]], 2.0, 0, 8.0, 10, gives=[[16]])],
    tiling=_tiled("aaabbbbb"),
)
def requantized_matmul(
    a: Codes,
    a_scale: Value,
    a_zero_point: Codes,
    b: Codes,
    b_scale: Value,
    b_zero_point: Codes,
    scale: Value,
    zero_point: Codes,
) -> Output:
    """integer_matmul times a_scale and b_scale, quantized by one scale and zero point to the dtype
    of that zero point."""
    total = _integer_product(a, b, a_zero_point, b_zero_point)
    require(scale.size == zero_point.size == 1, "scale and zero_point must be one number each")
    require_codes(dtype_of(zero_point), _BYTES)
    of_a = _for_each("a_scale", a_scale, (*a.shape[:-1], 1), 0, -2)
    of_b = _for_each("b_scale", b_scale, (*b.shape[:-2], 1, b.shape[-1]), 0, -1)
    steps = quotient(m.rounded_again(total) * of_a * of_b, scale.reshape())
    return codes_output(steps, coding_of(dtype_of(zero_point), zero_point=int(zero_point.item())))


def _ends(draw: Draw) -> Array:
    """Of groups that take all the rows."""
    rows = next(iter(draw.shapes.values()))[0]
    return np.append(np.sort(draw.below(rows + 1))[:-1], rows)


def _by_groups(a: Any, b: Any, offsets: Array, product: Callable[[slice, int], Value]) -> Output:
    require(a.ndim == 2 and b.ndim == 3, "it needs a matrix and a stack of matrices")
    _require_product(a, b, "the operands")
    require(offsets.shape == b.shape[:1], f"offsets must have the shape [{b.shape[0]}]")
    edges = [0, *offsets.tolist(), a.shape[0]]
    require(edges == sorted(edges), f"offsets must rise from 0 to at most {a.shape[0]}")
    parts = [product(slice(*ends), n) for n, ends in enumerate(pairwise(edges[:-1]))]
    rest = m.zeros((edges[-1] - edges[-2], b.shape[-1]))
    return Output(m.concat([*parts, rest]), open=np.arange(a.shape[0])[:, None] >= edges[-2])


def _by_columns(a: Array, b: Array, offsets: Array, *scales: Array, **attrs: Any) -> Tiling | None:
    if scales and scales[1].shape[-1:] not in ((), (1,), b.shape[-1:]):
        return None
    size = a.shape[0] * b.shape[-1] // 2 + 1
    return Tiling([(), ["column"], (), (), ["column"]], [[None, "column"]], size)


_SOME_ROWS = Input((3,), values=(2, 2, 7))
_GROUPED = "The rows after the last group."


@operator(
    ACCUMULATED,
    [
        Sample((12, 16), (3, 16, 8), (3,)),
        Sample((9, 19), (3, 19, 7), _SOME_ROWS).edge("an empty group, and rows in none"),
        Sample((0, 16), (2, 16, 8), (2,)).edge("empty"),
        Sample((5, 16), (3, 16, 8), _SOME_ROWS).invalid("offsets past the last row"),
    ],
    long=lambda n, data: Sample(data(6, n), (2, n, 8), (2,)),
    domain={"offsets": _ends},
    aliases=["grouped_mm"],
    open_points=_GROUPED,
    examples=[
        Example([[1.0], [2.0], [3.0]], [[[10.0]], [[-1.0]]], [1, 3], gives=[[10], [-2], [-3]])
    ],
    tiling=_by_columns,
)
def grouped_matmul(x: Value, weight: Value, offsets: Index) -> Output:
    """Each group of x's rows times its own matrix of weight. offsets has the end of each group."""
    return _by_groups(x, weight, offsets, lambda rows, n: m.matmul(x[rows], weight[n]))


@operator(
    PROPAGATED,
    [
        Sample((12, 16), (3, 16, 8), (3,), (12, 1), (3, 1, 8)),
        Sample((6, 64), (2, 64, 4), (2,), (6, 2), (2, 2, 4), block_size=32),
        Sample((9, 16), (3, 16, 8), _SOME_ROWS, (), ()).edge("an empty group, and rows in none"),
        Sample((12, 16), (3, 16, 8), (3,), (), (3, 8)).invalid("scales without the inner axis"),
    ],
    open_points=_GROUPED,
    examples=[Example([[1], [2]], [[[3]], [[4]]], [1, 2], [1.0, 0.5], 10.0, gives=[[30], [40]])],
    tiling=_by_columns,
    **{**_SCALED, "domain": {**_SCALED["domain"], "offsets": _ends}},
)
def scaled_grouped_matmul(
    a: Codes, b: Codes, offsets: Index, scale_a: Value, scale_b: Value, *, block_size: int = 0
) -> Output:
    """grouped_matmul of a * scale_a and b * scale_b, with scales as in scaled_matmul."""
    _require_product(a, b, "a and b")
    left = numbers_of(a) * _for_each("scale_a", scale_a, a.shape, block_size, -2)
    right = numbers_of(b, (-2, -1)) * _for_each("scale_b", scale_b, b.shape, block_size, -1)
    return _by_groups(a, b, offsets, lambda rows, n: m.matmul(left[rows], right[n]))


grouped_matmul_backward = backward(grouped_matmul)
