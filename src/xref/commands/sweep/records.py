"""What a sweep learns from one batch, and when two findings or two machines are the same."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from xref.commands.sweep.plan import FUNCTION, Batch
from xref.errors import XrefError
from xref.files.cases import without_particulars
from xref.ops import catalogue
from xref.records.case import Case
from xref.records.kinds import OF_THE_ARITHMETIC, OF_THE_FRAMEWORK, OF_THE_SPECIFICATION, Kind
from xref.records.result import Attempt, ReferenceResult, Status

Json: TypeAlias = dict[str, Any]

LOST = (Status.CRASH, Status.TIMEOUT, Status.MEMORY)  # the worker gave no answer


@dataclass
class Occurrence:
    """The cases of one batch that show one finding, and the smallest of them."""

    finding: str
    reference: str
    status: str
    kind: str
    route: str
    case: Json
    verdict: Json
    size: int
    count: int = 0
    ordinary: int = 0  # how many of them have everyday shapes and values


@dataclass
class Coverage:
    """How one reference did on the valid cases of one batch and kind of shape."""

    reference: str  # empty for "any of them"
    shape_kind: str
    cases: int = 0
    ok: int = 0  # on the first route
    usable: int = 0
    wrong: int = 0
    missing: int = 0


@dataclass
class CaseKeys:
    """Which of a batch's cases did what, so that a baseline can tell one from another."""

    ran: list[str] = field(default_factory=list)
    not_right: dict[str, list[str]] = field(default_factory=dict)  # by reference
    showing: dict[str, list[str]] = field(default_factory=dict)  # by finding
    # The rest is empty in a run that was stored before it was recorded.
    on_ordinary: dict[str, list[str]] = field(default_factory=dict)  # those of `showing`
    composed: dict[str, list[str]] = field(default_factory=dict)  # those of `showing`
    ordinary: list[str] = field(default_factory=list)  # the valid ones
    unanswered: list[str] = field(default_factory=list)  # valid, and every route fails
    # By reference and route, in how many valid cases that was the first to be right.
    right_by: dict[str, dict[str, int]] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)  # cases from files, by reason


@dataclass
class BatchResult:
    batch: Batch
    cases: int = 0
    ordinary: int = 0
    occurrences: list[Occurrence] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # xref's own and its adapters'
    keys: CaseKeys = field(default_factory=CaseKeys)  # empty from a database of format 1

    def add_failure(self, case: Case, error: Exception) -> None:
        """xref may refuse a case from a file. Anything else is an error of its own."""
        if isinstance(error, XrefError) and self.batch.cases is not None:
            reason = without_particulars(str(error).partition(": ")[0])
            self.keys.left_out[reason] = self.keys.left_out.get(reason, 0) + 1
        else:
            self.errors.append(f"{self.batch.op}, {case.name}: {error!r}")

    @classmethod
    def failed(cls, batch: Batch, why: str) -> "BatchResult":
        return cls(batch, errors=[f"{batch.op}, {batch.dtype}: {why}"])


@dataclass(frozen=True)
class Reproduction:
    """What became of a finding's smallest occurrence in a fresh worker."""

    confirmed: bool
    case: Json
    verdict: Json
    script: str | None = None
    is_shrunk: bool = False


@dataclass(frozen=True)
class Outline:
    """What a trend needs of a finished run, which is slow to read whole."""

    cases: int
    is_whole: bool
    holes: int  # operators with a hole on ordinary input
    findings: dict[str, str]  # the section of each


def first_route_failures(result: ReferenceResult) -> Iterator[Attempt]:
    """The failures of the first route, including those that a failed conversion hides."""
    for attempt in result.attempts:
        if not attempt.is_workaround and attempt.status is not Status.OK:
            yield attempt


def is_right(result: ReferenceResult) -> bool:
    """Whether its first route answered, and with nothing that counts as a finding."""
    plain = (attempt for attempt in result.attempts if not attempt.is_workaround)
    return not result.adapter_errors and any(not a.status.is_finding for a in plain)


def case_key(case: Case) -> str:
    """Tells a case from the others of its operator and dtype."""
    return f"{zlib.crc32(f'{case.name} {case.seed}'.encode()):08x}"


def finding_id(reference: str, status: str, kind: str, op: str, dtype: str) -> str:
    """Readable, and independent of a framework's wording and of the choice of cases."""
    scope = dtype if kind == Kind.NO_KERNEL else op if op.endswith(FUNCTION) else _scope(op, kind)
    scopes = [] if kind in OF_THE_FRAMEWORK else [scope]
    return "/".join([reference, *dict.fromkeys([status, kind]), *scopes])


def _scope(op: str, kind: str) -> str:
    operator = catalogue.find(op)
    if operator.is_foreach and operator.derivation:
        op = operator.derivation.base.name
    base = operator.derivation.base if operator.derivation else operator
    # A library function has faults of its own. Sums and products fail alike across a family.
    shared = kind in OF_THE_ARITHMETIC and (operator.is_backward or not base.elementwise)
    if shared or kind in OF_THE_SPECIFICATION:
        return f"{catalogue.family_of(base)}-family"
    return op


def reference_in(finding: str) -> str:
    """A reference's name may hold a path."""
    named = re.match(f"(.*)/({'|'.join(Status)})(/|$)", finding)
    return named[1] if named else finding


def environment_difference(first: Json, second: Json) -> str | None:
    """What `second` has that makes its results not those of `first`. The processor may differ."""

    def facts(environment: Json) -> Iterator[tuple[str, object]]:
        yield "xref", environment["xref"]
        for name, found in environment["references"].items():
            for fact in ("version", "device", "mode", "variables", "tf32"):
                yield f"{name}'s {fact}", found.get(fact)
        for name, digest in environment.get("plugins", {}).items():
            yield f"{name} with the digest", digest[:12]

    ours, theirs = dict(facts(first)), dict(facts(second))
    for name in {**ours, **theirs}:
        if ours.get(name) != theirs.get(name):
            return f"{name} {theirs.get(name) or 'none'}, and not {ours.get(name) or 'none'}"
    return None
