"""The exact answer to a problem, and the limits around it.

`expect` gives an `Expectation`, which has an `ExpectedOutput` for each output. That gives the
`Piece` in any of its regions, and a piece gives the limits of any of its `Elements`.
"""

from xref.oracle.evaluate import EvalOptions, Tracks
from xref.oracle.expect import Expectation, ExpectedOutput, expect
from xref.oracle.memory import Memory
from xref.oracle.piece import Elements, Piece

__all__ = [
    "Elements",
    "EvalOptions",
    "Expectation",
    "ExpectedOutput",
    "Memory",
    "Piece",
    "Tracks",
    "expect",
]
