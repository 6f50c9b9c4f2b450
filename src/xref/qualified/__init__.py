"""Qualified names, such as `torch.var`: a framework's function as one of xref's operators."""

from xref.qualified.function import Function, Meaning
from xref.qualified.names import is_qualified, meanings, short_form

__all__ = ["Function", "Meaning", "is_qualified", "meanings", "short_form"]
