"""One comparison: build the inputs, drive each reference's routes, choose the best."""

from xref.engine.engine import Engine
from xref.engine.inputs import Target, checked, materialise

__all__ = ["Engine", "Target", "checked", "materialise"]
