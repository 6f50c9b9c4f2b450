"""The findings that a reply shows by itself, with no exact answer to hold it against."""

import re
from collections.abc import Iterator, Sequence

from xref.base.arrays import Array
from xref.commands.audit.advice import told_by
from xref.commands.audit.findings import Finding, Severity
from xref.commands.audit.runner import Reply
from xref.numerics.rounding import widest
from xref.records.kinds import Kind
from xref.records.result import Status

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


def found(
    status: Status, kind: str, message: str, excuse: str | None = None, **more: object
) -> Finding:
    """A defect if the status is one and nothing excuses it, and otherwise a note."""
    is_grave = status in (Status.WRONG, Status.UNSUPPORTED, *_STOPPED)
    severity = Severity.DEFECT if is_grave and not excuse else Severity.NOTE
    return Finding(status, kind, severity, message, excuse=excuse if is_grave else None, **more)  # type: ignore[arg-type]


def is_miscall(reply: Reply, code: str) -> bool:
    """Whether the golden lacked an argument, which is its caller's fault. `code` is its line."""
    if reply.ending != "raised":
        return False
    if _MISSING_KEYWORD.fullmatch(reply.message):
        return bool(re.search(r"\b(kw\w*|ctx|context|attr\w*)\[", code))
    return reply.line is None and bool(_MISCALL.match(reply.message))


def failure(reply: Reply, excuse: str | None = None) -> Finding:
    """The finding for a call that gave no answer, as far as the reply explains it."""
    if reply.ending in _STOPPED:
        status = Status(reply.ending)
        return found(
            status, status.value, f"{_STOPPED[status]}: {reply.message}", excuse, line=reply.line
        )
    if reply.ending == "environment":
        message = f"It needs something that is not installed here. {reply.message}"
        return found(Status.UNAVAILABLE, Kind.ENVIRONMENT, message, line=reply.line)
    if reply.ending in ("no_array", "strange_dtype"):
        return found(Status.WRONG, Kind.OUTPUT_DTYPE, f"It returns {reply.message}.", excuse)
    kind, cause = told_by(reply.message) or (Kind.REFUSAL, "It raises on a valid case.")
    return found(Status.UNSUPPORTED, kind, f"{cause} {reply.message}", excuse, line=reply.line)


def changes(reply: Reply, in_place: bool = False) -> Iterator[Finding]:
    for name, line in reply.changes.items():
        if name in _SETTINGS:
            message = f"It {_SETTINGS[name]} for the whole process, and so for every later golden."
            yield found(Status.DIFFERS, Kind.SIDE_EFFECT, message, line=line)
        else:
            message = "It writes into its input, so whatever runs next is given other data."
            excuse = "the operator works in place" if in_place else None
            yield found(
                Status.WRONG,
                Kind.INPUT_CHANGED,
                message,
                excuse,
                line=line,
                evidence=[f"{name} has changed"],
            )


def same_bits(ours: Sequence[Array], theirs: Sequence[Array]) -> bool:
    """Whether two answers are the same, where any NaN is the same as any other."""

    def same(a: Array, b: Array) -> bool:
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return False
        return a.tobytes() == b.tobytes() or (
            a.dtype.kind not in "biu" and repr(widest(a).tolist()) == repr(widest(b).tolist())
        )

    return len(ours) == len(theirs) and all(map(same, ours, theirs))
