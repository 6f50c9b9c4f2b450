"""Pure judgement: an answer against an expectation. Nothing here runs a framework."""

from xref.judge.judge import Answer, Judge
from xref.judge.verdicts import Judgement

__all__ = ["Answer", "Judge", "Judgement"]
