"""What came of a case: each attempt's verdict, and the reference to take the golden from."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from xref.base.arrays import Array, dtype_of
from xref.base.backports import StrEnum
from xref.records.case import MOST_VALUES_SHOWN, Case
from xref.records.kinds import Kind
from xref.records.literals import Scalar, parse_scalar, scalars_of, spell

RESULT_FORMAT = 1
EXACT = "exact"
AS_WRITTEN = "as_written"  # stands among the references for the user's function itself


class Status(StrEnum):
    OK = "ok"
    IMPRECISE = "imprecise"
    WRONG = "wrong"
    DIFFERS = "differs"
    UNSUPPORTED = "unsupported"
    ACCEPTS_INVALID = "accepts_invalid"
    CRASH = "crash"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    MISSING = "missing"
    UNAVAILABLE = "unavailable"

    @property
    def is_finding(self) -> bool:
        return self not in (Status.OK, Status.IMPRECISE, Status.MISSING, Status.UNAVAILABLE)


@dataclass(frozen=True)
class Worst:
    """The element that is furthest outside its bound."""

    output: int
    index: tuple[int, ...]
    inputs: Mapping[str, Scalar]  # known for elementwise operators only
    expected: Scalar
    actual: Scalar
    error: float
    bound: float


@dataclass(frozen=True)
class Verdict:
    status: Status
    kind: str | None = None  # a `Kind`, or the name of a plugin's convention
    message: str | None = None  # a refusal in the framework's words, or what is amiss
    cause: str | None = None  # the kind, as one plain sentence
    max_ulp: float | None = None
    mismatches: int | None = None
    worst: Worst | None = None
    bound_share: float | None = None  # the largest error against its tight bound, if it has one
    conclusive: bool = True  # false where neither a pass nor a failure would rest on evidence

    def of_kind(self, kind: Kind) -> "Verdict":
        return replace(self, kind=kind, cause=kind.sentence)

    def to_json(self) -> dict[str, Any]:
        facts = {**vars(self), "worst": self.worst and asdict(self.worst)}
        facts["conclusive"] = None if self.conclusive else False
        return {name: spell(value) for name, value in facts.items() if value is not None}

    @classmethod
    def from_json(cls, written: Mapping[str, Any]) -> "Verdict":
        facts = {**written, "status": Status(written["status"])}
        facts |= {n: parse_scalar(facts[n]) for n in ("max_ulp", "bound_share") if n in facts}
        if worst := written.get("worst"):
            inputs = {name: parse_scalar(value) for name, value in worst["inputs"].items()}
            values = parse_scalar(worst["expected"]), parse_scalar(worst["actual"])
            sizes = float(worst["error"]), float(worst["bound"])
            facts["worst"] = Worst(worst["output"], tuple(worst["index"]), inputs, *values, *sizes)
        return cls(**facts)


@dataclass(frozen=True)
class Attempt:
    route: str
    verdict: Verdict
    why: str = ""  # what the route does, unless it is the framework's own function
    is_workaround: bool = False  # it changes the computation, and not just the conversion

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def kind(self) -> str | None:
        return self.verdict.kind

    def to_json(self) -> dict[str, Any]:
        return {"route": self.route, **self.verdict.to_json()}


@dataclass(frozen=True)
class AdapterError:
    """A route that is set aside for a mistake that is not the framework's."""

    route: str
    message: str
    lacks_function: bool  # it calls a function, or passes an argument, that the framework lacks

    def __str__(self) -> str:
        return f"{self.route}: {self.message}"


@dataclass(frozen=True)
class ReferenceResult:
    """How one reference fared."""

    title: str
    version: str | None
    status: Status
    attempts: Sequence[Attempt] = ()
    message: str | None = None  # why there are no attempts
    adapter_errors: Sequence[AdapterError] = ()
    fingerprint: str | None = None  # of the first answer that it returned
    outputs: Sequence[Array] | None = field(default=None, repr=False)  # of the attempt that is ok
    output_dtypes: Sequence[Any] = ()  # known even where the outputs were too large to keep
    device: str | None = None  # where its last answer lay
    mode: str | None = None
    tf32: bool | None = None

    @property
    def usable(self) -> bool:
        return any(attempt.status is Status.OK for attempt in self.attempts)

    def to_json(self) -> dict[str, Any]:
        notes = {"message": self.message, "adapter_errors": list(map(str, self.adapter_errors))}
        notes["mode"] = self.mode
        return {
            "version": self.version,
            "status": self.status,
            "usable": self.usable,
            "attempts": [attempt.to_json() for attempt in self.attempts],
            "device": self.device,
            "tf32": self.tf32,
            **{name: note for name, note in notes.items() if note},
        }


@dataclass(frozen=True)
class Best:
    reference: str
    route: str | None
    why: str

    def to_json(self) -> dict[str, Any]:
        return {"reference": self.reference, **({"route": self.route} if self.route else {})}


@dataclass(frozen=True)
class Instability:
    """The step at which a function's own arithmetic spoils an output."""

    line: str
    op: str
    kind: str
    message: str


@dataclass(frozen=True)
class Comparison:
    case: Case
    references: Mapping[str, ReferenceResult]
    reason: str | None = None  # why the case is invalid
    expected: Sequence[Array] | None = field(default=None, repr=False)
    open_elements: Sequence[Array | None] = field(default=(), repr=False)
    best: Best | None = None
    instabilities: Sequence[Instability] | None = None  # None where none were looked for

    @property
    def valid(self) -> bool:
        return self.reason is None

    @property
    def groups(self) -> list[list[str]]:
        return grouped({name: result.fingerprint for name, result in self.references.items()})

    @property
    def has_finding(self) -> bool:
        statuses = (result.status for result in self.references.values())
        return bool(self.instabilities) or any(status.is_finding for status in statuses)

    @property
    def all_agree_against_exact(self) -> bool:
        """Whether two or more answered, all alike, and xref rejects that answer."""
        if len(self.groups) != 1 or len(self.groups[0]) < 2:
            return False
        answers = (a for name in self.groups[0] for a in self.references[name].attempts)
        first = next((a for a in answers if a.verdict.mismatches is not None), None)
        return first is not None and first.status is not Status.OK

    @property
    def golden(self) -> Sequence[Array] | None:
        """The outputs of `best`."""
        if self.best is None or self.best.reference == EXACT:
            return self.expected
        return self.references[self.best.reference].outputs

    def to_json(self) -> dict[str, Any]:
        expected = None
        if self.expected is not None:
            expected = list(map(described_array, self.expected, self.open_elements))
        return {
            "schema": RESULT_FORMAT,
            "case": self.case.to_json(),
            "valid": self.valid,
            "reason": self.reason,
            "expected": expected,
            "references": {name: result.to_json() for name, result in self.references.items()},
            "groups": self.groups,
            "all_agree_against_exact": self.all_agree_against_exact,
            "best": self.best and self.best.to_json(),
            **described_instabilities(self.case, self.instabilities),
        }


def described_instabilities(case: Case, found: Sequence[Instability] | None) -> dict[str, Any]:
    """Only a function's result has the field."""
    return {"instabilities": found and [*map(asdict, found)]} if case.graph else {}


def grouped(fingerprints: Mapping[str, str | None]) -> list[list[str]]:
    """The names of those that gave an answer, together where it is the same."""
    alike: dict[str, list[str]] = {}
    for name, fingerprint in fingerprints.items():
        if fingerprint:
            alike.setdefault(fingerprint, []).append(name)
    return list(alike.values())


def described_array(array: Array, open_elements: Array | None) -> dict[str, Any]:
    described: dict[str, Any] = {"shape": list(array.shape), "dtype": dtype_of(array)}
    if array.size <= MOST_VALUES_SHOWN:
        described["values"] = [
            None if open_elements is not None and open_elements.flat[position] else spell(value)
            for position, value in enumerate(scalars_of(array))
        ]
    return described
