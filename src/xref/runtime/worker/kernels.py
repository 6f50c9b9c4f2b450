"""Calls a user's kernel, in a worker or in the caller's own process."""

import inspect
import linecache
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.base.frameworks import TRACERS, tracer_named
from xref.base.graph import Tracer
from xref.base.layouts import view_in
from xref.errors import XrefError
from xref.runtime.messages import CallKernel, KernelReply, Outcome
from xref.runtime.wire import Tensor
from xref.runtime.worker import blame
from xref.runtime.worker.functions import tensors_on

_CALLS = 2
_NOT_THE_USERS = (*TRACERS, "triton", "scipy", "xref", "xref_adapters")


def call(kernel: Callable[..., Any], request: CallKernel) -> KernelReply:
    tracer, given = tracer_named(request.framework), [x.array() for x in request.tensors]
    keywords, inputs = _accepted(kernel, request.keywords), len(request.views)
    arrays: list[Array] = []
    counts, kept = [], []
    for _ in range(_CALLS):
        try:
            tensors = tensors_on(request.device, tracer, given)
        except XrefError as error:
            return KernelReply(Outcome.NO_ROUTE, str(error))
        memories, upstream = tensors[:inputs], tensors[inputs:]
        pairs = [*zip(memories, request.views, strict=True)]
        arguments = [view_in(memory, *view) if view else memory for memory, view in pairs]
        try:
            with np.errstate(all="ignore"):
                if upstream:
                    assert tracer.gradients
                    result = tracer.gradients(kernel, arguments, keywords, upstream)[1]
                else:
                    result = kernel(*arguments, **keywords)
            # A device's error may come only as its tensors are read.
            outputs = [*_arrays_in(result, tracer)]
            arrays += outputs + [tracer.to_array(memory) for memory, view in pairs if view]
        except Exception as error:
            return KernelReply(Outcome.RAISED, blame.describe(error), line=_users_line(error))
        counts.append(len(outputs))
        # Freed memory is given out again, and may hold the answer where the kernel writes none.
        kept.append(result)
    return KernelReply(Outcome.RETURNED, tensors=[*map(Tensor.of, arrays)], counts=counts)


def _accepted(kernel: Callable[..., Any], keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    """A kernel may have built in what its reference has to be told, such as an axis."""
    try:
        parameters = inspect.signature(kernel).parameters
    except (TypeError, ValueError):
        return keywords
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return keywords
    return {name: value for name, value in keywords.items() if name in parameters}


def _arrays_in(result: Any, tracer: Tracer) -> Iterator[Array]:
    """Copies, as the next call may write to the same memory."""
    if isinstance(result, tuple | list | Mapping):
        for item in result.values() if isinstance(result, Mapping) else result:
            yield from _arrays_in(item, tracer)
    elif result is not None:
        array = np.array(tracer.to_array(result) if tracer.owns(result) else result, order="C")
        if dtype_of(array) not in dtypes.ALL:
            raise TypeError(f"it returns {type(result).__name__}, which is no tensor")
        yield array


def _users_line(error: Exception) -> str:
    for frame, number in reversed([*traceback.walk_tb(error.__traceback__)]):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        file = frame.f_code.co_filename
        if package not in _NOT_THE_USERS and package not in sys.stdlib_module_names:
            source = linecache.getline(file, number).strip()
            return f"{os.path.basename(file)}:{number}" + (f": {source:.200}" if source else "")
    return ""
