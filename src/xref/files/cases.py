"""Case files: TOML, JSON and JSON Lines. A bad case is reported, and the rest are still read."""

import json
import sys
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xref.errors import XrefError, unknown
from xref.model.case import CASE_FORMAT, Case, check_format

STANDARD_INPUT = Path("-")
_SUFFIXES = (".toml", ".json", ".jsonl")


@dataclass(frozen=True)
class Entry:
    """A case of a file, or the reason why it cannot be read."""

    file: Path
    name: str
    case: Case | None = None
    error: str | None = None

    def failed(self, error: Exception) -> "Entry":
        return replace(self, case=None, error=f"{self.file}: case {self.name!r}: {error}")


def read_cases(paths: Sequence[Path]) -> Iterator[Entry]:
    for path in paths:
        files = [path]
        if path.is_dir():
            files = [file for file in sorted(path.rglob("*")) if _is_case_file(file, path)]
        if not files:
            yield Entry(path, str(path), error=f"{path}: no {', '.join(_SUFFIXES)} files in it")
        for file in files:
            try:
                yield from _entries(file)
            except OSError as error:
                yield Entry(file, str(file), error=f"{file}: {error.strerror}")
            except (ValueError, RecursionError) as error:
                yield Entry(file, str(file), error=f"{file}: {error}")


def _is_case_file(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    is_manifest = file.name == "manifest.json"  # a golden bundle's case lies beside it
    return file.suffix.lower() in _SUFFIXES and file.is_file() and not (hidden or is_manifest)


def _entries(file: Path) -> Iterator[Entry]:
    suffix = file.suffix.lower()
    if file == STANDARD_INPUT:
        text, suffix = sys.stdin.read(), ".json"
    else:
        text = file.read_text(encoding="utf-8-sig")
    if suffix not in _SUFFIXES:
        raise XrefError(f"a case file's name ends in one of {', '.join(_SUFFIXES)}")
    tables = {".toml": _toml, ".json": _json, ".jsonl": _json_lines}[suffix](text)
    if not tables:
        raise XrefError("it holds no cases")
    for number, table in enumerate(tables, 1):
        name = table.get("name") if isinstance(table, dict) else None
        entry = Entry(file, f"{file.stem}#{number}" if name is None else str(name))
        try:
            if isinstance(table, XrefError):
                raise table
            yield replace(entry, case=replace(Case.from_json(table, file.parent), name=entry.name))
        except XrefError as error:
            yield entry.failed(error)


def _toml(text: str) -> list[object]:
    document = tomllib.loads(text)
    check_format(document.pop("schema", CASE_FORMAT))
    tables = document.pop("case", [])
    if document:
        raise unknown("table or field", next(iter(document)), ["case", "schema"])
    return tables if isinstance(tables, list) else [tables]


def _json(text: str) -> list[object]:
    document = json.loads(text)
    return document if isinstance(document, list) else [document]


def _json_lines(text: str) -> list[object]:
    tables: list[object] = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            tables += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            tables.append(XrefError(f"line {number}, column {error.colno}: {error.msg}"))
    return tables
