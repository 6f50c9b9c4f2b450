"""Markdown in which text stays text."""

import re
from collections.abc import Iterable, Sequence

from xref.report.screen import harmless

# An underscore inside a word means nothing.
_MARKUP = re.compile(r"[\\`*\[\]<>|&#~!$@]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])")


def plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(harmless(text).split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(plain, line))} |" for line in lines)


def fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{harmless(code).rstrip()}\n{fence}"
