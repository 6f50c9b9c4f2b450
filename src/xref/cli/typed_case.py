"""The case that a command line describes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from xref.base import dtypes
from xref.cli import options
from xref.errors import Invalid, XrefError
from xref.records.out_dtype import parse_out_dtype
from xref.records.shapes import parse_shape

if TYPE_CHECKING:
    from xref.records.case import Case, Input
    from xref.spec import Operator


def typed_case(
    name: str,
    shape_texts: Sequence[str] | None,
    dtype_texts: Sequence[str] | None,
    value_texts: Sequence[str] | None,
    settings: list[str] | None,
    seed: int,
    out_dtype_text: str | None = None,
) -> "Case":
    if name.rstrip(":").endswith(".py"):
        raise XrefError(f"name a function in that file, as in {name.rstrip(':')}:reference")
    out_dtype = parse_out_dtype(out_dtype_text)
    shapes = [parse_shape(text) for text in shape_texts or ()]
    names = options.dtypes_in(dtype_texts)
    attrs = options.parse_attributes(settings)

    from xref.ops import catalogue
    from xref.records.case import Case
    from xref.spec import cases
    from xref.spec.signature import REQUIRED

    function = catalogue.function(name, attrs)
    op = function.op
    attrs = options.none_as_word(op, attrs)
    dtype = names[0] if len(names) == 1 else None
    if not shapes and not value_texts:
        example = cases.example(op, names[0] if names else None)
        given = set(map(function.own_name, attrs)) | function.departure.settled
        given |= {"dtype"} if out_dtype else set()
        kept = {name: value for name, value in example.attrs.items() if name not in given}
        if attrs and not op.signature.tensors:  # the attributes are the whole case
            needed = {a.name for a in op.signature.attributes.values() if a.default is REQUIRED}
            needed |= {"dtype"} if names else set()
            kept = {name: value for name, value in kept.items() if name in needed}
        case = replace(example, attrs={**kept, **attrs}, seed=seed)
    else:
        tensors = _tensors(op, shapes, value_texts or (), attrs)
        case = Case(op.name, _arguments(op, tensors), attrs, seed)
    count = len(list(case.tensors()))
    # One dtype is the data's, and so leaves indices alone unless they are the only input.
    if len(names) > 1 or (count == 1 and dtype in dtypes.INTEGERS):
        if len(names) != count:
            raise XrefError(f"{len(names)} dtypes for {count} inputs: give one, or one for each")
        remaining = iter(names)
        case = cases.each_input(op, case, lambda _, tensor: replace(tensor, dtype=next(remaining)))
    return function.completed(replace(case, out_dtype=out_dtype), dtype)


def _tensors(
    op: "Operator", shapes: list[tuple[int, ...]], value_texts: Sequence[str], attrs: dict[str, Any]
) -> list["Input"]:
    required = [tensor for tensor in op.signature.tensors if not tensor.optional]
    count = max(len(required), len(shapes), len(value_texts))
    if not shapes:
        shapes = _shapes_of(value_texts)
        shapes += shapes[-1:] * (count - len(shapes))
    elif op.is_backward and len(shapes) in (1, count - 1) and not value_texts:
        shapes = _with_gradient_shape(
            op, shapes * (count - 1) if len(shapes) == 1 else shapes, attrs
        )
    elif len(shapes) == 1:
        shapes = shapes * count
    return typed_tensors(shapes, value_texts)


def typed_tensors(shapes: Sequence[tuple[int, ...]], value_texts: Sequence[str]) -> list["Input"]:
    from xref.records.case import Input
    from xref.records.literals import parse_scalar

    def tensor(shape: tuple[int, ...], text: str | None) -> Input:
        if text is None:
            return Input(shape)
        if ".." not in text:
            return Input(shape, values=tuple(map(parse_scalar, _items(text))))
        low, high = map(parse_scalar, text.split("..", 1))
        if isinstance(low, complex) or isinstance(high, complex):
            raise XrefError(f"the range {text:.40} must be of real numbers")
        return Input(shape, range=(low, high))

    shapes = shapes or _shapes_of(value_texts)
    if (count := len(value_texts)) > len(shapes):
        raise XrefError(f"--values is given {count} times, but --shape only {len(shapes)}")
    return [tensor(*pair) for pair in zip_longest(shapes, value_texts)]


def _shapes_of(value_texts: Sequence[str]) -> list[tuple[int, ...]]:
    if any(".." in text for text in value_texts):
        raise XrefError("a range in --values needs a --shape")
    return [(len(_items(text)),) for text in value_texts]


def _items(text: str) -> list[str]:
    bare = text.strip().strip("[]()").strip().replace("\uff0c", ",").removesuffix(",")
    return bare.split(",") if bare else []


def _with_gradient_shape(
    op: "Operator", shapes: list[tuple[int, ...]], attrs: dict[str, Any]
) -> list[tuple[int, ...]]:
    """Puts the upstream gradient's shape, which follows from the others, before them."""
    from xref.spec import Sample
    from xref.spec.derive import output_shape

    assert op.derivation
    try:
        return [output_shape(op.derivation.base, Sample(*shapes, **attrs)), *shapes]
    except Invalid:
        return [shapes[0], *shapes]  # the comparison will say what is invalid


def _arguments(op: "Operator", tensors: list["Input"]) -> tuple[Any, ...]:
    """Deals the tensors out: one to each plain input, and the rest evenly among the lists."""
    parameters = op.signature.tensors
    lists = sum(parameter.is_list for parameter in parameters)
    if not lists:
        return tuple(tensors)
    length, left_over = divmod(len(tensors) - (len(parameters) - lists), lists)
    if left_over:
        raise XrefError(f"{op.name} takes {lists} tensor lists: give as many shapes for each")
    rest = iter(tensors)
    return tuple(
        tuple(next(rest) for _ in range(length)) if parameter.is_list else next(rest)
        for parameter in parameters
    )
