"""TensorFlow as a reference."""

import platform

from xref.adapter import Reference

_HAS_CPU_WHEEL = (platform.system(), platform.machine()) == ("Linux", "x86_64")

reference = Reference(
    name="tf",
    title="TensorFlow",
    adapter=f"{__name__}.adapter:adapter",
    requirement="tensorflow-cpu" if _HAS_CPU_WHEEL else "tensorflow",
    aliases=["tensorflow"],
    position=3,
    environment={"TF_CPP_MIN_LOG_LEVEL": "2"},
    error_patterns={
        "no_kernel": r"Could not find device for node|Value for attr '\w+' of|No registered"
        r"|No OpKernel|`float`-like `dtype`|Error while casting from dtype",
        "no_gradient": r"[Nn]o gradient defined|gradient registry has no entry",
        "rank_limit": r"of rank >",
        "broadcast_rank": r"[Bb]roadcast between",
    },
)
