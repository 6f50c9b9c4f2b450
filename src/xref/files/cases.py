"""Case files: TOML, JSON and JSON Lines. A bad case is reported, and the rest are still read."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from typing_extensions import Self

from xref.base.backports import tomllib
from xref.base.limits import DEEPEST, check_nesting, too_deep
from xref.errors import XrefError, unknown
from xref.files.damage import reason_of
from xref.files.text import bytes_from, decoded, text_of
from xref.records.case import CASE_FORMAT, Case, check_format, field_name, with_plain_names

STANDARD_INPUT = Path("-")
SUFFIXES = (".toml", ".json", ".jsonl")
# tomllib takes quadratic time and memory over a key with many dots.
_KEY_PART = r"""(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_DEEP_KEY = re.compile(rf"(?m)(?:^|[\[{{,])(?:[ \t]*{_KEY_PART}[ \t]*\.){{{DEEPEST}}}")


class NotCases(XrefError):
    """The file is well formed, but is about something else."""


@dataclass(frozen=True)
class Entry:
    """A case of a file, or the reason why it cannot be read."""

    file: Path
    name: str
    case: Case | None = None
    error: str | None = None
    line: int | None = None
    notes: tuple[str, ...] = ()  # how the case departs from what the file says

    @property
    def is_whole_file(self) -> bool:
        return self.name == str(self.file)

    def failed(self, error: Exception | str) -> Self:
        place = self.file if self.line is None else f"{self.file}, line {self.line}"
        return replace(self, case=None, error=f"{place}: case {self.name!r}: {error}")


Reader: TypeAlias = Callable[[Path], Iterator[Entry]]


def read_cases(
    paths: Sequence[Path],
    others: Mapping[str, Reader] | None = None,
    tell: Callable[[str], None] = lambda message: None,
) -> Iterator[Entry]:
    """`others` are the readers of further formats, by suffix. `tell` hears of skipped files."""
    readers = {**dict.fromkeys(SUFFIXES, _entries), **(others or {})}
    for path in paths:
        if not path.is_dir():
            yield from _read(path, readers)[0]
            continue
        files = [file for file in sorted(path.rglob("*")) if _is_case_file(file, path, readers)]
        read = {file: _read(file, readers) for file in files}
        # Another tool's folder has JSON and TOML of its own. Among xref's, such a file is a slip.
        theirs = {file for file in files if file.suffix.lower() not in SUFFIXES}
        foreign = {file for file, (_, is_foreign) in read.items() if is_foreign}
        skipped = foreign if theirs - foreign else foreign & theirs
        if skipped:
            count = len(skipped)
            tell(f"{path}: skipped files that hold no cases: {count}, such as {min(skipped)}")
        if len(skipped) == len(files):
            yield Entry(path, str(path), error=f"{path}: no {', '.join(readers)} case files in it")
        for file, (entries, _) in read.items():
            yield from () if file in skipped else entries


def _read(file: Path, readers: Mapping[str, Reader]) -> tuple[list[Entry], bool]:
    """The file's entries, and whether it is about something else."""
    entries: list[Entry] = []
    try:
        reader = _entries if file == STANDARD_INPUT else readers.get(file.suffix.lower())
        if reader is None:
            file.stat()
            raise XrefError(f"a case file's name ends in one of {', '.join(readers)}")
        entries += reader(file)
        if not entries:
            raise NotCases("it holds no cases")
    except (OSError, ValueError) as error:
        failed = Entry(file, str(file), error=f"{file}: {reason_of(error)}")
        return [failed], isinstance(error, NotCases)
    return entries, False


def _is_case_file(file: Path, folder: Path, suffixes: Mapping[str, Reader]) -> bool:
    hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    is_bundled = file.name in ("manifest.json", "ttk.csv") and file.with_name("case.json").exists()
    return file.suffix.lower() in suffixes and file.is_file() and not (hidden or is_bundled)


def _entries(file: Path) -> Iterator[Entry]:
    if file == STANDARD_INPUT:
        tables = _json(decoded(bytes_from(sys.stdin.buffer)))
    else:
        text = text_of(file)
        parse = {".toml": _toml, ".json": _json, ".jsonl": _json_lines}[file.suffix.lower()]
        tables = parse(text) if text.strip() else []
    fields = [set(map(field_name, t)) if isinstance(t, dict) else {"op"} for t in tables]
    if tables and not any(names & {"op", "inputs"} for names in fields):
        raise NotCases("a case needs the fields 'op' and 'inputs'")
    for number, table in enumerate(tables, 1):
        given = table.items() if isinstance(table, dict) else ()
        name = next((value for key, value in given if field_name(key) == "name"), None)
        entry = Entry(file, ("" if name is None else str(name).strip()) or f"{file.stem}#{number}")
        try:
            if isinstance(table, XrefError):
                raise table
            yield replace(entry, case=replace(Case.from_json(table, file.parent), name=entry.name))
        except XrefError as error:
            yield entry.failed(error)


def parse_toml(text: str) -> dict[str, Any]:
    """Within the limit on nesting."""
    if _DEEP_KEY.search(text):
        raise too_deep()
    document: dict[str, Any] = _parsed(tomllib.loads, text)
    return document


def _toml(text: str) -> list[object]:
    document = with_plain_names(parse_toml(text))
    check_format(document.pop("schema", CASE_FORMAT))
    tables = document.pop("case", [])
    if document:
        error = unknown("table or field", next(iter(document)), ["case", "schema"])
        raise error if tables else NotCases(str(error))
    return tables if isinstance(tables, list) else [tables]


def _json(text: str) -> list[object]:
    document = _parsed(json.loads, text, object_pairs_hook=_without_repeats)
    return document if isinstance(document, list) else [document]


def _json_lines(text: str) -> list[object]:
    tables: list[object] = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            tables += _json(line.lstrip("\ufeff")) if line.strip() else []
        except json.JSONDecodeError as error:
            tables.append(XrefError(f"line {number}, column {error.colno}: {error.msg}"))
        except ValueError as error:
            tables.append(XrefError(f"line {number}: {error}"))
    return tables


def _parsed(loads: Callable[..., Any], text: str, **hooks: Any) -> Any:
    try:
        document = loads(text, parse_float=_float, **hooks)
    except RecursionError:
        raise too_deep() from None
    check_nesting(document)
    return document


def _float(text: str) -> float | str:
    """A number beyond float64 stays text, to be refused where it is used."""
    return text if math.isinf(number := float(text)) and "inf" not in text else number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, value in pairs:
        if name in table:
            raise XrefError(f"the field {name!r:.40} is given twice")
        table[name] = value
    return table
