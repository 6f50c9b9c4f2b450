"""A worker's loop: describe the adapter, then run one route per request."""

import contextlib
import signal
import socket
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from xref.adapter import Adapter, Compute, NoRoute
from xref.runtime import wire
from xref.runtime.warm.files import installed_files, user_files
from xref.runtime.wire import Tensor
from xref.runtime.worker import blame, routes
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
        setup = wire.receive(channel.recv_into)[0]
        try:
            server = _Server(setup)
            greeting = server.describe()
        except Exception as error:
            why = str(error) if isinstance(error, _Lacking) else blame.describe(error)
            reply = {"unavailable": why, "lacks_module": isinstance(error, ImportError)}
            wire.send(channel.sendall, reply)
            return
        wire.send(channel.sendall, greeting)
        while True:
            batch = [wire.receive(channel.recv_into, files)]
            while batch[-1][0].get("more"):
                batch.append(wire.receive(channel.recv_into, files))
            while batch:
                reply, tensors = server.answer(*batch.pop(0))
                wire.send(channel.sendall, reply, tensors, files)
                if "is_broken" in reply:
                    return
                del tensors


class _Server:
    def __init__(self, setup: Mapping[str, Any]) -> None:
        adapter = _on_device(_member(setup["adapter"]), setup["device"])
        self._mode: str | None = setup["mode"]
        if self._mode and self._mode not in adapter.modes:
            known = ", ".join(adapter.modes) or "none"
            raise _Lacking(f"it has no mode {self._mode!r}; its modes: {known}")
        bindings, self._broken = dict(adapter.bindings), {}
        self._our_code = [blame.code_of(setup["adapter"])]
        for target in setup["more_routes"]:
            try:
                bindings = {**_member(target)(), **bindings}
                self._our_code.append(blame.code_of(target))
            except Exception as error:
                self._broken[target] = blame.describe(error)
        self._compiled: dict[str, Compute] = {}
        self._adapter = replace(adapter, bindings=bindings)
        self._health = Health(adapter, setup["is_suspect"])

    def describe(self) -> dict[str, Any]:
        adapter = self._adapter
        modes = {name: mode.why for name, mode in adapter.modes.items() if mode.is_workaround}
        return {
            "version": str(adapter.version),
            "routes": {
                op: [[route.name, route.why] for route in routes.bound(adapter, op)]
                for op in adapter.bindings
            },
            "broken_routes": self._broken,
            "autodiff": adapter.pull_back is not None,
            "bit_view": adapter.bit_view is not None,
            "modes": {} if self._mode else modes,
            "settings": {"tf32": False, **adapter.settings()},
        }

    def answer(
        self, request: Mapping[str, Any], tensors: Sequence[Tensor]
    ) -> tuple[dict[str, Any], list[Tensor]]:
        if request["do"] == "ping":
            return {}, []
        if request["do"] == "list_files":
            return {"installed": installed_files(), "own": user_files(request["modules"])}, []
        if request["do"] == "list_calls":
            return {"calls": routes.calls(self._adapter, request["op"])}, []
        request = {**request, "mode": request["mode"] or self._mode}
        if request["do"] == "write_source":
            from xref.runtime.worker import source  # seldom needed

            return source.of_request(self._adapter, request), []
        return self._run_with_check(request, tensors)

    def _run_with_check(
        self, request: Mapping[str, Any], inputs: Sequence[Tensor]
    ) -> tuple[dict[str, Any], list[Tensor]]:
        self._health.before_call()
        began = time.perf_counter()
        reply, outputs = self._run(request, inputs)
        if "phase" in reply and not self._health.is_good():  # it raised
            reply["is_broken"] = True
        is_small = sum(t.storage.nbytes for t in (*inputs, *outputs)) <= _MOST_BYTES_KEPT
        if outputs and is_small and not (request["mode"] or "callable" in request):
            self._health.note_success(
                time.perf_counter() - began, lambda: bool(self._run(request, inputs)[1])
            )
        return reply, outputs

    def _function(self, request: Mapping[str, Any], inputs: Sequence[Tensor]) -> Compute:
        """A compiled one is kept for the next case, which often differs only in its values."""
        if not request["mode"]:
            return routes.prepare(self._adapter, request)
        forms = [(t.dtype, t.storage.shape, t.storage.strides) for t in inputs]
        key = repr([{**request, "more": None}, forms])
        if key not in self._compiled or "callable" in request:  # its file may have been edited
            wrap = self._adapter.modes[request["mode"]].wrap
            self._compiled = {key: wrap(routes.prepare(self._adapter, request))}
        return self._compiled[key]

    def _run(
        self, request: Mapping[str, Any], inputs: Sequence[Tensor]
    ) -> tuple[dict[str, Any], list[Tensor]]:
        adapter = self._adapter
        bit_view = adapter.bit_view if request["bit_view"] else None
        phase = "input"
        try:
            if adapter.before_call:
                adapter.before_call()
            tensors = [
                bit_view.to_tensor(tensor.storage, tensor.dtype)
                if bit_view and tensor.is_bits
                else adapter.to_tensor(tensor.array())
                for tensor in inputs
            ]
            phase = "call"
            compute = self._function(request, inputs)
            results = routes.flatten(compute(*tensors))
            if adapter.wait_for:
                adapter.wait_for(results)
            del tensors  # large copies of the inputs go before the outputs are copied
            phase = "output"
            outputs = []
            for result in results:
                if bit_view:
                    bits, dtype = bit_view.to_bits(result)
                    outputs.append(Tensor(dtype, np.asarray(bits)))
                else:
                    outputs.append(Tensor.of(np.asarray(adapter.to_array(result))))
            device = "+".join(sorted(set(map(adapter.device_of, results))))
        except NoRoute:
            return {"ending": "no_route"}, []
        except routes.NotFound as error:
            return {"ending": "not_found", "message": str(error)}, []
        except Exception as error:
            ending = blame.ending_of(error, self._our_code)
            return {"ending": ending, "phase": phase, "message": blame.describe(error)}, []
        if strange := [out.dtype for out in outputs if out.storage.dtype.kind not in "biufc"]:
            return {"ending": "adapter_error", "message": f"returned an array of {strange[0]}"}, []
        return {"ending": "returned", "device": device}, outputs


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
