"""Pure judgement: an answer against an expectation. Nothing here runs a framework.

`judge.py` has the order of the steps. The modules beside it decide the status, and `diagnosis/`
says what went wrong, and where.
"""

from xref.judge.form import Answer
from xref.judge.judge import Judge

__all__ = ["Answer", "Judge"]
