"""Whether a golden is the operator that its name tells, by what it makes of everyday cases."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from xref.commands.audit.advice import told_by
from xref.commands.audit.dialects import Dialect, PlainDialect
from xref.commands.audit.discovery import Level
from xref.commands.audit.duties import Duty, cases_for
from xref.commands.audit.runner import Reply
from xref.commands.audit.trial import Bench, Observed, Trial
from xref.records.case import Case
from xref.spec import Operator
from xref.spec.cases import usual_dtype
from xref.spec.sample import Sort
from xref.ttk import Unmapped


def confirm(bench: Bench, dialects: Sequence[Dialect]) -> None:
    """Raises `Unmapped` if not one case comes out right: the table is then the likelier culprit."""
    first = None
    for seen in (seen for dialect in dialects for seen in _tried(bench, dialect)):
        if told_by(seen.reply.message) or seen.is_right:
            return
        first = first or seen
    if first and first.reply.ending != "environment":
        doubt = f"it is not {dialects[0].op.name} on any ordinary case, as xref would call it"
        raise Unmapped(f"{doubt}. {first.reply.message}".removesuffix(". "))


def agrees(bench: Bench, dialect: Dialect, most: int | None = None) -> bool:
    observed = list(islice(_tried(bench, dialect), most))
    return bool(observed) and all(seen.is_right for seen in observed)


def adapted(bench: Bench, dialect: PlainDialect) -> PlainDialect:
    """Finds by trial whether it takes torch tensors, and which options it has built in."""
    first = next(_tried(bench, dialect), None)
    if first and _may_want_the_other_kind(bench, first.reply):
        other = replace(dialect, as_torch=not dialect.as_torch)
        if (second := next(_tried(bench, other), None)) and second.reply.returned:
            dialect, first = other, second
    if first and (first.is_right or not first.reply.returned):
        return dialect
    others = (replace(dialect, built_in=options) for options in _other_options(dialect))
    return next((other for other in others if agrees(bench, other, most=3)), dialect)


def _everyday_cases(op: Operator) -> list[Case]:
    cases = cases_for(op, Duty(usual_dtype(op)), with_invalid=False)
    return [made.case for made in cases if made.sort is Sort.ORDINARY]


def _tried(bench: Bench, dialect: Dialect) -> Iterator[Observed]:
    trial = Trial(bench, dialect, Duty(usual_dtype(dialect.op)))
    for case in _everyday_cases(dialect.op):
        yield from trial.run(case)


def _may_want_the_other_kind(bench: Bench, reply: Reply) -> bool:
    knows_torch = "torch" in {*bench.source.libraries, bench.golden.package}
    is_plain_refusal = reply.ending == "raised" and bench.golden.level is Level.PLAIN
    return is_plain_refusal and (knows_torch or reply.message.startswith("AttributeError"))


def _other_options(dialect: PlainDialect) -> list[dict[str, object]]:
    """The settings that everyday cases have for the attributes that it does not take."""
    distinct = []
    for case in _everyday_cases(dialect.op):
        options = {name: value for name, value in case.attrs.items() if name not in dialect.names}
        if options and options not in distinct:
            distinct.append(options)
    return distinct
