"""Files of case lines, read one line at a time."""

import io
import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from xref.case_lines.convert import case_of_line
from xref.case_lines.syntax import START
from xref.errors import Unmapped, XrefError
from xref.files.cases import STANDARD_INPUT, Entry, NotCases

LONGEST_LINE = 2**17  # in characters
_LINES_TO_TELL_BY = 100


@dataclass(frozen=True)
class LineEntry(Entry):
    text: str = ""
    is_outside: bool = False  # it is a call, but the catalogue has no counterpart


def is_line(argument: Path) -> bool:
    """Whether a command was given a case line in place of a file's name."""
    return bool(START.match(text := str(argument).strip())) and text.endswith(")")


def lines_in(file: Path) -> Iterator[Entry]:
    with sys.stdin.buffer if file == STANDARD_INPUT else file.open("rb") as stream:
        assert isinstance(stream, io.BufferedReader)
        yield from _entries_of(stream, file)


def _entries_of(stream: io.BufferedReader, file: Path) -> Iterator[Entry]:
    # All that has a meaning is ASCII, so an encoding that extends it need not be known.
    text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), "replace")
    numbered = (
        (number, line) for number, line in enumerate(_lines(text), 1) if line[:1] not in ("", "#")
    )
    first = list(islice(numbered, _LINES_TO_TELL_BY))
    if first and not any(START.match(line) for _, line in first):
        raise NotCases('it holds no case lines, such as paddle.abs(Tensor([3],"float32"), )')
    for number, line in chain(first, numbered):
        yield entry_of(line, file, number)


def entry_of(line: str, file: Path, number: int | None = None) -> Entry:
    name = "line" if number is None else f"{file.stem}#{number}"
    try:
        if len(line) > LONGEST_LINE:
            raise XrefError(f"the line is longer than {LONGEST_LINE} characters")
        case, notes = case_of_line(line, name)
    except XrefError as error:
        is_outside = isinstance(error, Unmapped)
        return LineEntry(file, name, line=number, is_outside=is_outside).failed(error)
    return LineEntry(file, name, case, None, number, notes, line)


def _lines(text: TextIO) -> Iterable[str]:
    """Of a line that is too long, only so much is held as shows that."""
    for line in iter(partial(text.readline, LONGEST_LINE + 2), ""):
        rest = line
        while len(rest) > LONGEST_LINE + 1 and not rest.endswith("\n"):
            rest = text.readline(LONGEST_LINE + 2)
        yield line.strip(" \t\n\ufeff\x00\x1a\u00a0") if rest is line else line
