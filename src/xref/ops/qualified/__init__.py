"""Qualified names, such as `torch.var`: a framework's function as one of xref's operators."""

from xref.ops.qualified.function import Function, Meaning
from xref.ops.qualified.names import is_qualified, meanings, short_form

__all__ = ["Function", "Meaning", "is_qualified", "meanings", "short_form"]
