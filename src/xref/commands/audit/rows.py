"""A golden on its own CSV rows. Values do not count, so any operator does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xref.commands.audit import replies
from xref.commands.audit.collection import GoldenFindings
from xref.commands.audit.excuses import Excuse
from xref.commands.audit.findings import AuditFinding
from xref.commands.audit.golden_run import AuditContext
from xref.commands.audit.worker import result_of
from xref.records.kinds import Kind
from xref.runtime.messages import GoldenReply, Outcome
from xref.ttk.audit.rows import row_calls


def run_rows(context: AuditContext, collected: GoldenFindings, asked: Sequence[str] | None) -> int:
    """Returns how many rows were run."""
    worker, count, has_traced = context.worker, 0, False
    for row in row_calls(context.golden, context.support, asked, worker.parameters["golden"]):
        if collected.is_spent:
            break
        arguments = row.arguments
        if context.golden.make_inputs:
            arguments = result_of(worker.call(arguments, row.keywords, "make_inputs"))
            if not isinstance(arguments, list):
                continue
        reply = worker.call(arguments, row.keywords)
        if reply.outcome is Outcome.CRASH or (reply.changes and not has_traced):
            worker.restart()
            reply, has_traced = worker.call(arguments, row.keywords, trace=True), True
        count += 1
        for finding in _findings(context, reply):
            collected.add(replace(finding, evidence=[row.place], dtypes=row.dtypes[:1]))
    return count


def _findings(context: AuditContext, reply: GoldenReply) -> Iterator[AuditFinding]:
    yield from (finding for finding in replies.changes(reply) if finding.kind == Kind.SIDE_EFFECT)
    has_answered = reply.outcome in (Outcome.RETURNED, Outcome.STRANGE_DTYPE)
    if not (has_answered or replies.is_miscall(reply, context.source)):
        is_slow = reply.outcome in (Outcome.TIMEOUT, Outcome.MEMORY)
        yield replies.failure(reply, Excuse.LARGE_ROW if is_slow else None)
