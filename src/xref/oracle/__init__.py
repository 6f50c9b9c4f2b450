"""The exact answer to a problem, and the limits around it."""

from xref.oracle.evaluate import EvalOptions, Tracks
from xref.oracle.expect import Expectation, Expected, expect
from xref.oracle.memory import Memory
from xref.oracle.piece import Detail, Piece

__all__ = [
    "Detail",
    "EvalOptions",
    "Expectation",
    "Expected",
    "Memory",
    "Piece",
    "Tracks",
    "expect",
]
