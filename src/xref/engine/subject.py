"""The one way from a task to a verdict, for a framework, a golden script or a kernel."""

from dataclasses import dataclass
from typing import Protocol

from xref.engine import refusals
from xref.engine.rewrites import CONTIGUOUS, FLATTEN, Rewrite
from xref.engine.task import Task
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict
from xref.runtime.messages import Outcome, Reply

NO_ROUTE = Reply(Outcome.NO_ROUTE)
_STOPPED = {
    Outcome.CRASH: "{} died while computing it.",
    Outcome.TIMEOUT: "{} gave no answer within --timeout.",
    Outcome.MEMORY: "{} needed more memory than it may have.",
}


class Subject(Protocol):
    """Whatever is under test."""

    @property
    def title(self) -> str:
        """What a sentence calls it."""

    def reply_to(self, task: Task) -> Reply:
        """What it makes of `task.problem`. `NO_ROUTE` if it cannot be given that problem."""


@dataclass(frozen=True)
class Recorded:
    """A subject whose reply is already there, and which cannot be asked anything else."""

    title: str
    reply: Reply

    def reply_to(self, task: Task) -> Reply:
        return NO_ROUTE if task.rewrites else self.reply


def verdict_on(
    subject: Subject, task: Task, reply: Reply, known: refusals.Cause | None = None
) -> Verdict:
    """The verdict on a reply that returned, raised or was stopped.

    Unless a refusal's cause is `known`, the subject is asked again with one thing changed.
    """
    title = subject.title
    if stopped := _STOPPED.get(reply.outcome):
        status = Status(reply.outcome)
        return Verdict(status, Kind(status), reply.message, stopped.format(title))
    if not task.is_valid:
        if not reply.returned:
            return Verdict(Status.OK, message=reply.message)
        cause = f"{title} returned a value for a case that the specification forbids."
        return Verdict(Status.ACCEPTS_INVALID, Kind.ACCEPTS_INVALID, cause=cause)
    assert task.solution
    if reply.returned:
        return task.solution.verdict(reply.outputs, reply.fingerprint)

    def answers(rewrite: Rewrite) -> bool:
        layout = () if rewrite in (CONTIGUOUS, FLATTEN) else layout_for(task)
        changed = task.rewritten(*layout, rewrite)
        return changed is not None and subject.reply_to(changed).returned

    kind, cause = known or refusals.diagnose(title, task.problem, reply, answers)
    if refusals.is_unspecified(task.solution, kind):
        cause = f"{title} refused a case that the specification leaves open."
        return Verdict(Status.DIFFERS, Kind.OPEN_REFUSAL, reply.message, cause)
    return Verdict(Status.UNSUPPORTED, kind, reply.message, cause)


def layout_for(task: Task) -> tuple[Rewrite, ...]:
    """What keeps the strides of a view out of a further attempt."""
    return (CONTIGUOUS,) if task.rewritten(CONTIGUOUS) else ()
