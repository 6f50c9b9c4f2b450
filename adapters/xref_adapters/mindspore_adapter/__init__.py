"""MindSpore as a reference."""

from xref.adapter import Reference

reference = Reference(
    name="mindspore",
    title="MindSpore",
    adapter=f"{__name__}.adapter:adapter",
    requirement="mindspore",
    position=6,
    by_default=False,
    error_patterns={
        "no_kernel": r"Unsupported op \[|Select CPU operator|The kernel \w+ unregistered"
    },
)
