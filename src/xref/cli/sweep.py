"""`xref sweep`, and the commands on its databases: `report`, `merge` and `accept`."""

import math
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from xref.base import config, dtypes
from xref.cli import options
from xref.cli.options import flag, takes
from xref.cli.output import complain, print_json
from xref.cli.report_files import Force, Html, Junit, reporting
from xref.errors import XrefError

if TYPE_CHECKING:
    from xref.commands.sweep.baseline import Baseline as Accepted
    from xref.commands.sweep.summary import Summary

_Reports = tuple[Path | None, Path | None, Path | None]  # HTML, JUnit and Markdown
_DATABASE = Path("xref-sweep.db")
Database = Annotated[Path, takes("FILE", "The database to add this run to.")]
Stored = Annotated[Path, typer.Argument(help="A sweep's database. Its latest run is used.")]
Baseline = Annotated[Path | None, takes("FILE", "An earlier database, or accepted findings.")]
Markdown = Annotated[Path | None, takes("FILE", "Write a job summary.")]


def sweep(
    ops: Annotated[str | None, takes("A,B", "Operators or families.")] = None,
    dtype_names: Annotated[str | None, typer.Option("--dtypes", metavar="A,B")] = None,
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
    """
    with reporting("sweep", junit, (html, markdown), force):
        seconds = math.inf if budget is None else options.parse_duration(budget)
        part, counts = options.parse_shard(shard), options.parse_thread_counts(threads)
        chosen_dtypes = {dtypes.canonical(name) for name in options.listed(dtype_names)}
        if seed is not None and not explore:
            raise XrefError("--seed is for --explore: the plan itself is always the same")
        limits = options.limits_with(timeout, max_memory)
        from xref.adapter import usable_cpus
        from xref.commands.sweep import driver, executors, store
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
        with store.opened(db, writing=True) as opened, running as runners:
            summary = driver.sweep(
                opened,
                Setup(settings, limits, config.active()),
                runners,
                budget=seconds,
                fresh_seed=seed is None,
                tell=complain,
            )
    _conclude(summary, known, (html, junit, markdown), force, as_json, strict)


def report(
    database: Stored = _DATABASE,
    baseline: Baseline = None,
    finding: Annotated[str | None, takes("ID", "Print this finding's standalone script.")] = None,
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
    xref report xref-sweep.db --finding tf/unsupported/broadcast_rank > bug.py
    """
    from xref.commands.sweep.summary import read_summary
    from xref.errors import unknown

    if finding is None:
        with reporting("sweep", junit, (html, markdown), force):
            summary, known = read_summary(database), _known(baseline)
        _conclude(summary, known, (html, junit, markdown), force, as_json, strict)
    summary = read_summary(database)
    if finding not in summary.everything:
        raise unknown("finding", finding, summary.everything)
    reproduction = summary.everything[finding].reproduction
    if not (reproduction and reproduction.script):
        raise XrefError(f"{finding} has no script; its case is in the --json report")
    print(reproduction.script, end="")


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
    from xref.commands.sweep import store
    from xref.commands.sweep.shards import merge_shards, shards_in

    with reporting("sweep", junit, (html, markdown), force):
        if db.resolve() in {shard.resolve() for shard in shards}:
            raise XrefError(f"--db {db} is one of the shards")
        known, summaries = _known(baseline), shards_in(shards)
        with store.opened(db, writing=True) as opened:
            summary = merge_shards(summaries, opened)
    _conclude(summary, known, (html, junit, markdown), force, as_json, strict)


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
    known: "Accepted | None",
    files: _Reports,
    force: bool,
    as_json: bool,
    strict: bool,
) -> NoReturn:
    from xref.commands.accepted import Changes
    from xref.commands.sweep.outcome import outcome_of
    from xref.files.output import write_text
    from xref.report import sweep as views
    from xref.report.screen import Screen

    outcome = outcome_of(summary, known, strict)
    for path, view in zip(files, (views.sweep_page, views.junit, views.markdown), strict=True):
        if path:
            write_text(path, view(summary, outcome), replacing=force or views.MARK)
    if as_json:
        verdict = {"passed": outcome.passed, "problems": outcome.problems}
        print_json({**summary.to_json(), **vars(outcome.changes or Changes()), **verdict})
    else:
        views.show_sweep(Screen(), summary, outcome)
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
