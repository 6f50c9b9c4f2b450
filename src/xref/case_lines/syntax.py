"""A line as a call. It is parsed as Python, and nothing in it is ever evaluated."""

import ast
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from xref.base import dtypes
from xref.case_lines.tensor import Tensor
from xref.errors import XrefError

START = re.compile(r"paddle(?:\.\w+)+\(")
_CONSTANTS = {"Ellipsis": ..., "inf": math.inf, "nan": math.nan}
_WRAPPERS_OF_DTYPES = ("Dtype", "VarType", "type")
# Paddle reads a dtype's name as NumPy does, but has no uint16 of its own.
_OWN_DTYPES = {"float": "float64", "int": "int64", "complex": "complex128", "uint16": "bfloat16"}
_NOT_A_CALL = 'it is not one whole call, such as paddle.abs(Tensor([3],"float32"), )'


@dataclass(frozen=True)
class Call:
    api: str
    arguments: list[Any]
    keywords: dict[str, Any]
    tensors: list[Tensor]  # all that it names, in order


def parse_call(line: str) -> Call:
    start = START.match(line)
    if not start or "\\" in line:  # of an escape, Python's parser would print a warning
        raise XrefError(_NOT_A_CALL)
    try:
        # `list[]` is the one spelling that is not Python, and a plain list is parsed sooner.
        call = ast.parse("f(" + line[start.end() :].replace("list[", "["), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise XrefError(_NOT_A_CALL) from None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise XrefError(_NOT_A_CALL)
    tensors: list[Tensor] = []
    try:
        arguments = _values(call.args, tensors)
        keywords = {k.arg: _value(k.value, tensors) for k in call.keywords if k.arg}
    except XrefError:
        raise
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise XrefError("an argument is not a literal, a dtype or a Tensor") from None
    if len(keywords) < len(call.keywords):
        raise XrefError("a keyword is given twice, or has no name")
    return Call(start[0][:-1], arguments, keywords, tensors)


@lru_cache
def dtype_named(name: str) -> str:
    return _OWN_DTYPES.get(name) or dtypes.canonical(name)


def _values(nodes: list[ast.expr], tensors: list[Tensor]) -> list[Any]:
    return [node.value if type(node) is ast.Constant else _value(node, tensors) for node in nodes]


def _value(node: ast.expr, tensors: list[Tensor]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.List(items):
            return _values(items, tensors)
        case ast.Call(ast.Name(name), [inner], []) if name in _WRAPPERS_OF_DTYPES:
            return dtype_named(_last_name(inner))
        case ast.Call(ast.Name(name), items, []):
            return _built(name, _values(items, tensors), tensors)
        case ast.Tuple(items):
            return tuple(_values(items, tensors))
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, tensors)
        case ast.Name(name) | ast.Attribute(ast.Name("math"), name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.Call(ast.Attribute(ast.Name("numpy"), name), [item], []):
            return _of_numpy(name, _value(item, tensors))
    raise TypeError


def _last_name(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return name
    raise TypeError


def _of_numpy(name: str, number: Any) -> bool | int | float:
    for kind in (bool, int, float):
        if name.removeprefix("u").startswith(kind.__name__):
            return kind(number)
    raise TypeError


def _built(name: str, items: list[Any], tensors: list[Tensor]) -> Any:
    match name, items:
        case "Tensor", [list(shape), str(dtype)] if set(map(type, shape)) <= {int}:
            tensors.append(Tensor(tuple(shape), dtype_named(dtype), len(tensors)))
            return tensors[-1]
        case "tuple", _:
            return tuple(items)
        case "slice", _:
            return slice(*items)
        case "complex", _:
            return complex(*items)
    raise TypeError
