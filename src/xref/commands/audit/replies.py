"""The findings that a reply shows by itself, with no exact answer to hold it against."""

import re
from collections.abc import Iterator, Sequence

from xref.base.arrays import Array
from xref.commands.audit.excuses import Excuse
from xref.commands.audit.findings import AuditFinding, found
from xref.engine import refusals
from xref.engine.golden.source import Source
from xref.numerics.rounding import widest
from xref.records.kinds import Kind
from xref.records.result import Status
from xref.runtime.messages import GoldenReply, Outcome

_SETTINGS = {
    "graph_mode": "switches TensorFlow to graph mode",
    "default_dtype": "changes torch's default dtype",
    "autograd_off": "switches torch's autograd off",
    "jax_x64": "switches JAX's 64-bit mode",
    "numpy_errors": "changes NumPy's handling of floating-point errors",
    "flush_subnormals": "has the processor flush subnormal numbers",
    "directory": "changes the working directory",
    "environment": "changes environment variables",
}
_MISCALL = re.compile(
    r"TypeError: .*(missing \d+ required|positional argument|keyword argument|multiple values)"
)
_MISSING_KEYWORD = re.compile(r"KeyError: '\w+'")
_STOPPED = {
    Status.CRASH: "It crashes",
    Status.TIMEOUT: "It gives no answer within --timeout",
    Status.MEMORY: "It needs more memory than it may have",
}
# A golden converts its own arrays, so only the error's words tell that it failed at that.
_CONVERSIONS = {
    Kind.DTYPE_INTEROP: "torch and NumPy cannot exchange this dtype directly.",
    Kind.SCALAR_CONVERSION: "It takes an array of shape (1,) for a Python number, which NumPy "
    "refuses.",
}


def told_by(message: str) -> refusals.Cause | None:
    return next((cause for cause in _CONVERSIONS.items() if refusals.says(message, cause[0])), None)


def is_miscall(reply: GoldenReply, source: Source) -> bool:
    """Whether the golden lacked an argument, which is its caller's fault."""
    if reply.outcome is not Outcome.RAISED:
        return False
    if _MISSING_KEYWORD.fullmatch(reply.message):
        return bool(re.search(r"\b(kw\w*|ctx|context|attr\w*)\[", source.line(reply.line)))
    return reply.line is None and bool(_MISCALL.match(reply.message))


def failure(reply: GoldenReply, excuse: Excuse | None = None) -> AuditFinding:
    """The finding for a call that gave no answer, as far as the reply explains it."""
    if reply.was_stopped:
        status = Status(reply.outcome)
        message = f"{_STOPPED[status]}: {reply.message}"
        return found(status, Kind(status), message, excuse, line=reply.line)
    if reply.outcome is Outcome.NOT_INSTALLED:
        message = f"It needs something that is not installed here. {reply.message}"
        return found(Status.UNAVAILABLE, Kind.ENVIRONMENT, message, line=reply.line)
    if reply.outcome in (Outcome.NO_ARRAY, Outcome.STRANGE_DTYPE):
        return found(Status.WRONG, Kind.OUTPUT_DTYPE, f"It returns {reply.message}.", excuse)
    kind, cause = told_by(reply.message) or (Kind.REFUSAL, "It raises on a valid case.")
    return found(Status.UNSUPPORTED, kind, f"{cause} {reply.message}", excuse, line=reply.line)


def changes(reply: GoldenReply, in_place: bool = False) -> Iterator[AuditFinding]:
    for name, line in reply.changes.items():
        if name in _SETTINGS:
            message = f"It {_SETTINGS[name]} for the whole process, and so for every later golden."
            yield found(Status.DIFFERS, Kind.SIDE_EFFECT, message, line=line)
        else:
            message = "It writes into its input, so whatever runs next is given other data."
            excuse, seen = Excuse.IN_PLACE if in_place else None, [f"{name} has changed"]
            yield found(Status.WRONG, Kind.INPUT_CHANGED, message, excuse, line=line, evidence=seen)


def same_bits(ours: Sequence[Array], theirs: Sequence[Array]) -> bool:
    """Whether two answers are the same, where any NaN is the same as any other."""

    def same(a: Array, b: Array) -> bool:
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return False
        return a.tobytes() == b.tobytes() or (
            a.dtype.kind not in "biu" and repr(widest(a).tolist()) == repr(widest(b).tolist())
        )

    return len(ours) == len(theirs) and all(map(same, ours, theirs))
