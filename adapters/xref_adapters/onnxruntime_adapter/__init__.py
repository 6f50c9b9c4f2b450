"""ONNX Runtime as a reference."""

from xref.adapter import Reference

reference = Reference(
    name="onnxruntime",
    title="ONNX Runtime",
    adapter=f"{__name__}.adapter:adapter",
    requirement="onnxruntime onnx",
    position=7,
    by_default=False,
    error_patterns={
        "no_kernel": r"Could not find an implementation for|Type Error: Type '\S+' of input"
    },
)
