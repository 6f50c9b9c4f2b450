from typing import Any

from xref.adapter import Compute


def own(library: Any, names: str = "", **renamed: str) -> dict[str, Compute]:
    """A library's functions that take an operator's arguments as they are.

    `names` lists those that bear the operator's name. One that this version lacks is left out.
    """
    spellings = {name: name for name in names.split()} | renamed
    found = {op: getattr(library, name, None) for op, name in spellings.items()}
    return {op: function for op, function in found.items() if function is not None}
