"""Whether a golden is the operator that its name tells, by what it makes of everyday cases."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from xref.commands.audit.golden_run import AuditContext, GoldenRun, Observation
from xref.commands.audit.replies import told_by
from xref.commands.audit.requirements import DtypeRequirement, cases_for
from xref.engine.golden.calling import CallingConvention, PlainConvention
from xref.engine.golden.script import PLAIN
from xref.errors import Unmapped
from xref.records.case import Case
from xref.runtime.messages import Outcome, Reply
from xref.spec.cases import usual_dtype
from xref.spec.sample import Sort


class Contradicted(Unmapped):
    """The golden does not compute what its name tells, and either may be at fault."""


def confirm(context: AuditContext, conventions: Sequence[CallingConvention]) -> None:
    """Raises `Unmapped` if not one case comes out right: the table is then the likelier culprit."""
    first = None
    for seen in (seen for convention in conventions for seen in _tried(context, convention)):
        if told_by(seen.reply.message) or seen.is_right:
            return
        first = first or seen
    if first and first.reply.outcome is not Outcome.NOT_INSTALLED:
        doubt = f"it is not {conventions[0].op.name} on any ordinary case, as xref would call it"
        kind = Contradicted if first.reply.returned else Unmapped
        raise kind(f"{doubt}. {first.reply.message}".removesuffix(". "))


def agrees(context: AuditContext, convention: CallingConvention, most: int | None = None) -> bool:
    observed = list(islice(_tried(context, convention), most))
    return bool(observed) and all(seen.is_right for seen in observed)


def adapted(context: AuditContext, convention: PlainConvention) -> PlainConvention:
    """Finds by trying whether it takes torch tensors, and which options it has built in."""
    first = next(_tried(context, convention), None)
    if first and _may_want_the_other_kind(context, first.reply):
        other = replace(convention, as_torch=not convention.as_torch)
        if (second := next(_tried(context, other), None)) and second.reply.returned:
            convention, first = other, second
    if first and (first.is_right or not first.reply.returned):
        return convention
    others = (replace(convention, built_in=options) for options in _other_options(convention))
    return next((other for other in others if agrees(context, other, most=3)), convention)


def _everyday_cases(convention: CallingConvention) -> list[Case]:
    cases = cases_for(convention, DtypeRequirement(usual_dtype(convention.op)), with_invalid=False)
    return [made.case for made in cases if made.sort is Sort.ORDINARY]


def _tried(context: AuditContext, convention: CallingConvention) -> Iterator[Observation]:
    run = GoldenRun(context, convention, DtypeRequirement(usual_dtype(convention.op)))
    for case in _everyday_cases(convention):
        yield from run.observe(case)


def _may_want_the_other_kind(context: AuditContext, reply: Reply) -> bool:
    knows_torch = "torch" in {*context.source.libraries, context.golden.package}
    is_plain_refusal = reply.outcome is Outcome.RAISED and context.golden.level == PLAIN
    return is_plain_refusal and (knows_torch or reply.message.startswith("AttributeError"))


def _other_options(convention: PlainConvention) -> list[dict[str, object]]:
    """The settings that everyday cases have for the attributes that it does not take."""
    distinct = []
    for case in _everyday_cases(convention):
        options = {
            name: value for name, value in case.attrs.items() if name not in convention.names
        }
        if options and options not in distinct:
            distinct.append(options)
    return distinct
