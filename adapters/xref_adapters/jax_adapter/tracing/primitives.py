"""The rules for lax's primitives, by name."""

from functools import partial
from string import ascii_letters
from typing import Any

import numpy as np

from xref.base.arrays import numpy_dtype
from xref.base.graph import Symbol
from xref_adapters.common.tracing import Number, Unsupported, is_inexact
from xref_adapters.jax_adapter.tracing import indexing, windows
from xref_adapters.jax_adapter.tracing.step import Atom, JaxStep, Rule, whole

_SAME = """
    abs acos acosh add asin asinh atan atan2 atanh cbrt ceil complex conj cos cosh digamma erf erfc
    exp exp2 expm1 floor igamma igammac imag lgamma log log1p nextafter population_count pow real
    rsqrt sign sin sinh sqrt square tan tanh zeta
""".split()  # noqa: SIM905
_ELEMENTWISE = {
    **{name: name for name in _SAME},
    "add_any": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "rem": "fmod",
    "neg": "negative",
    "max": "maximum",
    "min": "minimum",
    "logistic": "sigmoid",
    "erf_inv": "erfinv",
    "bessel_i0e": "i0e",
    "bessel_i1e": "i1e",
    "regularized_incomplete_beta": "betainc",
    "is_finite": "isfinite",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "not": "bitwise_invert",
    "shift_left": "bitwise_left_shift",
}
# By the bits of the exponent and of the fraction.
_FORMATS = {(5, 10): "float16", (8, 7): "bfloat16", (8, 23): "float32", (11, 52): "float64"}


# Elementwise


def _elementwise(op: str, step: JaxStep, *inputs: Atom, out_dtype: Any = None, **_: Any) -> Symbol:
    dtype = inputs[0].dtype if out_dtype is None else step.dtype
    op = "truncate_divide" if op == "divide" and not is_inexact(dtype) else op
    return step.graph.elementwise(op, [x.operand for x in inputs], dtype, step.dtype)


def _convert(step: JaxStep, x: Atom, **_: Any) -> Symbol | Number:
    if isinstance(x.operand, Symbol):
        if "complex" in x.dtype and "complex" not in step.dtype and step.dtype != "bool":
            part = "float32" if x.dtype == "complex64" else "float64"
            return step.graph.op("real", [x.operand], x.shape, part)
        return x.operand
    if isinstance(x.operand, complex) or "float8" in step.dtype:
        return step.tensor(x)
    if is_inexact(step.dtype):
        return float(x.operand)
    return step.tensor(x) if is_inexact(x.dtype) else np.array(x.operand).astype(step.dtype).item()


def _reduce_precision(step: JaxStep, x: Atom, *, exponent_bits: int, mantissa_bits: int) -> Symbol:
    if (exponent_bits, mantissa_bits) not in _FORMATS:
        raise Unsupported("to a format that is no dtype")
    return step.graph.cast(step.tensor(x), _FORMATS[exponent_bits, mantissa_bits])


def _integer_pow(step: JaxStep, x: Atom, *, y: int) -> Symbol:
    if y in (2, -1):
        return step.emit("square" if y == 2 else "reciprocal", x)
    return step.graph.elementwise("pow", [x.operand, int(y)], step.dtype)


def _round(step: JaxStep, x: Atom, *, rounding_method: Any) -> Symbol:
    nearest = step.emit("round", x)
    if rounding_method.name == "TO_NEAREST_EVEN":
        return nearest
    fraction = step.emit("abs", step.emit("frac", x))
    is_half = step.graph.elementwise("equal", [fraction, 0.5], step.dtype, "bool")
    away = step.emit("add", step.emit("trunc", x), step.emit("sign", x))
    return step.graph.where(is_half, away, nearest, step.dtype)


def _shift_right(prefix: str, step: JaxStep, x: Atom, count: Atom) -> Symbol:
    """Signed integers shift arithmetically, and unsigned ones logically."""
    dtype = prefix + x.dtype.removeprefix("u")
    return step.graph.elementwise("bitwise_right_shift", [x.operand, count.operand], dtype)


def _in_total_order(is_strict: bool, step: JaxStep, x: Atom, y: Atom) -> Symbol:
    """As searchsorted compares, which has made all zeros and all NaNs positive."""
    if is_strict:
        return step.graph.elementwise("logical_not", [_in_total_order(False, step, y, x)], "bool")
    is_below = _elementwise("less_equal", step, x, y)
    return step.graph.elementwise("logical_or", [is_below, _elementwise("isnan", step, y)], "bool")


def _select_n(step: JaxStep, which: Atom, *cases: Atom) -> Symbol | Number:
    if not isinstance(which.operand, Symbol):
        return cases[int(which.operand.real)].operand
    chosen = cases[0].operand
    for n, case in enumerate(cases[1:], 1):
        mask = which.operand
        if which.dtype != "bool":
            mask = step.graph.elementwise("equal", [mask, n], which.dtype, "bool")
        chosen = step.graph.where(mask, case.operand, chosen, step.dtype)
    return chosen


def _clamp(step: JaxStep, low: Atom, x: Atom, high: Atom) -> Symbol:
    if low.is_number and high.is_number:
        return step.emit("clip", x, None, None, min=low.operand, max=high.operand)
    return step.emit("clip", x, low, high)


def _polygamma(step: JaxStep, order: Atom, x: Atom) -> Symbol:
    if not isinstance(order.operand, int | float):
        raise Unsupported("with an array of orders")
    return step.emit(
        "polygamma", step.graph.broadcast(step.tensor(x), step.shape), n=int(order.operand)
    )


def _stop_gradient(step: JaxStep, x: Atom) -> Symbol | Number:
    return x.operand if x.is_number or not is_inexact(x.dtype) else step.emit("stop_gradient", x)


def _platform_index(step: JaxStep, *, platforms: Any) -> int:
    """Each platform's branch computes the same, and the default one is the most portable."""
    return int(platforms.index(None)) if None in platforms else 0


# Layout


def _broadcast(step: JaxStep, x: Atom, *, broadcast_dimensions: Any, **_: Any) -> Symbol | Number:
    if not isinstance(x.operand, Symbol):
        return x.operand
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    return step.graph.reshape(x.operand, [sizes.get(axis, 1) for axis in range(len(step.shape))])


def _reshape(step: JaxStep, x: Atom, *, dimensions: Any, **_: Any) -> Symbol:
    return step.graph.reshape(step.graph.permute(step.tensor(x), dimensions or ()), step.shape)


def _iota(step: JaxStep, *, dimension: int, **_: Any) -> Symbol:
    shape = [size if axis == dimension else 1 for axis, size in enumerate(step.shape)]
    return step.graph.reshape(step.graph.arange(step.shape[dimension]), shape)


def _concatenate(step: JaxStep, *inputs: Atom, dimension: int) -> Symbol:
    return step.graph.concat([*map(step.tensor, inputs)], int(dimension))


def _stack(step: JaxStep, *inputs: Atom, axis: int) -> Symbol:
    shape = (*step.shape[:axis], 1, *step.shape[axis + 1 :])
    return step.graph.concat([step.graph.reshape(step.tensor(x), shape) for x in inputs], int(axis))


def _split(step: JaxStep, x: Atom, *, sizes: Any, axis: int) -> list[Symbol]:
    pieces = zip(whole(np.cumsum([0, *sizes])), whole(sizes), strict=False)
    return [step.graph.narrow(step.tensor(x), int(axis), *piece) for piece in pieces]


def _unstack(step: JaxStep, x: Atom, *, axis: int) -> list[Symbol]:
    key = [slice(None)] * axis
    return [step.graph.subscript(step.tensor(x), [*key, n]) for n in range(x.shape[axis])]


def _slice(
    step: JaxStep, x: Atom, *, start_indices: Any, limit_indices: Any, strides: Any
) -> Symbol:
    bounds = map(whole, (start_indices, limit_indices, strides or [1] * len(x.shape)))
    return step.graph.subscript(step.tensor(x), [*map(slice, *bounds)])


def _pad(step: JaxStep, x: Atom, value: Atom, *, padding_config: Any) -> Symbol:
    spacings = [interior + 1 for _, _, interior in padding_config]
    spread = windows.dilated(step.graph, step.tensor(x), spacings, value.operand)
    return step.graph.pad(spread, [whole(ends[:2]) for ends in padding_config], value.operand)


# Reductions and sorting


def _reduce(op: str, step: JaxStep, x: Atom, *, axes: Any, **_: Any) -> Symbol:
    if op in ("all", "any") and x.dtype != "bool":
        raise Unsupported("of integers")
    attrs = {"dtype": x.dtype} if op in ("sum", "prod") and not is_inexact(x.dtype) else {}
    return step.emit(op, x, axis=whole(axes), **attrs) if axes else step.tensor(x)


def _arg(op: str, step: JaxStep, x: Atom, *, axes: Any, **_: Any) -> Symbol:
    tensor = step.graph.cast(step.tensor(x), "uint8" if x.dtype == "bool" else x.dtype)
    return step.graph.op(op, [tensor], step.shape, "int64", axis=int(axes[0]))


def _cumulative(op: str, step: JaxStep, x: Atom, *, axis: int, reverse: bool) -> Symbol:
    attrs = {} if is_inexact(x.dtype) else {"dtype": x.dtype}
    return step.emit(op, x, axis=int(axis), reverse=reverse, **attrs)


def _running_extreme(op: str, step: JaxStep, x: Atom, *, axis: int, reverse: bool) -> Symbol:
    def ordered(tensor: Symbol) -> Symbol:
        return step.emit("flip", tensor, axis=int(axis)) if reverse else tensor

    results = [(step.shape, step.dtype), (step.shape, "int64")]
    return ordered(step.graph.call(op, [ordered(step.tensor(x))], {"axis": int(axis)}, *results)[0])


def _sort(step: JaxStep, *inputs: Atom, dimension: int, is_stable: bool, num_keys: int) -> Any:
    graph, axis, tensors = step.graph, int(dimension), [*map(step.tensor, inputs)]
    if len(tensors) == 1:
        return step.emit("sort", tensors[0], axis=axis)
    for key in reversed(range(num_keys)):
        stable = is_stable or num_keys > 1
        order = graph.op("argsort", [tensors[key]], step.shape, "int64", axis=axis, stable=stable)
        tensors = [
            graph.op("take_along_axis", [x, order], x.shape, x.dtype, axis=axis) for x in tensors
        ]
    return tensors


def _top_k(step: JaxStep, x: Atom, *, k: int, axis: int = -1, **_: Any) -> tuple[Symbol, ...]:
    results = [(step.shape, step.dtype), (step.shape, "int64")]
    return step.graph.call("topk", [step.tensor(x)], {"k": int(k), "axis": int(axis)}, *results)


# Linear algebra


def _dot_general(step: JaxStep, x: Atom, y: Atom, *, dimension_numbers: Any, **_: Any) -> Symbol:
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    left, right = list(ascii_letters[: len(x.shape)]), list(ascii_letters[::-1][: len(y.shape)])
    for a, b in zip((*x_summed, *x_batch), (*y_summed, *y_batch), strict=True):
        right[b] = left[a]
    batch = [left[axis] for axis in x_batch]
    result = batch + [n for n in left if n not in right] + [n for n in right if n not in left]

    dtype = max((step.dtype, x.dtype, y.dtype), key=lambda name: numpy_dtype(name).itemsize)
    dtype = "int32" if dtype == "bool" else dtype
    tensors = [step.graph.cast(step.tensor(one), dtype) for one in (x, y)]
    is_matmul = (
        len(x_summed) == 1
        and (left[: len(batch)], right[: len(batch) + 1]) == (batch, [*batch, left[-1]])
        and (len(left) == len(right) == len(batch) + 2 if batch else len(right) <= 2)
    )
    if is_matmul:
        return step.graph.op("matmul", tensors, step.shape, dtype)
    equation = f"{''.join(left)},{''.join(right)}->{''.join(result)}"
    return step.graph.op("einsum", [tensors], step.shape, dtype, equation=equation)


def _fft(step: JaxStep, x: Atom, *, fft_type: Any, fft_lengths: Any) -> Symbol:
    op, axes = fft_type.name.lower(), [*range(-len(fft_lengths), 0)]
    if len(axes) == 1:
        return step.emit(op, x, n=int(fft_lengths[0]))
    return step.emit(f"{op}n", x, s=whole(fft_lengths), axes=axes)


def _triangular_solve(step: JaxStep, a: Atom, b: Atom, **form: bool) -> Symbol:
    matrix = step.tensor(a)
    if form["transpose_a"]:
        matrix = step.graph.permute(matrix, [*range(len(a.shape) - 2), -1, -2])
    if form["conjugate_a"] and "complex" in a.dtype:
        matrix = step.graph.elementwise("conj", [matrix], a.dtype)
    attrs = {"left": form["left_side"], "unitriangular": form["unit_diagonal"]}
    upper = form["lower"] == form["transpose_a"]
    return step.emit("solve_triangular", matrix, b, upper=upper, **attrs)


def _eigh(step: JaxStep, x: Atom, *, lower: bool, subset_by_index: Any, **_: Any) -> Any:
    if not lower or subset_by_index is not None:
        raise Unsupported("of the upper triangle, or of a subset")
    return step.graph.call("eigh", [step.tensor(x)], {}, *step.results[::-1])[::-1]


def _operator(op: str, step: JaxStep, *inputs: Atom) -> tuple[Symbol, ...]:
    return step.graph.call(op, [*map(step.tensor, inputs)], {}, *step.results)


RULES: dict[str, Rule] = {
    **{name: partial(_elementwise, op) for name, op in _ELEMENTWISE.items()},
    "convert_element_type": _convert,
    "reduce_precision": _reduce_precision,
    "integer_pow": _integer_pow,
    "round": _round,
    "shift_right_arithmetic": partial(_shift_right, ""),
    "shift_right_logical": partial(_shift_right, "u"),
    "lt_to": partial(_in_total_order, True),
    "le_to": partial(_in_total_order, False),
    "select_n": _select_n,
    "clamp": _clamp,
    "polygamma": _polygamma,
    "stop_gradient": _stop_gradient,
    "platform_index": _platform_index,
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": lambda step, x, **_: step.graph.reshape(step.tensor(x), step.shape),
    "transpose": lambda step, x, permutation: step.graph.permute(step.tensor(x), permutation),
    "rev": lambda step, x, dimensions: step.emit("flip", x, axis=whole(dimensions)),
    "tile": lambda step, x, reps: step.emit("tile", x, repetitions=whole(reps)),
    "iota": _iota,
    "concatenate": _concatenate,
    "stack": _stack,
    "split": _split,
    "unstack": _unstack,
    "slice": _slice,
    "pad": _pad,
    **{f"reduce_{op}": partial(_reduce, op) for op in ("sum", "prod", "max", "min")},
    "reduce_and": partial(_reduce, "all"),
    "reduce_or": partial(_reduce, "any"),
    **{op: partial(_arg, op) for op in ("argmax", "argmin")},
    "cumsum": partial(_cumulative, "cumulative_sum"),
    "cumprod": partial(_cumulative, "cumulative_prod"),
    "cumlogsumexp": partial(_cumulative, "logcumsumexp"),
    **{op: partial(_running_extreme, op) for op in ("cummax", "cummin")},
    "sort": _sort,
    "top_k": _top_k,
    "dot_general": _dot_general,
    "fft": _fft,
    "cholesky": partial(_operator, "cholesky"),
    "eigh": _eigh,
    "triangular_solve": _triangular_solve,
    **indexing.RULES,
    **windows.RULES,
}

# JAX's jitted functions that are one operator: how many inputs and outputs they have, and the rule.
LIBRARY: dict[str, tuple[int, int, Rule]] = {
    **{op: (1, 1, partial(_operator, op)) for op in ("relu", "silu", "inv", "det")},
    "_det": (1, 1, partial(_operator, "det")),
    "slogdet": (1, 2, partial(_operator, "slogdet")),
    **{op: (2, 1, partial(_elementwise, op)) for op in ("logaddexp", "hypot", "copysign")},
    "signbit": (1, 1, partial(_elementwise, "signbit")),
    "solve": (2, 1, partial(_operator, "solve")),
}
