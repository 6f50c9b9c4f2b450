"""Loads one golden and calls it on request. Whatever it raises is an answer, not an error."""

import contextlib
import inspect
import os
import socket
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any, NoReturn

import numpy as np

from xref.base.arrays import numpy_dtype
from xref.runtime import messages
from xref.runtime.messages import CallGolden, FunctionParameter, GoldenReply, LoadGolden, Outcome
from xref.runtime.wire import Tensor
from xref.runtime.worker import blame
from xref.runtime.worker.golden import guard, values, watch
from xref.runtime.worker.loading import load_from


def serve(descriptor: int) -> None:
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True  # the script's folder is not ours to write in
    channel = socket.socket(fileno=descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        session = _Session(channel, messages.receive(channel.recv_into))
        messages.send(channel.sendall, session.load())
        while True:
            messages.send(channel.sendall, session.call(messages.receive(channel.recv_into)))


class _Session:
    def __init__(self, channel: socket.socket, setup: LoadGolden) -> None:
        self._channel, self._setup = channel, setup
        self._file = setup.functions["golden"][0]
        self._functions: dict[str, Callable[..., Any]] = {}
        os.chdir(setup.scratch)
        os.environ["TMPDIR"] = setup.scratch
        sys.argv = [self._file]
        sys.path[:0] = setup.import_path
        load_from("xref_prelude", setup.prelude).install()
        if setup.graph_mode:
            import_module("tensorflow").compat.v1.disable_eager_execution()
        self._settings = watch.ProcessSettings(setup.watch_environment)
        if not setup.trust:
            guard.install(self._stop)

    def load(self) -> GoldenReply:
        lines = watch.Lines(self._file, self._setup.scratch, self._settings.changed)
        modules: dict[str, ModuleType] = {}
        for role, (file, name) in self._setup.functions.items():
            try:
                with lines.followed() if self._setup.trace else contextlib.nullcontext():
                    modules[file] = modules.get(file) or self._module(file)
                if (function := _member(modules[file], name)) is None:
                    return GoldenReply(Outcome.NOT_FOUND, name)
            except BaseException as error:
                return self._failure(error)
            self._functions[role] = function
        return GoldenReply(
            Outcome.RETURNED,
            parameters={role: _parameters(f) for role, f in self._functions.items()},
            changes={name: lines.causes.get(name) for name in self._settings.changed()},
        )

    def call(self, request: CallGolden) -> GoldenReply:
        arrays = [tensor.array() for tensor in request.tensors]
        before = [array.tobytes() for array in arrays]

        def changes() -> set[str]:
            written = (n for n, array in enumerate(arrays) if array.tobytes() != before[n])
            return self._settings.changed() | {f"input {n}" for n in written}

        lines = watch.Lines(self._file, self._setup.scratch, changes) if request.trace else None
        outputs: list[Tensor] = []
        try:
            as_torch = request.as_torch
            given = list(map(values.to_torch, arrays)) if as_torch else [a.view() for a in arrays]
            dtype = values.torch_dtype if as_torch else numpy_dtype
            arguments, keywords = values.decoded(request.arguments, given, dtype)
            with lines.followed() if lines else contextlib.nullcontext():
                result = self._functions[request.role](*arguments, **keywords)
            nesting = values.encoded(values.as_arrays(result), outputs)
            line = lines.returned_at if lines else None
            reply = GoldenReply(Outcome.RETURNED, tensors=outputs, nesting=nesting, line=line)
        except values.NotAnArray as error:
            reply = GoldenReply(Outcome.NO_ARRAY, str(error))
        except values.StrangeDtype as error:
            reply = GoldenReply(Outcome.STRANGE_DTYPE, str(error))
        except BaseException as error:
            reply = self._failure(error)
        causes = lines.causes if lines else {}
        return replace(reply, changes={name: causes.get(name) for name in changes()})

    def _module(self, file: str) -> ModuleType:
        if self._setup.module:
            return import_module(self._setup.module)
        return load_from("xref_golden", file)

    def _failure(self, error: BaseException) -> GoldenReply:
        outcome = Outcome.RAISED
        if any(isinstance(link, ImportError) for link in _chain(error)):
            outcome = Outcome.NOT_INSTALLED
        elif isinstance(error, Exception) and blame.outcome_of(error, ()) is Outcome.MEMORY:
            outcome = Outcome.MEMORY
        frames = reversed(list(traceback.walk_tb(error.__traceback__)))
        if str(error).startswith("Graph execution error"):  # a stack trace around the real error
            error = error.__context__ or error
        message = blame.describe(error).encode(errors="backslashreplace").decode()
        return GoldenReply(outcome, message, line=self._line(frames))

    def _line(self, innermost_first: Iterable[tuple[FrameType, int]]) -> int | None:
        own = (line for frame, line in innermost_first if frame.f_code.co_filename == self._file)
        return next(own, None)

    def _stop(self, attempt: str, frame: FrameType | None) -> NoReturn:
        try:
            line = self._line(traceback.walk_stack(frame))
            messages.send(self._channel.sendall, GoldenReply(Outcome.BLOCKED, attempt, line=line))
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
    parameters = (
        FunctionParameter(
            p.name, p.kind.name.lower(), p.default is p.empty, "Tensor" in str(p.annotation)
        )
        for p in declared.values()
    )
    return [vars(parameter) for parameter in parameters]
