"""Operators on tensor lists."""

from xref.ops import trigonometric
from xref.spec import foreach

MAPPED = [foreach(trigonometric.tanh)]
