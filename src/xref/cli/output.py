"""Results go to standard output; errors and progress go to standard error."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

_T = TypeVar("_T")
_SECONDS_BETWEEN_LOG_LINES = 10


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False), flush=True)


def complain(message: str) -> None:
    printable = (c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in message)
    print(f"xref: {''.join(printable)}", file=sys.stderr)


def with_progress(items: Sequence[_T], noun: str = "cases") -> Iterator[_T]:
    """Shows a bar on a terminal, and an occasional line in a log."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    if sys.stderr.isatty():
        # On one terminal, results have to pass through the bar's console to appear above it.
        with Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        ) as progress:
            yield from progress.track(items, description=noun)
        return
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last > _SECONDS_BETWEEN_LOG_LINES:
            print(f"xref: {done} of {len(items)} {noun} done", file=sys.stderr)
            last = time.monotonic()
        yield item
