"""A worker's loop: describe the adapter, then run one route per request."""

import contextlib
import signal
import socket
import time
import warnings
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from xref.adapter import Adapter, Compute, NoRoute
from xref.runtime import messages, wire
from xref.runtime.messages import Outcome, Phase, Reply, RunRoute
from xref.runtime.warm.files import installed_files, user_files
from xref.runtime.wire import Tensor
from xref.runtime.worker import blame, functions, graphs, kernels, routes
from xref.runtime.worker.health import Health

_MOST_BYTES_KEPT = 64 << 10  # of a call that is kept to check the worker's health


class _Lacking(Exception):
    """The adapter has no such device or mode."""


def serve(descriptor: int) -> None:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGFPE, signal.SIG_DFL)  # gmpy2, which torch may import, takes it over
    channel = socket.socket(fileno=descriptor)
    files = wire.files_on(channel)
    with contextlib.suppress(EOFError, ConnectionError):
        setup = messages.receive(channel.recv_into)
        try:
            server = _Server(setup)
            handshake = server.handshake()
        except Exception as error:
            why = str(error) if isinstance(error, _Lacking) else blame.describe(error)
            failure = messages.SetupFailure(why, lacks_module=isinstance(error, ImportError))
            messages.send(channel.sendall, failure)
            return
        messages.send(channel.sendall, handshake)
        while True:
            batch = [messages.receive(channel.recv_into, files)]
            if isinstance(batch[0], messages.BatchStart):
                batch = [messages.receive(channel.recv_into, files) for _ in range(batch[0].size)]
            while batch:
                reply = server.answer(batch.pop(0))
                messages.send(channel.sendall, reply, files)
                if isinstance(reply, Reply) and reply.is_broken:
                    return
                del reply  # its outputs may be large


class _Server:
    def __init__(self, setup: messages.LoadAdapter) -> None:
        adapter = _on_device(_member(setup.adapter), setup.device)
        self._mode = setup.mode
        if self._mode and self._mode not in adapter.modes:
            known = ", ".join(adapter.modes) or "none"
            raise _Lacking(f"it has no mode {self._mode!r}; its modes: {known}")
        bindings, self._broken = dict(adapter.bindings), {}
        self._our_code = [blame.code_of(setup.adapter)]
        for target in setup.more_routes:
            try:
                bindings = {**_member(target)(), **bindings}
                self._our_code.append(blame.code_of(target))
            except Exception as error:
                self._broken[target] = blame.describe(error)
        self._compiled: dict[str, Compute] = {}
        self._adapter = replace(adapter, bindings=bindings)
        self._health = Health(adapter, setup.is_suspect)

    def handshake(self) -> messages.Handshake:
        adapter = self._adapter
        modes = {name: mode.why for name, mode in adapter.modes.items() if mode.is_workaround}
        return messages.Handshake(
            version=str(adapter.version),
            routes={
                op: [[route.name, route.why] for route in routes.bound(adapter, op)]
                for op in adapter.bindings
            },
            broken_routes=self._broken,
            has_autodiff=adapter.pull_back is not None,
            has_bit_view=adapter.bit_view is not None,
            modes={} if self._mode else modes,
            settings={"tf32": False, **adapter.settings()},
        )

    def answer(self, request: messages.Message) -> messages.Message:
        match request:
            case messages.UnrollRoute():
                from xref.runtime.worker import unroll  # seldom needed

                return unroll.of_request(self._adapter, request, self._run)
            case RunRoute():
                return self._run_with_check(request)
            case messages.FindFunctions():
                return functions.find(request)
            case messages.TraceFunction() | messages.RunFunction() | messages.CallKernel():
                return self._with_function(request)
            case messages.ListFiles(modules):
                return messages.FileList(installed_files(), user_files(modules))
            case messages.ListCalls(op):
                return messages.CallList(routes.calls(self._adapter, op))
            case messages.WriteSource():
                from xref.runtime.worker import source  # seldom needed

                return source.of_request(self._adapter, request, self._mode)
        return messages.Ping()

    def _with_function(
        self, request: messages.TraceFunction | messages.RunFunction | messages.CallKernel
    ) -> Reply:
        try:
            function = functions.found(*request.function)
        except functions.NotFound as error:  # its file has been edited since it was found
            return Reply(Outcome.NOT_FOUND, str(error))
        if self._adapter.before_call:
            self._adapter.before_call()
        if isinstance(request, messages.TraceFunction):
            return functions.trace(function, request)
        if isinstance(request, messages.RunFunction):
            return functions.run(function, request)
        reply = kernels.call(function, request)
        # A device's error may outlive its call, and would then be blamed on every later case.
        return reply if reply.returned else replace(reply, is_broken=request.device != "cpu")

    def _run_with_check(self, request: RunRoute) -> Reply:
        self._health.before_call()
        began = time.perf_counter()
        reply = self._run(request)
        if reply.phase and not self._health.is_good():
            return replace(reply, is_broken=True)
        size = sum(tensor.storage.nbytes for tensor in (*request.tensors, *reply.tensors))
        is_plain = not (request.mode or self._mode or request.function or request.graph)
        if reply.tensors and is_plain and size <= _MOST_BYTES_KEPT:
            self._health.note_success(
                time.perf_counter() - began, lambda: bool(self._run(request).tensors)
            )
        return reply

    def _function(self, request: RunRoute) -> Compute:
        """A compiled one is kept for the next case, which often differs only in its values."""
        if not (mode := request.mode or self._mode):
            return routes.prepare(self._adapter, request)
        forms = [(t.dtype, t.storage.shape, t.storage.strides) for t in request.tensors]
        key = repr([replace(request, tensors=()), forms])
        if key not in self._compiled or request.function:  # its file may have been edited
            wrap = self._adapter.modes[mode].wrap
            self._compiled = {key: wrap(routes.prepare(self._adapter, request))}
        return self._compiled[key]

    def _run(self, request: RunRoute, compute: Compute | None = None) -> Reply:
        adapter = self._adapter
        bit_view = adapter.bit_view if request.bit_view else None
        phase = Phase.INPUT
        try:
            if adapter.before_call:
                adapter.before_call()
            tensors = [
                bit_view.to_tensor(tensor.storage, tensor.dtype)
                if bit_view and tensor.is_bits
                else adapter.to_tensor(tensor.array())
                for tensor in request.tensors
            ]
            phase = Phase.CALL
            compute = compute or self._function(request)
            results = routes.flatten(compute(*tensors))
            if adapter.wait_for:
                adapter.wait_for(results)
            del tensors  # large copies of the inputs go before the outputs are copied
            phase = Phase.OUTPUT
            outputs = []
            for result in results:
                if bit_view:
                    bits, dtype = bit_view.to_bits(result)
                    outputs.append(Tensor(dtype, np.asarray(bits)))
                else:
                    outputs.append(Tensor.of(np.asarray(adapter.to_array(result))))
            device = "+".join(sorted(set(map(adapter.device_of, results))))
        except NoRoute as error:
            return Reply(Outcome.NO_ROUTE, node=graphs.node_of(error))
        except functions.NotFound as error:
            return Reply(Outcome.NOT_FOUND, str(error))
        except Exception as error:
            outcome = blame.outcome_of(error, self._our_code)
            return Reply(outcome, blame.describe(error), phase=phase, node=graphs.node_of(error))
        if strange := [out.dtype for out in outputs if out.storage.dtype.kind not in "biufc"]:
            return Reply(Outcome.ADAPTER_ERROR, f"returned an array of {strange[0]}")
        return Reply(Outcome.RETURNED, tensors=outputs, device=device)


def _member(target: str) -> Any:
    module, _, attribute = target.partition(":")
    return getattr(import_module(module), attribute)


def _on_device(offered: Any, device: str) -> Adapter:
    if isinstance(offered, Adapter):
        if device != "cpu":
            raise _Lacking(f"it has no device {device}: its adapter knows only the CPU")
        return offered
    try:
        adapter: Adapter = offered(device)
    except Exception as error:
        if device == "cpu" or isinstance(error, ImportError):
            raise
        raise _Lacking(f"it has no device {device}: {blame.describe(error)}") from None
    return adapter
