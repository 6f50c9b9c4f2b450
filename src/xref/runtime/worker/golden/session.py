"""Loads one golden and calls it on request. Whatever it raises is an answer, not an error."""

import contextlib
import inspect
import os
import socket
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any, NoReturn

import numpy as np

from xref.base.arrays import numpy_dtype
from xref.runtime import wire
from xref.runtime.wire import Tensor
from xref.runtime.worker import blame
from xref.runtime.worker.boot import load_from
from xref.runtime.worker.golden import guard, kit, values, watch

Reply = tuple[dict[str, Any], list[Tensor]]


def serve(descriptor: int) -> None:
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True  # the script's folder is not ours to write in
    channel = socket.socket(fileno=descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        setup = wire.receive(channel.recv_into)[0]
        session = _Session(channel, setup)
        wire.send(channel.sendall, session.load())
        while True:
            wire.send(channel.sendall, *session.call(*wire.receive(channel.recv_into)))


class _Session:
    def __init__(self, channel: socket.socket, setup: Mapping[str, Any]) -> None:
        self._channel, self._setup = channel, setup
        self._file: str = setup["functions"]["golden"][0]
        self._functions: dict[str, Callable[..., Any]] = {}
        os.chdir(setup["scratch"])
        os.environ["TMPDIR"] = setup["scratch"]
        sys.argv = [self._file]
        sys.path[:0] = setup["import_path"]
        kit.install()
        if setup["graph_mode"]:
            import_module("tensorflow").compat.v1.disable_eager_execution()
        self._settings = watch.Settings(setup["watch_environment"])
        if not setup["trust"]:
            guard.install(self._stop)

    def load(self) -> dict[str, Any]:
        lines = watch.Lines(self._file, self._setup["scratch"], self._settings.changed)
        modules: dict[str, ModuleType] = {}
        for role, (file, name) in self._setup["functions"].items():
            try:
                with lines.followed() if self._setup["trace"] else contextlib.nullcontext():
                    modules[file] = modules.get(file) or self._module(file)
                if (function := _member(modules[file], name)) is None:
                    return {"ending": "undefined", "message": name, "role": role}
            except BaseException as error:
                return {**self._failure(error), "role": role}
            self._functions[role] = function
        return {
            "ending": "returned",
            "parameters": {role: _parameters(f) for role, f in self._functions.items()},
            "changes": {name: lines.causes.get(name) for name in self._settings.changed()},
        }

    def call(self, request: Mapping[str, Any], tensors: Sequence[Tensor]) -> Reply:
        arrays = [tensor.array() for tensor in tensors]
        before = [array.tobytes() for array in arrays]

        def changes() -> set[str]:
            written = (n for n, array in enumerate(arrays) if array.tobytes() != before[n])
            return self._settings.changed() | {f"input {n}" for n in written}

        lines = (
            watch.Lines(self._file, self._setup["scratch"], changes) if request["trace"] else None
        )
        outputs: list[Tensor] = []
        try:
            as_torch = request["torch"]
            given = list(map(values.to_torch, arrays)) if as_torch else [a.view() for a in arrays]
            dtype = values.torch_dtype if as_torch else numpy_dtype
            arguments, keywords = values.decoded(request["call"], given, dtype)
            with lines.followed() if lines else contextlib.nullcontext():
                result = self._functions[request["role"]](*arguments, **keywords)
            nesting = values.encoded(values.as_arrays(result), outputs)
            reply = {"ending": "returned", "result": nesting, "line": lines and lines.returned_at}
        except values.NotAnArray as error:
            reply = {"ending": "no_array", "message": str(error)}
        except values.StrangeDtype as error:
            reply = {"ending": "strange_dtype", "message": str(error)}
        except BaseException as error:
            reply = self._failure(error)
        reply["changes"] = {name: lines and lines.causes.get(name) for name in changes()}
        return reply, outputs

    def _module(self, file: str) -> ModuleType:
        if self._setup["module"]:
            return import_module(self._setup["module"])
        return load_from("xref_golden", file)

    def _failure(self, error: BaseException) -> dict[str, Any]:
        ending = "raised"
        if any(isinstance(link, ImportError) for link in _chain(error)):
            ending = "environment"
        elif isinstance(error, Exception) and blame.ending_of(error, ()) == "memory":
            ending = "memory"
        frames = reversed(list(traceback.walk_tb(error.__traceback__)))
        if str(error).startswith("Graph execution error"):  # a stack trace around the real error
            error = error.__context__ or error
        message = blame.describe(error).encode(errors="backslashreplace").decode()
        return {"ending": ending, "message": message, "line": self._line(frames)}

    def _line(self, innermost_first: Iterable[tuple[FrameType, int]]) -> int | None:
        own = (line for frame, line in innermost_first if frame.f_code.co_filename == self._file)
        return next(own, None)

    def _stop(self, attempt: str, frame: FrameType | None) -> NoReturn:
        try:
            line = self._line(traceback.walk_stack(frame))
            reply = {"ending": "blocked", "message": attempt, "line": line}
            wire.send(self._channel.sendall, reply)
        finally:
            os._exit(1)


def _chain(error: BaseException) -> Iterator[BaseException]:
    """The error, and what it restates: an exception raised by hand for the one being handled."""
    yield error
    last = traceback.extract_tb(error.__traceback__)[-1:]
    restated = error.__cause__ or error.__context__
    if restated and last and (last[0].line or "").startswith("raise"):
        yield restated


def _member(module: ModuleType, name: str) -> Any:
    """A function of the module or of a class in it, which is never instantiated."""
    member: Any = module
    for part in name.split("."):
        member = getattr(member, part, None)
    if isinstance(member, str):  # the dotted name of a library's function
        library, *parts = member.split(".")
        member = reduce(getattr, parts, import_module({"np": "numpy"}.get(library, library)))
    if inspect.isclass(member) and "__call__" in vars(member):
        member = member()
    return member if callable(member) else None


def _parameters(function: Callable[..., Any]) -> list[dict[str, Any]] | None:
    if isinstance(function, np.ufunc):  # its keywords are not an operator's attributes
        return None
    try:
        declared = inspect.signature(function).parameters
    except (TypeError, ValueError):  # compiled code may have no signature
        return None
    return [
        {
            "name": name,
            "kind": parameter.kind.name.lower(),
            "required": parameter.default is parameter.empty,
            "wants_torch": "Tensor" in str(parameter.annotation),
        }
        for name, parameter in declared.items()
    ]
