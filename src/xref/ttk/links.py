"""The ways in which CANN spells what the catalogue has as an attribute."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.errors import Unmapped, XrefError
from xref.spec.operator import Attrs
from xref.spec.signature import REQUIRED
from xref.ttk.dtypes import CODES, dtype_coded
from xref.ttk.kernel import Link, View


def flat(value: Any) -> list[Any]:
    """A number, or any nesting of numbers, as one list."""
    return list(np.array(value, object).ravel())


def single(value: Any) -> Any:
    (only,) = flat(value)
    return only


def in_pairs(value: Any) -> list[list[Any]]:
    listed = flat(value)
    return [list(pair) for pair in zip(listed[::2], listed[1::2], strict=True)]


def _real(value: Any) -> Any:
    only = single(value)
    if isinstance(only, complex):
        need(only.imag == 0, "a complex constant is outside xref's catalogue")
        return only.real
    return int(only) if isinstance(only, bool) else only


def need(condition: object, reason: str) -> None:
    if not condition:
        raise Unmapped(reason)


def _unchanged(value: Any) -> Any:
    return value


def same(
    theirs: str,
    default: Any = REQUIRED,
    ours: str = "",
    read: Callable[[Any], Any] = _unchanged,
    write: Callable[[Any], Any] = _unchanged,
) -> Link:
    """One attribute on each side, with the same name unless `ours` gives the catalogue's."""
    own = ours or theirs

    def written(view: View) -> list[Attrs]:
        return [] if view[own] is None else [{theirs: write(view[own])}]

    return Link({theirs: default}, [own], lambda view: {own: read(view[theirs])}, written)


def number(theirs: str, default: Any = REQUIRED, ours: str = "") -> Link:
    """One number, which CANN may hold in a tensor or a list."""
    return same(theirs, default, ours, read=_real, write=single)


def operand(theirs: str, ours: str = "") -> Link:
    """A float that the device applies to integers too. The catalogue wants one of their dtype."""
    link = number(theirs, ours=ours)

    def read(view: View) -> Attrs:
        (value,) = (attrs := link.read(view)).values()
        if (dtype := str(view.tensors[0].dtype)) not in dtypes.INEXACT:
            low, high = dtypes.integer_range(dtype)
            fits = low <= value <= high and value == int(value)
            need(fits, f"{theirs}={value} beside {dtype} is outside xref's catalogue")
        return attrs

    return replace(link, read=read)


def flag(theirs: str, default: bool = False, ours: str = "") -> Link:
    return same(theirs, default, ours, read=truth)


def truth(value: Any) -> bool:
    spelled = value.strip().lower() if isinstance(value, str) else value
    return {"true": True, "false": False, 1: True, 0: False}[spelled]


def sizes(theirs: str, default: Any = REQUIRED, ours: str = "") -> Link:
    return same(theirs, default, ours, read=flat, write=flat)


def pairs(theirs: str, write: Callable[[Any], Any] = in_pairs) -> Link:
    """Two numbers for each axis, which CANN may hold flat."""
    return same(theirs, read=in_pairs, write=write)


def words(theirs: str, default: Any, ours: str = "", **meanings: Any) -> Link:
    """A choice among words, each given with the catalogue's value for it."""
    own = ours or theirs

    def read(view: View) -> Attrs:
        need(view[theirs] in meanings, f"{theirs}={view[theirs]!r} is outside xref's catalogue")
        return {own: meanings[view[theirs]]}

    def write(view: View) -> list[Attrs]:
        word = next((word for word, meaning in meanings.items() if meaning == view[own]), None)
        return [] if word is None else [{theirs: word}]

    return Link({theirs: default}, [own], read, write)


def channels(default: str, first: str, last: str = "") -> Link:
    """`data_format`, with CANN's words for channels before and after the spatial axes."""
    meanings = {first: "channels_first"} | ({last: "channels_last"} if last else {})

    def write(view: View) -> list[Attrs]:
        word = last if view["data_format"].endswith(("C", "last")) else first
        return [{"data_format": word}] if word else []

    return replace(words("data_format", default, "", **meanings), write=write)


def dtype_code(
    theirs: str,
    default: Any = REQUIRED,
    ours: str = "dtype",
    known: Sequence[str] = dtypes.ESTABLISHED,
) -> Link:
    def read(code: Any) -> str:
        name = dtype_coded(code)
        need(name in dtypes.ALL, f"the dtype {name} is outside xref's catalogue")
        need(name in known, f"how it rounds to {name} is not documented")
        return name

    return same(theirs, default, ours, read=read, write=CODES.__getitem__)


def _output_dtype(view: View) -> Attrs:
    need(
        view.output_dtype in dtypes.ALL,
        f"the dtype {view.output_dtype} is outside xref's catalogue",
    )
    return {"dtype": view.output_dtype}


# The catalogue's attribute `dtype`, for an operator that has only its output's to go by.
AS_DECLARED = Link({}, ["dtype"], _output_dtype, lambda view: [{}])


def only(default: Any = None, /, **values: Any) -> Link:
    """Attributes that the catalogue lacks, with the one value at which the two operators agree.

    That value is CANN's default too, unless another is given.
    """

    def read(view: View) -> Attrs:
        for name, value in values.items():
            given = view[name]
            agrees = flat(truth(given) if isinstance(value, bool) else given) == flat(value)
            need(agrees, f"{name}={given!r} is outside xref's catalogue")
        return {}

    defaults = values if default is None else dict.fromkeys(values, default)
    return Link(defaults, [], read, lambda view: [values])


def idle(**defaults: Any) -> Link:
    """Attributes that have no effect on the values."""
    return Link(defaults, [], lambda view: {}, lambda view: [defaults])


def unsaid(*names: str) -> Link:
    """Attributes that have no effect on the values, and that published rows leave out."""
    return Link(dict.fromkeys(names), [], lambda view: {}, lambda view: [{}])


def pinned(**values: Any) -> Link:
    """Attributes of the catalogue's for which CANN's operator has one value built in."""
    return Link({}, list(values), lambda view: values, lambda view: [{}])


def counted(theirs: str = "N") -> Link:
    """The length of the first tensor list, which CANN repeats as an attribute."""
    return Link({theirs: 1}, [], lambda view: {}, lambda view: [{theirs: len(view.tensors[0])}])


def one_axis(theirs: str, default: Any = REQUIRED, ours: str = "axis") -> Link:
    """An axis, where the catalogue also has None, for the flattened tensor."""

    def write(view: View) -> list[Attrs]:
        axis = 0 if view[ours] is None and view.rank == 1 else view[ours]
        return [{theirs: single(axis)}] if axis is not None and len(flat(axis)) == 1 else []

    return Link({theirs: default}, [ours], lambda view: {ours: single(view[theirs])}, write)


def axes(theirs: str = "axes", *, noop: bool | None = None, empty: str = "") -> Link:
    """The axes of a reduction.

    `noop` is the default of `noop_with_empty_axes`, if the operator has that attribute. `empty`
    lists what an empty list is known to be able to mean: "all" axes, "none", or both.
    """
    switch = "noop_with_empty_axes"

    def read(view: View) -> Attrs:
        if view[theirs] is not None and (listed := flat(view[theirs])):
            if not all(isinstance(axis, int) for axis in listed):
                raise XrefError(f"{theirs} must be whole numbers, not {view[theirs]!r}")
            return {"axis": listed}
        meaning = "none" if noop is not None and truth(view[switch]) else "all"
        need(meaning in empty, f"what an empty {theirs} means here is not settled")
        return {"axis": [] if meaning == "none" else None}

    def spellings(view: View) -> Iterator[tuple[list[int], bool | None]]:
        if view["axis"] is None:
            yield list(range(view.rank)), noop
            yield [], False
        else:
            yield flat(view["axis"]), noop if flat(view["axis"]) else True

    def write(view: View) -> Iterator[Attrs]:
        for listed, switched in spellings(view):
            if noop is not None:
                yield {theirs: listed, switch: switched}
            elif listed or not switched:
                yield {theirs: listed}

    defaults = {theirs: None if theirs == "dim" else REQUIRED}
    return Link(defaults if noop is None else {**defaults, switch: noop}, ["axis"], read, write)
