"""The data in a pickle. Nothing is imported, and only functions of the caller's are called."""

import io
import pickle
import pickletools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from xref.errors import XrefError

# The opcodes that are safe as they are.
_PLAIN = """PROTO FRAME STOP MARK NONE NEWTRUE NEWFALSE BININT BININT1 BININT2 LONG1 BINFLOAT
    BINUNICODE SHORT_BINUNICODE BINBYTES SHORT_BINBYTES EMPTY_TUPLE TUPLE TUPLE1 TUPLE2 TUPLE3
    EMPTY_LIST APPEND APPENDS EMPTY_DICT BINPUT LONG_BINPUT MEMOIZE BINGET LONG_BINGET
    GLOBAL STACK_GLOBAL BINPERSID"""
# A set becomes a list, so nothing is hashed, and bytes are not allocated before they are read.
_READ_AS = {"EMPTY_SET": "EMPTY_LIST", "ADDITEMS": "APPENDS", "BYTEARRAY8": "BINBYTES8"}


@dataclass
class Built:
    """An object that is made first, and gets its state afterwards."""

    arguments: tuple[Any, ...]
    state: Any = None


def unpickled(data: bytes, find: Callable[[str, str], Any], stored: Callable[[Any], Any]) -> Any:
    """`find` gives what a module's name stands for, and `stored` what a persistent id does."""
    # The unpickler in C has no table of opcodes to restrict. A file of a few bytes can make it
    # allocate gigabytes for its memo, or hash a nest of tuples for ever.
    unpickler: Any = pickle._Unpickler(io.BytesIO(data))
    unpickler.find_class, unpickler.persistent_load, unpickler.dispatch = find, stored, _DISPATCH
    return unpickler.load()


def name_or_number(value: Any) -> str | int:
    """Hashing or printing a nest of tuples could take for ever."""
    if not isinstance(value, str | int):
        raise TypeError(f"a {type(value).__name__} stands for a name or a number")
    return value


def dict_of(pairs: Iterable[tuple[Any, Any]] = ()) -> dict[str | int, Any]:
    return {name_or_number(key): value for key, value in pairs}


def _set_item(unpickler: Any) -> None:
    value, key = unpickler.stack.pop(), unpickler.stack.pop()
    dict.update(unpickler.stack[-1], dict_of([(key, value)]))


def _set_items(unpickler: Any) -> None:
    items = unpickler.pop_mark()
    dict.update(unpickler.stack[-1], dict_of(zip(items[::2], items[1::2], strict=True)))


def _call(unpickler: Any) -> None:
    if not isinstance(unpickler.stack[-1], tuple):
        raise TypeError("a call has no arguments")
    unpickler.load_reduce()


def _build(unpickler: Any) -> None:
    """The state of any other object, such as a state dict's versions, is not needed."""
    state = unpickler.stack.pop()
    if isinstance(unpickler.stack[-1], Built):
        unpickler.stack[-1].state = state


def _handler(opcode: str) -> Callable[[Any], None]:
    def refuse(unpickler: Any) -> NoReturn:
        raise XrefError(f"it holds pickled objects ({opcode}), which xref does not load")

    if opcode in _READ_AS or opcode in _PLAIN.split():
        return pickle._Unpickler.dispatch[getattr(pickle, _READ_AS.get(opcode, opcode))[0]]
    ours = {"SETITEM": _set_item, "SETITEMS": _set_items, "BUILD": _build}
    return _call if opcode in ("REDUCE", "NEWOBJ") else ours.get(opcode, refuse)


_DISPATCH = {ord(opcode.code): _handler(opcode.name) for opcode in pickletools.opcodes}
