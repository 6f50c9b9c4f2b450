"""What the rules of the table are written with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from xref.base import dtypes
from xref.case_lines.tensor import Tensor
from xref.errors import Unmapped


@dataclass(frozen=True)
class Mapped:
    """A call of Paddle's as a call of an operator."""

    op: str
    operands: Sequence[Any]
    attrs: Mapping[str, Any]


# A rule has the parameters and the defaults of Paddle's function, but for a last one, `name`.
Rule: TypeAlias = Callable[..., Mapped]
Rules: TypeAlias = Mapping[str, Rule]


def to(op: str, /, *operands: Any, **attrs: Any) -> Mapped:
    return Mapped(op, operands, attrs)


def need(condition: object, otherwise: str) -> None:
    """`otherwise` completes "xref cannot read this function ..."."""
    if not condition:
        raise Unmapped(otherwise)


def each(make: Callable[[str], Rule], names: str = "", **renamed: str) -> dict[str, Rule]:
    """Rules for the functions that bear an operator's name, and for those that have another."""
    return {name: make(op) for name, op in ({n: n for n in names.split()} | renamed).items()}


def unary(op: str) -> Rule:
    return lambda x: to(op, x)


def binary(op: str) -> Rule:
    return lambda x, y: to(op, x, y)


def constant(number: Any, dtype: str) -> Tensor:
    """A number of the line as a tensor of this dtype, to which Paddle casts it."""
    if dtype not in dtypes.INEXACT:
        number = bool(number) if dtype == "bool" else int(number)
    return Tensor((), dtype, fill=number + 0 if dtype != "bool" else number)


def number(value: Any, usual: float) -> Any:
    """A number that may be given as a tensor of one element, which then holds `usual`."""
    if not isinstance(value, Tensor):
        return int(value) if isinstance(value, bool) else value
    need(value.size == 1, "with a tensor of another size than 1 for a number")
    return value.holding(usual if value.dtype in dtypes.INEXACT else int(usual))


def numbers(values: Any, usual: Callable[[int], int]) -> list[int]:
    """A list that may be a tensor or have tensors in it. `usual` gives their value by position."""
    if isinstance(values, Tensor):
        need(values.ndim <= 1 and values.size <= 64, "with a tensor of this shape for a list")
        return values.holding([usual(n) for n in range(values.size)])
    return [
        number(value, usual(n)) if isinstance(value, Tensor) else value
        for n, value in enumerate(listed(values))
    ]


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def axes(axis: Any) -> Any:
    """To Paddle, no axes means all of them."""
    if isinstance(axis, list | tuple):
        return list(axis) or None
    return axis


def same_dtype(x: Tensor, dtype: str | None) -> Tensor:
    need(dtype in (None, x.dtype), "with a dtype to cast its input to")
    return x
