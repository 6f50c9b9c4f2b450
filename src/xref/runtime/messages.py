"""What the host and a worker say to each other. A `Request` names the type of its reply."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, Generic, TypeVar

from xref.base.arrays import Array
from xref.runtime import wire
from xref.runtime.wire import Tensor

_Reply = TypeVar("_Reply")


class Outcome(str, Enum):
    RETURNED = "returned"
    RAISED = "raised"
    # The worker died or passed a limit. Each is spelt as its `Status`.
    CRASH = "crash"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    NO_ROUTE = "no_route"  # the subject cannot be given this problem
    NOT_FOUND = "not_found"  # the user's function is not there
    ADAPTER_ERROR = "adapter_error"
    NO_FUNCTION = "no_function"  # an adapter's error too: its framework lacks what it calls
    # Of a golden script only.
    NOT_INSTALLED = "not_installed"
    NO_ARRAY = "no_array"
    STRANGE_DTYPE = "strange_dtype"
    BLOCKED = "blocked"


class Phase(str, Enum):
    INPUT = "input"  # the conversion to the framework's tensors
    CALL = "call"
    OUTPUT = "output"


class Message:
    """Its fields are JSON, except for one named `tensors`."""


class Request(Message, Generic[_Reply]):
    pass


@dataclass(frozen=True)
class Reply(Message):
    """What came of one call."""

    outcome: Outcome
    message: str = ""
    tensors: Sequence[Tensor] = ()
    phase: Phase | None = None  # in which a route raised
    device: str | None = None
    is_broken: bool = False  # the error has left the worker unfit for more
    fingerprint: str | None = None  # of the outputs; the host adds it
    node: int | None = None  # the place in a graph at which it went wrong

    @property
    def returned(self) -> bool:
        return self.outcome is Outcome.RETURNED

    @property
    def was_stopped(self) -> bool:
        return self.outcome in (Outcome.CRASH, Outcome.TIMEOUT, Outcome.MEMORY)

    @property
    def is_subjects_own(self) -> bool:
        """Whether it says anything about the subject, and not just about the way to call it."""
        return self.outcome not in (Outcome.NO_ROUTE, Outcome.ADAPTER_ERROR, Outcome.NO_FUNCTION)

    @cached_property
    def outputs(self) -> list[Array]:
        return [tensor.array() for tensor in self.tensors]


@dataclass(frozen=True)
class ServerReady(Message):
    failed_imports: Mapping[str, str]
    is_safe_to_fork: bool


@dataclass(frozen=True)
class Handshake(Message):
    """An adapter's description of itself."""

    version: str
    routes: Mapping[str, Sequence[Sequence[str]]]  # the name and the `why` of each, by operator
    broken_routes: Mapping[str, str]  # the plugins that did not load, and why
    has_autodiff: bool
    has_bit_view: bool
    modes: Mapping[str, str]  # those that are workarounds, each with its `why`
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class SetupFailure(Message):
    why: str
    lacks_module: bool


@dataclass(frozen=True)
class LoadAdapter(Request[Handshake | SetupFailure]):
    adapter: str
    device: str
    mode: str | None
    more_routes: Sequence[str]
    is_suspect: bool  # an earlier worker was left broken


@dataclass(frozen=True)
class BatchStart(Message):
    """The worker reads this many requests before it replies to the first."""

    size: int


@dataclass(frozen=True)
class RunRoute(Request[Reply]):
    op: str | None = None
    route: int = 0
    function: Sequence[str] = ()  # instead of a route: the user's callable, and their folder
    arguments: Sequence[Any] = ()  # the position of each tensor, in the arguments' nesting
    attrs: Mapping[str, Any] = field(default_factory=dict)
    tensors: Sequence[Tensor] = ()
    derive: str | None = None  # the way of the operator's `Derivation`
    differentiable: Sequence[int] = ()
    bit_view: bool = False
    mode: str | None = None
    # Instead of a route. It has the numbers of its `inputs` and `outputs`, the adapter's `casts`,
    # and `nodes`, each with its `operands`, its `results` and their dtypes, and its `routes`.
    # A route there has the fields of this class.
    graph: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class RouteSource(Message):
    imports: Sequence[str] = ()
    setup: Sequence[str] = ()
    code: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)  # an expression for each function
    error: str | None = None


@dataclass(frozen=True)
class WriteSource(Request[RouteSource]):
    op: str
    route: int
    derive: str | None = None
    bit_view: bool = False
    reserved: Sequence[str] = ()  # the script's own names


@dataclass(frozen=True)
class UnrollRoute(RunRoute):
    """Its reply is a `RouteSource` of the calls that the route makes on these tensors."""

    names: Sequence[str] = ()  # of the tensors that the route itself takes
    reserved: Sequence[str] = ()


@dataclass(frozen=True)
class CallList(Message):
    by_route: Sequence[Sequence[str]]


@dataclass(frozen=True)
class ListCalls(Request[CallList]):
    op: str


@dataclass(frozen=True)
class FileList(Message):
    installed: Sequence[str]
    own: Sequence[str]  # the user's


@dataclass(frozen=True)
class ListFiles(Request[FileList]):
    modules: Sequence[str]


@dataclass(frozen=True)
class FunctionFound(Reply):
    framework: str = ""


@dataclass(frozen=True)
class FindFunctions(Request[FunctionFound]):
    """Loads the user's functions, to see which framework they are written in."""

    functions: Sequence[Sequence[str]]  # each as `RunRoute.function` is


@dataclass(frozen=True)
class Traced(Reply):
    """A `Recording`. Its tensors are the graph's inputs, and then the guards' values."""

    graph: Mapping[str, Any] = field(default_factory=dict)
    arguments: int = 0
    guards: Sequence[Sequence[Any]] = ()  # the number of each one's symbol, and its line
    differentiable: Sequence[str] = ()
    written: Sequence[int] = ()  # the arguments that the function changes, which end the outputs


@dataclass(frozen=True)
class TraceFunction(Request[Traced]):
    framework: str
    device: str = "cpu"
    keywords: Mapping[str, Any] = field(default_factory=dict)
    tensors: Sequence[Tensor] = ()
    with_written: bool = False  # whether the arguments that it changes count as outputs
    function: Sequence[str] = ()


@dataclass(frozen=True)
class RunFunction(Request[Reply]):
    """Its outputs come in the order of its graph's."""

    framework: str
    device: str = "cpu"
    keywords: Mapping[str, Any] = field(default_factory=dict)
    tensors: Sequence[Tensor] = ()
    function: Sequence[str] = ()


@dataclass(frozen=True)
class KernelReply(Reply):
    """For each call in turn, its tensors are the outputs, and then each input's memory."""

    counts: Sequence[int] = ()  # of each call's outputs
    line: str = ""  # the user's last in the traceback


@dataclass(frozen=True)
class CallKernel(Request[KernelReply]):
    """Two calls on equal inputs. Any tensors beyond the inputs are gradients of the outputs.

    With those, the outputs of a call are the kernel's gradients.
    """

    framework: str
    device: str
    keywords: Mapping[str, Any]
    # The shape and the layout of each input in its memory; none for a tensor that is the input.
    views: Sequence[Sequence[Any]]
    tensors: Sequence[Tensor] = ()
    function: Sequence[str] = ()


class Ping(Request["Ping"]):
    pass


@dataclass(frozen=True)
class FunctionParameter:
    name: str
    kind: str  # inspect's name for it, in lower case
    required: bool
    wants_torch: bool

    @property
    def is_positional(self) -> bool:
        return self.kind.startswith("positional")

    @property
    def is_variadic(self) -> bool:
        return self.kind.startswith("var_")


@dataclass(frozen=True)
class GoldenReply(Reply):
    line: int | None = None
    nesting: Any = None  # of the outputs, as `golden.values` encodes it
    changes: Mapping[str, int | None] = field(default_factory=dict)  # each with its line, if traced
    # Once loaded: the fields of each `FunctionParameter`, or None without a signature, by role.
    parameters: Mapping[str, Sequence[Mapping[str, Any]] | None] = field(default_factory=dict)
    standards: Mapping[str, str] = field(default_factory=dict)  # its comparisons, by dtype
    overflowed: bool = False  # NumPy warned of that


@dataclass(frozen=True)
class LoadGolden(Request[GoldenReply]):
    functions: Mapping[str, Sequence[str]]  # the file and the name, by role
    module: str | None
    import_path: Sequence[str]
    prelude: str  # a file whose `install` runs first
    scratch: str
    trust: bool
    graph_mode: bool
    watch_environment: bool
    trace: bool
    in_harness: bool = False  # which converts the arguments of a class or a library's function


@dataclass(frozen=True)
class CallGolden(Request[GoldenReply]):
    role: str
    arguments: Any  # with the keywords, as `golden.values` encodes them
    as_torch: bool
    trace: bool
    tensors: Sequence[Tensor] = ()
    names: Sequence[str] = ()  # of the inputs


@dataclass(frozen=True)
class RecordGolden(CallGolden):
    """Its reply is `Traced`."""


_TYPES = {k: v for k, v in vars().items() if isinstance(v, type) and issubclass(v, Message)}
_ENUMS = {"outcome": Outcome, "phase": Phase}


def send(write: Callable[[Any], object], message: Message, files: wire.Files | None = None) -> None:
    header = {"type": type(message).__name__, **vars(message)}
    wire.send(write, header, header.pop("tensors", ()), files)


def receive(read_into: Callable[[memoryview], int], files: wire.Files | None = None) -> Any:
    """The next `Message`. Raises EOFError if the other side has gone."""
    fields, tensors = wire.receive(read_into, files)
    for name, enum in _ENUMS.items():
        if fields.get(name):
            fields[name] = enum(fields[name])
    if tensors:
        fields["tensors"] = tensors
    return _TYPES[fields.pop("type")](**fields)
