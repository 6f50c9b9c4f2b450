"""One verdict in words."""

import math
from collections.abc import Sequence

from xref.records.literals import Scalar, spell
from xref.records.result import Status, Verdict, Worst


def number(value: Scalar, digits: int = 9) -> str:
    if isinstance(value, complex):
        return str(
            spell(complex(float(number(value.real, digits)), float(number(value.imag, digits))))
        )
    return repr(float(f"{value:.{digits}g}")) if isinstance(value, float) else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def digits_to_differ(worst: Worst) -> int:
    """Enough to tell the actual value from the expected one."""
    return 9 if number(worst.expected) != number(worst.actual) else 17


def error_in_ulps(verdict: Verdict) -> str:
    if verdict.status is Status.WRONG and verdict.worst is None:
        return ""  # its form or a property is at fault, and no element
    if verdict.max_ulp is None:
        return "NaN or inf" if verdict.worst and not math.isfinite(verdict.worst.error) else ""
    # Beside a root many ULP can be a small error, which only the bound makes plain.
    small = verdict.status is Status.OK and verdict.max_ulp > 8 and verdict.bound_share
    return f"{verdict.max_ulp:.3g} ULP" + (f", {verdict.bound_share} of the bound" if small else "")


def describe_verdict(verdict: Verdict, sizes: Sequence[int]) -> list[str]:
    """The cause, the message and the worst element. `sizes` are those of the outputs."""
    lines = [text for text in (verdict.cause, verdict.message) if text]
    if (worst := verdict.worst) is None:
        return lines
    digits = digits_to_differ(worst)
    place = f"output {worst.output} " * (len(sizes) > 1) + f"at {list(worst.index)}"
    place = place.removesuffix(" at []")
    count = f"{verdict.mismatches} of {sum(sizes)} elements"
    where = f"; the worst is {place}" if sum(sizes) > 1 else ""
    lines.append(f"{count} {'is' if verdict.mismatches == 1 else 'are'} off{where}:")
    if worst.inputs:
        given = ", ".join(f"{name} = {number(x, digits)}" for name, x in worst.inputs.items())
        lines.append(f"  inputs    {given}")
    lines.append(f"  expected  {number(worst.expected, digits)}")
    lines.append(f"  actual    {number(worst.actual, digits)}")
    if 0 < worst.error <= worst.bound:  # it failed among many
        lines.append(f"  error     {worst.error:.3g}")
    elif 0 < worst.error < math.inf:
        against = "where only the correctly rounded value is right"
        if worst.bound:
            against = f"{worst.error / worst.bound:.3g} times the bound of {worst.bound:.3g}"
        lines.append(f"  error     {worst.error:.3g}, {against}")
    return lines
