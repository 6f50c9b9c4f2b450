"""Runs a function on its arguments: to record it, or for its own gradients."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch.utils._pytree import tree_map_only

from xref.base.graph import Recording
from xref_adapters.torch_adapter.tracing.builder import Builder
from xref_adapters.torch_adapter.tracing.dispatch import OperatorMode
from xref_adapters.torch_adapter.tracing.functions import FunctionMode
from xref_adapters.torch_adapter.tracing.memory import Memory
from xref_adapters.torch_adapter.tracing.tensors import named_tensors, tensors_in

_AUTOGRAD = (
    DispatchKeySet(DispatchKey.AutogradFunctionality)
    | DispatchKeySet(DispatchKey.AutogradOther)
    | DispatchKeySet(DispatchKey.AutogradNestedTensor)
    | DispatchKeySet(DispatchKey.ADInplaceOrView)
)


def trace(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Recording:
    graph = Builder(_name_of(function))
    memory, modules = Memory(graph), _modules(function, args, kwargs)
    operators = OperatorMode(graph, memory)
    with torch.inference_mode(False), torch.enable_grad(), _settings_kept(modules):
        # An object for each argument, so that one tensor passed twice is two inputs.
        args, kwargs = tree_map_only(torch.Tensor, _alias, ([*args], {**kwargs}))
        named = _named_arguments(function, args, kwargs)
        with torch._C._ExcludeDispatchKeyGuard(_AUTOGRAD):
            try:
                for name, tensor in named:
                    memory.add_input(name, tensor)
                for module in modules:
                    for name, tensor in (*module.named_parameters(), *module.named_buffers()):
                        if tensor not in memory.views:
                            memory.add_input(name, tensor)
                arguments = [tensor for _, tensor in named]
                leaves = [*_differentiable(arguments), *_parameters(modules)]
                differentiable = [*map(memory.peek, leaves)]
                with FunctionMode(operators), operators:
                    result = function(*args, **kwargs)
                outputs = [*map(memory.read, _outputs(result, graph))]
            finally:
                memory.restore()
    if graph.hides_a_gradient(outputs, differentiable):
        differentiable = []
    return graph.finish(outputs, len(named), differentiable)


def gradients(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    upstreams: Sequence[Any],
) -> tuple[list[Any], list[Any]]:
    graph, modules = Builder(_name_of(function)), _modules(function, args, kwargs)
    some_require = any(x.requires_grad for x in tensors_in([args, kwargs]))
    leaves = []

    def copied(x: Any) -> Any:
        """A kernel may write to its arguments, which autograd forbids for a leaf."""
        leaf = x.detach()
        if x.is_floating_point() and (x.requires_grad or not some_require):
            leaves.append(
                leaf.requires_grad_() if not x.is_inference() else x.clone().requires_grad_()
            )
            leaf = leaves[-1]
        return _Copy.apply(leaf)

    with torch.inference_mode(False), torch.enable_grad():
        args, kwargs = tree_map_only(torch.Tensor, copied, ([*args], {**kwargs}))
        outputs = _outputs(function(*args, **kwargs), graph)
        floating = [y for y in outputs if y.is_floating_point()]
        if len(floating) != len(upstreams):
            why = f"it has {len(floating)} floating outputs, and its reference {len(upstreams)}"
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
            [*leaves, *_parameters(modules)],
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


def _alias(tensor: Any) -> Any:
    alias = tensor.detach()
    return alias.requires_grad_() if tensor.requires_grad else alias


def _unwrapped(function: Any) -> Any:
    return _unwrapped(function.func) if isinstance(function, partial) else function


def _name_of(function: Any) -> str:
    function = _unwrapped(function)
    return str(getattr(function, "__name__", type(function).__name__))


def _modules(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """The function, or the owner of a method, and the arguments, where they are modules."""
    function = _unwrapped(function)
    candidates = (getattr(function, "__self__", function), *args, *kwargs.values())
    return [x for x in candidates if isinstance(x, torch.nn.Module)]


def _parameters(modules: Sequence[Any]) -> list[Any]:
    every = torch.nn.ModuleList(modules).parameters()
    return [x for x in every if x.requires_grad and x.is_floating_point()]


def _differentiable(arguments: Sequence[Any]) -> list[Any]:
    chosen = [x for x in arguments if x.requires_grad] or arguments
    return [x for x in chosen if x.is_floating_point()]


def _named_arguments(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[tuple[str, Any]]:
    try:
        callee = function.forward if isinstance(function, torch.nn.Module) else function
        parameters = [*inspect.signature(callee).parameters.values()]
    except (TypeError, ValueError):  # PyTorch's built-in functions have no signature
        parameters = []
    names = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    names += [f"input{n}" for n in range(len(names), len(args))]
    given = [*zip(names, args, strict=False), *kwargs.items()]
    return [pair for name, value in given for pair in named_tensors(value, name)]


def _outputs(result: Any, graph: Builder) -> list[Any]:
    if isinstance(result, tuple | list | Mapping):
        items = result.values() if isinstance(result, Mapping) else result
        return [tensor for item in items for tensor in _outputs(item, graph)]
    if result is not None and not isinstance(result, torch.Tensor):
        raise graph.refusal(f"returning {type(result).__name__}", "the outputs must be tensors")
    return [] if result is None else [result]


@contextmanager
def _settings_kept(modules: Sequence[Any]) -> Iterator[None]:
    """Puts back the generators' states, and what a module's forward assigns to its attributes."""
    tables = [
        table
        for module in torch.nn.ModuleList(modules).modules()
        for table in (vars(module), module._parameters, module._buffers)
    ]
    with ExitStack() as stack:
        for table in tables:
            stack.callback(_refill, table, {**table})
        devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
        stack.enter_context(torch.random.fork_rng(devices))
        if "torch._dynamo" in sys.modules:  # or nothing has been compiled
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        # A weight that autocast has cast before would pass for a constant.
        torch.clear_autocast_cache()
        stack.callback(torch.clear_autocast_cache)
        yield


def _refill(table: dict[str, Any], items: Mapping[str, Any]) -> None:
    table.clear()
    table.update(items)
