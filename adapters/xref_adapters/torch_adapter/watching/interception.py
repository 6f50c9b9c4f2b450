"""Stands between PyTorch's dispatcher and the backend's kernels.

A dispatch mode would change results: under one, some operators take other algorithms, autocast does
not reach inside a kernel, and torch.compile runs eagerly. So this is a fallback on a dispatch key
that lies just above the backends, and a mode only where PyTorch has no such key to spare.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache, partial, wraps
from typing import Any, TypeAlias
from unittest.mock import patch

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from xref.errors import XrefError
from xref_adapters.torch_adapter.tracing.decompositions import has_kernel, is_composite
from xref_adapters.torch_adapter.tracing.tensors import is_plain, tensors_in
from xref_adapters.torch_adapter.watching.dynamo import uncompiled

# Of an operator, its arguments, its keywords, and a function that runs its kernel.
Handler: TypeAlias = Callable[[Any, Sequence[Any], Mapping[str, Any], Callable[[], Any]], Any]

_BELOW_AUTOGRAD, _ABOVE_AUTOGRAD = "Fake", "DeferredInit"
_BACKENDS = ("CPU", "CUDA", "XPU", "MPS", "PrivateUse1")
_key = torch._C._dispatch_key_parse
_handlers: list[Handler] = []  # one at most
_wrapped: set[str] = set()
os.register_at_fork(after_in_child=_handlers.clear)  # a data loader's workers report to nobody


@contextmanager
def intercepting(handler: Handler) -> Iterator[None]:
    """In this thread, in autograd's, and in those that start meanwhile."""
    if _handlers:
        raise XrefError("a trace is under way already")
    with ExitStack() as stack:
        if _libraries():
            _wrap_autograd_kernels()
            stack.enter_context(_noticing_registrations())
            stack.enter_context(_constructing_unwatched())
            stack.enter_context(_faking_unwatched())
            stack.callback(_include_keys, False)
            _include_keys(True)
        else:
            stack.enter_context(_Mode())
        stack.callback(threading.setprofile, threading.getprofile())
        threading.setprofile(partial(_in_a_new_thread, threading.getprofile()))
        _handlers.append(handler)
        stack.callback(_handlers.clear)
        yield


def is_watched() -> bool:
    """Whether this thread's operators come to a handler."""
    key = _key(_BELOW_AUTOGRAD)
    return bool(_handlers) and (
        torch._C._dispatch_tls_is_dispatch_key_included(key) or not _libraries()
    )


def reason_of(error: Exception) -> str:
    """Why a handler could not deal with a call."""
    text = str(error).strip().partition("\n")[0]
    return text if isinstance(error, XrefError) else f"{type(error).__name__}: {text:.200}"


@uncompiled
def _in_a_new_thread(profiler: Any, *event: Any) -> None:
    sys.setprofile(profiler)
    if _libraries():
        _include_keys(True)
    else:
        _Mode().__enter__()


def _include_keys(is_included: bool) -> None:
    for name in (_BELOW_AUTOGRAD, _ABOVE_AUTOGRAD):
        torch._C._dispatch_tls_set_dispatch_key_included(_key(name), is_included)


@contextmanager
def keys_set(is_included: bool) -> Iterator[bool]:
    """In this thread. It gives what they were."""
    if not _libraries():
        yield False
        return
    before = torch._C._dispatch_tls_is_dispatch_key_included(_key(_BELOW_AUTOGRAD))
    _include_keys(is_included)
    try:
        yield before
    finally:
        _include_keys(before)


@contextmanager
def _constructing_unwatched() -> Iterator[None]:
    """`Subclass(2, 3)` adopts the result of `empty`, which Python must not have seen."""
    make = torch.Tensor.__new__

    def new(kind: type, /, *args: Any, **kwargs: Any) -> Any:
        with unwatched():
            return make(kind, *args, **kwargs)

    torch.Tensor.__new__ = staticmethod(uncompiled(new))
    try:
        yield
    finally:
        del torch.Tensor.__new__


def _faking_unwatched() -> Any:
    """The kernels of fake tensors, as in torch.export, cannot pass through a fallback in Python."""

    def aside(method: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            with unwatched():
                return method(*args, **kwargs)

        return uncompiled(call)

    methods = {name: aside(getattr(FakeTensorMode, name)) for name in ("dispatch", "from_tensor")}
    return patch.multiple(FakeTensorMode, **methods)


@cache
def _both_keys() -> Any:
    return DispatchKeySet(_key(_BELOW_AUTOGRAD)) | DispatchKeySet(_key(_ABOVE_AUTOGRAD))


def unwatched() -> Any:
    return torch._C._ExcludeDispatchKeyGuard(_both_keys()) if _libraries() else nullcontext()


@cache
def _libraries() -> dict[str, Any]:
    """They stay registered, since a thread that has the keys may outlive the trace."""
    if not hasattr(torch.library.Library, "fallback") or any(
        torch._C._dispatch_has_backend_fallback(_key(name))
        for name in (_BELOW_AUTOGRAD, _ABOVE_AUTOGRAD)
    ):
        return {}
    fallbacks = torch.library.Library("_", "IMPL")
    fallbacks.fallback(_below_autograd, _BELOW_AUTOGRAD)
    fallbacks.fallback(torch.library.fallthrough_kernel, _ABOVE_AUTOGRAD)
    # A Parameter or another subclass is made of a result of these that Python has not yet seen.
    aten = torch.library.Library("aten", "IMPL")
    for name in ("detach", "alias"):
        aten.impl(name, torch.library.fallthrough_kernel, _BELOW_AUTOGRAD)
    return {"_": fallbacks, "aten": aten}


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if types:
            return NotImplemented  # a subclass comes back with its plain tensors
        if _handlers and _is_made_of_others(operator, args):
            with self:
                return operator._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **kwargs or {})
        return _handled(operator, args, kwargs or {})


@uncompiled
def _below_autograd(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
    # Autograd takes such operators apart, but inference mode skips autograd.
    if _is_made_of_others(operator, args):
        return operator._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
    return _handled(operator, args, kwargs)


def _handled(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    run = partial(operator, *args, **kwargs)
    with unwatched(), torch._C.DisableTorchFunction():
        return _handlers[0](operator, args, kwargs, run) if _handlers else run()


def _is_made_of_others(operator: Any, args: Sequence[Any]) -> bool:
    if not is_composite(operator) or not all(map(is_plain, tensors := tensors_in(args))):
        return False
    keys = {DispatchKey.CompositeExplicitAutograd, *(_key(_backend_of(x)) for x in tensors)}
    return bool(tensors) and not any(has_kernel(operator, key) for key in keys)


def _backend_of(tensor: Any) -> str:
    name: str = tensor.device.type.upper()
    return name if name in DispatchKey.__members__ else "PrivateUse1"


@uncompiled
def _above_autograd(operator: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    backends = {*map(_backend_of, tensors_in([args, kwargs]))}
    # Autocast calls the operator again, with the dtypes that its kernel gets.
    casts = (_key(f"Autocast{name}") for name in backends if name in _BACKENDS)
    is_cast = any(keys.has(key) and has_kernel(operator, key) for key in casts)
    own = (_key(f"Autograd{name}") for name in backends if name in _BACKENDS)
    if is_cast:
        return operator.redispatch(keys.remove(_key(_ABOVE_AUTOGRAD)), *args, **kwargs)
    if any(keys.has(key) and has_kernel(operator, key) for key in own):
        return _handled(operator, args, kwargs)
    with torch._C._ExcludeDispatchKeyGuard(DispatchKeySet(_key(_ABOVE_AUTOGRAD))):
        return operator(*args, **kwargs)


def _wrap_autograd_kernels() -> None:
    """A backend's kernel that brings its own gradient is registered where autograd's would be."""
    listed = torch._C._dispatch_get_registrations_for_dispatch_key
    for name in {name for backend in _BACKENDS for name in listed(f"Autograd{backend}")} - _wrapped:
        _wrapped.add(name)
        namespace, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        operator = getattr(getattr(getattr(torch.ops, namespace), packet), overload or "default")
        if namespace not in (libraries := _libraries()):
            libraries[namespace] = torch.library.Library(namespace, "IMPL")
        kernel = partial(_above_autograd, operator)
        libraries[namespace].impl(rest, kernel, _ABOVE_AUTOGRAD, with_keyset=True)


@contextmanager
def _noticing_registrations() -> Iterator[None]:
    """A script enables its backend after the trace has begun: from Python, or with a library."""

    def then_wrapping(function: Any) -> Any:
        @wraps(function)
        def noticed(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            words = [*args, *kwargs.values(), getattr(args[0], "dispatch_key", "Autograd")]
            if any(isinstance(word, str) and word.startswith("Autograd") for word in words):
                _wrap_autograd_kernels()
            return result

        return noticed

    # A backend's extension names its device module when it is imported.
    places = (torch.library.Library, "impl"), (torch, "_register_device_module")
    with ExitStack() as stack:
        for owner, name in places:
            stack.enter_context(patch.object(owner, name, then_wrapping(getattr(owner, name))))
        yield
