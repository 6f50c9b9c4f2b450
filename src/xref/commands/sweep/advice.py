"""Which reference and route to take a golden from, for one operator and dtype.

A sweep stops at a case's first right route, so its database can only suggest one for all cases.
Each suggestion is written out as code, and that very code is run and judged on every case.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from xref.adapter import Reference
from xref.commands.sweep.ordinary import is_composed, is_ordinary
from xref.commands.sweep.plan import Batch, cases_of
from xref.commands.sweep.snippet import OWN_NAMES, snippet_for
from xref.commands.sweep.summary import Cell, Summary
from xref.engine import Engine, checked, materialise
from xref.engine.rewrites import WIDEN, WIDEN64
from xref.engine.routes import bindings_of
from xref.engine.task import Task
from xref.errors import XrefError
from xref.records.result import Status
from xref.runtime.messages import RunFunction, WriteSource
from xref.runtime.pool import Stopped, Unavailable, Worker
from xref.runtime.wire import Tensor
from xref.spec.sample import Sort

_SHORT = 25  # lines
# What a failure weighs on a plain case, and on an edge case of ordinary values. Otherwise it is 1.
_UNFIT, _ORDINARY = 10**9, 10**4
_CALLER = """

def call(*tensors, positions, attrs):
    def at(where):
        return [tensors[n] for n in where] if isinstance(where, list) else tensors[where]

    return golden(*(None if where is None else at(where) for where in positions), **attrs)
"""


@dataclass(frozen=True)
class Snippet:
    reference: str
    version: str
    route: str
    code: str
    exceptions: list[str]  # the cases on which it is not right


@dataclass(frozen=True)
class Advice:
    op: str
    dtype: str
    cases: int  # the valid ones
    snippet: Snippet | None  # None if each one is wrong on a plain case, crashes or hangs


@dataclass(frozen=True)
class _Trial:
    name: str
    task: Task
    weight: int  # of a failure on it


def suggestions(summary: Summary, cell: Cell) -> list[str]:
    """The references that had a right answer there, by how little stood in its way."""

    def shortcomings(name: str) -> tuple[object, ...]:
        counts, routes = summary.coverage[cell][name], summary.right_by.get((cell, name), Counter())
        composed = sum(count for route, count in routes.items() if is_composed(route))
        return -counts["usable"], 2 * composed > counts["usable"], -counts["ok"]

    found = summary.coverage.get(cell, {})
    named = [name for name in summary.run.settings.references if name in found]
    return sorted((name for name in named if found[name]["usable"]), key=shortcomings)


def advice_on(
    engine: Engine, summary: Summary, cell: Cell, references: Mapping[str, Reference]
) -> Advice:
    """The snippet with the mildest exceptions: the first that is short, or else the shortest."""
    trials = list(_trials(summary, cell))
    best, least = None, (_UNFIT, 0)  # the weight of its exceptions, and its length
    with tempfile.TemporaryDirectory(prefix="xref-") as folder:
        for name in [name for name in suggestions(summary, cell) if name in references and trials]:
            (worker,) = engine.started([references[name]])
            try:
                version = worker.handshake().version
            except Unavailable as error:
                raise XrefError(f"{name} is unavailable: {error}; choose with --refs") from None
            for route, code in _candidates(worker, [trial.task for trial in trials], cell[1]):
                Path(folder, "snippet.py").write_text(code + _CALLER, encoding="utf-8")
                weight, length, failed = 0, max(code.count("\n"), _SHORT), []
                for trial in trials:
                    if (weight, length) < least and (own := _weight_on(trial, worker, folder)):
                        weight += own
                        failed.append(trial.name)
                if (weight, length) < least and 2 * len(failed) < len(trials):
                    best, least = Snippet(name, version, route, code, failed), (weight, length)
            if least == (0, _SHORT):
                break
    return Advice(*cell, len(trials), best)


def _trials(summary: Summary, cell: Cell) -> Iterator[_Trial]:
    for stage in sorted(summary.stages[cell]):
        for made in cases_of(Batch(*cell, stage), summary.run.settings):
            with suppress(XrefError):  # the sweep has reported it
                task = Task.of(materialise(checked(made.case)))
                weight = _ORDINARY if is_ordinary(made.case) else 1
                name = made.label
                if made.sort is Sort.ORDINARY:
                    weight = _UNFIT
                    name = ", ".join(f"{k}={v!r}" for k, v in made.case.attrs.items()) or name
                if task.is_valid:
                    yield _Trial(name, task, weight)


def _candidates(worker: Worker, tasks: Sequence[Task], dtype: str) -> Iterator[tuple[str, str]]:
    """Each route's name and code, the least change first."""
    first = tasks[0].problem
    data = {p.name for task in tasks for p, x in task.problem.tensors() if x.dtype.name == dtype}
    data &= {parameter.name for parameter in first.op.signature.tensors if parameter.role.is_data}
    ways: dict[str, dict[str, str] | None] = {"": None, "+contiguous": dict.fromkeys(data, dtype)}
    for rewrite in (WIDEN, WIDEN64):
        if wider := tasks[0].rewritten(rewrite):
            changed = [x.dtype.name for p, x in wider.problem.tensors() if p.name in data]
            ways[f"+{rewrite.name}"] = dict.fromkeys(data, changed[0] if changed else dtype)
    reserved = [*OWN_NAMES, *(p.name for p in first.op.signature.tensors), *first.attrs]
    for binding in bindings_of(first.op, worker.handshake()):
        source = worker.ask(
            WriteSource(binding.op, binding.number, binding.derive, False, reserved)
        )
        for way, casts in () if source.error else ways.items():
            yield binding.name + way, snippet_for(worker.reference, source, binding, tasks, casts)


def _weight_on(trial: _Trial, worker: Worker, folder: str) -> int:
    """0 if the snippet in that folder is right."""
    problem, numbers = trial.task.problem, count()
    positions = problem.arguments(lambda parameter, array: next(numbers))
    request = RunFunction(
        "numpy",
        keywords={"positions": positions, "attrs": problem.passed_attrs},
        tensors=[Tensor.of(array) for _, array in problem.tensors()],
        function=("snippet.py:call", folder),
    )
    try:
        reply = worker.ask(request)
    except Stopped:
        return _UNFIT
    if not reply.returned:  # as where the route lacks an attribute; an error misleads nobody
        return min(trial.weight, _ORDINARY)
    return 0 if trial.task.judge.verdict(reply.outputs).status is Status.OK else trial.weight
