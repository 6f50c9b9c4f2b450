"""The one line of progress."""

import io
import sys
from types import SimpleNamespace

from xref.base import progress
from xref.cli.output import complain


def written_for_four_slow_cases(monkeypatch, is_terminal):
    stream, now = io.StringIO(), [0]
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    for name in progress.with_progress("abcd"):
        now[0] += 20
        complain(name)
    return stream.getvalue()


def test_a_log_gets_a_line_each_half_minute(monkeypatch):
    lines = written_for_four_slow_cases(monkeypatch, is_terminal=False).splitlines()

    assert lines[1:4] == ["xref: b", "xref: 2 of 4 cases done, about 0:00:40 left", "xref: c"]
    assert len(lines) == 5


def test_the_line_is_wiped_before_anything_else_is_printed(monkeypatch):
    line = "1 of 4 cases done, about 0:01:00 left"

    written = written_for_four_slow_cases(monkeypatch, is_terminal=True)

    assert f"\r{line}\r{' ' * len(line)}\rxref: b\n" in written
