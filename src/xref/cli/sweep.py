"""`xref sweep`, and the commands on its databases: `report`, `merge` and `accept`."""

import math
import secrets
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from xref.base import config, dtypes
from xref.cli import options
from xref.cli.case_files import SWEEP_ELEMENTS, sweep_plan
from xref.cli.options import flag, takes
from xref.cli.output import complain, print_json
from xref.cli.report_files import Force, Html, Junit, reporting
from xref.errors import XrefError

if TYPE_CHECKING:
    from xref.commands.sweep.baseline import Baseline as Accepted
    from xref.commands.sweep.history import Night
    from xref.commands.sweep.summary import Summary

_Reports = tuple[Path | None, Path | None, Path | None]  # HTML, JUnit and Markdown
_MOST_SNIPPETS = 30  # unless --ops asks for more, since each is run
_DATABASE = Path("xref-sweep.db")
Database = Annotated[Path, takes("FILE", "The database to add this run to.")]
Stored = Annotated[Path, typer.Argument(help="A sweep's database. Its latest run is used.")]
Baseline = Annotated[Path | None, takes("FILE", "An earlier database, or accepted findings.")]
Markdown = Annotated[Path | None, takes("FILE", "Write a job summary.")]


def sweep(
    ops: Annotated[str | None, takes("A,B", "Operators or families.")] = None,
    dtype_names: Annotated[str | None, typer.Option("--dtypes", metavar="A,B")] = None,
    cases: Annotated[
        list[Path] | None, takes("FILE", "Run the cases of a file or a folder instead. Repeatable.")
    ] = None,
    max_elements: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Scale --cases down. Default: {SWEEP_ELEMENTS}."),
    ] = None,
    refs: options.Refs = None,
    db: Database = _DATABASE,
    baseline: Baseline = None,
    budget: Annotated[str | None, takes("30m", "Cover breadth first, and stop in time.")] = None,
    every_shape: Annotated[bool, flag("--every-shape", "Try every shape in every dtype.")] = False,
    explore: Annotated[bool, flag("--explore", "Add freshly seeded cases.")] = False,
    seed: Annotated[int | None, typer.Option(min=0, help="For --explore; else random.")] = None,
    repeat: Annotated[int, typer.Option(min=1, help="Run each case so often, for its bits.")] = 1,
    threads: Annotated[str | None, takes("1,2", "Compare the bits across thread counts.")] = None,
    shard: Annotated[str | None, takes("I/N", "Run one part of N.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Sets of workers. Default: 2, or 1 if cores are few.")
    ] = None,
    scheduler: Annotated[str | None, takes("ADDRESS", "Run on a Dask cluster.")] = None,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    force: Force = False,
    timeout: options.Timeout = 20.0,
    max_memory: options.MaxMemory = None,
    as_json: options.Json = False,
    strict: options.Strict = False,
) -> None:
    """Run the generated cases on every reference, and report findings and holes by cause.

    \b
    xref sweep --baseline accepted.json --html report.html --budget 1h
    xref sweep --ops reduction,tanh --dtypes float16,bf16 --refs numpy,torch
    xref sweep --cases api_config/ --max-elements 10000
    """
    with reporting("sweep", junit, (html, markdown), force):
        seconds = math.inf if budget is None else options.parse_duration(budget)
        part, counts = options.parse_shard(shard), options.parse_thread_counts(threads)
        chosen_dtypes = {dtypes.canonical(name) for name in options.listed(dtype_names)}
        if seed is not None and not explore:
            raise XrefError("--seed is for --explore: the plan itself is always the same")
        limits = options.limits_with(timeout, max_memory)
        from xref.adapter import usable_cpus
        from xref.commands.sweep import driver, executors, history, store
        from xref.commands.sweep.jobs import close_runner
        from xref.commands.sweep.plan import SweepSettings
        from xref.commands.sweep.runner import Setup

        settings = SweepSettings(
            references=tuple(reference.name for reference in options.references_in(refs)),
            ops=_operators(options.listed(ops)),
            dtypes=tuple(sorted(chosen_dtypes)) or None,
            every_shape=every_shape,
            explore_seed=(secrets.randbelow(2**31) if seed is None else seed) if explore else None,
            repeat=repeat,
            threads=counts,
            shard=part,
            references_were_named=refs is not None,
        )
        known = _known(baseline)
        if scheduler:
            running = executors.dask_runners(scheduler, close_runner)
        else:
            few_ops = settings.ops and len(settings.ops) < 10  # not worth a second start of each
            running = executors.local_runners(jobs or (1 if few_ops else min(2, usable_cpus())))
        with (
            sweep_plan(cases or (), settings, max_elements) as (plan, settings),
            store.opened(db, writing=True) as opened,
            running as runners,
        ):
            summary = driver.sweep(
                opened,
                Setup(settings, limits, config.active()),
                runners,
                plan=plan,
                budget=seconds,
                fresh_seed=seed is None,
                tell=complain,
            )
            nights = history.history_of(opened, summary, writing=True)
        for reason, count in summary.cases_left_out.most_common():
            complain(f"left out {count:,} of the cases: {reason}")
    _conclude(summary, nights, known, (html, junit, markdown), force, as_json, strict)


def report(
    database: Stored = _DATABASE,
    baseline: Baseline = None,
    finding: Annotated[str | None, takes("ID", "Print this finding's bug report.")] = None,
    script: Annotated[Path | None, takes("FILE", "With --finding, write its script.")] = None,
    advice: Annotated[bool, flag("--advice", "Print code that was right on every case.")] = False,
    ops: Annotated[str | None, takes("A,B", "The operators to give --advice on.")] = None,
    dtype_names: Annotated[
        str | None, typer.Option("--dtypes", metavar="A,B", help="The dtypes to give --advice on.")
    ] = None,
    refs: Annotated[str | None, takes("A,B", "The references that --advice may run.")] = None,
    whole: Annotated[bool, flag("--all", "List every entry, with those folded away.")] = False,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    force: Force = False,
    as_json: options.Json = False,
    strict: options.Strict = False,
) -> None:
    """Report on a stored sweep.

    \b
    xref report xref-sweep.db --baseline yesterday.db --html report.html
    xref report xref-sweep.db --finding tf/unsupported/broadcast_rank > bug.md
    xref report xref-sweep.db --advice --ops mean --dtypes bf16
    """
    from xref.commands.sweep import history, store
    from xref.commands.sweep.summary import read_summary

    if script and finding is None:
        raise XrefError("--script goes with --finding")
    if advice and finding is not None:
        raise XrefError("give --advice or --finding, not both")
    if advice:
        _advise(read_summary(database), ops, dtype_names, refs, as_json)
    elif finding is not None:
        _describe(read_summary(database), finding, script, force)
    else:
        with reporting("sweep", junit, (html, markdown), force):
            summary, known = read_summary(database), _known(baseline)
            with store.opened(database) as opened:
                nights = history.history_of(opened, summary)
        _conclude(summary, nights, known, (html, junit, markdown), force, as_json, strict, whole)


def _describe(summary: "Summary", name: str, script: Path | None, force: bool) -> None:
    from xref.errors import unknown
    from xref.files.output import write_text
    from xref.report.finding import bug_report

    if name not in summary.everything:
        raise unknown("finding", name, summary.everything)
    finding = summary.everything[name]
    if script:
        if not (finding.reproduction and finding.reproduction.script):
            raise XrefError(f"{name} has no script; its case is in the --json report")
        write_text(script, finding.reproduction.script, replacing=force)
    print(bug_report(summary, finding), end="")


def _advise(
    summary: "Summary", ops: str | None, dtype_names: str | None, refs: str | None, as_json: bool
) -> None:
    from xref.commands.sweep.advice import advice_on
    from xref.report.advice import advice_text, show_suggestions
    from xref.report.screen import Screen

    if summary.run.settings.cases:
        raise XrefError("--advice runs its snippets on the generated cases; sweep without --cases")
    names = _operators(options.listed(ops))
    types = [dtypes.canonical(name) for name in options.listed(dtype_names)]
    cells = [c for c in sorted(summary.coverage) if c[0] in (names or c) and c[1] in (types or c)]
    if not cells:
        raise XrefError("the sweep has no valid case of these operators in these dtypes")
    if len(cells) > _MOST_SNIPPETS and not (ops or as_json):
        show_suggestions(Screen(), summary, cells)
        return
    # A database may come from anywhere, so no program is started because its references name it.
    known = ",".join(name for name in sorted(summary.references) if "@" not in name)
    if not (refs or known):
        raise XrefError("name the references to run with --refs")
    references = {reference.name: reference for reference in options.references_in(refs or known)}
    if not references.keys() & summary.references:
        raise XrefError(f"the sweep ran only {', '.join(sorted(summary.references))}")
    with options.engine_with(options.TIMEOUT, None) as engine:
        for number, cell in enumerate(cells):
            found = advice_on(engine, summary, cell, references)
            if as_json:
                print_json({"schema": 1, **asdict(found)})
            else:
                print("\n\n" * bool(number) + advice_text(found), end="", flush=True)


def merge(
    shards: Annotated[list[Path], typer.Argument(help="The databases of a sweep's shards.")],
    db: Database = _DATABASE,
    baseline: Baseline = None,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    force: Force = False,
    as_json: options.Json = False,
    strict: options.Strict = False,
) -> None:
    """Join the shards of a sweep into one run, and report on it.

    \b
    xref merge shard-*.db --db all.db --baseline accepted.json
    """
    from xref.commands.sweep import history, store
    from xref.commands.sweep.shards import merge_shards, shards_in

    with reporting("sweep", junit, (html, markdown), force):
        if db.resolve() in {shard.resolve() for shard in shards}:
            raise XrefError(f"--db {db} is one of the shards")
        known, summaries = _known(baseline), shards_in(shards)
        with store.opened(db, writing=True) as opened:
            summary = merge_shards(summaries, opened)
            nights = history.history_of(opened, summary, writing=True)
    _conclude(summary, nights, known, (html, junit, markdown), force, as_json, strict)


def accept(
    database: Annotated[
        Path, typer.Argument(help="A sweep's database, or what `xref audit --json` printed.")
    ],
    out: Annotated[Path, takes("FILE", "The accepted findings to update.")],
    reason: Annotated[str, typer.Option(help="Why the new ones are accepted.")] = "not reviewed",
) -> None:
    """Accept the findings of a sweep or an audit, so that later ones fail only on what is new.

    \b
    xref accept xref-sweep.db --out accepted.json --reason "known upstream"
    xref accept audit.jsonl --out baseline.json
    """
    from xref.commands.audit.gate.baseline import AuditBaseline, records_in
    from xref.commands.sweep import baseline
    from xref.commands.sweep.outcome import problems_of
    from xref.commands.sweep.store import is_database
    from xref.commands.sweep.summary import read_summary

    problems = []
    if database.is_file() and is_database(database):  # a pipe can be read only once
        summary = read_summary(database)
        if not summary.run.finished:
            raise XrefError(f"{database}: its latest sweep has not finished")
        changes, problems = baseline.accept(summary, out, reason), list(problems_of(summary))
    else:
        records = list(records_in(database))
        changes = AuditBaseline(out, may_be_new=True).accept(records, reason)
    counts = (
        f"{len(changes.new)} added, {len(changes.changed)} changed, {len(changes.fixed)} dropped"
    )
    print(f"{out}: {counts}")
    for problem in problems:
        complain(f"this sweep still fails. {problem}")


def _conclude(
    summary: "Summary",
    nights: "list[Night]",
    known: "Accepted | None",
    files: _Reports,
    force: bool,
    as_json: bool,
    strict: bool,
    whole: bool = False,
) -> NoReturn:
    from xref.commands.accepted import Changes
    from xref.commands.sweep.entries import entries_of
    from xref.commands.sweep.outcome import outcome_of
    from xref.files.output import write_text
    from xref.report import sweep as views
    from xref.report.screen import Screen
    from xref.report.sweep_page import sweep_page

    outcome = outcome_of(summary, known, strict, nights)
    for path, view in zip(files, (sweep_page, views.junit, views.markdown), strict=True):
        if path:
            write_text(path, view(summary, outcome), replacing=force or views.MARK)
    if as_json:
        verdict = {"passed": outcome.passed, "problems": outcome.problems}
        entries = [entry.to_json() for entry in entries_of(summary.findings)]
        changes = vars(outcome.changes or Changes())
        print_json({**summary.to_json(), "entries": entries, **changes, **verdict})
    else:
        views.show_sweep(Screen(), summary, outcome, whole)
    raise typer.Exit(int(not outcome.passed))


def _known(baseline: Path | None) -> "Accepted | None":
    from xref.commands.sweep.baseline import read_baseline

    return read_baseline(baseline) if baseline else None


def _operators(names: list[str]) -> tuple[str, ...] | None:
    """A name that is both an operator's and a family's means the operator."""
    from xref.ops import catalogue

    chosen = set()
    for name in names:
        options.check_is_no_function(name, "a sweep")
        family = [
            op.name for op in catalogue.operators().values() if catalogue.family_of(op) == name
        ]
        is_family = family and name not in catalogue.operators()
        chosen |= set(family if is_family else [catalogue.find(name).name])
    return tuple(sorted(chosen)) or None
