"""Which reference to take the golden from. References never vote."""

import math
from collections.abc import Mapping, Sequence

from xref.base.arrays import Array
from xref.records.result import EXACT, Best, ReferenceResult, Status


def choose(
    results: Mapping[str, ReferenceResult],
    expected: Sequence[Array],
    prefer: Sequence[str],
    *,
    is_unstable: bool = False,
) -> Best:
    def best(name: str, why: str) -> Best:
        return Best(name, results[name].attempts[-1].route, why)

    usable = [name for name, result in results.items() if result.usable]
    preferred = [name for name in prefer if name in usable or name == EXACT]
    for name in preferred:
        if name == EXACT:
            return Best(EXACT, None, "it is preferred")
        if results[name].status is Status.OK:
            passed = prefer[: prefer.index(name)]
            why = f"{_listed(passed)} failed, and it is the next preferred" if passed else None
            return best(name, why or "it is preferred, and its first route is right")
    if preferred:
        return best(preferred[0], "it is preferred, and a workaround makes it right")
    if not usable:
        return Best(EXACT, None, "no reference gave a right answer")
    if is_unstable:  # an answer is then ok as soon as it is as near as those very steps allow
        errors = {name: results[name].attempts[-1].verdict.max_ulp for name in usable}
        usable = [name for name, ulps in errors.items() if ulps is not None and ulps <= 1]
    if not usable:
        return Best(EXACT, None, "the function's own steps lose accuracy in every reference")

    def shortcomings(name: str) -> tuple[object, ...]:
        result = results[name]
        attempt = result.attempts[-1]
        pairs = zip(result.output_dtypes, expected, strict=True)
        other_dtype = any(dtype != b.dtype and b.dtype.kind != "i" for dtype, b in pairs)
        error = math.inf if attempt.verdict.max_ulp is None else attempt.verdict.max_ulp
        # NumPy goes last among equals: xref's own float64 shares its library functions.
        return (
            other_dtype,
            error,
            len(result.attempts),
            attempt.route != "native",
            name == "numpy",
        )

    name = min(usable, key=shortcomings)
    why = "none is more accurate"
    why += ", and it needs no workaround" if results[name].status is Status.OK else ""
    return best(
        name, f"{_listed(prefer)} gave no right answer; of the rest {why}" if prefer else why
    )


def _listed(names: Sequence[str]) -> str:
    return " and ".join(names)
