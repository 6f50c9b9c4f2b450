"""The methods by which TTK compares an output with its golden."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.numerics.rounding import convert, widest
from xref.oracle import ExpectedOutput
from xref.oracle.evaluate import NEITHER
from xref.records.rulings import NONFINITE, Compared, Ruling, same
from xref.ttk.columns import is_sequence
from xref.ttk.row import Row

# By dtype: mixed's rtol, atol and least cap, stat_rel_err's limit, and cross_check's small value
# and error.
_MIXED = {
    "float16": (2**-9, 2**-9, 0.1),
    "bfloat16": (2**-6, 2**-6, 1.0),
    "float8_e4m3fn": (2**-2, 2**-4, 1.0),
    "float8_e5m2": (2**-1, 2**-3, 0.1),
}
_STATISTICAL = {"float16": 2**-10, "bfloat16": 2**-7, "float8_e4m3fn": 2**-3, "float8_e5m2": 2**-2}
_CROSS_CHECK = {
    "float32": (2**-14, 2**-30),
    "float16": (2**-11, 2**-16),
    "bfloat16": (2**-8, 2**-16),
}


# The limits of cross_check for the ratios of the largest error, the mean error and the RMSE.
_LEVELS = {"l0": (10, 2, 2), "l1": (5, 1.5, 1.5), "l2": (2, 1.2, 1.2)}
OTHER_NAMES = {
    "mix_tolerance": "mixed",
    "isclose": "close",
    "bin": "binary_equal",
    "binary": "binary_equal",
    "cross_check_l1": "cross_check",
}


def _mixed(compared: Compared) -> Ruling:
    *usual, cap = _MIXED.get(compared.dtype, (2**-10, 2**-16, 0.01))
    rounded = widest(convert(compared.golden, compared.dtype))
    # A wider golden beyond the dtype's range stands for an infinity.
    compared = replace(
        compared, golden=np.where(np.isinf(rounded), rounded, widest(compared.golden))
    )
    if not compared.nonfinites_agree():
        return NONFINITE
    apart = compared.share_apart(*compared.tolerances(*usual))
    actual, golden = compared.finite_pairs()
    errors = np.abs(actual - golden)
    largest = float(errors.max(initial=0))
    if errors.size:
        form = dtypes.format_of(compared.dtype)
        size = abs(float(widest(convert(golden[[errors.argmax()]], compared.dtype))[0]))
        power = 2.0 ** (math.frexp(max(size, form.smallest_normal))[1] - 1)
        cap = max(cap, 32 * 2 * form.roundoff * power)
    detail = f"{apart:.2%} apart (limit 1%), largest error {largest:.3g} (limit {cap:g})"
    return Ruling(apart <= 0.01 and largest <= cap, detail)


def _stat_rel_err(compared: Compared) -> Ruling:
    if not compared.nonfinites_agree():
        return NONFINITE
    actual, golden = compared.finite_pairs()
    relative = np.abs(actual - golden) / (np.abs(golden) + 1e-7) if actual.size else np.zeros(1)
    limit = compared.tolerances(_STATISTICAL.get(compared.dtype, 2**-13), 0)[0]
    mean, largest = float(relative.mean()), float(relative.max())
    detail = f"relative error: mean {mean:.3g} (limit {limit:.3g}), "
    detail += f"max {largest:.3g} (limit {10 * limit:.3g})"
    return Ruling(mean < limit and largest < 10 * limit, detail)


def _close(compared: Compared) -> Ruling:
    usual = 1e-3 if compared.dtype in ("float16", "bfloat16") else 1e-4
    apart = compared.share_apart(*compared.tolerances(usual, 1e-8))
    return _within(apart, compared, usual)


def _within(apart: float, compared: Compared, usual: float) -> Ruling:
    limit = usual if compared.ptol is None else compared.ptol
    return Ruling(apart <= limit, f"{apart:.2%} apart (limit {limit:.2%})")


def _quant(compared: Compared) -> Ruling:
    if compared.dtype not in ("int4", "int8"):
        return Ruling(None, f"not defined for {compared.dtype}")
    actual, golden = (array.astype(np.float64) for array in (compared.actual, compared.golden))
    return _within(float(np.mean(np.abs(actual - golden) > 1)), compared, 0)


def _requant(compared: Compared) -> Ruling:
    """Codes of 8 bits may differ by one."""
    if compared.actual.itemsize != 1:
        return Ruling(None, f"not defined for {compared.dtype}")
    arrays = compared.actual, convert(compared.golden, compared.dtype)
    ours, theirs = (np.ascontiguousarray(x).view(np.int8).astype(int) for x in arrays)
    is_apart = (np.abs(ours - theirs) > 1) & ~same(*compared.wide())
    return _within(float(np.mean(is_apart)), compared, 0.001)


def _cosine(compared: Compared) -> Ruling:
    actual, golden = compared.wide()
    norms = np.linalg.norm(actual) * np.linalg.norm(golden)
    distance = abs(float(1 - np.vdot(actual, golden).real / norms))  # rounding can go below 0
    limit = compared.tolerances(0.01, 0)[0]
    return Ruling(distance <= limit, f"cosine distance {distance:.3g} (limit {limit:g})")


def _binary_equal(compared: Compared) -> Ruling:
    actual, golden = compared.actual, compared.golden
    if actual.dtype.kind in "biu" and golden.dtype.kind in "biu":
        different = actual.astype(object) != golden.astype(object)
    elif actual.dtype != golden.dtype:
        return Ruling(False, f"{actual.dtype} against {golden.dtype}")
    else:
        bytes_differ = actual.view(np.uint8) != golden.view(np.uint8)
        different = bytes_differ.reshape(actual.size, -1).any(axis=1)
        different &= ~(np.isnan(actual) & np.isnan(golden))
    return Ruling(
        not different.any(), f"{np.count_nonzero(different)} of {actual.size} elements differ"
    )


def _cross_check(compared: Compared, level: str = "l1") -> Ruling:
    if compared.dtype not in _CROSS_CHECK:
        return Ruling(None, f"not defined for {compared.dtype}")
    if compared.third_party.size != compared.golden.size:
        return Ruling(None, f"the third party has {compared.third_party.size} elements")
    small, small_error = _CROSS_CHECK[compared.dtype]
    (actual, golden), third = compared.wide(), widest(compared.third_party)
    finite = np.isfinite(actual) & np.isfinite(golden) & np.isfinite(third)
    if not (finite | same(actual, third) | (~np.isfinite(golden) & same(actual, golden))).all():
        return NONFINITE
    large = finite & (np.abs(golden) >= small)

    def statistics(values: Array) -> tuple[Array, int]:
        error = np.abs(values - golden)
        strays = int(np.count_nonzero(error[finite & ~large] > small_error))
        if not large.any():
            return np.zeros(3), strays
        relative = error[large] / (np.abs(golden[large]) + 1e-7)
        root_mean_square = math.sqrt(np.mean(error[large] ** 2))
        return np.array([relative.max(), relative.mean(), root_mean_square]), strays

    (ours, our_strays), (theirs, their_strays) = statistics(actual), statistics(third)
    ratios = [*(ours / np.maximum(theirs, small)), our_strays / max(their_strays, 1)]
    limits = (*_LEVELS[level], 2)
    shown = ", ".join(f"{ratio:.3g}" for ratio in ratios)
    stated = ", ".join(map(str, limits))
    passed = all(ratio <= limit for ratio, limit in zip(ratios, limits, strict=True))
    return Ruling(passed, f"ratios of max, mean, RMSE and small errors {shown} (limits {stated})")


METHODS: Mapping[str, Callable[[Compared], Ruling]] = {
    "mixed": _mixed,
    "stat_rel_err": _stat_rel_err,
    "close": _close,
    "cosine": _cosine,
    "binary_equal": _binary_equal,
    "cross_check": _cross_check,
}
# Those that `all` leaves out.
ON_REQUEST: Mapping[str, Callable[[Compared], Ruling]] = {
    "cross_check_l0": partial(_cross_check, level="l0"),
    "cross_check_l2": partial(_cross_check, level="l2"),
    "quant": _quant,
    "requant": _requant,
}


def method_for(method: str, dtype: str) -> str:
    """TTK compares all but real floats in its own way, whichever of its methods is asked for."""
    if method not in {*METHODS, *ON_REQUEST} or method in ("binary_equal", "quant"):
        return method
    if dtype == "hifloat8":
        return "requant"
    if dtype in dtypes.FLOATS and not dtype.startswith(("float4", "float8_e8m0")):
        return method
    return "close" if dtype in dtypes.COMPLEX else "binary_equal"


def tolerances_in(row: Row, method: str, output: int) -> tuple[float | None, ...]:
    """The rtol, atol and ptol that a row states. Only `close` and `cosine` read them."""

    def own(stated: Any) -> Any:
        return [*stated, None][min(output, len(stated))] if is_sequence(stated) else stated

    pairs = row.precision_tolerances
    if is_sequence(pairs) and not any(map(is_sequence, pairs)):
        pairs = [pairs]
    pair: Any = own(pairs) if is_sequence(own(pairs)) else ()
    rtol, ptol = [*pair, None, None][:2]
    numbers = (rtol, own(row.absolute_precision), ptol)
    is_read = method in ("close", "cosine")
    return tuple(x if is_read and isinstance(x, int | float) else None for x in numbers)


def golden_for(method: str, expected: ExpectedOutput) -> Array:
    """The exact answer as a golden. Some methods have TTK work one out in higher precision."""
    is_promoted = method.startswith(("cross_check", "mixed"))
    if not is_promoted or expected.dtype.name not in _CROSS_CHECK or not expected.size:
        return expected.array
    exact = np.empty(expected.shape)
    with np.errstate(all="ignore"):
        for region in expected.regions:
            piece = expected.piece(region, NEITHER)
            exact[region] = piece.elements(np.arange(piece.array.size)).exact.reshape(
                piece.array.shape
            )
    return exact
