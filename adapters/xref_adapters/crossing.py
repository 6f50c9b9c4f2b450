"""Traces a NumPy function that takes its arrays through PyTorch and back.

An array and the tensor that is made of it share their memory, and here they do not. A write to the
tensor reaches the array at the next crossing, and one to the array never reaches the tensor. So the
graph is the function's only if it also gives the answer that the function gives untraced.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from xref.base.graph import Recording, Symbol, leaves
from xref_adapters.common.tracing import map_arguments, map_leaves, name_of
from xref_adapters.numpy_adapter.tracing.interception import intercepted
from xref_adapters.numpy_adapter.tracing.stand_in import StandIn, is_traced
from xref_adapters.numpy_adapter.tracing.trace import NumpyTrace
from xref_adapters.torch_adapter.tracing.builder import TrackingBuilder
from xref_adapters.torch_adapter.tracing.dispatch import OperatorMode
from xref_adapters.torch_adapter.tracing.functions import FunctionMode
from xref_adapters.torch_adapter.tracing.memory import Memory
from xref_adapters.torch_adapter.tracing.running import AUTOGRAD
from xref_adapters.torch_adapter.tracing.tensors import to_array, to_tensor

_untraced = torch._C._DisableTorchDispatch
_from_numpy = torch.from_numpy


class _Crossings(FunctionMode):
    def __init__(self, operators: OperatorMode, arrays: NumpyTrace) -> None:
        super().__init__(operators)
        self._arrays = arrays
        self._shared: list[tuple[StandIn, Any, Symbol]] = []

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch.Tensor.numpy:
            return self.array_of(args[0])
        if function in (torch.tensor, torch.as_tensor) and args and is_traced(args[0]):
            tensor = self.tensor_of(args[0]).clone()
            return tensor.to((kwargs or {}).get("dtype") or tensor.dtype)
        return super().__torch_function__(function, types, args, kwargs)

    def tensor_of(self, x: Any) -> Any:
        if not is_traced(x):
            return _from_numpy(x)
        self.write_back()
        with _untraced(), torch._C.DisableTorchFunction():
            tensor = to_tensor(np.array(x.value, order="C"), "cpu")
            self.memory.add_result(tensor, x.symbol)
        self._shared.append((x, tensor, x.symbol))
        return tensor

    def array_of(self, tensor: Any) -> StandIn:
        self.write_back()
        return self._copy_of(tensor)

    def write_back(self) -> None:
        for number, (array, tensor, symbol) in enumerate(self._shared):
            with _untraced(), torch._C.DisableTorchFunction():
                now = self.memory.read(tensor)
            if now != symbol and now.shape == symbol.shape:
                array[...] = self._copy_of(tensor)
                self._shared[number] = array, tensor, now

    def _copy_of(self, tensor: Any) -> StandIn:
        with _untraced(), torch._C.DisableTorchFunction():
            symbol = self.memory.read(tensor)
            return self._arrays.fresh(np.array(to_array(tensor), order="C"), symbol, False)


def trace(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    as_tensors: bool = False,
) -> Recording:
    """The arguments are arrays, which the function may want `as_tensors`."""
    graph = TrackingBuilder(name_of(function))
    arrays, memory = NumpyTrace(graph), Memory(graph)
    operators = OperatorMode(graph, memory)
    crossings = _Crossings(operators, arrays)
    args, kwargs = map_arguments(arrays.argument, function, args, kwargs)
    if as_tensors:
        args, kwargs = map_leaves(
            lambda x: crossings.tensor_of(x) if is_traced(x) else x, (args, kwargs)
        )
    with (
        arrays.running(),
        np.errstate(all="ignore"),
        patch.object(torch, "from_numpy", crossings.tensor_of),
        torch._C._ExcludeDispatchKeyGuard(AUTOGRAD),
        intercepted(function, arrays) as traced,
    ):
        try:
            with crossings, operators:
                returned = traced(*args, **kwargs)
            crossings.write_back()
            outputs = [
                memory.read(x) if isinstance(x, torch.Tensor) else arrays.output(x)
                for x in leaves(returned)
                if x is not None
            ]
        finally:
            memory.restore()
    return graph.finish(outputs, len(arrays.arguments))
