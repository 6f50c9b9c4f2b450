"""What a traced function gets in place of an array.

It is no subclass of ndarray, so compiled code cannot read its numbers without asking.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from xref.base.graph import Symbol, leaves
from xref_adapters.common.tracing import map_leaves
from xref_adapters.numpy_adapter.tracing.storage import ArrayStorage

if TYPE_CHECKING:
    from xref_adapters.numpy_adapter.tracing.trace import NumpyTrace

# The methods that are NumPy's function of the same name.
_FUNCTIONS = """
    all any argmax argmin argpartition argsort conj conjugate cumprod cumsum diagonal dot max
    mean min nonzero prod ravel repeat round searchsorted squeeze std sum swapaxes take trace var
""".split()  # noqa: SIM905
_LAYOUT = ("dtype", "ndim", "itemsize", "strides", "flags", "device")
_SIZES = ("size", "nbytes")


def is_traced(x: Any) -> bool:
    """A stand-in that outlives its trace, as in a cache, is only its array."""
    return type(x) is StandIn and x.owner.is_running


def real(tree: Any) -> Any:
    """With the arrays in place of their stand-ins."""
    return map_leaves(lambda x: x.value if type(x) is StandIn else x, tree)


def dispatch(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    for x in leaves((args, kwargs)):
        if is_traced(x):
            return x.owner.call(function, args, kwargs)
    return function(*real(args), **real(kwargs))


def astype(x: Any, *args: Any, **kwargs: Any) -> Any:
    return x.astype(*args, **kwargs)


def view(x: Any, *args: Any, **kwargs: Any) -> Any:
    return x.view(*args, **kwargs)


def _reading(convert: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: StandIn, *args: Any) -> Any:
        result = convert(self.value, *args)
        if is_traced(self):
            self.owner.read(self, result)
        return result

    return method


def _one_or_many(sizes: tuple[Any, ...]) -> Any:
    return sizes[0] if len(sizes) == 1 else sizes


class StandIn(NDArrayOperatorsMixin):
    __slots__ = ("_symbol", "_writes", "has_open_size", "owner", "storage", "value")

    def __init__(
        self, owner: NumpyTrace, value: Any, storage: ArrayStorage, symbol: Symbol | None
    ) -> None:
        self.owner = owner
        self.value = value  # NumPy's own result: a scalar, or a view of the storage's memory
        self.storage = storage
        self.has_open_size = False  # its shape depends on the data, as that of x[x > 0]
        self._symbol, self._writes = symbol, storage.writes

    @property
    def symbol(self) -> Symbol:
        """What it holds now."""
        if self._symbol is None or self._writes != self.storage.writes:
            if self.is_complex_part:
                raise self.owner.refusal("a part of a complex array that has changed since")
            self._symbol = self.storage.read(np.asarray(self.value))
            self._writes = self.storage.writes
        return self._symbol

    @property
    def is_complex_part(self) -> bool:
        return bool(self.value.dtype != self.storage.memory.dtype)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance(x, np.ndarray)`."""
        return type(self.value)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return dispatch(ufunc if method == "__call__" else getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return dispatch(function, args, kwargs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if not is_traced(self):
            return np.array(self.value, dtype) if copy else np.asarray(self.value, dtype)
        if self.value.ndim and not self.storage.is_constant:
            why = "xref cannot follow it from there (for np.float32(x), write x.astype(np.float32))"
            raise self.owner.refusal("a conversion to a plain array", why)
        self.owner.read(self)
        array = np.array(self.value, dtype)
        array.flags.writeable = bool(copy)  # a write would not reach the original
        return array

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in self.__slots__:
            raise AttributeError(name)
        found = getattr(self.value, name)
        if name in _LAYOUT or not is_traced(self):
            return found
        if name in _SIZES:
            self.owner.read_size(self)
            return found
        if name in _FUNCTIONS:
            return partial(getattr(np, name), self)
        if name == "flat" and self.value.flags.c_contiguous:
            return self.reshape(-1)
        if self.storage.is_constant and name == "tobytes":
            return found
        raise self.owner.refusal(f"ndarray.{name}")

    def __getitem__(self, key: Any) -> Any:
        return dispatch(operator.getitem, (self, key), {})

    def __setitem__(self, key: Any, values: Any) -> None:
        dispatch(operator.setitem, (self, key, values), {})

    def __len__(self) -> int:
        return len(self.value) if not self.value.ndim else int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[n] for n in range(len(self)))

    def __contains__(self, x: Any) -> bool:
        return bool(np.any(self == x))

    def __repr__(self) -> str:
        return repr(self.value)

    def __format__(self, form: str) -> str:
        return format(self.value, form)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def __copy__(self) -> Any:
        return self.copy("K")

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__array__(copy=True).__reduce_ex__(protocol)

    __bool__ = _reading(bool)
    __int__ = _reading(int)
    __float__ = _reading(float)
    __complex__ = _reading(complex)
    __index__ = _reading(operator.index)
    __hash__ = _reading(hash)
    __round__ = _reading(round)
    item = _reading(lambda x, *place: x.item(*place))
    tolist = _reading(lambda x: x.tolist())

    @property
    def shape(self) -> Any:
        if is_traced(self):
            self.owner.read_size(self)
        return self.value.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        reshaped = self.reshape(shape)
        self.value = real(reshaped)
        if is_traced(self):
            self._symbol, self._writes = reshaped.symbol, reshaped.storage.writes
            self.storage = reshaped.storage

    T = property(np.transpose)
    mT = property(lambda self: np.swapaxes(self, -1, -2))
    real = property(np.real, lambda self, values: self.real.fill(values))
    imag = property(np.imag, lambda self, values: self.imag.fill(values))

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        return dispatch(astype, (self, *args), kwargs)

    def view(self, *args: Any, **kwargs: Any) -> Any:
        return dispatch(view, (self, *args), kwargs)

    def reshape(self, *shape: Any, **kwargs: Any) -> Any:
        return np.reshape(self, _one_or_many(shape), **kwargs)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, _one_or_many(axes) if axes else None)

    def clip(self, min: Any = None, max: Any = None, *args: Any, **kwargs: Any) -> Any:
        return np.clip(self, min, max, *args, **kwargs)

    def copy(self, order: Any = "C") -> Any:
        return np.copy(self, order) if isinstance(self.value, np.ndarray) else self

    def flatten(self, order: Any = "C") -> Any:
        return np.ravel(self, order).copy()

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, *args, **kwargs)


def _in_place(name: str) -> Callable[[StandIn, Any], Any]:
    """A scalar is never changed: `total += x` binds the name anew."""

    def method(self: StandIn, other: Any) -> Any:
        kind = "i" if isinstance(self.value, np.ndarray) else ""
        return getattr(NDArrayOperatorsMixin, f"__{kind}{name}__")(self, other)

    return method


for _name in "add sub mul truediv floordiv mod pow lshift rshift and xor or".split():  # noqa: SIM905
    setattr(StandIn, f"__i{_name}__", _in_place(_name))
