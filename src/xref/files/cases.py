"""Case files: TOML, JSON and JSON Lines. A bad case is reported, and the rest are still read."""

import io
import json
import math
import re
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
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
LINES = ".txt"  # the suffix of a file of case lines
# tomllib takes quadratic time and memory over a key with many dots.
_KEY_PART = r"""(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_DEEP_KEY = re.compile(rf"(?m)(?:^|[\[{{,])(?:[ \t]*{_KEY_PART}[ \t]*\.){{{DEEPEST}}}")
_PARTICULARS = re.compile(r"[(\[][-\d, ]+[)\]]")  # shapes and lists of axes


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

    @property
    def reason(self) -> str:
        """Its error, as others that fail alike have it too."""
        return without_particulars((self.error or "").removeprefix(self._place))

    @property
    def _place(self) -> str:
        file = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{file}: case {self.name!r}: "

    def failed(self, error: Exception | str) -> Self:
        return replace(self, case=None, error=f"{self._place}{error}")


def without_particulars(error: str) -> str:
    return _PARTICULARS.sub("(...)", error)


Reader: TypeAlias = Callable[[Path], Iterator[Entry]]


def read_cases(
    paths: Sequence[Path],
    others: Mapping[str, Reader] | None = None,
    tell: Callable[[str], None] = lambda message: None,
) -> Iterator[Entry]:
    """`others` are the readers of further formats, by suffix. `tell` hears of skipped files."""
    readers = {**dict.fromkeys(SUFFIXES, _entries), **(others or {})}
    for path in paths:
        if path.is_dir():
            yield from _in_folder(path, readers, tell)
        elif foreign := (yield from _read(path, readers)):
            yield foreign


def _in_folder(
    path: Path, readers: Mapping[str, Reader], tell: Callable[[str], None]
) -> Iterator[Entry]:
    files = [file for file in sorted(path.rglob("*")) if _is_case_file(file, path, readers)]
    foreign = {}
    for file in files:
        if failed := (yield from _read(file, readers)):
            foreign[file] = failed
    # Another tool's folder has JSON and TOML of its own. Among xref's, such a file is a slip.
    theirs = {file for file in files if file.suffix.lower() not in SUFFIXES}
    skipped = set(foreign) if theirs - set(foreign) else theirs & set(foreign)
    if skipped:
        tell(f"{path}: skipped files that hold no cases: {len(skipped)}, such as {min(skipped)}")
    if len(skipped) == len(files):
        yield Entry(path, str(path), error=f"{path}: no {', '.join(readers)} case files in it")
    yield from (failed for file, failed in foreign.items() if file not in skipped)


def _read(file: Path, readers: Mapping[str, Reader]) -> Generator[Entry, None, Entry | None]:
    """Yields the file's entries. If it is about something else, returns one that says so."""
    try:
        reader = readers.get(file.suffix.lower())
        if file == STANDARD_INPUT:
            reader = readers[LINES] if LINES in readers and _lines_are_piped() else _entries
        if reader is None:
            file.stat()
            raise XrefError(f"a case file's name ends in one of {', '.join(readers)}")
        # Lines stand alone. Any other file is refused whole if some part of it is damaged.
        entries = iter(reader(file) if reader is readers.get(LINES) else [*reader(file)])
        if (first := next(entries, None)) is None:
            raise NotCases("it holds no cases")
        yield first
        yield from entries
    except (OSError, ValueError) as error:
        failed = Entry(file, str(file), error=f"{file}: {reason_of(error)}")
        if isinstance(error, NotCases):
            return failed
        yield failed
    return None


def _lines_are_piped() -> bool:
    stream = sys.stdin.buffer
    head = stream.peek(64) if isinstance(stream, io.BufferedReader) else b""
    return head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in (b"p", b"#")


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
