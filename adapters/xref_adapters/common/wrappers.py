"""Ways to make routes of a framework's functions."""

from collections.abc import Mapping
from typing import Any

from xref.adapter import Bindings, Compute, Route, composite, need


def own(library: Any, names: str = "", **renamed: str) -> dict[str, Compute]:
    """A library's functions that take an operator's arguments as they are.

    `names` lists those that bear the operator's name. One that this version lacks is left out.
    """
    spellings = {name: name for name in names.split()} | renamed
    found = {op: getattr(library, name, None) for op, name in spellings.items()}
    return {op: function for op, function in found.items() if function is not None}


def renaming(function: Compute, **theirs: str) -> Compute:
    """The route for a function that has other names for some of the operator's attributes."""

    def route(*tensors: Any, **attrs: Any) -> Any:
        return function(*tensors, **{theirs.get(k, k): value for k, value in attrs.items()})

    return route


def only_with(function: Compute, **fixed: Any) -> Compute:
    """The route for a function that lacks some attributes, and acts as if they had these values."""

    def route(*tensors: Any, **attrs: Any) -> Any:
        need(all(attrs.pop(name) == value for name, value in fixed.items()))
        return function(*tensors, **attrs)

    return route


def native_if(
    is_plain: Compute, compute: Compute, why: str, otherwise: Compute | None = None
) -> list[Compute | Route]:
    """A native route for the plain cases, and a composite (by default `compute`) for the rest."""

    def only(plain: bool, compute: Compute) -> Compute:
        def route(*tensors: Any, **attrs: Any) -> Any:
            need(bool(is_plain(*tensors, **attrs)) == plain)
            return compute(*tensors, **attrs)

        return route

    return [only(True, compute), composite(only(False, otherwise or compute), why)]


def as_composites(routes: Mapping[str, Any]) -> dict[str, Route]:
    """These routes, none of them as the framework's own function."""
    return {op: r if isinstance(r, Route) else composite(r) for op, r in routes.items()}


def native_first(natives: Mapping[str, Compute], composites: Mapping[str, Route]) -> Bindings:
    """Every composite, as the fallback of the framework's own function where there is one."""
    return {**composites, **{op: [native, composites[op]] for op, native in natives.items()}}
