"""Which cases a route takes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax

from xref.adapter import Bindings, Compute, NoRoute, Route

_TRACER_AS_VALUE = (jax.errors.JAXTypeError, jax.errors.JAXIndexError)


def reading_values(bindings: Bindings, *names: str) -> Bindings:
    """The routes of these operators (or of all) read a tensor's values, which `jax.jit` hides.

    That is the route's choice, so JAX is not held to have refused.
    """
    guarded = dict(bindings)
    for name in names or bindings:
        routes = bindings[name]
        guarded[name] = list(map(_guarded, routes if isinstance(routes, Sequence) else [routes]))
    return guarded


def _guarded(route: Route | Compute) -> Route | Compute:
    if isinstance(route, Route):
        return replace(route, compute=_unless_traced(route.compute))
    return _unless_traced(route)


def _unless_traced(compute: Compute) -> Compute:
    def route(*tensors: Any, **attrs: Any) -> Any:
        try:
            return compute(*tensors, **attrs)
        except _TRACER_AS_VALUE:
            raise NoRoute from None

    return route
