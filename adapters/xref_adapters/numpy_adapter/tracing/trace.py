"""One run of a function: each NumPy call on a stand-in comes here, runs, and becomes nodes."""

import operator
import os
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from inspect import signature
from threading import RLock
from typing import Any

import numpy as np

from xref.base.arrays import BIT_PATTERNS, Array, dtype_of
from xref.base.graph import Symbol, leaves
from xref_adapters.common.tracing import Builder, Number, Unsupported, map_leaves
from xref_adapters.numpy_adapter.tracing import composites, functions, subscripts, ufuncs
from xref_adapters.numpy_adapter.tracing.stand_in import StandIn, is_traced, real
from xref_adapters.numpy_adapter.tracing.step import NumpyStep, Partition, Rule
from xref_adapters.numpy_adapter.tracing.storage import ArrayStorage

_DTYPES = re.compile(
    "|".join([r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)", *BIT_PATTERNS])
)
_RANDOM = (np.random.Generator, np.random.RandomState)
_signature = cache(signature)


class NumpyTrace:
    def __init__(self, graph: Builder) -> None:
        self.graph = graph
        self.is_running = True
        self.arguments: list[Symbol] = []
        self.partitions: dict[Symbol, Partition] = {}  # by their results
        self._passed: list[tuple[Array, ArrayStorage]] = []
        self._constants: dict[int, tuple[Array, StandIn]] = {}
        self._handed_out: dict[int, tuple[Any, Symbol]] = {}
        self._guarded: set[Symbol] = set()
        self._open_sizes: list[tuple[Symbol, int]] = []
        self._refused: Exception | None = None
        self._lock = RLock()  # the function may use threads

    @contextmanager
    def running(self) -> Iterator[None]:
        """A refusal stands even if the function catches it, and goes on another way."""
        try:
            yield
        except Exception as error:
            if self._refused is None and StandIn.__name__ not in str(error):
                raise
            where = traceback.extract_tb(error.__traceback__)[-1]
            self.graph.line = f"{os.path.basename(where.filename)}:{where.lineno}"
            self.refusal("a call that takes only a plain array")
        finally:
            self.is_running = False
        if self._refused:
            raise self._refused from None

    def refusal(self, step: str, *why: str) -> Exception:
        self._refused = self._refused or self.graph.refusal(step, *why)
        return self._refused

    def refuse_random(self, name: str) -> Exception:
        return self.refusal(name, "a random step has no exact answer; pass its result in")

    def argument(self, name: str, x: Any) -> Any:
        x = real(x)
        if not isinstance(x, np.ndarray):
            return self.closed_over(name, x)
        self._check(x)
        self.arguments.append(self.graph.input(name, np.asarray(x)))
        stand_in = self.fresh(np.array(x), self.arguments[-1], is_constant=False)
        for other, storage in self._passed:
            if np.may_share_memory(x, other) and np.shares_memory(x, other):
                why = "it overlaps another argument"
                storage.why_read_only = stand_in.storage.why_read_only = why
        self._passed.append((x, stand_in.storage))
        return stand_in

    def closed_over(self, name: str, x: Any) -> Any:
        """What the function gets for a value that it finds outside its array arguments."""
        if isinstance(x, _RANDOM):
            return _RandomStandIn(self)
        if type(x) is np.ndarray and _is_supported(x):
            stand_in = self.constant(x, name)
            stand_in.storage.why_read_only = ""
            return stand_in
        return x

    def constant(self, x: Array, name: str = "constant") -> StandIn:
        """For an array that the trace did not see being made."""
        self._check(x)
        _, known = self._constants.get(id(x), (None, None))
        if known is None or not (known.storage.writes or known.value.tobytes() == x.tobytes()):
            known = self.fresh(np.array(x), name, is_constant=True)
            known.storage.why_read_only = "xref did not see it being made"
            self._constants[id(x)] = (x, known)
        return known

    def output(self, x: Any) -> Symbol:
        if id(x) in self._handed_out:
            return self._handed_out[id(x)][1]
        if not isinstance(x, np.ndarray | np.generic | Number):
            raise self.refusal(f"a result of type {type(x).__name__}", "it must be an array")
        if not is_traced(x) and isinstance(x, float | complex | np.inexact) and self._guarded:
            raise self.refusal("a result that Python computed", "keep it as an array")
        return NumpyStep(self, [np.asarray(real(x))]).tensor(x)

    def read(self, x: StandIn, result: Any = None) -> None:
        """Python has seen the values of x."""
        if x.storage.is_constant:
            return
        if type(result) is float and x.value.size == 1:
            number = self.graph.cast(self.graph.reshape(x.symbol, ()), "float64")
            self._handed_out[id(result)] = (result, number)
        if x.symbol not in self._guarded:
            self._guarded.add(x.symbol)
            self.graph.guard(x.symbol, np.array(x.value))

    def read_size(self, x: StandIn) -> None:
        while x.has_open_size and self._open_sizes:
            symbol, size = self._open_sizes.pop()
            ones = self.graph.op("ones_like", [symbol], symbol.shape, "int64", dtype="int64")
            self.graph.guard(self.graph.op("sum", [ones], (), "int64"), np.array(size, np.int64))

    def call(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        name = ufuncs.name_of(function) or _name_of(function)
        with self._lock:
            try:
                return self._followed(name, function, args, dict(kwargs))
            except Unsupported as how:
                if any(is_traced(x) and not x.storage.is_constant for x in leaves((args, kwargs))):
                    raise self.refusal(f"{name} {how}".strip()) from None
                return self._on_constants(name, function, args, kwargs)

    def _followed(
        self, name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        if function is operator.setitem:
            return subscripts.assign(self, *args)
        if name.endswith(".at"):
            return subscripts.at(self, function, *args)
        if name in functions.ABOUT_LAYOUT:
            return function(*real(args), **real(kwargs))
        if (out := kwargs.pop("out", None)) is not None:
            return self._into(out, function, args, kwargs)
        if name in composites.COMPOSITES:
            _check_arguments(composites.COMPOSITES[name], args, kwargs)
            result = composites.COMPOSITES[name](*args, **kwargs)
            if result is not NotImplemented:
                return result
        rule: Rule | None = subscripts.subscript if function is operator.getitem else None
        if rule := rule or functions.RULES.get(name) or ufuncs.rule_for(function):
            return self._by_rule(rule, function, args, kwargs)
        if name in composites.WRITTEN_IN_NUMPY:
            return composites.followed_into(function)(*args, **kwargs)
        raise Unsupported

    def _into(
        self, out: Any, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        targets = out if isinstance(out, tuple) else (out,)
        is_ufunc = isinstance(function, np.ufunc)
        mask = kwargs.pop("where", True) if is_ufunc else True
        results = self.call(function, args, kwargs)
        results = results if isinstance(results, tuple) else (results,)
        for target, result in zip(targets, results, strict=True):
            if is_ufunc and not np.can_cast(
                result.dtype, target.dtype, kwargs.get("casting", "same_kind")
            ):
                # NumPy raises its own error, unless it has a loop that allows the cast.
                function(*real(args), **real(kwargs), out=map_leaves(np.copy, real(out)))
            subscripts.assign(self, target, ..., result, mask)
        return targets if len(targets) > 1 else targets[0]

    def _by_rule(
        self, rule: Rule, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        _check_arguments(rule, (None, *args), kwargs)
        returned = function(*real(args), **real(kwargs))
        if isinstance(returned, Number):  # as NumPy counts
            returned = np.asarray(returned)[()]
        results = list(leaves(returned))
        if not all(map(_is_supported, results)):
            raise Unsupported("with a result of a type or dtype that xref lacks")
        operands = [x for x in leaves((args, kwargs)) if isinstance(x, np.ndarray) or is_traced(x)]
        traced = [x for x in operands if is_traced(x)]
        for x in traced:
            # Scalars may be one object by chance, as every np.True_ is.
            if x.value is returned and isinstance(returned, np.ndarray):
                return x
        step = NumpyStep(self, results)
        if rule is subscripts.subscript and subscripts.is_basic(*args):
            # Most such views are only written to, so their nodes wait for a read.
            return self._view(args[0], returned, args[1])
        symbols = rule(step, *args, **kwargs)
        for x in traced:
            if id(x) not in step.followed and x is not step.prototype:
                self.read(x)  # it served as an attribute, such as a shape

        is_constant = all(x.storage.is_constant for x in traced if id(x) in step.followed)
        has_open_size = step.has_open_size or any(x.has_open_size for x in traced)
        stand_ins = []
        for value, symbol in zip(results, leaves(symbols), strict=True):
            symbol = self.graph.reshape(self.graph.cast(symbol, dtype_of(value)), value.shape)
            stand_ins.append(self._result(value, symbol, operands, is_constant))
            stand_ins[-1].has_open_size = has_open_size and value.ndim > 0
            if step.has_open_size:
                self._open_sizes.append((symbol, value.size))
        remaining = iter(stand_ins)
        return map_leaves(lambda _: next(remaining), returned)

    def _view(self, x: StandIn, value: Any, key: Any) -> StandIn:
        self.read_size(x)
        key = subscripts.items_of(key)
        if not isinstance(value, np.ndarray):  # one element, which is a copy
            symbol = x.storage.read(x.value[(*key, ...)])
            return self.fresh(value, symbol, x.storage.is_constant)
        return StandIn(self, value, x.storage, None)

    def _result(
        self, value: Any, symbol: Symbol, operands: Sequence[Any], is_constant: bool
    ) -> StandIn:
        is_view = isinstance(value, np.ndarray) and value.base is not None
        for x in filter(is_traced, operands if is_view else ()):
            if np.may_share_memory(value, x.storage.memory):
                for other in filter(is_traced, operands):
                    if not isinstance(other.value, np.ndarray) and other is not x:
                        self.read(other)  # an index, which decides where a write would go
                return StandIn(self, value, x.storage, symbol)
        if any(np.may_share_memory(value, x) for x in operands if not is_traced(x)):
            stand_in = self.fresh(np.array(value), symbol, is_constant)
            stand_in.storage.why_read_only = "xref did not see it being made"
            return stand_in
        return self.fresh(np.array(value) if is_view else value, symbol, is_constant)

    def fresh(self, value: Any, content: Symbol | str, is_constant: bool) -> StandIn:
        storage = ArrayStorage(self.graph, np.asarray(value), content, is_constant)
        return StandIn(self, value, storage, None if isinstance(content, str) else content)

    def _on_constants(
        self,
        name: str,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Any:
        """A step that has no rule but depends on no argument gives a further input."""

        def frozen(x: Any) -> Any:
            return x.__array__()[()] if is_traced(x) else x

        def held(x: Any) -> Any:
            is_array = type(x) is np.ndarray and _is_supported(x)
            stand_in = self.fresh(np.array(x), name, is_constant=True) if is_array else x
            if is_array and not x.flags.writeable:
                stand_in.storage.why_read_only = f"it is a view that {name} gave"
            return stand_in

        try:
            return map_leaves(
                held, function(*map_leaves(frozen, args), **map_leaves(frozen, kwargs))
            )
        except ValueError as error:
            if "read-only" in str(error):
                raise self.refusal(name) from None
            raise

    def _check(self, x: Array) -> None:
        if not _is_supported(x):
            raise self.refusal(
                f"a {type(x).__name__} of dtype {x.dtype}", "xref has no such arrays"
            )


class _RandomStandIn:
    def __init__(self, trace: NumpyTrace) -> None:
        self._trace = trace

    def __getattr__(self, name: str) -> Any:
        raise self._trace.refuse_random(f"Generator.{name}")


def _is_supported(x: Any) -> bool:
    is_array = type(x) in (np.ndarray, np.memmap) or isinstance(x, np.generic)
    return is_array and x.dtype.isnative and bool(_DTYPES.fullmatch(dtype_of(x)))


def _name_of(function: Callable[..., Any]) -> str:
    """Such as "sum", "linalg.norm" or "special.softmax"."""
    packages = (getattr(function, "__module__", None) or "").split(".")
    prefix = [name for name in packages if name in ("linalg", "fft", "special", "scimath")]
    return ".".join([*prefix[:1], getattr(function, "__qualname__", function.__name__)])


def _check_arguments(rule: Rule, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    try:
        _signature(rule).bind(*args, **kwargs)
    except TypeError:
        unknown = ", ".join(name for name in kwargs if name not in _signature(rule).parameters)
        raise Unsupported(f"with {unknown or 'these arguments'}") from None
