"""The exact answer to a problem, and the bounds around it."""

from xref.oracle.evaluate import Reading
from xref.oracle.expect import Detail, Expectation, Expected, expect

__all__ = ["Detail", "Expectation", "Expected", "Reading", "expect"]
