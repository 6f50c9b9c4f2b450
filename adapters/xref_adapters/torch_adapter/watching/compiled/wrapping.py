"""Stands between Dynamo and each graph that a backend has compiled."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any, TypeAlias
from unittest.mock import patch

import torch

from xref_adapters.torch_adapter.watching.compiled.graph import Graph
from xref_adapters.torch_adapter.watching.dynamo import uncompiled
from xref_adapters.torch_adapter.watching.interception import is_watched, keys_set

# Of a graph, a function that runs its compiled form, and its arguments.
GraphHandler: TypeAlias = Callable[[Graph, Callable[[], Any], Sequence[Any]], Any]

_handlers: list[GraphHandler] = []  # one at most; a graph outlives the trace that saw it compiled
_compiling = threading.local()


@contextmanager
def wrapping_graphs(handler: GraphHandler) -> Iterator[None]:
    with ExitStack() as stack:
        _patch(stack)
        _handlers.append(handler)
        stack.callback(_handlers.clear)
        yield


def _patch(stack: ExitStack) -> None:
    from torch._dynamo import convert_frame, guards, output_graph, utils

    def replace(owner: Any, name: str, around: Callable[..., Any]) -> None:
        if original := getattr(owner, name, None):
            wrapper = wraps(original)(lambda *args, **kwargs: around(original, *args, **kwargs))
            stack.enter_context(patch.object(owner, name, wrapper))

    replace(output_graph.OutputGraph, "call_user_compiler", _compile_graph)
    replace(convert_frame, "_compile", _compile_frame)
    replace(guards.CheckFunctionManager, "__init__", _make_guards)
    replace(getattr(torch._dynamo, "callback_handler", None), "install_callbacks", _compile_later)
    for hooks in [*utils.CleanupManager.instance.values.values()]:
        for hook in hooks:
            compiled = hook.scope.get(hook.name)
            if hook.name.startswith("__compiled_fn") and not hasattr(compiled, "xref_graph"):
                hook.scope[hook.name] = _wrapped(Graph.unknown(hook.name), compiled)
                stack.callback(_put_back, hook.scope, hook.name, compiled)


def _put_back(scope: dict[str, Any], name: str, compiled: Any) -> None:
    if name in scope:
        scope[name] = compiled


def _compile_frame(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """What runs only while compiling is no part of the program."""
    with keys_set(False) as _compiling.was_watched:
        return original(*args, **kwargs)


def _make_guards(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A guard holds the thread's dispatch keys, which must be those that the graph will run with.

    So a graph that was compiled before the trace is as a rule compiled again, and then known.
    """
    with keys_set(getattr(_compiling, "was_watched", is_watched())):
        return original(*args, **kwargs)


@contextmanager
def _compile_later(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Iterator[None]:
    """A backward graph is compiled when it first runs."""
    with keys_set(False), original(*args, **kwargs):
        yield


def _compile_graph(original: Callable[..., Any], output: Any, module: Any, *args: Any) -> Any:
    if output.export:
        return original(output, module, *args)
    graph = Graph.of(module, output.root_tx.f_code)  # first, since a backend may change it
    return _wrapped(graph, original(output, module, *args))


def _wrapped(graph: Graph, compiled: Callable[..., Any]) -> Callable[..., Any]:
    @uncompiled
    def run(*args: Any) -> Any:
        if not (_handlers and is_watched()):
            return compiled(*args)
        return _handlers[0](graph, partial(compiled, *args), (*args, *graph.held))

    run.xref_graph = graph  # type: ignore[attr-defined]
    return run
