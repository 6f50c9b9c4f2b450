"""The strings that describe a kernel's inputs, such as "m 2*d" and "m: int32 <v"."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from typing_extensions import Self

from xref.base import dtypes
from xref.base.limits import check_rank
from xref.errors import XrefError, unknown

Sizes: TypeAlias = Mapping[str, int]

# What a name may be, unless it is given limits or choices: just past the range of 16 bits.
ANY_SIZE = range(1, 2**16 + 2)
_LONGEST_FORMULA = 100
_OPERATORS: Mapping[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_SYNTAX = (ast.Name, ast.Load, ast.Constant, ast.BinOp, ast.UnaryOp, ast.USub, *_OPERATORS)


@dataclass(frozen=True)
class Formula:
    """Numbers and named sizes, joined by + - * and //."""

    tree: ast.expr

    @classmethod
    def parse(cls, text: str, numbers: tuple[type, ...] = (int,)) -> Self:
        try:
            tree = ast.parse(text, mode="eval").body if len(text) <= _LONGEST_FORMULA else None
        except (SyntaxError, ValueError):
            tree = None
        if tree is None or not all(
            isinstance(node, _SYNTAX) and type(getattr(node, "value", 0)) in numbers
            for node in ast.walk(tree)
        ):
            raise XrefError(f"{text!r} is not a number, a name, or a formula such as 2*d or n+1")
        return cls(tree)

    @property
    def names(self) -> list[str]:
        return [node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)]

    def at(self, sizes: Sizes) -> Any:
        def value(node: Any) -> Any:
            if isinstance(node, ast.BinOp):
                return _OPERATORS[type(node.op)](value(node.left), value(node.right))
            if isinstance(node, ast.UnaryOp):
                return -value(node.operand)
            return sizes[node.id] if isinstance(node, ast.Name) else node.value

        return value(self.tree)


@dataclass(frozen=True)
class InputForm:
    """What one string says of its input."""

    axes: tuple[Formula, ...]
    dtype: str | None = None  # by default the case's
    ends: tuple[Formula, Formula] | None = None  # of its values, both included
    is_contiguous: bool = False
    is_in_place: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        axes, _, notes = text.partition(":")
        form = cls(tuple(map(Formula.parse, _words(re.sub(r"\s*([-+*]|//)\s*", r"\1", axes)))))
        check_rank(len(form.axes))
        for word in _words(re.sub(r"<\s+", "<", notes)):
            if word == "contiguous":
                form = replace(form, is_contiguous=True)
            elif word == "inplace":
                form = replace(form, is_in_place=True)
            elif word.startswith("<"):
                Formula.parse(word[1:])
                ends = Formula.parse("0"), Formula.parse(f"({word[1:]})-1")
                form = replace(form, ends=ends, dtype=form.dtype or "int64")
            elif ".." in word:
                low, high = (Formula.parse(end, (int, float)) for end in word.split("..", 1))
                form = replace(form, ends=(low, high))
            else:
                form = replace(form, dtype=_dtype(word))
        return form

    @property
    def names(self) -> list[str]:
        return [name for formula in (*self.axes, *(self.ends or ())) for name in formula.names]

    def shape(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(axis.at(sizes) for axis in self.axes)

    def admits(self, sizes: Sizes) -> bool:
        try:
            low, high = (end.at(sizes) for end in self.ends) if self.ends else (0, 0)
            return all(size > 0 for size in self.shape(sizes)) and low <= high
        except ZeroDivisionError:
            return False


@dataclass(frozen=True)
class Shapes:
    inputs: Sequence[InputForm]
    choices: Mapping[str, Sequence[int]]  # of every name, in rising order

    @classmethod
    def parse(cls, shapes: Sequence[Any], sizes: Mapping[str, Any]) -> Self:
        """A shape may also be a sequence of its sizes."""
        inputs = []
        for shape in [shapes] if isinstance(shapes, str) else shapes:
            text = " ".join(map(str, shape)) if isinstance(shape, list | tuple) else str(shape)
            try:
                inputs.append(InputForm.parse(text))
            except XrefError as error:
                raise XrefError(f"bad shape {text!r:.200}: {error}") from None
        if not inputs:
            raise XrefError('give a shape for each input, such as "m n"')
        choices: dict[str, Sequence[int]] = {n: ANY_SIZE for form in inputs for n in form.names}
        for name, given in sizes.items():
            if name not in choices:
                raise unknown("size", str(name), choices)
            choices[name] = _choices(name, given)
        return cls(inputs, choices)

    def admits(self, sizes: Sizes) -> bool:
        return all(form.admits(sizes) for form in self.inputs)

    def elements(self, sizes: Sizes) -> int:
        return sum(math.prod(form.shape(sizes)) for form in self.inputs)


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _dtype(word: str) -> str:
    try:
        return dtypes.canonical(word)
    except XrefError:
        raise XrefError(
            f"{word!r} is none of: a dtype, <size, low..high, contiguous, inplace"
        ) from None


def _choices(name: str, given: Any) -> Sequence[int]:
    """From a number, a range, some numbers, or their text: "64,128" or "1..512"."""
    choices: Sequence[int]
    try:
        if isinstance(given, str) and ".." in given:
            low, high = map(int, given.split(".."))
            given = range(low, high + 1)
        elif isinstance(given, str):
            given = map(int, _words(given))
        if isinstance(given, range):
            choices = given if given.step > 0 else given[::-1]
        else:
            choices = sorted(
                {*map(operator.index, given if isinstance(given, Iterable) else [given])}
            )
    except (TypeError, ValueError):
        choices = ()
    if not choices or choices[0] < 1 or choices[-1] >= 2**40:
        raise XrefError(f"the size {name} takes positive whole numbers, as in 64,128 or 1..512")
    return choices
