"""ONNX Runtime's routes for special functions."""

from xref.adapter import Bindings
from xref_adapters.onnxruntime_adapter.session import node

BINDINGS: Bindings = {"erf": node("Erf")}
