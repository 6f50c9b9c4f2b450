"""An operator's signature, read from its formula: tensors by position, attributes by keyword."""

import inspect
import re
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAlias

import msgspec

from xref.base import dtypes
from xref.base.arrays import Array
from xref.errors import XrefError, unknown
from xref.numerics.value import Value


class Role(Enum):
    VALUE = auto()  # data: reaches the formula as a Value
    RAW = auto()  # data: reaches it as the array it is
    CODES = auto()  # quantised numbers: reach it as the array they are, and are never promoted
    INDEX = auto()
    MASK = auto()

    @property
    def is_data(self) -> bool:
        return self in (Role.VALUE, Role.RAW)


Raw: TypeAlias = Annotated[Array, Role.RAW]
Codes: TypeAlias = Annotated[Array, Role.CODES]
Index: TypeAlias = Annotated[Array, Role.INDEX]
Mask: TypeAlias = Annotated[Array, Role.MASK]
DType: TypeAlias = Annotated[str, "a dtype's name"]
Size: TypeAlias = Annotated[int, "a length along an axis, whatever its name"]
Sizes: TypeAlias = int | list[int]
Axis: TypeAlias = int | list[int] | None

REQUIRED = inspect.Parameter.empty
_OTHER_SPELLINGS = {
    "dim": "axis",
    "dims": "axis",
    "axes": "axis",
    "keepdim": "keepdims",
    "keep_dims": "keepdims",
    "epsilon": "eps",
    "strides": "stride",
}
_USUAL = {
    "eps": (0.0, 1e-12, 1e-8, 2.0**-23, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2),
    "correction": (0, 1),
    "axis": (0, 1, -1),
    "weight_decay": (0.0,),
}
_OF_FORM = ("dtype", "keepdims", "data_format")


@dataclass(frozen=True)
class Parameter:
    name: str
    role: Role
    is_list: bool = False
    optional: bool = False

    def __str__(self) -> str:
        return f"{self.name}{'[]' if self.is_list else ''}{'=None' if self.optional else ''}"


@dataclass(frozen=True)
class Attribute:
    name: str
    annotation: Any
    default: Any

    def read(self, written: Any) -> Any:
        """The value as the formula takes it, from a file's or a command line's spelling."""
        try:
            if isinstance(written, list | tuple):
                written = list(written)
            elif typing.get_origin(self.annotation) is list:
                written = [written]
            if DType in alternatives_of(self.annotation) and written is not None:
                return dtypes.canonical(str(written))
            value = msgspec.convert(written, self.annotation, strict=False)
            return _unrounded(value, written) if isinstance(value, float) else value
        except msgspec.ValidationError:
            wanted = _spelled(self.annotation)
            raise XrefError(f"attribute {self.name} must be {wanted}, not {written!r}") from None

    def changes_from(self, given: Any) -> list[tuple[Any, str]]:
        """Other values that a kernel might take by mistake, each with the change in words."""
        if self.name in _OF_FORM:
            return []
        values = [] if self.default is REQUIRED else [self.default]
        for annotation in alternatives_of(self.annotation):
            if annotation is bool:
                values += [False, True]
            elif typing.get_origin(annotation) is typing.Literal:
                values += typing.get_args(annotation)
        values += (given - 1, given + 1) if self.name == "step" else _USUAL.get(self.name, ())
        others = (value for n, value in enumerate(values) if value not in (given, *values[:n]))
        return [(value, f"{self.name}={_shown(value)}, not {_shown(given)}") for value in others]

    def __str__(self) -> str:
        default = "" if self.default is REQUIRED else f" = {self.default!r}"
        return f"{self.name}: {_spelled(self.annotation)}{default}"


@dataclass(frozen=True)
class Signature:
    tensors: tuple[Parameter, ...]
    attributes: Mapping[str, Attribute]

    @classmethod
    def of(cls, formula: Callable[..., Any]) -> "Signature":
        tensors, attributes = [], {}
        for name, declared in inspect.signature(formula, eval_str=True).parameters.items():
            if declared.kind is declared.KEYWORD_ONLY:
                attributes[name] = Attribute(name, declared.annotation, declared.default)
                continue
            kind = alternatives_of(declared.annotation)[0]
            is_list = typing.get_origin(kind) is list
            kind = typing.get_args(kind)[0] if is_list else kind
            if kind is not Value and not hasattr(kind, "__metadata__"):
                raise XrefError(f"the tensor {name} must be annotated as Value, Index, Mask or Raw")
            role = Role.VALUE if kind is Value else kind.__metadata__[0]
            tensors.append(Parameter(name, role, is_list, declared.default is None))
        return cls(tuple(tensors), attributes)

    def read_attributes(self, written: Mapping[str, Any]) -> dict[str, Any]:
        """The attributes given, checked and converted."""
        spellings = {self.own_name(name): name for name in written}
        if len(spellings) < len(written):
            raise XrefError(f"an attribute is given twice among {', '.join(written)}")
        written = {name: written[spelling] for name, spelling in spellings.items()}
        for name in written:
            if not self.attributes:
                raise XrefError(f"unknown attribute {name!r}; the operator takes none")
            if name not in self.attributes:
                raise unknown("attribute", name, self.attributes)
        for attribute in self.attributes.values():
            if attribute.default is REQUIRED and attribute.name not in written:
                raise XrefError(f"the attribute {attribute} is required")
        return {name: self.attributes[name].read(value) for name, value in written.items()}

    def own_name(self, name: str) -> str:
        name = name if name in self.attributes else name.strip().lower()
        own = _OTHER_SPELLINGS.get(name, name)
        return own if name not in self.attributes and own in self.attributes else name

    def with_defaults(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        return {name: attrs.get(name, known.default) for name, known in self.attributes.items()}

    def __str__(self) -> str:
        attributes = ["*", *map(str, self.attributes.values())] if self.attributes else []
        return f"({', '.join([*map(str, self.tensors), *attributes])})"


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return f'"{value}"' if isinstance(value, str) else str(value)


def _unrounded(value: float, written: Any) -> float:
    """A 64-bit integer keeps the digits that a float would lose."""
    is_whole = 2**53 <= abs(value) <= 2**64 and re.fullmatch(r"[-+]?\d+", str(written))
    return int(written) if is_whole and int(written) != value else value


def alternatives_of(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def _spelled(annotation: Any) -> str:
    if len(alternatives := alternatives_of(annotation)) > 1:
        return " | ".join(map(_spelled, alternatives))
    if annotation in (DType, Size):
        return "dtype" if annotation == DType else "int"
    if typing.get_origin(annotation) is typing.Literal:
        return " | ".join(map(repr, typing.get_args(annotation)))
    if typing.get_origin(annotation) is list:
        return f"list[{_spelled(typing.get_args(annotation)[0])}]"
    return "None" if annotation is NoneType else str(annotation.__name__)
