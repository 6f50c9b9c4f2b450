"""A running sweep's rate, time left and findings so far, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from xref.commands.sweep.driver import Watcher
from xref.commands.sweep.summary import Summary


@contextmanager
def watching() -> Iterator[Watcher]:
    """One line that is rewritten on a terminal, and a line each half minute in a log."""
    on_terminal = sys.stderr.isatty()
    beginnings: dict[str, tuple[float, float, int]] = {}
    shown = time.monotonic()

    def watch(phase: str, done: float, total: float, summary: Summary) -> None:
        nonlocal shown
        now = time.monotonic()
        began, done_then, cases_then = beginnings.setdefault(phase, (now, done, summary.cases))
        if done == done_then or now - shown < (0.2 if on_terminal else 30):
            return
        shown, elapsed = now, now - began
        left = elapsed * max(total - done, 0) / (done - done_then)
        state = f"confirmed {done} of {total}"
        if phase == "cases":
            state = f"{summary.cases} cases, {(summary.cases - cases_then) / elapsed:.0f} a second"
        found = sum(finding.status.is_finding for finding in summary.everything.values())
        line = f"xref: {state}, about {timedelta(seconds=round(left))} left, {found} findings"
        print(
            f"\r{line:<79}" if on_terminal else line,
            end="" if on_terminal else "\n",
            file=sys.stderr,
        )
        sys.stderr.flush()

    try:
        yield watch
    finally:
        print(f"\r{'':79}\r" * on_terminal, end="", file=sys.stderr)
