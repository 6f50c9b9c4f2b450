"""The user's own functions: found by name, and traced beside their framework."""

import os
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, update_wrapper
from operator import attrgetter
from types import ModuleType
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.base.frameworks import framework_of, tracer_named
from xref.base.graph import Tracer
from xref.errors import XrefError
from xref.runtime.messages import (
    FindFunctions,
    FunctionFound,
    Outcome,
    Reply,
    RunFunction,
    Traced,
    TraceFunction,
)
from xref.runtime.wire import Tensor
from xref.runtime.worker import blame

_NICKNAMES = {"np": "numpy", "tf": "tensorflow", "jnp": "jax.numpy"}


class NotFound(Exception):
    """A user's callable is not there."""


def found(target: str, folder: str, *, afresh: bool = False) -> Callable[..., Any]:
    """`package.function`, `module:function` or `file.py:function`, as seen from a folder.

    A file is run once for each text that it has had, so that what it compiles is kept.
    """
    sys.path += [folder] * (folder not in sys.path)
    file, _, attribute = target.rpartition(":")
    top, dot, rest = target.partition(".")
    try:
        if file.endswith(".py"):
            with open(path := os.path.join(folder, file), "rb") as source:
                module = (_module_of.__wrapped__ if afresh else _module_of)(path, source.read())
            function: Callable[..., Any] = attrgetter(attribute)(module)
        else:
            function = pkgutil.resolve_name(_NICKNAMES.get(top, top) + dot + rest)
    except (Exception, SystemExit) as error:
        raise NotFound(blame.describe(error)) from None
    if not callable(function):
        raise NotFound("it is not callable")
    return function


@lru_cache(maxsize=4)
def _module_of(file: str, source: bytes) -> ModuleType:
    """Left where a compiler can import it by name to see its globals."""
    beside = os.path.dirname(file)
    sys.path += [beside] * (beside not in sys.path)
    name = os.path.basename(file).partition(".")[0] + "_called"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = file
    # A module's initial parameters are then the same each time, and a command can be repeated.
    np.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    # Not imported, as bytecode can outlive a quick edit.
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module


def find(request: FindFunctions) -> FunctionFound:
    functions = []
    for target, folder in request.functions:
        try:
            functions.append(found(target, folder))
        except NotFound as error:
            return FunctionFound(Outcome.NOT_FOUND, f"{target}: {error}")
    return FunctionFound(Outcome.RETURNED, framework=framework_of(*functions))


def tensors_on(device: str, tracer: Tracer, arrays: Sequence[Array]) -> list[Any]:
    try:
        return [tracer.to_tensor(array, device) for array in arrays]
    except XrefError:
        raise
    except Exception as error:
        raise XrefError(f"cannot put the inputs on {device}: {blame.describe(error)}") from None


def trace(function: Callable[..., Any], request: TraceFunction) -> Traced:
    """What the function raises is its own refusal. Where xref cannot go on, there is no route."""
    tracer, arrays = tracer_named(request.framework), [x.array() for x in request.tensors]
    try:
        tensors = tensors_on(request.device, tracer, arrays)
        written = _written(function, tracer, arrays, request) if request.with_written else []
        traced = _returning(function, written) if written else function
        recording = tracer.trace(traced, tensors, request.keywords)
    except XrefError as error:
        return Traced(Outcome.NO_ROUTE, str(error))
    except Exception as error:
        return Traced(Outcome.RAISED, blame.describe(error))
    values = [*recording.arrays, *(np.asarray(guard.value) for guard in recording.guards)]
    return Traced(
        Outcome.RETURNED,
        tensors=[*map(Tensor.of, values)],
        graph=recording.graph.to_json(),
        arguments=recording.arguments,
        guards=[(guard.symbol.number, guard.line) for guard in recording.guards],
        differentiable=recording.differentiable,
        written=written,
    )


def run(function: Callable[..., Any], request: RunFunction) -> Reply:
    tracer, arrays = tracer_named(request.framework), [x.array() for x in request.tensors]
    return reply_of(tracer, function, tensors_on(request.device, tracer, arrays), request.keywords)


def reply_of(
    tracer: Tracer, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Reply:
    """What a function gives as it is written."""
    try:
        outputs = tracer.run(function, args, kwargs)
    except Exception as error:
        return Reply(Outcome.RAISED, blame.describe(error))
    return Reply(Outcome.RETURNED, tensors=[*map(Tensor.of, outputs)])


def _written(
    function: Callable[..., Any], tracer: Tracer, arrays: Sequence[Array], request: TraceFunction
) -> list[int]:
    if request.framework == "jax":  # its arrays cannot be written
        return []
    tensors = tensors_on(request.device, tracer, arrays)
    with np.errstate(all="ignore"):
        function(*tensors, **request.keywords)
    after = (tracer.to_array(tensor).tobytes() for tensor in tensors)
    return [number for number, bits in enumerate(after) if bits != arrays[number].tobytes()]


def _returning(function: Callable[..., Any], written: Sequence[int]) -> Callable[..., Any]:
    def wrapper(*args: Any, **keywords: Any) -> Any:
        return function(*args, **keywords), [args[number] for number in written]

    return update_wrapper(wrapper, function, updated=())
