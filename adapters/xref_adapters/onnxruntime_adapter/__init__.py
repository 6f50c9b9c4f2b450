"""ONNX Runtime as a reference."""

from xref.adapter import Reference

reference = Reference(
    name="onnxruntime",
    title="ONNX Runtime",
    adapter=f"{__name__}.adapter:adapter",
    requirement="onnxruntime onnx",
    position=7,
    by_default=False,
)
