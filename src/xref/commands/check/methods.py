"""The verdicts that users' own harnesses would give, to stand beside xref's."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.commands.check.matching import Answer
from xref.errors import unknown
from xref.numerics.rounding import widest
from xref.oracle import ExpectedOutput
from xref.oracle.evaluate import NEITHER

_CHUNK = 1 << 16
# By dtype: mixed's rtol, atol and cap; stat_rel_err's limit; cross_check's small value and error.
_MIXED = {
    "float16": (2**-9, 2**-9, 0.1),
    "bfloat16": (2**-6, 2**-6, 1.0),
    "float8_e4m3fn": (2**-2, 2**-4, 4.0),
    "float8_e5m2": (2**-1, 2**-3, 8.0),
}
_STATISTICAL = {"float16": 2**-10, "bfloat16": 2**-7, "float8_e4m3fn": 2**-3, "float8_e5m2": 2**-2}
_CROSS_CHECK = {
    "float32": (2**-14, 2**-30),
    "float16": (2**-11, 2**-16),
    "bfloat16": (2**-8, 2**-16),
}
_TORCH = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
}


@dataclass(frozen=True)
class Trial:
    """What a harness compares: flat arrays, and the user's own tolerances if any."""

    dtype: str
    actual: Array
    golden: Array
    third_party: Array
    rtol: float | None = None
    atol: float | None = None

    def tolerances(self, rtol: float, atol: float) -> tuple[float, float]:
        return rtol if self.rtol is None else self.rtol, atol if self.atol is None else self.atol

    def wide(self) -> tuple[Array, Array]:
        return widest(self.actual), widest(self.golden)

    def share_apart(self, rtol: float, atol: float) -> float:
        return float(np.mean(~np.isclose(*self.wide(), rtol, atol, equal_nan=True)))

    def nonfinites_agree(self) -> bool:
        actual, golden = self.wide()
        return bool(_same(actual, golden)[~(np.isfinite(actual) & np.isfinite(golden))].all())

    def finite_pairs(self) -> tuple[Array, Array]:
        actual, golden = self.wide()
        finite = np.isfinite(actual) & np.isfinite(golden)
        return actual[finite], golden[finite]


@dataclass(frozen=True)
class Ruling:
    passed: bool | None  # None where the method does not apply
    detail: str


def _same(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))


_NONFINITE = Ruling(False, "NaN or infinity in different places")


def _mixed(trial: Trial) -> Ruling:
    *usual, cap = _MIXED.get(trial.dtype, (2**-10, 2**-16, 0.01))
    if not trial.nonfinites_agree():
        return _NONFINITE
    apart = trial.share_apart(*trial.tolerances(*usual))
    largest = float(np.abs(np.subtract(*trial.finite_pairs())).max(initial=0))
    detail = f"{apart:.2%} apart (limit 1%), largest error {largest:.3g} (limit {cap:g})"
    return Ruling(apart <= 0.01 and largest <= cap, detail)


def _stat_rel_err(trial: Trial) -> Ruling:
    if not trial.nonfinites_agree():
        return _NONFINITE
    actual, golden = trial.finite_pairs()
    relative = np.abs(actual - golden) / (np.abs(golden) + 1e-7) if actual.size else np.zeros(1)
    limit = trial.tolerances(_STATISTICAL.get(trial.dtype, 2**-13), 0)[0]
    mean, largest = float(relative.mean()), float(relative.max())
    detail = f"relative error: mean {mean:.3g} (limit {limit:.3g}), "
    detail += f"max {largest:.3g} (limit {10 * limit:.3g})"
    return Ruling(mean < limit and largest < 10 * limit, detail)


def _close(trial: Trial) -> Ruling:
    usual = 1e-3 if trial.dtype in ("float16", "bfloat16") else 1e-4
    apart = trial.share_apart(*trial.tolerances(usual, 1e-8))
    return Ruling(apart <= usual, f"{apart:.2%} apart (limit {usual:.2%})")


def _cosine(trial: Trial) -> Ruling:
    actual, golden = trial.wide()
    norms = np.linalg.norm(actual) * np.linalg.norm(golden)
    distance = abs(float(1 - np.vdot(actual, golden).real / norms))  # rounding can go below 0
    limit = trial.tolerances(0.01, 0)[0]
    return Ruling(distance <= limit, f"cosine distance {distance:.3g} (limit {limit:g})")


def _binary_equal(trial: Trial) -> Ruling:
    actual, golden = trial.actual, trial.golden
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


def _cross_check(trial: Trial) -> Ruling:
    if trial.dtype not in _CROSS_CHECK:
        return Ruling(None, f"not defined for {trial.dtype}")
    if trial.third_party.size != trial.golden.size:
        return Ruling(None, f"the third party has {trial.third_party.size} elements")
    small, small_error = _CROSS_CHECK[trial.dtype]
    (actual, golden), third = trial.wide(), widest(trial.third_party)
    finite = np.isfinite(actual) & np.isfinite(golden) & np.isfinite(third)
    if not (finite | _same(actual, third) | (~np.isfinite(golden) & _same(actual, golden))).all():
        return _NONFINITE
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
    limits = (5, 1.5, 1.5, 2)
    shown = ", ".join(f"{ratio:.3g}" for ratio in ratios)
    passed = all(ratio <= limit for ratio, limit in zip(ratios, limits, strict=True))
    return Ruling(
        passed, f"ratios of max, mean, RMSE and small errors {shown} (limits 5, 1.5, 1.5, 2)"
    )


def _all_close(trial: Trial, rtol: float, atol: float) -> Ruling:
    rtol, atol = trial.tolerances(rtol, atol)
    apart = trial.share_apart(rtol, atol)
    return Ruling(
        apart == 0, f"{round(apart * trial.actual.size)} apart at rtol {rtol:g}, atol {atol:g}"
    )


def _numpy(trial: Trial) -> Ruling:
    return _all_close(trial, 1e-7, 0)


def _torch(trial: Trial) -> Ruling:
    actual, golden = trial.wide()
    if np.isnan(actual).any() or np.isnan(golden).any():
        return Ruling(False, "a NaN, which assert_close refuses by default")
    return _all_close(trial, *_TORCH.get(dtypes.real_part(trial.dtype), (0, 0)))


def _mindspore(trial: Trial) -> Ruling:
    if not trial.nonfinites_agree():
        return _NONFINITE
    usual = {"float16": 1e-3, "bfloat16": 4e-3, "float32": 1e-4, "float64": 1e-5}
    tolerance = usual.get(dtypes.real_part(trial.dtype), 0)
    rtol, atol = trial.tolerances(tolerance, tolerance)
    apart = trial.share_apart(rtol, atol)
    return Ruling(apart == 0 or apart < rtol, f"{apart:.2%} apart (limit below {rtol:.2%})")


_TTK: Mapping[str, Callable[[Trial], Ruling]] = {
    "mixed": _mixed,
    "stat_rel_err": _stat_rel_err,
    "close": _close,
    "cosine": _cosine,
    "binary_equal": _binary_equal,
    "cross_check": _cross_check,
}
METHODS = {**_TTK, "numpy": _numpy, "torch": _torch, "mindspore": _mindspore}


def methods_named(names: Sequence[str]) -> list[str]:
    lowered = [name.lower() for name in names]
    for name in lowered:
        if name not in (*METHODS, "all"):
            raise unknown("method", name, [*METHODS, "all"])
    return list(METHODS) if "all" in lowered else lowered


def ruling_on_outputs(
    method: str,
    expected: Sequence[ExpectedOutput],
    actual: Answer,
    golden: Answer | None,
    third_party: Answer | None,
    tolerances: tuple[float | None, float | None],
) -> Ruling:
    """The ruling on the first output that does not pass. The exact answer fills any gap."""
    each = []
    for number, (output, got) in enumerate(zip(expected, actual, strict=True)):
        if got is None:
            continue
        theirs, third = (answer[number] if answer else None for answer in (golden, third_party))
        if theirs is None:
            theirs = _unrounded(output) if method == "cross_check" else output.array
        flat = got.ravel(), theirs.ravel(), (output.array if third is None else third).ravel()
        each.append(ruling(method, Trial(output.array.dtype.name, *flat, *tolerances)))
    return next((one for one in each if not one.passed), each[0])


def _unrounded(expected: ExpectedOutput) -> Array:
    """What stands for the golden of higher precision that `cross_check` wants."""
    size = expected.array.size
    if expected.array.dtype.name not in _CROSS_CHECK or not size:
        return expected.array
    exact = np.empty(expected.shape)
    with np.errstate(all="ignore"):
        for region in expected.regions:
            piece = expected.piece(region, NEITHER)
            exact[region] = piece.elements(np.arange(piece.array.size)).exact.reshape(
                piece.array.shape
            )
    return exact


def ruling(method: str, trial: Trial) -> Ruling:
    if trial.actual.size != trial.golden.size or not trial.actual.size:
        return Ruling(
            trial.actual.size == trial.golden.size,
            f"{trial.actual.size} elements against {trial.golden.size}",
        )
    # TTK compares these dtypes in its own way, whatever was asked for.
    if method in _TTK and trial.dtype not in dtypes.FLOATS:
        method = "close" if trial.dtype in dtypes.COMPLEX else "binary_equal"
    with np.errstate(all="ignore"):
        return METHODS[method](trial)
