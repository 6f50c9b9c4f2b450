"""Audits goldens one after another, or in several processes at once."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

from xref.commands.audit import replies
from xref.commands.audit.collection import GoldenFindings
from xref.commands.audit.coverage import AuditCoverage
from xref.commands.audit.excuses import Excuse
from xref.commands.audit.findings import Audit, Basis, advice_for, found
from xref.commands.audit.golden_audit import GoldenAudit
from xref.commands.audit.golden_run import AuditContext
from xref.commands.audit.recognition import Contradicted
from xref.commands.audit.rows import RowAudit
from xref.commands.audit.worker import Blocked, GoldenWorker, Servers
from xref.engine import Target
from xref.engine.golden.script import Golden
from xref.engine.golden.source import Source
from xref.errors import Unmapped, XrefError
from xref.ops import cann
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Status
from xref.runtime.messages import GoldenReply, Outcome
from xref.runtime.pool import Limits
from xref.runtime.worker.blame import describe
from xref.ttk.audit.interpretation import Interpretation, interpret, named_operators
from xref.ttk.audit.support import support_of

_TRUST = "pass --trust to run it all the same"
# A further process pays for its own imports, which so few goldens do not repay.
_GOLDENS_PER_PROCESS = 12


@dataclass(frozen=True)
class AuditSettings:
    dtypes: Sequence[str] | None = None
    cases: Sequence[Case] = ()  # the user's own, checked
    target: Target = field(default_factory=Target)
    limits: Limits = field(default_factory=Limits)
    trust: bool = False
    python: str | None = None  # that runs the goldens, if not xref's own


def audit_all(goldens: Sequence[Golden], settings: AuditSettings, jobs: int = 1) -> Iterator[Audit]:
    """The audits, in the goldens' order."""
    jobs = min(jobs, len(goldens) // _GOLDENS_PER_PROCESS)
    if jobs <= 1:
        with closing(Servers(settings.limits, settings.trust, settings.python)) as servers:
            yield from (_unattended(golden, settings, servers) for golden in goldens)
        return
    spawn = multiprocessing.get_context("spawn")
    lifeline, ours = spawn.Pipe(duplex=False)
    pool = ProcessPoolExecutor(jobs, spawn, _end_with, (lifeline,))
    try:
        yield from pool.map(_in_pool, goldens, [settings] * len(goldens))
    except BrokenProcessPool:
        raise XrefError("one of the audit's own processes died; is memory short?") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        ours.close()


def _end_with(lifeline: Connection) -> None:
    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the host
    threading.Thread(target=watch, daemon=True).start()


_servers_of_this_process = cache(Servers)


def _in_pool(golden: Golden, settings: AuditSettings) -> Audit:
    servers = _servers_of_this_process(settings.limits, settings.trust, settings.python)
    return _unattended(golden, settings, servers)


def _unattended(golden: Golden, settings: AuditSettings, servers: Servers) -> Audit:
    """A script can send back anything, and what trips xref up must not cost the other audits."""
    try:
        return audit_one(golden, settings, servers)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return _cut_short(_blank(golden), f"xref itself failed, at {where}. {describe(error)}")


def _blank(golden: Golden) -> Audit:
    return Audit(str(golden.file), golden.function.name or None, golden.level, golden.name)


def _cut_short(audit: Audit, reason: str) -> Audit:
    return replace(audit, reason=reason, was_cut_short=True)


def _unloadable(audit: Audit, message: str, line: int | None) -> Audit:
    advice = advice_for(Kind.LOAD_ERROR, None)
    finding = found(Status.CRASH, Kind.LOAD_ERROR, message, line=line, advice=advice)
    return replace(audit, findings=[finding])


def audit_one(golden: Golden, settings: AuditSettings, servers: Servers) -> Audit:
    audit = _blank(golden)
    if golden.obstacle:
        return replace(audit, reason=golden.obstacle)
    if (hazard := golden.hazard) and not settings.trust:
        where = "it" if hazard.file == golden.file else f"{hazard.file}, which it imports,"
        return _cut_short(audit, f"{where} {hazard.what} on line {hazard.line}; {_TRUST}")
    try:
        source = Source(golden.file)
    except SyntaxError as error:
        return _unloadable(audit, f"It is not Python. SyntaxError: {error.msg}", error.lineno)
    except (OSError, ValueError) as error:
        return _cut_short(audit, f"it cannot be read: {error}")
    if golden.rejection:
        return _unloadable(audit, golden.rejection, source.line_of("__spec__"))
    with GoldenWorker(servers, golden, source) as worker:
        context = AuditContext(golden, source, support_of(golden), worker, settings.target)
        try:
            return _audited(audit, context, settings)
        except Blocked as blocked:
            where = f" on line {blocked.line}" if blocked.line else ""
            return _cut_short(audit, f"it {blocked}{where}, and was stopped there; {_TRUST}")


def _audited(audit: Audit, context: AuditContext, settings: AuditSettings) -> Audit:
    collected = GoldenFindings(context)
    loaded = context.worker.load()
    if not loaded.returned:
        reason = _failed_to_load(loaded, collected)
        return replace(
            audit, findings=collected.reported(None), reason=reason, was_cut_short=bool(reason)
        )
    if loaded.changes:
        for finding in replies.changes(context.worker.load(trace=True)):
            collected.add(finding)
    coverage, parameters = AuditCoverage(), context.worker.parameters["golden"]
    audited, reason, doubt = GoldenAudit(context, collected, coverage), None, None
    meaning = Interpretation([], is_confirmed=False)
    try:
        meaning = interpret(context.golden, context.source, parameters, context.support)
        context.worker.input_names = meaning.kernels[0].slot_names if meaning.kernels else ()
        audited.run_cases(meaning, settings.dtypes, settings.cases)
        reason = audited.obstacle or "no case applies to it"
    except Contradicted as error:
        doubt = str(error)
    except Unmapped as error:
        reason = str(error)
    audited.run_again()
    rows = RowAudit(context, collected, coverage, () if doubt else meaning.kernels)
    # The samples of CANN's own operators are few, and lack the mixed dtypes of their rows.
    is_canns_own = any(kernel.op.startswith(cann.PREFIX) for kernel in meaning.kernels[:1])
    rows.run(
        settings.dtypes,
        is_thorough=is_canns_own or not audited.judged,
        may_trace=not audited.judged,
    )
    audited.run_in_graph_mode()
    is_exact = bool(
        audited.judged or "exact" in rows.sound or (rows.wrong and meaning.is_confirmed)
    )
    for finding in rows.wrong if is_exact else ():
        collected.add(finding)
    basis: Basis | None = "exact"
    if is_exact:
        audit, reason = replace(audit, op=meaning.conventions[0].op.name), None
    else:
        if rows.wrong:
            doubt = f"it is not {meaning.conventions[0].op.name} on any row, as xref reads them"
        doubt = doubt or rows.doubt
        basis = "traced" if "traced" in rows.sound and not doubt else "ran" if rows.sound else None
        reason = None if basis == "traced" else doubt or _both(reason, rows.obstacle)
    return replace(
        audit,
        cases=audited.cases + rows.cases,
        dtypes=audited.required or sorted(rows.sound.get(basis or "ran", ()) if not reason else ()),
        findings=collected.reported(audit.op),
        reason=audited.cut_short or reason,
        was_cut_short=bool(audited.cut_short),
        basis=basis,
        untested={} if reason else coverage.untested(context.support, parameters),
    )


def _both(first: str | None, second: str | None) -> str:
    return ", and ".join(reason.rstrip(".") for reason in (first, second) if reason)


def _failed_to_load(reply: GoldenReply, collected: GoldenFindings) -> str | None:
    """Records the failure. Returns why there is no verdict, unless the script is at fault."""
    if reply.outcome in (Outcome.NOT_INSTALLED, Outcome.TIMEOUT, Outcome.MEMORY):
        collected.add(replies.failure(reply, Excuse.SLOW_TO_LOAD))
        return f"it does not load here. {reply.message}"
    message = f"It fails on import. {reply.message}"
    if reply.outcome is Outcome.NOT_FOUND:
        message = f"It names the function {reply.message}, but does not define it."
    collected.add(found(Status.CRASH, Kind.LOAD_ERROR, message, line=reply.line))
    return None


def selected(goldens: Sequence[Golden], op: str) -> list[Golden]:
    """Those that `--op` means: the goldens of that operator, or else a script's only one."""
    matching = [golden for golden in goldens if op in named_operators(golden)]
    if matching or len(goldens) != 1:
        return matching
    return [replace(goldens[0], op=op)]
