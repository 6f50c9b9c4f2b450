"""Which of the catalogue's operators a golden computes, and how it is to be called."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from xref.commands.audit.dialects import Dialect, KernelDialect, PlainDialect
from xref.commands.audit.discovery import Golden, Level
from xref.commands.audit.runner import Parameter
from xref.commands.audit.source import Source
from xref.errors import XrefError
from xref.ops import catalogue
from xref.spec import Operator
from xref.ttk import Kernel, Unmapped, kernels_for, lookup
from xref.ttk.context import context_keywords
from xref.ttk.table import apis, is_listed


@dataclass(frozen=True)
class Meaning:
    dialects: Sequence[Dialect]  # one CANN operator may cover several of the catalogue's
    by_name_alone: bool = False  # no entry of the table vouches for it
    is_confirmed: bool = True  # its entry was checked against the operator's own definition


def named_operators(golden: Golden) -> list[str]:
    """The operators that a golden's name stands for, as far as can be told without loading it."""
    if golden.op:
        return [golden.op]
    with suppress(Unmapped):
        return [kernel.op for kernel in lookup(golden.name)]
    with suppress(XrefError):
        return [catalogue.function(golden.name).op.name]
    return []


def meaning_of(golden: Golden, source: Source, parameters: Sequence[Parameter] | None) -> Meaning:
    """Raises `Unmapped`, with the reason, rather than guess."""
    if golden.level is Level.PLAIN:
        assert golden.op
        as_torch = any(parameter.wants_torch for parameter in parameters or ())
        wants_context = not source.words.isdisjoint(context_keywords("", (), ()))
        op = catalogue.find(golden.op)
        return Meaning(
            [_fitting(PlainDialect(op, parameters, as_torch, wants_context=wants_context))]
        )
    if golden.level is not Level.KERNEL:
        return Meaning([_of_an_api(golden, parameters)], by_name_alone=not golden.op)
    try:
        return _from_table(kernels_for(golden.op) if golden.op else lookup(golden.name), parameters)
    except Unmapped as error:
        if not (names := named_operators(golden)) or (is_listed(golden.name) and not golden.op):
            raise
        dialect = PlainDialect(
            catalogue.find(names[0]), parameters, for_ttk=True, wants_context=True
        )
        if not golden.op and (dialect.strangers or dialect.misfit()):
            raise Unmapped(f"{error}, and its parameters are not those of {names[0]}") from None
        return Meaning([_fitting(dialect)], by_name_alone=not golden.op)


def _from_table(kernels: Sequence[Kernel], parameters: Sequence[Parameter] | None) -> Meaning:
    if not kernels:
        raise Unmapped("no operator of CANN's is known to be this one")
    kernels = [kernel for kernel in kernels if kernel.name == kernels[0].name]
    positional = [parameter for parameter in parameters or () if parameter.is_positional]
    if doubt := kernels[0].doubt_about([parameter.name for parameter in positional]):
        raise Unmapped(doubt)
    takes_more = parameters is None or any(p.kind == "var_positional" for p in parameters)
    inputs = [p.name for p in positional if p.name not in kernels[0].defaults]
    needed = [slot for slot in kernels[0].slots if not (slot.constant or slot.optional)]
    if not takes_more and len(positional) < len(needed):
        raise Unmapped(f"it takes ({', '.join(inputs)}), where xref expects ({kernels[0].inputs})")
    return Meaning(list(map(KernelDialect, kernels)), is_confirmed=kernels[0].confirmed)


def _of_an_api(golden: Golden, parameters: Sequence[Parameter] | None) -> Dialect:
    """An aclnn or e2e golden gets torch tensors. Only the simplest signatures leave no doubt."""
    names = named_operators(golden)
    op: Operator | None = catalogue.find(names[0]) if names else None
    if op is None:
        raise Unmapped(f"the function {golden.name} is outside xref's catalogue")
    if not golden.op and apis.is_api(golden.name):
        op = apis.operator_for(golden.name)
    dialect = PlainDialect(op, parameters, as_torch=True, for_ttk=True)
    dialect = replace(dialect, takes_output=golden.level is Level.ACLNN)
    is_simple = op.elementwise and not op.is_backward and not op.signature.attributes
    if not golden.op and (not is_simple or dialect.strangers or apis.is_in_place(golden.name)):
        raise Unmapped(f"how the arguments of {golden.name} map onto {op.name} is not known")
    return _fitting(dialect)


def _fitting(dialect: PlainDialect) -> PlainDialect:
    if misfit := dialect.misfit():
        raise Unmapped(misfit)
    return dialect
