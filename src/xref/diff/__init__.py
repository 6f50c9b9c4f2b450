"""Pure judgement: an answer against an expectation. Nothing here runs a framework."""

from xref.diff.judge import Answer, Judge
from xref.diff.verdicts import Judgement

__all__ = ["Answer", "Judge", "Judgement"]
