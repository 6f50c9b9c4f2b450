"""One golden in a worker of its own, with a scratch directory."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from typing_extensions import Self

from xref.base.graph import Recording
from xref.engine.functions import recording_in
from xref.engine.golden.calling import Parameters, accepted, passed
from xref.engine.golden.script import PLAIN, Golden
from xref.engine.golden.source import Source
from xref.errors import XrefError
from xref.files.output import scratch_folder
from xref.runtime.messages import (
    CallGolden,
    FunctionParameter,
    GoldenReply,
    LoadGolden,
    Outcome,
    RecordGolden,
)
from xref.runtime.pool import Limits, Stopped
from xref.runtime.pool.forks import ForkServer
from xref.runtime.pool.process import Process
from xref.runtime.pool.workers import locations_of
from xref.runtime.wire import Tensor
from xref.runtime.worker.golden import values, watch
from xref.ttk import stand_ins
from xref.ttk.plugin import EXACT_ONLY

# In the order of import. Only Linux is known to fork soundly once they are loaded.
_PRELOADED = ("torch", "tensorflow") if sys.platform == "linux" else ()
_TRACERS = {"torch": "xref_adapters.crossing"}
_ENVIRONMENT = {"TF_CPP_MIN_LOG_LEVEL": "2", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_SLOW_TO_IMPORT = {"torch", "tensorflow", "jax", "xref"}
# Such an import may fall into the first call, and a busy machine takes long over it.
_LEAST_SECONDS_TO_IMPORT = 120.0
# TensorFlow's default graph grows with each call. After so many, a new worker is quicker.
_MOST_CALLS_IN_A_GRAPH = 20


class Blocked(Exception):
    """The golden tried to open a socket or start a program, and was stopped."""

    def __init__(self, attempt: str, line: int | None) -> None:
        super().__init__(attempt)
        self.line = line


def result_of(reply: GoldenReply) -> Any:
    """The outputs in the nesting that the function gave them."""
    return values.decoded(reply.nesting, reply.outputs, np.dtype)


class Servers:
    """A fork server for each set of heavy libraries that some golden needs."""

    def __init__(self, limits: Limits, trust: bool, python: str | None = None) -> None:
        self.limits, self.trust, self._python = limits, trust, python
        self._servers: dict[tuple[str, ...], ForkServer] = {}

    def having(self, preloaded: tuple[str, ...]) -> ForkServer:
        # A plugin from the first release would otherwise start workers, and be stopped for it.
        environment = _ENVIRONMENT | ({} if self.trust else {EXACT_ONLY: "1"})
        tracers = [_TRACERS[name] for name in preloaded if name in _TRACERS]
        server = ForkServer(
            "golden.session",
            ("ml_dtypes", *preloaded, *tracers),
            environment,
            python=self._python,
            locations=locations_of(list(_TRACERS.values())),
        )
        return self._servers.setdefault(preloaded, server)

    def close(self) -> None:
        for server in self._servers.values():
            server.close()


class GoldenWorker:
    """Starts a fresh worker whenever there is none. Any method may raise `Blocked`."""

    def __init__(self, servers: Servers, golden: Golden, source: Source) -> None:
        self._servers, self._golden = servers, golden
        # What a script sets in the environment counts only if it comes before the import.
        self._sets_environment = not source.words.isdisjoint({"environ", "putenv"})
        wanted = {*golden.libraries, golden.package, *["torch"] * golden.harness.passes_torch}
        self._preloaded = tuple(n for n in _PRELOADED if n in wanted and not self._sets_environment)
        self._imports_late = not wanted.isdisjoint(_SLOW_TO_IMPORT - set(self._preloaded))
        self._calls = 0  # in the present worker
        self._process: Process | None = None
        self._scratch, self._leftovers = "", ExitStack()
        self._graph_mode, self._builds_graphs = False, source.switches_to_graph_mode
        self.parameters: dict[str, Parameters] = {}  # by role, once it has loaded
        self.standards: Mapping[str, str] = {}  # the comparisons that it asks for, by dtype
        self.input_names: Sequence[str] = ()

    def __enter__(self) -> Self:
        self._servers.having(self._preloaded).start()  # it imports while the tables are read
        return self

    def __exit__(self, *exception: object) -> None:
        self.restart()

    def restart(self, graph_mode: bool = False) -> None:
        """`graph_mode` has the next workers begin as if another script had switched TensorFlow."""
        process, self._process, self._graph_mode = self._process, None, graph_mode
        if process:
            process.close()
        self._leftovers.close()

    def load(self, trace: bool = False) -> GoldenReply:
        self.restart(self._graph_mode)
        golden, self._calls = self._golden, 0
        self._scratch = str(self._leftovers.enter_context(scratch_folder("xref-")))
        functions = {
            "golden": golden.function,
            "make_inputs": golden.make_inputs,
            "third_party": golden.third_party,
            "sibling": golden.sibling and golden.sibling.function,
        }
        file = golden.file.absolute()
        # A module is found from the folder above its top package.
        depth = (golden.module or "").count(".") + (file.name == "__init__.py")
        setup = LoadGolden(
            functions={r: [str(f.file.absolute()), f.name] for r, f in functions.items() if f},
            module=golden.module,
            import_path=[str(file.parents[depth])],
            prelude=stand_ins.__file__,
            scratch=self._scratch,
            trust=self._servers.trust,
            graph_mode=self._graph_mode,
            watch_environment=self._sets_environment,
            trace=trace,
            in_harness=golden.level != PLAIN,
        )
        try:
            self._process = self._servers.having(self._preloaded).fork()
        except Stopped as stopped:
            return GoldenReply(
                Outcome.NOT_INSTALLED, f"while its libraries were imported, {stopped}"
            )
        reply = self._ask(setup)
        self.standards = reply.standards or self.standards
        for role, listed in reply.parameters.items():
            self.parameters[role] = (
                None if listed is None else [FunctionParameter(**p) for p in listed]
            )
        if not reply.returned:
            self.restart(self._graph_mode)
        return reply

    def call(
        self,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        role: str = "golden",
        as_torch: bool = False,
        trace: bool = False,
    ) -> GoldenReply:
        """Leaves out what the function has no parameter for."""
        if self._builds_graphs and self._calls >= _MOST_CALLS_IN_A_GRAPH:
            self.restart(self._graph_mode)
        if self._process is None and not (loaded := self.load()).returned:
            return loaded
        self._calls += role == "golden"
        reply = self._ask(self._request(CallGolden, arguments, keywords, role, as_torch, trace))
        if "No OpKernel was registered" in reply.message:
            # That node stays in TensorFlow's default graph, and would fail every later session.
            self.restart(self._graph_mode)
        return reply

    def record(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any], as_torch: bool
    ) -> Recording:
        """The golden's steps. Raises `XrefError` if they cannot be followed."""
        if self._process is None and not (loaded := self.load()).returned:
            raise XrefError(loaded.message)
        return recording_in(
            self._ask(self._request(RecordGolden, arguments, keywords, "golden", as_torch, False))
        )

    def _request(
        self,
        kind: type[CallGolden],
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        role: str,
        as_torch: bool,
        trace: bool,
    ) -> CallGolden:
        tensors: list[Tensor] = []
        if role in self.parameters:
            arguments = passed(arguments, self.parameters[role])
            keywords = accepted(keywords, self.parameters[role], len(arguments))
        encoded = values.encoded([arguments, keywords], tensors)
        return kind(role, encoded, as_torch, trace, tensors, self.input_names)

    def _ask(self, request: LoadGolden | CallGolden) -> GoldenReply:
        assert self._process
        limits = self._servers.limits
        needs_torch = isinstance(request, CallGolden) and request.as_torch and not self._preloaded
        if self._calls <= 1 and (self._imports_late or needs_torch):
            limits = Limits(max(limits.seconds, _LEAST_SECONDS_TO_IMPORT), limits.memory)
        try:
            reply = self._process.ask(request, limits)
        except Stopped as stopped:
            line = watch.last_line(self._scratch) if request.trace else None
            self.restart(self._graph_mode)
            return GoldenReply(stopped.reply.outcome, str(stopped), line=line or None)
        if reply.outcome is Outcome.BLOCKED:
            raise Blocked(reply.message, reply.line)
        return reply
