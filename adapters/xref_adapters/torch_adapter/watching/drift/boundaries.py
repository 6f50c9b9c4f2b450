"""Tells of each module's call, and of the tensors that go in and come out.

Hooks would not do: they miss keywords, and under them PyTorch runs and compiles other code.
"""

import threading
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from typing import Any, Protocol, TypeAlias

import torch

from xref_adapters.torch_adapter.tracing.tensors import is_plain
from xref_adapters.torch_adapter.watching.dynamo import is_compiling, uncompiled
from xref_adapters.torch_adapter.watching.interception import unwatched

Path: TypeAlias = tuple[Hashable, ...]
_DEEPEST = 8


class Visitor(Protocol):
    def enter(self, module: Any, arguments: Any) -> None: ...

    def leave(self, module: Any, result: Any) -> None:
        """Also after an exception, and then without a result."""


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[tuple[Any, Any]] = []  # each module, and the one that was told of


@contextmanager
def visiting(visitor: Visitor) -> Iterator[None]:
    """Only of modules outside compiled graphs."""
    original, visitors = torch.nn.Module.__call__, [visitor]
    under_way = _Thread()

    @uncompiled
    def enter(module: Any, arguments: Any) -> None:
        # torch.compile's wrapper stands for its module, whose own call may be part of a graph.
        calls, plain = under_way.calls, _unwrapped(module)
        is_told = bool(calls) and calls[-1][0] is not module and calls[-1][1] is module
        calls.append((module, None if is_told else plain))
        with unwatched(), torch._C.DisableTorchFunction():
            for each in () if is_told else visitors:
                each.enter(plain, arguments)

    @uncompiled
    def leave(result: Any) -> None:
        _, told = under_way.calls.pop()
        with unwatched(), torch._C.DisableTorchFunction():
            for each in () if told is None else visitors:
                each.leave(told, result)

    def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return original(module, *args, **kwargs)
        result = None
        enter(module, (args, kwargs))
        try:
            result = original(module, *args, **kwargs)
        finally:
            leave(result)
        return result

    torch.nn.Module.__call__ = uncompiled(call, with_its_calls=False)
    try:
        yield
    finally:
        torch.nn.Module.__call__ = original
        visitors.clear()  # torch.compile keeps the method that it finds


def _unwrapped(module: Any) -> Any:
    return module._orig_mod if "_orig_mod" in module._modules else module


def tensors_by_path(nest: Any, *, in_objects: bool = False) -> dict[Path, Any]:
    """A lone tensor is like the first of a tuple. Objects are such as caches of keys and values."""
    found: dict[Path, Any] = {}
    seen = set()

    def visit(x: Any, path: Path) -> None:
        items: Any = ()
        if isinstance(x, torch.Tensor):
            found.update({path or (0,): x} if is_plain(x) else {})
        elif isinstance(x, Mapping):
            items = x.items()
        elif isinstance(x, tuple | list):
            items = enumerate(x)
        elif (is_dataclass(x) or in_objects) and not callable(x) and id(x) not in seen:
            seen.add(id(x))
            items = getattr(x, "__dict__", {}).items()
        for key, item in items if len(path) < _DEEPEST else ():
            visit(item, (*path, key))

    visit(nest, ())
    return found
