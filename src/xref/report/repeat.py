"""The command that runs a case again."""

import json
import shlex
from dataclasses import replace
from typing import Any

from xref.base import config
from xref.ops import catalogue
from xref.records.case import Case, Input
from xref.records.literals import spell
from xref.records.out_dtype import spell_out_dtype
from xref.report.screen import option

_MOST_VALUES_TYPED = 16


def attribute_text(value: Any) -> str:
    spelled = spell(value)
    return spelled if isinstance(spelled, str) else json.dumps(spelled, separators=(",", ":"))


def _spelled(tensor: Input) -> Input:
    """A fill has no flag, but a few equal values can be typed."""
    if tensor.fill is None or tensor.size > _MOST_VALUES_TYPED:
        return tensor
    return replace(tensor, fill=None, values=(tensor.fill,) * tensor.size)


def _dtypes(case: Case) -> list[str]:
    """One serves all the data, but indices and masks have to be given theirs."""
    each, op = [tensor.dtype for tensor in case.tensors()], catalogue.operators().get(case.op)
    is_all_data = op and all(tensor.role.is_data for tensor in op.signature.tensors[: len(each)])
    return each[:1] if is_all_data and len(set(each)) == 1 else each


def configuration_flags() -> list[str]:
    return [option(*flag) for flag in config.active().flags]


def repeat_command(case: Case) -> list[str]:
    """The words of a shell line, each already quoted."""
    return _command(case) + configuration_flags()


def _command(case: Case) -> list[str]:
    tensors = [_spelled(argument) for argument in case.inputs if isinstance(argument, Input)]
    literal = [tensor for tensor in tensors if tensor.values is not None]
    typed = (
        case.graph is None
        and len(tensors) == len(case.inputs)
        and all(t.is_seeded or t.values for t in tensors)
        and not any(t.permute or t.flip for t in tensors)
        and tensors[: len(literal)] == literal
        and sum(tensor.size for tensor in literal) <= _MOST_VALUES_TYPED
    )
    if not typed:
        written = {name: value for name, value in case.to_json().items() if value}
        written.pop("name", None)
        text = json.dumps(written, separators=(",", ":"))
        # Some shells' echo eats backslashes.
        return ["printf %s", shlex.quote(text), "| xref run -"]
    words = ["xref compare", case.op]
    words += [option("--shape", ",".join(map(str, tensor.shape))) for tensor in tensors]
    words += [option("--dtype", dtype) for dtype in _dtypes(case)]
    words += [option("--values", ",".join(map(str, spell(t.values)))) for t in literal]
    words += [option("--attr", f"{name}={attribute_text(v)}") for name, v in case.attrs.items()]
    words += [option("--out-dtype", spell_out_dtype(case.out_dtype))] if case.out_dtype else []
    return words + ([option("--seed", case.seed)] if case.seed else [])
