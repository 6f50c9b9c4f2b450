"""Checks a table of a user's file against a `msgspec.Struct`, and says what is wrong plainly."""

import re
from typing import TypeVar

import msgspec

from xref.errors import XrefError, unknown

_S = TypeVar("_S", bound=msgspec.Struct)
# msgspec's name for a type, and ours for one value of it and for several.
_WORDS = {
    "array": ("a list", "lists"),
    "bool": ("true or false", "true or false"),
    "int": ("a whole number", "whole numbers"),
    "object": ("a table", "tables"),
    "str": ("text", "strings"),
}
_WRONG_TYPE = re.compile(r"Expected `(.*)`, got `\w+` - at `\$\.(\w+)(\[\d+\]|\[\.\.\.\])?`")


def validated(table: object, schema: type[_S], what: str) -> _S:
    """`what` names the table in a message, as in "an input"."""
    if not isinstance(table, dict):
        raise XrefError(f"{what} must be a table, not {table!r:.40}")
    for name in table:
        if name not in schema.__struct_encode_fields__:
            raise unknown("field", name, schema.__struct_encode_fields__)
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        if missing := re.fullmatch(r"Object missing required field `(\w+)`", str(error)):
            raise XrefError(f"{what} needs the field {missing[1]!r}") from None
        if not (wrong := _WRONG_TYPE.fullmatch(str(error))):
            raise XrefError(str(error)) from None
        types, name, item = wrong.groups()
        wanted = " or ".join(_WORDS[t][bool(item)] for t in types.split(" | ") if t in _WORDS)
        if item:
            wanted = f"a {'table' if item == '[...]' else 'list'} of {wanted}"
        raise XrefError(f"{name} must be {wanted}, not {table[name]!r:.40}") from None
