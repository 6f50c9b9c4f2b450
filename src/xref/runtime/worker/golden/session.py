"""Loads one golden and calls it on request. Whatever it raises is an answer, not an error."""

import contextlib
import os
import socket
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import count
from types import FrameType, ModuleType
from typing import Any, NoReturn

from xref.base.arrays import numpy_dtype
from xref.base.frameworks import tracer_named
from xref.base.graph import Recorder
from xref.errors import XrefError
from xref.runtime import messages
from xref.runtime.messages import CallGolden, GoldenReply, LoadGolden, Outcome, RecordGolden, Traced
from xref.runtime.wire import Tensor
from xref.runtime.worker import blame
from xref.runtime.worker.golden import callables, guard, values, watch
from xref.runtime.worker.loading import load_from

# The roles whose loss costs only a comparison. They are loaded when they are first called.
_WITNESSES = ("third_party", "sibling")
_MOST_NODES = 1500  # a loop over elements makes more


def serve(descriptor: int) -> None:
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True  # the script's folder is not ours to write in
    channel = socket.socket(fileno=descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        session = _Session(channel, messages.receive(channel.recv_into))
        messages.send(channel.sendall, session.load())
        while True:
            request = messages.receive(channel.recv_into)
            answer = session.record if isinstance(request, RecordGolden) else session.call
            messages.send(channel.sendall, answer(request))


class _Session:
    def __init__(self, channel: socket.socket, setup: LoadGolden) -> None:
        self._channel, self._setup = channel, setup
        self._file = setup.functions["golden"][0]
        self._functions: dict[str, Callable[..., Any]] = {}
        self._modules: dict[str, ModuleType] = {}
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
        for role, (_, name) in self._setup.functions.items():
            try:
                with lines.followed() if self._setup.trace else contextlib.nullcontext():
                    if role not in _WITNESSES and self._function(role) is None:
                        return GoldenReply(Outcome.NOT_FOUND, name)
            except BaseException as error:
                return self._failure(error)
        return GoldenReply(
            Outcome.RETURNED,
            parameters={
                role: callables.parameters_of(function, self._setup.in_harness)
                for role, function in self._functions.items()
            },
            changes={name: lines.causes.get(name) for name in self._settings.changed()},
            standards=callables.standards_in(
                self._modules[self._file], self._setup.functions["golden"][1]
            ),
        )

    def record(self, request: RecordGolden) -> Traced:
        from xref.runtime.worker.functions import reply_with

        try:
            arrays = [tensor.array().copy() for tensor in request.tensors]
            arguments, keywords = values.decoded(request.arguments, arrays, numpy_dtype)
            if request.as_torch or "torch" in sys.modules:
                crossing = import_module("xref_adapters.crossing")
                trace = partial(crossing.trace, as_tensors=request.as_torch)
            else:
                trace = partial(tracer_named("numpy").trace)
            with _nodes_limited():
                return reply_with(trace(self._callee(request), arguments, keywords))
        except Exception as error:
            is_refusal = isinstance(error, XrefError)
            return Traced(Outcome.NO_ROUTE, str(error) if is_refusal else blame.describe(error))

    def _function(self, role: str) -> Any:
        if role not in self._functions:
            file, name = self._setup.functions[role]
            self._modules[file] = self._modules.get(file) or self._module(file)
            self._functions[role] = callables.member(self._modules[file], name)
        return self._functions[role]

    def _callee(self, request: CallGolden) -> Callable[..., Any]:
        function = self._function(request.role)
        if request.role == "third_party":  # compiling starts programs, and changes no meaning
            vars(import_module("torch"))["compile"] = lambda function, **options: function
        if not (self._setup.in_harness or isinstance(function, type)):
            return function  # type: ignore[no-any-return]
        return callables.as_harness_calls(function, request.names, request.role == "third_party")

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
            as_array = values.under_canns_name if self._setup.in_harness else lambda x: x.view()
            given = [*map(values.to_torch if as_torch else as_array, arrays)]
            dtype = values.torch_dtype if as_torch else numpy_dtype
            arguments, keywords = values.decoded(request.arguments, given, dtype)
            followed = lines.followed() if lines else contextlib.nullcontext()
            with followed, warnings.catch_warnings(record=True) as warned:
                warnings.filterwarnings("always", "overflow encountered")
                result = self._callee(request)(*arguments, **keywords)
            if request.role == "make_inputs" and as_torch:  # such a function works in place
                result = _tensors_among(arguments)
            nesting = values.encoded(values.as_arrays(result), outputs)
            reply = GoldenReply(
                Outcome.RETURNED,
                tensors=outputs,
                nesting=nesting,
                line=lines.returned_at if lines else None,
                overflowed=bool(warned),
            )
        except values.NotAnArray as error:
            reply = GoldenReply(Outcome.NO_ARRAY, str(error))
        except values.StrangeDtype as error:
            reply = GoldenReply(Outcome.STRANGE_DTYPE, str(error))
        except BaseException as error:
            reply = self._failure(error, self._setup.functions[request.role][0])
        causes = lines.causes if lines else {}
        return replace(reply, changes={name: causes.get(name) for name in changes()})

    def _module(self, file: str) -> ModuleType:
        if self._setup.module:
            return import_module(self._setup.module)
        return load_from("xref_golden", file)

    def _failure(self, error: BaseException, file: str | None = None) -> GoldenReply:
        outcome = Outcome.RAISED
        if any(isinstance(link, ImportError) for link in _chain(error)):
            outcome = Outcome.NOT_INSTALLED
        elif isinstance(error, Exception) and blame.outcome_of(error, ()) is Outcome.MEMORY:
            outcome = Outcome.MEMORY
        frames = reversed(list(traceback.walk_tb(error.__traceback__)))
        if str(error).startswith("Graph execution error"):  # a stack trace around the real error
            error = error.__context__ or error
        message = blame.describe(error).encode(errors="backslashreplace").decode()
        return GoldenReply(outcome, message, line=self._line(frames, file))

    def _line(
        self, innermost_first: Iterable[tuple[FrameType, int]], file: str | None = None
    ) -> int | None:
        file = file or self._file
        own = (line for frame, line in innermost_first if frame.f_code.co_filename == file)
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


def _tensors_among(given: Any) -> Any:
    if isinstance(given, (list, tuple)):
        return [*map(_tensors_among, given)]
    return given if hasattr(given, "shape") else None


@contextlib.contextmanager
def _nodes_limited() -> Iterator[None]:
    add, counter = Recorder.call, count()

    def call(recorder: Recorder, *args: Any) -> Any:
        if next(counter) > _MOST_NODES:
            raise XrefError(f"it takes more than {_MOST_NODES} steps")
        return add(recorder, *args)

    Recorder.call = call  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        Recorder.call = add  # type: ignore[method-assign]
