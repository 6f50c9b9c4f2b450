"""Follows what NumPy's protocols do not: arrays that a function makes, and those that it finds.

While it runs, `np.zeros`, `np.asarray` and the like are wrapped, and the arrays in its globals,
closure and defaults are replaced by stand-ins. For other threads and other code the wrappers only
pass each call on.
"""

import random
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial, wraps
from threading import RLock, local
from types import CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from xref.base.graph import leaves
from xref_adapters.common.tracing import map_leaves
from xref_adapters.numpy_adapter.tracing.composites import FOLLOWED
from xref_adapters.numpy_adapter.tracing.stand_in import dispatch, is_traced
from xref_adapters.numpy_adapter.tracing.trace import NumpyTrace

_MAKERS = """
    array asarray asanyarray ascontiguousarray asfortranarray zeros ones empty full arange linspace
    eye identity zeros_like ones_like empty_like full_like
""".split()  # noqa: SIM905
_SPECIAL = ("softmax", "log_softmax", "logsumexp")
_NOT_RANDOM = ("seed", "get_state", "set_state", "getstate", "setstate")
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_OWN = ("xref", "xref_adapters", "numpy", "scipy")
_LARGEST_CONTAINER = 256  # of those that are searched for arrays

_lock = RLock()
_thread = local()  # its `trace`, and the `package` of the traced function


def _is_users(names: dict[str, Any]) -> bool:
    """Whether the code with these globals is the function's own, and no library's."""
    package = str(names.get("__name__")).partition(".")[0]
    if package in _OWN:
        return FOLLOWED in names
    return package == _thread.package or not str(names.get("__file__")).startswith(_INSTALLED)


def _trace_of(caller: FrameType) -> NumpyTrace | None:
    trace: NumpyTrace | None = getattr(_thread, "trace", None)
    is_import = caller.f_code.co_name == "<module>"
    return trace if trace and not is_import and _is_users(caller.f_globals) else None


@cache
def _followed(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if trace := _trace_of(sys._getframe(1)):
            return trace.call(function, args, kwargs)
        if getattr(_thread, "trace", None) and any(map(is_traced, leaves((args, kwargs)))):
            return dispatch(function, args, kwargs)
        return function(*args, **kwargs)

    return wrapper


@cache
def _refused(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if trace := _trace_of(sys._getframe(1)):
            raise trace.refuse_random(name)
        return function(*args, **kwargs)

    return wrapper


def _wrappers() -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    for name in _MAKERS:
        yield np, name, _followed(getattr(np, name))
    yield np.vectorize, "__call__", _followed(np.vectorize.__call__)
    # Every generator that has no seed draws one from here.
    seeds: Any = np.random.bit_generator
    yield seeds, "randbits", _refused(seeds.randbits, "a random generator")
    if special := sys.modules.get("scipy.special"):
        for name in _SPECIAL:
            yield special, name, _followed(getattr(special, name))
    for module in (np.random, random):
        for name in module.__all__:
            found = getattr(module, name)
            if callable(found) and not isinstance(found, type) and name not in _NOT_RANDOM:
                yield module, name, _refused(found, f"{module.__name__}.{name}")


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


class _Replacer:
    """Replaces what a function can reach, and puts it all back."""

    def __init__(self, trace: NumpyTrace, stack: ExitStack) -> None:
        self._trace, self._stack = trace, stack
        self._wrappers: dict[int, Any] = {}
        self._seen: set[int] = set()

    def wrap(self, holder: Any, name: str, wrapper: Callable[..., Any]) -> None:
        self._wrappers[id(getattr(holder, name))] = wrapper
        self._set(holder, name, wrapper)

    def replaced(self, name: str, value: Any) -> Any:
        if isinstance(value, tuple | list | dict) and len(value) > _LARGEST_CONTAINER:
            return value
        is_plain = type(value) in (tuple, list, dict)
        return map_leaves(partial(self._leaf, name), value) if is_plain else self._leaf(name, value)

    def _leaf(self, name: str, value: Any) -> Any:
        if is_traced(value) or id(value) in self._wrappers:
            return self._wrappers.get(id(value), value)
        if id(value) not in self._seen:
            self._seen.add(id(value))
            self._look_into(value)
        return self._trace.closed_over(name, value)

    def _look_into(self, value: Any) -> None:
        if isinstance(value, FunctionType) and _is_users(value.__globals__):
            code = value.__code__
            for name in dict.fromkeys(_names_in(code)):
                self._replace_in(value.__globals__, name)
            for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
                self._replace_attribute(cell, "cell_contents", name)
            self._replace_attribute(value, "__defaults__", "default")
            self._replace_attribute(value, "__kwdefaults__", "default")
        elif isinstance(value, MethodType):
            self._leaf("", value.__func__)
            self._leaf("", value.__self__)
        elif isinstance(value, partial):
            self._leaf("", value.func)
        elif not isinstance(value, type | ModuleType):
            module = sys.modules.get(type(value).__module__)
            if module and hasattr(module, "__file__") and _is_users(vars(module)):
                for name in list(getattr(value, "__dict__", ())):
                    self._replace_in(vars(value), name)
                for method in vars(type(value)).values():
                    if isinstance(method, FunctionType):
                        self._leaf("", method)

    def _replace_in(self, names: dict[str, Any], name: str) -> None:
        if name in names and (new := self.replaced(name, names[name])) is not names[name]:
            self._stack.callback(names.__setitem__, name, names[name])
            names[name] = new

    def _set(self, holder: Any, slot: str, value: Any) -> None:
        self._stack.callback(setattr, holder, slot, getattr(holder, slot))
        setattr(holder, slot, value)

    def _replace_attribute(self, holder: CellType | FunctionType, slot: str, name: str) -> None:
        try:
            old = getattr(holder, slot)
        except ValueError:  # a cell that is still empty
            return
        if (new := self.replaced(name, old)) is not old:
            self._set(holder, slot, new)


@contextmanager
def intercepted(function: Callable[..., Any], trace: NumpyTrace) -> Iterator[Callable[..., Any]]:
    """Gives what to call in place of the function."""
    with _lock, ExitStack() as stack:
        stack.callback(vars(_thread).update, {"trace": None} | vars(_thread))
        _thread.trace = trace
        _thread.package = str(getattr(function, "__module__", None)).partition(".")[0]
        replacer = _Replacer(trace, stack)
        for holder, name, wrapper in list(_wrappers()):
            replacer.wrap(holder, name, wrapper)
        yield replacer.replaced("", function)
