"""What an adapter is made of. A route calls a framework and never judges the result."""

import os
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

Compute: TypeAlias = Callable[..., Any]
OUT_DTYPE = ":out_dtype"  # after an operator's name, for the routes that take that keyword too
REDUCED_PRECISION = "XREF_REDUCED_PRECISION"


class NoRoute(Exception):
    """Raised by a route that cannot express this case, such as an attribute the framework lacks."""


@dataclass(frozen=True)
class Route:
    """One way to compute an operator: tensors by position, then every attribute by keyword."""

    name: str
    compute: Compute
    why: str = ""


# Routes in order of preference. A bare function is the framework's own, the `native` route.
Bindings: TypeAlias = Mapping[str, Route | Compute | Sequence[Route | Compute]]


def composite(compute: Compute, why: str = "it has no such function") -> Route:
    """A plain composition of the framework's other functions."""
    return Route("composite", compute, why)


def need(condition: object) -> None:
    """Passes the case on to the next route unless `condition` holds."""
    if not condition:
        raise NoRoute


@dataclass(frozen=True)
class BitView:
    """Conversions that carry bfloat16 and float8 as unsigned integers, bypassing ml_dtypes."""

    to_tensor: Callable[[Any, str], Any]  # (bits, dtype)
    to_bits: Callable[[Any], tuple[Any, str]]  # (array, dtype); other dtypes come back as they are


@dataclass(frozen=True)
class Mode:
    """Another way for the framework to execute any route."""

    why: str
    wrap: Callable[[Compute], Compute]  # of a function that takes tensors only
    is_workaround: bool = True  # worth trying after a refusal


@dataclass(frozen=True)
class Adapter:
    """The part of an adapter that lives in the worker, beside its framework.

    `bindings` maps operators' names to their routes; `collect_bindings` gathers it from modules.
    `X_backward` and `foreach_X` need no binding of their own: they follow from that of X, the
    first through `pull_back(function, tensors, upstream)`, the framework's own autodiff.
    """

    version: str
    bindings: Bindings
    to_tensor: Callable[[Any], Any]
    to_array: Callable[[Any], Any]
    pull_back: Callable[[Compute, Sequence[Any], Any], Sequence[Any]] | None = None
    bit_view: BitView | None = None
    modes: Mapping[str, Mode] = field(default_factory=dict)
    settings: Callable[[], Mapping[str, Any]] = dict
    before_call: Callable[[], None] | None = None
    device_of: Callable[[Any], str] = lambda tensor: "cpu"
    script_setup: Sequence[str] = ()  # lines that a standalone script must begin with
    # Returns once a device has computed these tensors, and raises what went wrong there.
    wait_for: Callable[[Sequence[Any]], object] | None = None


@dataclass(frozen=True)
class Reference:
    """The part of an adapter that the host sees. Loading it must not import the framework."""

    name: str
    title: str
    adapter: str  # "module:attribute" of the Adapter, or of a function from a device's name to it
    requirement: str  # what pip installs to provide the framework
    aliases: Sequence[str] = ()
    position: int = 100  # in reports
    environment: Mapping[str, str] = field(default_factory=dict)  # defaults for its worker
    late_imports: Sequence[str] = ()  # slow on first use; a sweep loads them before it forks
    compiles_each_shape: bool = False  # so that a sweep shrinks its findings in fewer steps
    by_default: bool = True  # or only when it is asked for
    # For a kind of refusal, such as `no_kernel` or `no_gradient`, a
    # regular expression that finds it in the framework's error message.
    error_patterns: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    # The rest is filled in from the user's configuration and plugins.
    python: str | None = None
    device: str = "cpu"
    imports: Sequence[str] = ()
    mode: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    more_routes: Sequence[str] = ()

    def __post_init__(self) -> None:
        for pattern in () if self.is_built_in else self.error_patterns.values():
            re.compile(pattern)  # a faulty one fails as the plugin loads, and not amid a run

    @property
    def is_built_in(self) -> bool:
        return self.adapter.startswith("xref_adapters.")


@dataclass(frozen=True)
class Routes:
    """A plugin's routes for an adapter that is not its own."""

    reference: str
    bindings: str  # "module:function", which runs in the worker and returns the `Bindings`


def collect_bindings(package: str) -> Bindings:
    """The `BINDINGS` of every module in a package.

    An adapter of xref's own has one such module for each group of operators, under the group's
    name: an operator of `xref.ops.nn` is bound in `nn.py`. `WITH_OUT_DTYPE` has the routes that
    also take the keyword `out_dtype`.
    """
    bindings: dict[str, Any] = {}
    for module in pkgutil.iter_modules(import_module(package).__path__):
        if module.name in ("tracing", "watching") and package.startswith("xref_adapters."):
            continue  # they bind nothing, and may need a newer framework than the routes do
        members = vars(_imported(f"{package}.{module.name}"))
        own_ways = members.get("WITH_OUT_DTYPE", {})
        found = {**members.get("BINDINGS", {}), **{op + OUT_DTYPE: own_ways[op] for op in own_ways}}
        if twice := bindings.keys() & found.keys():
            raise ValueError(f"{package} binds {', '.join(sorted(twice))} twice")
        bindings.update(found)
    return bindings


def _imported(name: str) -> ModuleType:
    """A function that this version of the framework lacks costs only the routes that name it."""
    stood_in_for: list[tuple[Any, str]] = []
    try:
        while True:
            try:
                return import_module(name)
            except AttributeError as error:
                lacking = error.obj, error.name or ""
                if not isinstance(error.obj, (ModuleType, type)) or lacking in stood_in_for:
                    raise
                setattr(*lacking, _stand_in(str(error)))
                stood_in_for.append(lacking)
    finally:
        for owner, attribute in stood_in_for:
            delattr(owner, attribute)


def _stand_in(why: str) -> Compute:
    def absent(*tensors: Any, **attrs: Any) -> Any:
        raise AttributeError(why)

    return absent


def wants_reduced_precision() -> bool:
    """In a worker: whether its reference asks for TF32, HF32 and reductions in 16 bits."""
    return os.environ.get(REDUCED_PRECISION) == "1"


def usable_cpus() -> int:
    """The size of a thread pool that takes its default."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
