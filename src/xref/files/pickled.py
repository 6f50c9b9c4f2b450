"""The data in a pickle, rebuilt from its opcodes. Nothing is imported, and `pickle` is not used."""

import pickletools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xref.errors import XrefError

_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"}
_LITERALS |= {"SHORT_BINBYTES", "BINBYTES", "BYTEARRAY8"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
# How many items each takes from the stack; the others take all since the last mark.
_COUNTS = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}
_COUNTS |= {"STACK_GLOBAL": 2, "REDUCE": 2, "NEWOBJ": 2, "BINPERSID": 1, "BUILD": 1}


@dataclass
class Built:
    """An object that is made first, and gets its state afterwards."""

    arguments: tuple[Any, ...]
    state: Any = None


def unpickled(data: bytes, find: Callable[[str, str], Any], stored: Callable[[Any], Any]) -> Any:
    """`find` gives what a module's name stands for, and `stored` what a persistent id does.

    The only calls made are of the functions that `find` returns.
    """
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def taken(name: str) -> list[Any]:
        start = max(len(stack) - _COUNTS[name], 0) if name in _COUNTS else marks.pop()
        items, stack[start:] = stack[start:], []
        return items

    for opcode, argument, _ in pickletools.genops(data):
        given: Any = argument
        match name := opcode.name:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _ if name in _LITERALS or name in _CONSTANTS:
                stack.append(_CONSTANTS.get(name, given))
            case "EMPTY_LIST" | "EMPTY_SET" | "EMPTY_DICT":
                stack.append({} if name == "EMPTY_DICT" else [])
            case "MARK":
                marks.append(len(stack))
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if given is None else given] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[given])
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(taken(name)))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = taken(name)
                list.extend(stack[-1], items)
            case "SETITEM" | "SETITEMS":
                items = taken(name)
                dict.update(
                    stack[-1], zip(map(name_or_number, items[::2]), items[1::2], strict=True)
                )
            case "GLOBAL" | "STACK_GLOBAL":
                module, member = given.split(" ") if given else map(name_or_number, taken(name))
                stack.append(find(str(module), str(member)))
            case "REDUCE" | "NEWOBJ":
                function, arguments = taken(name)
                if not isinstance(arguments, tuple):
                    raise TypeError("a call has no arguments")
                stack.append(function(*arguments))
            case "BINPERSID":
                stack.append(stored(*taken(name)))
            case "BUILD":  # of any other object, such as a state dict's versions, it is not needed
                (state,) = taken(name)
                if isinstance(stack[-1], Built):
                    stack[-1].state = state
            case _:
                raise XrefError(f"it holds pickled objects ({name}), which xref does not load")
    return stack.pop()


def name_or_number(value: Any) -> str | int:
    """Hashing or printing a nest of tuples could take for ever."""
    if not isinstance(value, str | int):
        raise TypeError(f"a {type(value).__name__} stands for a name or a number")
    return value
