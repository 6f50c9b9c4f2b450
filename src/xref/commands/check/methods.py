"""The verdicts that users' own harnesses would give, to stand beside xref's."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from xref.base import dtypes
from xref.errors import unknown
from xref.judge import Answer
from xref.oracle import ExpectedOutput
from xref.records.rulings import NONFINITE, Compared, Ruling
from xref.ttk import methods as ttk_methods
from xref.ttk.row import Row

_TORCH = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
}


def _all_close(compared: Compared, rtol: float = 1e-7, atol: float = 0) -> Ruling:
    """The defaults are NumPy's."""
    rtol, atol = compared.tolerances(rtol, atol)
    apart = compared.share_apart(rtol, atol)
    count = round(apart * compared.actual.size)
    return Ruling(apart == 0, f"{count} apart at rtol {rtol:g}, atol {atol:g}")


def _torch(compared: Compared) -> Ruling:
    actual, golden = compared.wide()
    if np.isnan(actual).any() or np.isnan(golden).any():
        return Ruling(False, "a NaN, which assert_close refuses by default")
    return _all_close(compared, *_TORCH.get(dtypes.real_part(compared.dtype), (0, 0)))


def _mindspore(compared: Compared) -> Ruling:
    if not compared.nonfinites_agree():
        return NONFINITE
    usual = {"float16": 1e-3, "bfloat16": 4e-3, "float32": 1e-4, "float64": 1e-5}
    tolerance = usual.get(dtypes.real_part(compared.dtype), 0)
    rtol, atol = compared.tolerances(tolerance, tolerance)
    apart = compared.share_apart(rtol, atol)
    return Ruling(apart == 0 or apart < rtol, f"{apart:.2%} apart (limit below {rtol:.2%})")


METHODS = {**ttk_methods.METHODS, "numpy": _all_close, "torch": _torch, "mindspore": _mindspore}
_KNOWN = {**METHODS, **ttk_methods.ON_REQUEST}


def methods_named(names: Sequence[str]) -> list[str]:
    lowered = [ttk_methods.OTHER_NAMES.get(name.lower(), name.lower()) for name in names]
    for name in lowered:
        if name not in (*_KNOWN, "all"):
            raise unknown("method", name, [*_KNOWN, "all"])
    return list(METHODS) if "all" in lowered else lowered


def ruling_on_outputs(
    method: str,
    expected: Sequence[ExpectedOutput],
    actual: Answer,
    golden: Answer | None,
    third_party: Answer | None,
    tolerances: tuple[float | None, ...],
    row: Row | None = None,
) -> Ruling:
    """The ruling on the first output that does not pass. The exact answer fills any gap.

    `tolerances` are the user's rtol, atol and ptol, which outrank a row's.
    """
    each = []
    for number, (output, got) in enumerate(zip(expected, actual, strict=True)):
        if got is None:
            continue
        theirs, third = (answer[number] if answer else None for answer in (golden, third_party))
        if theirs is None:
            theirs = ttk_methods.golden_for(method, output)
        flat = got.ravel(), theirs.ravel(), (output.array if third is None else third).ravel()
        dtype = output.array.dtype.name
        used = ttk_methods.method_for(method, dtype)
        stated = ttk_methods.tolerances_in(row, used, number) if row else ()
        chosen = [b if a is None else a for a, b in zip_longest(tolerances, stated)]
        each.append(ruling(method, Compared(dtype, *flat, *chosen)))
    return next((one for one in each if not one.passed), each[0])


def ruling(method: str, compared: Compared) -> Ruling:
    ours, theirs = compared.actual.size, compared.golden.size
    if ours != theirs or not ours:
        return Ruling(ours == theirs, f"{ours} elements against {theirs}")
    with np.errstate(all="ignore"):
        return _KNOWN[ttk_methods.method_for(method, compared.dtype)](compared)
