"""A case's `out_dtype`, as files and command lines spell it."""

from collections.abc import Sequence
from typing import TypeAlias

from xref.base import dtypes
from xref.errors import XrefError

# One dtype for the results, or one for each output in turn. None leaves an output its own.
OutDtype: TypeAlias = str | tuple[str | None, ...] | None


def parse_out_dtype(written: object) -> OutDtype:
    def one(name: object) -> str | None:
        if name is not None and not isinstance(name, str):
            raise XrefError(f"out_dtype must be a dtype's name or a list of them, not {name!r:.40}")
        is_own = name is None or name.strip().lower() == "none"
        return None if is_own else dtypes.canonical(str(name))

    if isinstance(written, str) and "," in written:
        written = written.split(",")
    if not isinstance(written, list | tuple):
        return one(written)
    names = tuple(map(one, written))
    return names if any(names) else None


def spell_out_dtype(out_dtype: OutDtype) -> str:
    if isinstance(out_dtype, tuple):
        return ",".join(name or "none" for name in (*out_dtype, *[None] * (len(out_dtype) == 1)))
    return out_dtype or "none"


def names_in(out_dtype: OutDtype) -> list[str]:
    return [name for name in (out_dtype if isinstance(out_dtype, tuple) else [out_dtype]) if name]


def for_each_output(out_dtype: OutDtype, is_result: Sequence[bool]) -> tuple[str | None, ...]:
    """One dtype goes to a lone output, or else to each that is a result and not, say, an index."""
    count = len(is_result)
    if not isinstance(out_dtype, tuple):
        if out_dtype and count > 1 and not any(is_result):
            raise XrefError(f"give out_dtype as a list, with a dtype for each of {count} outputs")
        return tuple(out_dtype if takes or count == 1 else None for takes in is_result)
    if any(out_dtype[count:]):
        outputs = "is 1 output" if count == 1 else f"are {count} outputs"
        raise XrefError(f"out_dtype lists {len(out_dtype)} dtypes, but there {outputs}")
    return (*out_dtype, *[None] * count)[:count]
