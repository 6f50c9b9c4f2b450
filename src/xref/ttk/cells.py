"""The Python literals in TTK's cells, read from their syntax tree. Nothing is ever evaluated."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xref.base.backports import no_warnings
from xref.base.limits import NESTING, too_deep
from xref.errors import XrefError

_MOST_CHARACTERS = 1_000_000
_MOST_BITS = 1100
_NAMES = {
    "inf": math.inf,
    "nan": math.nan,
    "true": True,
    "false": False,
    "none": None,
    "null": None,
}
_MODULES = ("math", "np", "numpy", "torch")
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
}
# What a word processor or an input method makes of quotes and minus signs.
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2212\u2013", "''\"\"--", "\u200b\ufeff")
_CROSS = "[xX\u00d7]"
_CROSSED_SIZES = re.compile(rf"(?<![\w.-])-?\d+(?: *{_CROSS} *-?\d+)+")


def parse_cell(
    text: str, *, words: bool = False, signed_zero: bool = False, shapes: bool = False
) -> Any:
    """The cell's value, or None for a blank one.

    With `words` a bare name is text, as in `(ND, NCHW)`. With `signed_zero`, `-0` is -0.0.
    With `shapes`, `2x3` is (2, 3) in a cell that is not Python as it stands.
    """
    if len(text) > _MOST_CHARACTERS:
        raise XrefError(f"the cell has more than {_MOST_CHARACTERS} characters")
    if not (text := text.strip()):
        return None
    tree = _syntax(text) or _syntax(_retyped(text, shapes))
    if tree is None:
        raise XrefError(f"{text!r:.80} is not a Python literal")
    return _Reader(words, signed_zero, NESTING.value).value(tree, 0)


def _retyped(text: str, shapes: bool) -> str:
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    if not shapes:
        return text
    return _CROSSED_SIZES.sub(lambda sizes: f"({re.sub(_CROSS, ',', sizes[0])})", text)


def _syntax(text: str) -> ast.expr | None:
    try:
        with no_warnings():
            return ast.parse(text.strip(), mode="eval").body
    except (RecursionError, MemoryError):
        raise too_deep() from None
    except (SyntaxError, ValueError) as error:
        if "too many nested" in str(error):
            raise too_deep() from None
        return None


@dataclass(frozen=True)
class _Reader:
    words: bool
    signed_zero: bool
    deepest: int

    def value(self, node: ast.expr | None, depth: int) -> Any:
        if depth > self.deepest:
            raise too_deep()

        def inner(child: ast.expr | None) -> Any:
            return self.value(child, depth + 1)

        match node:
            case ast.Constant(value=None | int() | float() | complex() | str() as constant):
                return _bounded(constant)
            case ast.Tuple(elts=items):
                return tuple(map(inner, items))
            case ast.List(elts=items):
                return list(map(inner, items))
            case ast.Dict(keys=keys, values=values):
                names = list(map(inner, keys))
                if not all(isinstance(name, str) for name in names):
                    raise XrefError("the keys of a dict must be text")
                return dict(zip(names, map(inner, values), strict=True))
            case ast.Name(id=name) if name.lower() in _NAMES:
                return _NAMES[name.lower()]
            case ast.Name(id=name) if self.words:
                return name
            case ast.Name(id=name):
                raise XrefError(f"the bare word {name:.40} is not a value")
            case ast.Attribute(value=ast.Name(id=module), attr=name) if module in _MODULES:
                if name in ("inf", "nan"):
                    return _NAMES[name]
                if self.words:
                    return name
            case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value=given)], keywords=[]):
                return _calculated(float, given)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return _number(inner(operand))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                number = _number(inner(operand))
                return -0.0 if self.signed_zero and repr(number) == "0" else -number
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _ARITHMETIC:
                x, y = _number(inner(left)), _number(inner(right))
                if isinstance(sign, ast.Pow) and isinstance(y, int) and y > _MOST_BITS:
                    raise XrefError("a number is too large")
                return _bounded(_calculated(_ARITHMETIC[type(sign)], x, y))
        raise XrefError("only numbers, text, None, tuples, lists and dicts can stand in a cell")


def _number(value: Any) -> Any:
    if not isinstance(value, int | float | complex):
        raise XrefError(f"{value!r:.40} is not a number")
    return value


def _bounded(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise XrefError("a number is too large")
    return value


def _calculated(function: Callable[..., Any], *operands: Any) -> Any:
    try:
        return function(*operands)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise XrefError(f"a number cannot be worked out: {error!s:.60}") from None
