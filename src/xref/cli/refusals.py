"""Rows that cannot be run: the first few in full, and then all of them by reason."""

from collections import Counter
from typing import TYPE_CHECKING

from xref.cli.output import complain

if TYPE_CHECKING:
    from xref.files.cases import Entry

_MOST_IN_FULL = 20
_MOST_REASONS = 30


class Refusals:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, Entry] = {}

    def __len__(self) -> int:
        return self._counts.total()

    def add(self, entry: "Entry") -> None:
        assert entry.error
        reason = entry.reason
        if len(self) < _MOST_IN_FULL:
            complain(entry.error)
        self._counts[reason] += 1
        self._first.setdefault(reason, entry)

    def sum_up(self) -> None:
        if len(self) <= _MOST_IN_FULL:
            return
        complain(
            f"{len(self):,} cases are refused in all; `xref run --json` lists each. By reason:"
        )
        commonest = self._counts.most_common(_MOST_REASONS)
        for reason, count in commonest:
            first = self._first[reason]
            place = f"{first.file}" + f":{first.line}" * (first.line is not None)
            complain(f"{count:7,}  {reason} (first at {place})")
        if rest := len(self) - sum(count for _, count in commonest):
            complain(f"{rest:7,}  for {len(self._counts) - len(commonest):,} other reasons")
