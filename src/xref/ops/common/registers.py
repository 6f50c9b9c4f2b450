"""Arithmetic on attributes and coordinates, which even a 16-bit kernel does in float32."""

from contextlib import AbstractContextManager

from xref.numerics.arithmetic import Arithmetic, current
from xref.spec import Value, m


def register_dtype() -> str:
    return "float64" if m.dtype() == "float64" else "float32"


def in_registers() -> AbstractContextManager[Arithmetic]:
    """Steps inside this block are never stored in a dtype narrower than float32."""
    return current().in_dtype(register_dtype()).active()


def out_of_registers(x: Value) -> Value:
    """A result of `in_registers`, which the kernel may go on to store in its dtype."""
    return m.rounded_again(x)


def complement(share: float) -> Value:
    """1 - share, where the kernel holds the share and so the subtraction magnifies its rounding."""
    with in_registers():
        rest = 1 - m.lift(share)
    return out_of_registers(rest)
