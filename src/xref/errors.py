"""The errors that xref raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class XrefError(ValueError):
    """Input that xref cannot use. The message is one line and names the cause."""


class Invalid(Exception):
    """The operator's specification, or a target's limits, forbid this case."""


class Inconclusive(AssertionError):
    """An answer is within a sound kernel's error, but on these inputs that shows nothing."""


def unknown(what: str, name: str, known: Iterable[str]) -> XrefError:
    """The error for a name that is not among `known`, with a suggestion where one is near."""
    choices = list(known)
    if near := get_close_matches(name.lower(), choices, n=3):
        return XrefError(f"unknown {what} {name!r}; did you mean {' or '.join(near)}?")
    if 0 < len(choices) <= 20:
        return XrefError(f"unknown {what} {name!r}; choose from {', '.join(choices)}")
    return XrefError(f"unknown {what} {name!r}")


class Unmapped(XrefError):
    """A case cannot be said in a golden's or a kernel's terms, or the other way round."""
