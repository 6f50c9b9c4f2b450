"""A golden on its own CSV rows, as TTK would call it. Values do not count, so any operator does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from xref.commands.audit import replies
from xref.commands.audit.discovery import Level
from xref.commands.audit.findings import Finding
from xref.commands.audit.ledger import Ledger
from xref.commands.audit.runner import Reply
from xref.commands.audit.trial import Bench
from xref.errors import XrefError
from xref.records.kinds import Kind
from xref.records.result import Status
from xref.ttk import Row, row_call
from xref.ttk.context import tensors_in

_MOST_ROWS = 6
_MOST_ELEMENTS = 200_000


def run_rows(bench: Bench, ledger: Ledger, asked: Sequence[str] | None) -> int:
    """Returns how many rows were run."""
    count, has_traced = 0, False
    for row in _chosen(bench, asked):
        if ledger.is_spent or "int4" in _dtypes(row) or not (call := _call(bench, row)):
            continue
        reply = bench.call(*call)
        if reply.ending == Status.CRASH or (reply.changes and not has_traced):
            bench.runner.restart()
            reply, has_traced = bench.call(*call, trace=True), True
        count += 1
        place = f"on the row {row.name} of {row.file.name}, line {row.line}"
        first_dtype = [dtype for dtype in _dtypes(row) if dtype][:1]
        for finding in _findings(bench, reply):
            ledger.add(replace(finding, evidence=[place], dtypes=first_dtype))
    return count


def _dtypes(row: Row) -> tuple[str | None, ...]:
    return tuple(tensor and tensor.dtype for tensor in tensors_in(row.inputs))


def _chosen(bench: Bench, asked: Sequence[str] | None) -> list[Row]:
    """The smallest row of each combination of dtypes, and then the smallest of the rest."""
    if bench.golden.level is not Level.KERNEL:
        return []
    rows = [row for row in bench.support.rows if row.dialect == "kernel"]
    rows = [row for row in rows if asked is None or set(_dtypes(row)[:1]) & set(asked)]
    smallest = {_dtypes(row): row for row in sorted(rows, key=lambda row: -row.elements)}
    rows.sort(key=lambda row: (row is not smallest[_dtypes(row)], row.elements))
    return [row for row in rows if row.elements <= _MOST_ELEMENTS][:_MOST_ROWS]


def _call(bench: Bench, row: Row) -> tuple[list[Any], dict[str, Any]] | None:
    """The arguments and keywords, unless the row's data cannot be made."""
    parameters = bench.runner.parameters.get("golden") or ()
    try:
        arguments, keywords = row_call(row, [p.name for p in parameters if p.is_positional])
    except (XrefError, OSError):
        return None
    if not bench.golden.make_inputs:
        return arguments, keywords
    made = bench.call(arguments, keywords, "make_inputs")
    return (made.result, keywords) if made.returned and isinstance(made.result, list) else None


def _findings(bench: Bench, reply: Reply) -> Iterator[Finding]:
    yield from (finding for finding in replies.changes(reply) if finding.kind == Kind.SIDE_EFFECT)
    if not (reply.returned or reply.ending == "strange_dtype" or bench.is_miscall(reply)):
        is_slow = reply.ending in (Status.TIMEOUT, Status.MEMORY)
        yield replies.failure(reply, "the row may be large" if is_slow else None)
