"""Paddle as a reference."""

from xref.adapter import Reference

reference = Reference(
    name="paddle",
    title="Paddle",
    adapter=f"{__name__}.adapter:adapter",
    requirement="paddlepaddle",
    position=5,
    by_default=False,
    error_patterns={"no_kernel": r"of kernel `\w+` is not registered"},
)
