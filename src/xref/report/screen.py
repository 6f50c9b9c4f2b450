"""Text on a terminal or in a pipe. Nothing that passes through is read as markup."""

import io
import re
import shlex
import sys
import textwrap
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from xref.base.progress import wipe_progress
from xref.records.result import Status

_WIDEST = 100
# Control characters, those that reorder a line, and what is no character at all.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_COLOURS = {
    Status.OK: "green",
    Status.IMPRECISE: "yellow",
    Status.DIFFERS: "yellow",
    Status.MISSING: "dim",
    Status.UNAVAILABLE: "dim",
}


def status_text(status: Status) -> Text:
    return Text(status.value, _COLOURS.get(status, "red"))


def harmless(text: str) -> str:
    """The text with control characters spelled out, which drive a terminal and break XML."""
    return _UNSAFE.sub(lambda match: repr(match[0])[1:-1], text)


class Screen:
    def __init__(self) -> None:
        wipe_progress()
        if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a name's characters
            sys.stdout.reconfigure(errors="backslashreplace")
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        if self._console.no_color:
            self._console = Console(color_system=None, markup=False, emoji=False, soft_wrap=True)
        self.width = min(self._console.width, _WIDEST) if self._console.is_terminal else 80

    def blank(self) -> None:
        self._console.print()

    def say(self, text: str, indent: int = 0, hang: int = 0, style: str = "") -> None:
        lines = textwrap.wrap(
            harmless(text),
            self.width,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hang),
            break_long_words=False,  # a path must stay whole, for an editor or a search
            break_on_hyphens=False,
        )
        for line in lines:
            self._console.print(Text(line, style))

    def line(self, text: str, style: str = "") -> None:
        """However long, as for a path, which may hold spaces."""
        self._console.print(Text(harmless(text).replace("\n", "\\n"), style))

    def details(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.say(line.lstrip(), indent=2 + len(line) - len(line.lstrip()), hang=2)

    def section(self, name: str, lines: Sequence[str]) -> None:
        self.say(f"{name}: {lines[0]}", hang=2)
        self.details(lines[1:])

    def command(self, words: Sequence[str], indent: int = 2) -> None:
        """A shell line that still runs when pasted: it breaks between words only."""
        lines = [" " * indent + words[0]]
        for word in words[1:]:
            if len(lines[-1]) + len(word) + 3 > self.width:
                lines[-1] += " \\"
                lines.append(" " * (indent + 1))
            lines[-1] += " " + word
        self._console.print(Text(harmless("\n".join(lines))))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
        """Aligned columns, of which the last wraps."""
        cells = [[Text(title, "bold") for title in header]] if any(header) else []
        cells += [[c if isinstance(c, Text) else Text(harmless(c)) for c in row] for row in rows]
        widths = [max(row[n].cell_len for row in cells) + 2 for n in range(len(header) - 1)]
        for *first, last in cells:
            line = Text()
            for cell, width in zip(first, widths, strict=True):
                line += cell + Text(" " * (width - cell.cell_len))
            room = max(self.width - sum(widths), 12)
            for part in textwrap.wrap(last.plain, room, break_on_hyphens=False) or [""]:
                line += Text(part, last.style)
                line.rstrip()
                self._console.print(line)
                line = Text(" " * sum(widths))


def option(flag: str, value: object) -> str:
    text = str(value)
    return f"{flag}={shlex.quote(text)}" if text.startswith("-") else f"{flag} {shlex.quote(text)}"
