"""The file in which `xref accept` keeps the known findings of a sweep or of an audit."""

import json
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from xref.errors import XrefError
from xref.files.damage import naming
from xref.files.output import write_text
from xref.files.text import text_of

_T = TypeVar("_T")


@dataclass(frozen=True)
class Changes:
    """The ids of findings, by how they stand against a baseline."""

    new: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # it shows in other cases now
    spread: list[str] = field(default_factory=list)  # those of `changed` that have gained any
    not_run: list[str] = field(default_factory=list)

    @property
    def reduced(self) -> list[str]:
        return [name for name in self.changed if name not in self.spread]


def read_accepted(path: Path, command: str, formats: Container[int], model: type[_T]) -> _T:
    with naming(path):
        document = json.loads(text_of(path))
        if not isinstance(document, dict) or "accepted" not in document:
            raise XrefError("neither a sweep's database nor an accepted-findings file")
        if (owner := document.get("command", "sweep")) != command:
            raise XrefError(f"it holds the findings of `xref {owner}`, not of `xref {command}`")
        if document.get("schema") not in formats:
            raise XrefError(f"its format {document.get('schema')!r} is not known to this xref")
        return msgspec.convert(document, model)


def write_accepted(path: Path, heading: Mapping[str, Any], accepted: Mapping[str, Any]) -> None:
    document = {**heading, "accepted": {name: vars(accepted[name]) for name in sorted(accepted)}}
    write_text(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n", replacing=True)
