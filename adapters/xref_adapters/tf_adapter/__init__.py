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
)
