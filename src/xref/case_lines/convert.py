"""From a line to its case."""

from collections.abc import Iterator
from typing import Any

from xref.case_lines.syntax import Call, dtype_named, parse_call
from xref.case_lines.table import rule_for
from xref.case_lines.table.common import Mapped
from xref.case_lines.tensor import Tensor
from xref.errors import Unmapped, XrefError
from xref.ops import catalogue
from xref.records.case import Argument, Case
from xref.spec import cases

_TAKES_MORE = 0x04  # the flag of a code object that has *args
# What a rule raises for arguments that are not of the sorts, ranks or numbers that Paddle takes.
_MISFITS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def case_of_line(line: str, name: str | None = None) -> tuple[Case, tuple[str, ...]]:
    """With notes on what xref had to choose. Raises `Unmapped` if no operator does what it says."""
    call = parse_call(line)
    case = case_of(call, mapped(call), name)
    chosen = [str(tensor.chosen) for tensor in call.tensors if tensor.chosen is not None]
    note = f"its tensors that stand for attributes are taken to hold {', '.join(chosen)}"
    return case, (note,) if chosen else ()


def mapped(call: Call) -> Mapped:
    if (rule := rule_for(call.api)) is None:
        raise Unmapped(f"the function {call.api} is outside xref's catalogue")
    arguments, code = call.arguments, rule.__code__
    has_name = len(arguments) == code.co_argcount + 1 and not code.co_flags & _TAKES_MORE
    if has_name and isinstance(arguments[-1], str | None):
        arguments = arguments[:-1]
    keywords = {key: value for key, value in call.keywords.items() if key != "name"}
    known = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if "dtype" in known:
        arguments = [_read(x, n == known.index("dtype")) for n, x in enumerate(arguments)]
        keywords = {key: _read(x, key == "dtype") for key, x in keywords.items()}
    try:
        found = rule(*arguments, **keywords)
    except Unmapped as error:
        raise Unmapped(f"xref cannot read {call.api} {error}") from None
    except _MISFITS:
        how = next(
            (f"with {key:.40}" for key in keywords if key not in known), "with these arguments"
        )
        raise Unmapped(f"xref cannot read {call.api} {how}") from None
    taken = {tensor.place for tensor in tensors_in(found.operands)}
    for tensor in call.tensors:
        if not (tensor.place in taken or tensor.is_unused or tensor.chosen is not None):
            raise Unmapped(f"xref cannot read {call.api} with a tensor for an attribute")
    return found


def _read(argument: Any, is_dtype: bool) -> Any:
    return dtype_named(argument) if is_dtype and isinstance(argument, str) else argument


def case_of(call: Call, found: Mapped, name: str | None = None) -> Case:
    def argument(operand: Any) -> Argument:
        if isinstance(operand, Tensor):
            return operand.to_input()
        if isinstance(operand, list) and all(isinstance(each, Tensor) for each in operand):
            return tuple(each.to_input() for each in operand)
        if operand is not None:
            raise XrefError("a tensor is expected")
        return None

    op = catalogue.operators()[found.op]
    try:
        inputs = tuple(map(argument, found.operands))
        cases.check_inputs(op, inputs)
        return Case(op.name, inputs, op.signature.read_attributes(found.attrs), name=name)
    except XrefError as error:
        raise Unmapped(f"xref cannot read {call.api}: {error}") from None


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)
