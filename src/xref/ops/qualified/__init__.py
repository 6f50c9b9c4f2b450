"""Qualified names, such as `torch.var`: a framework's function as one of xref's operators."""

from xref.ops.qualified.function import Departure, FrameworkFunction
from xref.ops.qualified.names import departures, is_qualified, short_form

__all__ = ["Departure", "FrameworkFunction", "departures", "is_qualified", "short_form"]
