from collections.abc import Mapping
from typing import Any

from xref.adapter import Compute, Route, composite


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


def as_composites(routes: Mapping[str, Any]) -> dict[str, Route]:
    """These routes, none of them as the framework's own function."""
    return {op: r if isinstance(r, Route) else composite(r) for op, r in routes.items()}
