"""The smallest case with the same failure. Every step is run, since size changes results."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

_Case = TypeVar("_Case")
_Failure = TypeVar("_Failure")


def shrink(
    case: _Case,
    failure: _Failure,
    moves: Callable[[_Case, _Failure], Iterable[_Case]],
    reproduce: Callable[[_Case], _Failure | None],
    most_runs: int,
    *,
    admits: Callable[[_Case], bool] = lambda case: True,
    key: Callable[[_Case], Hashable] = repr,
) -> tuple[_Case, _Failure]:
    """Takes the first simpler case that still fails, until none does or the runs are spent.

    `moves` gives the simpler cases, the boldest first. `reproduce` runs one, and returns its
    failure if that is the same failure. A case costs no run if `admits` rejects it, or if one
    with the same `key` has been tried.
    """
    tried = {key(case)}
    while True:
        for candidate in moves(case, failure):
            if (name := key(candidate)) in tried:
                continue
            tried.add(name)
            if not admits(candidate):
                continue
            if most_runs <= 0:
                return case, failure
            most_runs -= 1
            if (again := reproduce(candidate)) is not None:
                case, failure = candidate, again
                break
        else:
            return case, failure
