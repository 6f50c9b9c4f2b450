"""The progress of long work, on standard error.

On a terminal it is one line that is rewritten. In a log it is a new line each half minute.
"""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from datetime import timedelta
from typing import TypeVar

from typing_extensions import Self

_T = TypeVar("_T")
_PATIENCE = 2.0  # in seconds; shorter work shows nothing
_SECONDS_BETWEEN_LOG_LINES = 30
_shown = ""  # a terminal has one last line, however many kinds of work are under way


class Progress:
    """Use it in a `with` block, which wipes the line at the end."""

    def __init__(self, total: float | None = None, in_logs: bool = True) -> None:
        self._total, self._in_logs = total, in_logs
        self._started = self._logged = time.monotonic()
        self._first: tuple[float, float] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        wipe_progress()

    def update(self, done: float, text: str) -> None:
        """The time left goes by the pace since the first update, so start-up does not count."""
        now = time.monotonic()
        then, done_then = self._first = self._first or (now, done)
        if now - self._started <= _PATIENCE or not sys.stderr:
            return
        if self._total is not None and done > done_then:
            left = (now - then) * max(self._total - done, 0) / (done - done_then)
            text += f", about {timedelta(seconds=round(left))} left"
        if sys.stderr.isatty():
            _show(text)
        elif self._in_logs and now - self._logged > _SECONDS_BETWEEN_LOG_LINES:
            print(f"xref: {text}", file=sys.stderr, flush=True)
            self._logged = now


def with_progress(
    items: Iterable[_T], noun: str = "cases", total: int | None = None
) -> Iterator[_T]:
    total = len(items) if isinstance(items, Sized) else total
    with Progress(total) as progress:
        for done, item in enumerate(items):
            progress.update(done, f"{done} of {total} {noun} done" if total else f"{done} {noun}")
            yield item


def wipe_progress() -> None:
    """For whoever prints while work goes on. The next update draws the line again."""
    _show("")


def _show(text: str) -> None:
    global _shown
    if text != _shown:
        print(f"\r{text.ljust(len(_shown))}\r{text}", end="", file=sys.stderr, flush=True)
        _shown = text
