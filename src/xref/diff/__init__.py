"""Pure judgement: an answer against an expectation. Nothing here runs a framework."""

from xref.diff.judge import Judge

__all__ = ["Judge"]
