"""Which of the catalogue's operators a golden computes, and how it is to be called."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from xref.engine.golden.calling import CallingConvention, Parameters, PlainConvention
from xref.engine.golden.script import PLAIN, Golden
from xref.engine.golden.source import Source
from xref.errors import Unmapped, XrefError
from xref.ops import catalogue
from xref.ttk import Kernel, kernels_for, lookup
from xref.ttk.audit.apis import Api, key_of
from xref.ttk.audit.conventions import (
    CONTEXT_NAMES,
    ApiConvention,
    ContextConvention,
    KernelConvention,
    RegisteredConvention,
)
from xref.ttk.audit.definitions import Definition
from xref.ttk.audit.registration import Level
from xref.ttk.audit.support import Support
from xref.ttk.table import is_listed


@dataclass(frozen=True)
class Interpretation:
    conventions: Sequence[
        CallingConvention
    ]  # one CANN operator may cover several of the catalogue's
    by_name_alone: bool = False  # no entry of the table vouches for it
    is_confirmed: bool = True  # its entry was checked against the operator's own definition

    @property
    def kernels(self) -> list[Kernel]:
        return [each.kernel for each in self.conventions if isinstance(each, KernelConvention)]


def named_operators(golden: Golden) -> list[str]:
    """The operators that a golden's name stands for, as far as can be told without loading it."""
    if golden.op:
        return [golden.op]
    with suppress(Unmapped):
        return [kernel.op for kernel in lookup(golden.name)]
    with suppress(XrefError):
        return [catalogue.function(golden.name).op.name]
    return []


def interpret(
    golden: Golden, source: Source, parameters: Parameters, support: Support
) -> Interpretation:
    """Raises `Unmapped`, with the reason, rather than guess."""
    if golden.level == PLAIN:
        assert golden.op
        as_torch = any(parameter.wants_torch for parameter in parameters or ())
        op = catalogue.find(golden.op)
        plain = PlainConvention(op, parameters, as_torch=as_torch)
        if source.words & CONTEXT_NAMES:
            plain = ContextConvention(
                op, parameters, as_torch=as_torch, context_names=CONTEXT_NAMES
            )
        return Interpretation([_fitting(plain)])
    if golden.level != Level.KERNEL:
        return _of_an_api(golden, Api(golden.name, support.header, parameters))
    try:
        kernels = kernels_for(golden.op) if golden.op else lookup(golden.name)
        return _from_table(kernels, parameters, support.definition)
    except Unmapped as error:
        if not (names := named_operators(golden)) or (is_listed(golden.name) and not golden.op):
            raise
        op = catalogue.find(names[0])
        convention = RegisteredConvention(op, parameters, context_names=CONTEXT_NAMES)
        if not golden.op and (convention.strangers or convention.misfit()):
            raise Unmapped(f"{error}, and its parameters are not those of {names[0]}") from None
        return Interpretation([_fitting(convention)], by_name_alone=not golden.op)


def _from_table(
    kernels: Sequence[Kernel], parameters: Parameters, definition: Definition | None
) -> Interpretation:
    if not kernels:
        raise Unmapped("no operator of CANN's is known to be this one")
    kernels = [kernel for kernel in kernels if kernel.name == kernels[0].name]
    positional = [parameter for parameter in parameters or () if parameter.is_positional]
    takes_more = parameters is None or any(p.kind == "var_positional" for p in parameters)
    names, least = [p.name for p in positional], sum(p.required for p in positional)
    defined = list(definition.inputs) if definition else []
    if takes_more:
        names += (defined or kernels[0].slot_names)[len(names) :]
    # The golden's own names for several inputs vouch for their order, as the definition's do.
    slots = [*map(key_of, kernels[0].slot_names)]
    is_named_alike = len(slots) > 1 and [key_of(p.name) for p in positional[: len(slots)]] == slots
    is_as_defined = is_named_alike or [*map(key_of, defined)] == slots
    if not is_as_defined and (doubt := kernels[0].doubt_about(names, least)):
        raise Unmapped(doubt)
    inputs = [p.name for p in positional if p.name not in kernels[0].defaults]
    needed = [slot for slot in kernels[0].slots if not (slot.constant or slot.optional)]
    if not takes_more and len(positional) < len(needed):
        raise Unmapped(f"it takes ({', '.join(inputs)}), where xref expects ({kernels[0].inputs})")
    conventions = [KernelConvention(kernel.operator, kernel) for kernel in kernels]
    return Interpretation(conventions, is_confirmed=kernels[0].confirmed or is_as_defined)


def _of_an_api(golden: Golden, api: Api) -> Interpretation:
    conventions = [ApiConvention(k.operator, k, api, as_torch=True) for k in api.entries(golden.op)]
    return Interpretation(conventions, is_confirmed=bool(golden.op))


def _fitting(convention: PlainConvention) -> PlainConvention:
    if misfit := convention.misfit():
        raise Unmapped(misfit)
    return convention
