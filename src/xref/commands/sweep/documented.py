"""Failures that a framework's own documentation announces.

They keep their status, and count against a baseline. A report only lists them further down.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Documented:
    framework: str  # a reference's title
    source: str  # the function whose docstring says so, or the title of a page
    says: str
    ops: str  # a regular expression
    kinds: Sequence[str]
    dtypes: Sequence[str] = ()  # all, if it names none


NOTES: Sequence[Documented] = ()


def note_on(framework: str, op: str, dtype: str, kind: str) -> Documented | None:
    for note in NOTES:
        is_alike = note.framework == framework and kind in note.kinds
        if is_alike and dtype in (note.dtypes or [dtype]) and re.fullmatch(note.ops, op):
            return note
    return None
