"""Watches the calls that never reach PyTorch's dispatcher: ways out of the graph, and autograd."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from xref_adapters.common.tracing import (
    is_floating,
)
from xref_adapters.torch_adapter.tracing.backward import pull_back
from xref_adapters.torch_adapter.tracing.dispatch import OperatorMode
from xref_adapters.torch_adapter.tracing.tensors import dtype_name, tensors_in

_ESCAPES = {
    Tensor.numpy: "Tensor.numpy",
    Tensor.__array__: "converting a tensor to a NumPy array",
    Tensor.__dlpack__: "DLPack",
    Tensor.__cuda_array_interface__.__get__: "__cuda_array_interface__",
    Tensor.__reduce_ex__: "pickling a tensor",
    Tensor.data_ptr: "Tensor.data_ptr (as a Triton or other foreign kernel calls it)",
    Tensor.storage: "Tensor.storage",
    Tensor.untyped_storage: "Tensor.untyped_storage",
    Tensor.apply_: "Tensor.apply_",
    Tensor.map_: "Tensor.map_",
    Tensor.map2_: "Tensor.map2_",
}
_FROM_DATA = {torch.tensor: 0, torch.as_tensor: 0, torch.asarray: 0, Tensor.new_tensor: 1}
# They make a tensor of a list, and the dispatcher does not see them read the tensors in that.
_READ_LISTS = (Tensor.__getitem__, Tensor.__setitem__, Tensor.new)
_SCALARS = (Tensor.__float__, Tensor.__int__, Tensor.__index__, Tensor.__complex__)
_untraced = torch._C._DisableTorchDispatch


class FunctionMode(TorchFunctionMode):  # type: ignore[misc]
    """While it is on, attention and Transformer layers also keep off their fused paths."""

    def __init__(self, operators: OperatorMode) -> None:
        super().__init__()
        self.operators, self.graph, self.memory = operators, operators.graph, operators.memory

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in _ESCAPES:
            why = "xref cannot follow values out of PyTorch's operators"
            raise self.graph.refusal(_ESCAPES[function], why)
        if function in _FROM_DATA:
            return self._from_data(function, args, kwargs)
        if function in (Tensor.__repr__, Tensor.__format__):
            with _untraced():
                return function(*args, **kwargs)
        if function == Tensor.tolist or function in _SCALARS:
            with _untraced():
                self.operators.guard(args[0])
                return function(*args, **kwargs)
        if function in _READ_LISTS:
            parts = args[1] if args[1:] and isinstance(args[1], tuple) else args[1:2]
            with _untraced():
                for tensor in tensors_in([part for part in parts if isinstance(part, list)]):
                    self.operators.guard(tensor)
        if special := self._SPECIAL.get(function):
            return special(self, *args, **kwargs)
        return function(*args, **kwargs)

    def _from_data(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        position = _FROM_DATA[function]
        data = args[position] if len(args) > position else kwargs.get("data", kwargs.get("obj"))
        result = function(*args, **kwargs)
        if isinstance(data, list | tuple) and tensors_in(data):
            return self._stacked(data, result).detach().requires_grad_(result.requires_grad)
        if isinstance(data, float) and result.is_floating_point():
            with _untraced():  # the dispatcher saw it only after rounding
                result.data = result.clone()
                self.memory.add_result(result, self.graph.full(data, dtype_name(result.dtype)))
        return result

    def _stacked(self, data: Any, like: Any) -> Any:
        if isinstance(data, list | tuple):
            return torch.stack([self._stacked(item, like) for item in data])
        if isinstance(data, Tensor):
            return data.reshape(()).to(like)
        return like.new_full((), data)

    def _set_data(self, tensor: Any, other: Any) -> None:
        with _untraced():
            self.memory.rebind(tensor, other)

    def _deep_copy(self, tensor: Any, memo: Any) -> Any:
        return tensor.detach().clone().requires_grad_(tensor.requires_grad)

    def _require_grad(self, tensor: Any, requires_grad: bool = True) -> Any:
        """A leaf needs a symbol of its own, which a mere copy lacks."""
        with _untraced():
            symbol = self.memory.peek(tensor)
            if requires_grad and not tensor.requires_grad and is_floating(symbol.dtype):
                self.memory.add_view(tensor, self.graph.apply("asarray", symbol), tensor)
        return tensor.requires_grad_(requires_grad)

    def _grad(
        self, outputs: Any, inputs: Any, grad_outputs: Any = None, **options: Any
    ) -> tuple[Any, ...]:
        if options.get("is_grads_batched"):
            raise self.graph.refusal("autograd.grad with is_grads_batched")
        inputs = tensors_in(inputs)
        gradients = self._gradients(outputs, grad_outputs, inputs)
        if options.get("materialize_grads"):
            pairs = zip(inputs, gradients, strict=True)
            return tuple(torch.zeros_like(x) if found is None else found for x, found in pairs)
        if not options.get("allow_unused") and any(found is None for found in gradients):
            raise self.graph.refusal("autograd.grad", "the outputs do not depend on an input")
        return tuple(gradients)

    def _backward(self, tensors: Any, grad_tensors: Any = None, **options: Any) -> None:
        leaves = tensors_in(options.get("inputs")) or [
            x for x in self.memory.views if x.requires_grad and x.is_leaf
        ]
        upstreams = options.get("gradient", grad_tensors)
        for leaf, found in zip(leaves, self._gradients(tensors, upstreams, leaves), strict=True):
            if found is not None:
                leaf.grad = found if leaf.grad is None else leaf.grad + found

    def _gradients(self, outputs: Any, upstreams: Any, inputs: Sequence[Any]) -> list[Any]:
        graph, memory, outputs = self.graph, self.memory, tensors_in(outputs)
        if not isinstance(upstreams, list | tuple):
            upstreams = [upstreams] * len(outputs)
        with _untraced():
            seeds = []
            for output, upstream in zip(outputs, upstreams, strict=True):
                y = memory.read(output)
                if output.numel() != 1 if upstream is None else upstream.shape != output.shape:
                    raise graph.refusal("a backward pass", "it needs a gradient like each output")
                seed = (
                    graph.full(1, y.dtype, y.shape) if upstream is None else memory.read(upstream)
                )
                seeds.append((y, graph.cast(seed, y.dtype)))
            wanted = [*map(memory.read, inputs)]
            for tensor, x in zip(inputs, wanted, strict=True):
                twins = [view for view in memory.views.values() if view.symbol == x]
                if not tensor.requires_grad and len(twins) > 1:
                    raise graph.refusal("the gradient for a copy that is no leaf")
            opaque = self.operators.in_custom_function
            found = pull_back(graph, seeds, wanted, opaque)
            gradients = []
            for tensor, symbol in zip(inputs, found, strict=True):
                gradients.append(symbol and torch.zeros_like(tensor))
                if symbol:
                    memory.add_result(gradients[-1], symbol)
                    self.operators.gradients.add(symbol)
        return gradients

    def _hook(self, tensor: Any, hook: Any) -> Any:
        raise self.graph.refusal("a hook on a gradient")

    _SPECIAL: Mapping[Any, Callable[..., Any]] = {
        Tensor.data.__set__: _set_data,
        Tensor.__deepcopy__: _deep_copy,
        Tensor.requires_grad_: _require_grad,
        Tensor.requires_grad.__set__: _require_grad,
        Tensor.register_hook: _hook,
        Tensor.backward: _backward,
        torch.autograd.backward: _backward,
        torch.autograd.grad: _grad,
    }
