"""The frameworks whose functions can be traced, and which of them a function is written in."""

import dis
import inspect
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from xref.base.graph import Tracer
from xref.errors import unknown

# By the package that a function must have imported to use it. NumPy's takes whatever is left.
TRACERS = {
    "torch": "xref_adapters.torch_adapter.tracing:tracer",
    "jax": "xref_adapters.jax_adapter.tracing:tracer",
    "numpy": "xref_adapters.numpy_adapter.tracing:tracer",
}
_SIGNS = {
    "torch": {"torch", "triton", "Tensor"},
    "jax": {"jax", "jaxlib", "jnp"},
    "numpy": {"numpy", "scipy", "np", "ndarray"},
}


def tracer_named(framework: str) -> Tracer:
    if framework not in TRACERS:
        raise unknown("framework", framework, TRACERS)
    tracer: Tracer = pkgutil.resolve_name(TRACERS[framework])
    return tracer


def framework_of(*functions: Callable[..., Any]) -> str:
    """That of the first function that shows one. Failing that, their files' imports decide."""
    files = [getattr(x, "__globals__", {}) for x in map(_inner, functions)]
    clues: list[list[Any]] = [[function] for function in functions]
    clues += [[x for x in file.values() if isinstance(x, ModuleType)] for file in files]
    for used in clues:
        # A function of any framework may use NumPy for its constants, so NumPy comes last.
        signs = {sign for thing in used for sign in _signs_in(thing, set())}
        if framework := next((name for name in TRACERS if signs & _SIGNS[name]), None):
            return framework
    return "numpy"


def _inner(function: Any) -> Any:
    if isinstance(function, partial):
        return _inner(function.func)
    return function.__func__ if isinstance(function, MethodType) else function


def _signs_in(thing: Any, seen: set[int]) -> Iterator[str]:
    """The packages that it comes from or uses, and the words of its annotations."""
    if id(thing) in seen:
        return
    seen.add(id(thing))
    if isinstance(thing, ModuleType):
        yield thing.__name__.partition(".")[0]
        return
    kinds = inspect.getmro(thing if isinstance(thing, type) else type(thing))
    homes = [getattr(x, "__module__", None) for x in (thing, *kinds)]
    packages = {str(home).partition(".")[0] for home in homes}
    yield from packages
    parts: Iterable[Any] = ()
    if isinstance(thing, partial):
        parts = thing.func, *thing.args, *thing.keywords.values()
    elif isinstance(thing, MethodType):
        parts = thing.__self__, thing.__func__
    elif inspect.ismethoddescriptor(thing) or inspect.isbuiltin(thing):
        parts = getattr(thing, "__objclass__", None), getattr(thing, "__self__", None)
    elif isinstance(thing, FunctionType) and packages.isdisjoint((*TRACERS, "xref")):
        yield from re.findall(r"\w+", str([*thing.__annotations__.values()]))
        yield from (name.partition(".")[0] for name in _names_in(thing.__code__, "IMPORT_NAME"))
        named = map(thing.__globals__.get, _names_in(thing.__code__, "LOAD_GLOBAL"))
        parts = *named, *_closure_of(thing)
    for part in parts:
        yield from _signs_in(part, seen)


def _names_in(code: CodeType, operation: str) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == operation:
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _names_in(instruction.argval, operation)


def _closure_of(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # it is not assigned yet
            continue
