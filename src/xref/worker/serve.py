"""A worker's loop: describe the adapter, then run one route per request."""

import contextlib
import socket
import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from xref import wire
from xref.adapter import Adapter, Compute, NoRoute
from xref.wire import Tensor
from xref.worker import blame, routes, source


def serve(descriptor: int, adapter_name: str, adapter_directory: str) -> None:
    warnings.simplefilter("ignore")
    channel = socket.socket(fileno=descriptor)
    try:
        module, _, attribute = adapter_name.partition(":")
        adapter: Adapter = getattr(import_module(module), attribute)
        greeting = _describe(adapter)
    except Exception as error:
        wire.send(channel.sendall, {"unavailable": blame.describe(error)})
        return
    with contextlib.suppress(EOFError, ConnectionError):
        wire.send(channel.sendall, greeting)
        while True:
            request, tensors = wire.receive(channel.recv_into)
            if request["do"] == "list_calls":
                wire.send(channel.sendall, {"calls": routes.calls(adapter, request["op"])})
            elif request["do"] == "write_source":
                wire.send(channel.sendall, source.of_request(adapter, request))
            else:
                wire.send(channel.sendall, *_run(adapter, adapter_directory, request, tensors))
            del tensors


def _describe(adapter: Adapter) -> dict[str, Any]:
    return {
        "version": adapter.version,
        "routes": {
            op: [[route.name, route.why] for route in routes.bound(adapter, op)]
            for op in adapter.bindings
        },
        "autodiff": adapter.pull_back is not None,
        "bit_view": adapter.bit_view is not None,
        "modes": {name: mode.why for name, mode in adapter.modes.items()},
        "settings": dict(adapter.settings()),
    }


def _run(
    adapter: Adapter, adapter_directory: str, request: Mapping[str, Any], inputs: Sequence[Tensor]
) -> tuple[dict[str, Any], list[Tensor]]:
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
        compute: Compute = routes.prepare(adapter, request)
        if request["mode"]:
            compute = adapter.modes[request["mode"]].wrap(compute)
        results = routes.flatten(compute(*tensors))
        phase = "output"
        outputs = []
        for result in results:
            if bit_view:
                bits, dtype = bit_view.to_bits(result)
                outputs.append(Tensor(dtype, np.asarray(bits)))
            else:
                outputs.append(Tensor.of(np.asarray(adapter.to_array(result))))
    except NoRoute:
        return {"ending": "no_route"}, []
    except Exception as error:
        ending = blame.ending_of(error, adapter_directory)
        return {"ending": ending, "phase": phase, "message": blame.describe(error)}, []
    if strange := [output.dtype for output in outputs if output.storage.dtype.kind not in "biufc"]:
        return {"ending": "adapter_error", "message": f"returned an array of {strange[0]}"}, []
    return {"ending": "returned"}, outputs
