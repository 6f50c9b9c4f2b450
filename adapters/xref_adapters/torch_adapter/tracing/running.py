"""Runs a function on its arguments: to record it, or for its own gradients."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from threading import get_ident
from typing import Any

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch.nn.modules.module import register_module_forward_pre_hook

from xref.base.arrays import Array
from xref.base.graph import Recording, leaves
from xref_adapters.common.tracing import map_arguments, map_leaves, name_of
from xref_adapters.torch_adapter.tracing.builder import TrackingBuilder
from xref_adapters.torch_adapter.tracing.dispatch import OperatorMode
from xref_adapters.torch_adapter.tracing.functions import FunctionMode
from xref_adapters.torch_adapter.tracing.memory import Memory
from xref_adapters.torch_adapter.tracing.tensors import tensors_in, to_array

AUTOGRAD = (
    DispatchKeySet(DispatchKey.AutogradFunctionality)
    | DispatchKeySet(DispatchKey.AutogradOther)
    | DispatchKeySet(getattr(DispatchKey, "AutogradNestedTensor", DispatchKey.AutogradOther))
    | DispatchKeySet(DispatchKey.ADInplaceOrView)
)


def trace(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Recording:
    graph = TrackingBuilder(name_of(function))
    memory, modules = Memory(graph), modules_of(function, args, kwargs)
    operators = OperatorMode(graph, memory)

    def as_input(name: str, leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return leaf
        # An object of its own, so that one tensor passed twice is two inputs.
        alias = leaf.detach().requires_grad_() if leaf.requires_grad else leaf.detach()
        memory.add_input(name, alias)
        return alias

    with _isolated(modules), torch._C._ExcludeDispatchKeyGuard(AUTOGRAD):
        try:
            callee = function.forward if isinstance(function, torch.nn.Module) else function
            args, kwargs = map_arguments(as_input, callee, args, kwargs)
            arguments = tensors_in([args, kwargs])
            for module in modules:
                for name, tensor in (*module.named_parameters(), *module.named_buffers()):
                    if tensor not in memory.views:
                        memory.add_input(name, tensor)
            differentiable = [*map(memory.peek, _differentiable(arguments) + _parameters(modules))]
            with FunctionMode(operators), operators:
                results = _outputs(function(*args, **kwargs), graph)
            outputs = [*map(memory.read, results)]
        finally:
            memory.restore()
    del results
    memory.need_constants_alive()
    if graph.hides_a_gradient(outputs, differentiable):
        differentiable = []
    return graph.finish(outputs, len(arguments), differentiable)


def run(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Array]:
    def copied(x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return x
        return _Copy.apply(x.detach()).requires_grad_(x.requires_grad)

    modules = modules_of(function, args, kwargs)
    with _isolated(modules), _buffers_kept(modules):
        args, kwargs = map_leaves(copied, (args, kwargs))
        return [to_array(x).copy() for x in tensors_in(function(*args, **kwargs))]


def gradients(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    upstreams: Sequence[Any],
) -> tuple[list[Any], list[Any]]:
    graph, modules = TrackingBuilder(name_of(function)), modules_of(function, args, kwargs)
    wanted = {id(x) for x in _differentiable(tensors_in([args, kwargs]))}
    inputs = []

    def copied(x: Any) -> Any:
        """A kernel may write to its arguments, which autograd forbids for a leaf."""
        if not isinstance(x, torch.Tensor):
            return x
        if id(x) not in wanted:
            return _Copy.apply(x.detach())
        inputs.append((x.clone() if x.is_inference() else x.detach()).requires_grad_())
        return _Copy.apply(inputs[-1])

    with torch.inference_mode(False), torch.enable_grad(), _buffers_kept(modules):
        args, kwargs = map_leaves(copied, (args, kwargs))
        outputs = _outputs(function(*args, **kwargs), graph)
        floating = [y for y in outputs if y.is_floating_point()]
        if len(floating) != len(upstreams):
            why = f"it has {len(floating)} floating outputs, and its reference {len(upstreams)}"
            raise graph.refusal("the backward pass", why)
        for y, upstream in zip(floating, upstreams, strict=True):
            if y.shape != upstream.shape:
                why = f"an output has the shape {[*y.shape]}, not {[*upstream.shape]}"
                raise graph.refusal("the backward pass", why)
        pairs = [
            (y, upstream.to(y))
            for y, upstream in zip(floating, upstreams, strict=True)
            if y.requires_grad
        ]
        if not pairs:
            raise graph.refusal("the backward pass", "autograd records no gradient for any output")
        results = [y.detach().clone() for y in outputs]  # a backward kernel may reuse their memory
        found = torch.autograd.grad(
            [y for y, _ in pairs],
            [*inputs, *_parameters(modules)],
            [upstream.clone() for _, upstream in pairs],
            materialize_grads=True,
        )
    return results, [gradient.detach() for gradient in found]


class _Copy(torch.autograd.Function):  # type: ignore[misc]
    """Unlike `clone`, it keeps the strides and the offset of any view."""

    @staticmethod
    def forward(context: Any, x: Any) -> Any:
        memory = x.untyped_storage().clone()
        plain = x.resolve_conj().resolve_neg()
        if plain is not x:
            return plain
        return x.new_empty(0).set_(memory, x.storage_offset(), x.shape, x.stride())

    @staticmethod
    def backward(context: Any, grad: Any) -> Any:
        return grad


def modules_of(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """The function, a method's owner, the arguments and what it names, where they are modules."""
    function = function.func if isinstance(function, partial) else function
    candidates = [getattr(function, "__self__", function), *args, *kwargs.values()]
    if inspect.isfunction(function):
        with suppress(ValueError):  # a variable that it closes over has no value yet
            named = inspect.getclosurevars(function)
            candidates += [*named.nonlocals.values(), *named.globals.values()]
    return [x for x in candidates if isinstance(x, torch.nn.Module)]


def _parameters(modules: Sequence[Any]) -> list[Any]:
    every = torch.nn.ModuleList(modules).parameters()
    return [x for x in every if x.requires_grad and x.is_floating_point()]


def _differentiable(arguments: Sequence[Any]) -> list[Any]:
    chosen = [x for x in arguments if x.requires_grad] or arguments
    return [x for x in chosen if x.is_floating_point()]


def _outputs(result: Any, graph: TrackingBuilder) -> list[Any]:
    outputs = [leaf for leaf in leaves(result) if leaf is not None]
    for output in outputs:
        if not isinstance(output, torch.Tensor):
            raise graph.refusal(f"returning {type(output).__name__}", "outputs must be tensors")
    return outputs


@contextmanager
def _buffers_kept(modules: Sequence[Any]) -> Iterator[None]:
    """A module in training changes its running statistics."""
    buffers = [(x, x.clone()) for module in modules for x in module.buffers()]
    try:
        yield
    finally:
        for buffer, before in buffers:
            buffer.data.copy_(before)


@contextmanager
def _isolated(modules: Sequence[Any]) -> Iterator[None]:
    """Sets the caller's modes aside, and puts back the generators and the modules' attributes."""
    seen: set[Any] = set()
    thread = get_ident()

    def keep(called: Any, inputs: Any = ()) -> None:
        if called not in seen and get_ident() == thread:
            for module in {*called.modules()} - seen:
                seen.add(module)
                for table in (vars(module), module._parameters, module._buffers):
                    stack.callback(refill, table, {**table})

    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for module in modules:
            keep(module)
        stack.enter_context(register_module_forward_pre_hook(keep))  # for those it closes over
        devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
        stack.enter_context(torch.random.fork_rng(devices))
        if "torch._dynamo" in sys.modules:  # or nothing has been compiled
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        # A weight that autocast has cast before would pass for a constant.
        torch.clear_autocast_cache()
        stack.callback(torch.clear_autocast_cache)
        yield


def refill(table: dict[str, Any], items: Mapping[str, Any]) -> None:
    table.clear()
    table.update(items)
