"""JAX functions, traced by `jax.make_jaxpr` under the caller's own configuration."""

import os
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

import jax
import numpy as np
from jax._src.interpreters.partial_eval import const_fold_rules

from xref.base.arrays import Array, dtype_of
from xref.base.graph import Recording, Tracer, leaves
from xref.errors import XrefError
from xref_adapters.common.tracing import Builder, is_floating, map_arguments, name_of
from xref_adapters.jax_adapter.tracing.interpreter import RANDOM, Interpreter, is_users
from xref_adapters.jax_adapter.tracing.step import Atom

_ON_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)
_lock = RLock()
# It is part of the key of JAX's caches, which so keep xref's traces apart from the user's.
_in_xref = jax.make_user_context(False) if hasattr(jax, "make_user_context") else None


@contextmanager
def _unrounded_literals() -> Iterator[None]:
    """JAX would fold the cast in `x * 0.1`, and leave only the number that x's dtype holds."""
    if _in_xref is None:
        raise XrefError(
            f"JAX {jax.__version__} is too old to be traced; upgrade it, or name an operator"
        )
    cast = jax.lax.convert_element_type_p
    with _lock, _in_xref(True):
        fold = const_fold_rules[cast]
        const_fold_rules[cast] = lambda *args: None if _in_xref.value else fold(*args)
        try:
            yield
        finally:
            const_fold_rules[cast] = fold


class _Call:
    """A call as a function of the arrays among its arguments, which gives a flat list."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self._call = function, args, kwargs
        self.named: list[tuple[str, Any]] = []
        self._arguments(lambda name, x: self.named.append((name, x)))

    def _arguments(self, change: Callable[[str, Any], Any]) -> tuple[list[Any], dict[str, Any]]:
        def changed(name: str, tree: Any) -> Any:
            if not any(map(_is_array, jax.tree.leaves(tree))):
                return tree
            return jax.tree.map(lambda x: change(name, x) if _is_array(x) else x, tree)

        return map_arguments(changed, *self._call)

    def __call__(self, *arrays: Any) -> list[Any]:
        remaining = iter(arrays)
        args, kwargs = self._arguments(lambda *_: next(remaining))
        # JAX's own flattening would sort a dict by its keys.
        return [x for one in leaves(self._call[0](*args, **kwargs)) for x in jax.tree.leaves(one)]


def _is_array(x: Any) -> bool:
    return isinstance(x, jax.Array | np.ndarray)


def _trace(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Recording:
    graph, call = Builder(name_of(function)), _Call(function, args, kwargs)
    if any(jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key) for _, x in call.named):
        raise graph.refusal("a random key", RANDOM)
    try:
        with _unrounded_literals():
            closed = jax.make_jaxpr(call)(*(x for _, x in call.named))
    except _ON_VALUES as error:
        frames = traceback.extract_tb(error.__traceback__)
        for frame in (frame for frame in frames if is_users(frame.filename)):
            graph.line = f"{os.path.basename(frame.filename)}:{frame.lineno}"
        why = "it must work under jax.jit; use jnp.where, lax.cond or lax.while_loop"
        raise graph.refusal("Python's use of an array's values", why) from None

    arguments = [graph.input(name, np.asarray(x)) for name, x in call.named]
    graph.line = ""
    values = [
        Atom(graph.cast(symbol, aval.dtype.name), aval, x)
        for symbol, aval, (_, x) in zip(arguments, closed.in_avals, call.named, strict=True)
    ]
    outputs = [x.tensor(graph) for x in Interpreter(graph).run(closed, values)]
    return graph.finish(outputs, len(arguments), [x for x in arguments if is_floating(x.dtype)])


def _run(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Array]:
    call = _Call(function, args, kwargs)
    return [*map(np.asarray, call(*(jax.numpy.asarray(x) for _, x in call.named)))]


def _gradients(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    upstreams: Sequence[Any],
) -> tuple[list[Any], list[Any]]:
    call = _Call(function, args, kwargs)
    arrays = [x for _, x in call.named]
    floating = {n: x for n, x in enumerate(arrays) if is_floating(x.dtype.name)}

    def of_floats(varied: Mapping[int, Any]) -> tuple[list[Any], list[Any]]:
        outputs = call(*(varied.get(n, x) for n, x in enumerate(arrays)))
        return [x for x in outputs if is_floating(x.dtype.name)], outputs

    primals, pull_back, outputs = jax.vjp(of_floats, floating, has_aux=True)
    pairs = zip(upstreams, primals, strict=True)
    (gradients,) = pull_back([jax.numpy.asarray(upstream, x.dtype) for upstream, x in pairs])
    return outputs, [*gradients.values()]


def _to_tensor(array: Array, device: str) -> Any:
    held = jax.dtypes.canonicalize_dtype(array.dtype)
    if held != array.dtype and (array.dtype.kind in "fc" or (array.astype(held) != array).any()):
        raise XrefError(f"JAX has no {dtype_of(array)} unless jax_enable_x64 is on")
    return jax.device_put(np.array(array, order="C"), _device(device))


def _device(name: str) -> Any:
    """Such as "cpu" or "cuda:1", or as JAX prints it."""
    platform, _, number = name.partition(":")
    printed = {str(device): device for device in jax.devices()}
    try:
        return printed.get(name) or jax.devices(platform)[int(number or 0)]
    except (RuntimeError, IndexError, ValueError):
        raise XrefError(f"JAX has no device {name!r}") from None


tracer = Tracer(
    owns=lambda x: isinstance(x, jax.Array),
    trace=_trace,
    to_tensor=_to_tensor,
    to_array=np.asarray,
    run=_run,
    gradients=_gradients,
)
