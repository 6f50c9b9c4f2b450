"""A stored run as a whole: its findings by cause, most severe first, and its coverage."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from itertools import combinations
from pathlib import Path
from typing import TypeAlias

from xref.base.dtypes import SMALL_FLOATS
from xref.commands.sweep.documented import Documented, note_on
from xref.commands.sweep.plan import Stage
from xref.commands.sweep.records import BatchResult, CaseKeys, Json, Occurrence, Reproduction
from xref.commands.sweep.sections import Section, relative_error, section_of
from xref.commands.sweep.store import Run, Store, opened
from xref.errors import XrefError
from xref.records.kinds import OF_THE_ARITHMETIC, UNSTEADY, Kind
from xref.records.result import Status

Cell: TypeAlias = tuple[str, str]  # an operator and a dtype

_FLOAT32_ERRORS = (1e-10, 1e-6)  # relative to the answer


@dataclass
class SweepFinding:
    example: Occurrence
    cell: Cell  # of the example
    framework: str  # its reference's title
    count: int = 0
    ordinary: int = 0
    cells: dict[Cell, Section] = field(default_factory=dict)
    # The keys of the cases that show it, where it was seen without exploring.
    planned: dict[Cell, set[str]] = field(default_factory=dict)
    reproduction: Reproduction | None = None

    @property
    def id(self) -> str:
        return self.example.finding

    @property
    def status(self) -> Status:
        return Status(self.example.status)

    @property
    def section(self) -> Section:
        return self.cells[self.cell]

    @property
    def own_cells(self) -> set[Cell]:
        """Those of its section. In the others it is less serious, or not the framework's."""
        return {cell for cell, section in self.cells.items() if section is self.section}

    @property
    def note(self) -> Documented | None:
        note = note_on(self.framework, *self.cell, self.example.kind, ordinary=False)
        return note if self.section is Section.DOCUMENTED else None

    @property
    def ops(self) -> list[str]:
        return sorted({op for op, _ in self.cells})

    @property
    def dtypes(self) -> list[str]:
        return sorted({dtype for _, dtype in self.cells})

    @property
    def case(self) -> Json:
        return (self.reproduction or self.example).case

    @property
    def verdict(self) -> Json:
        return (self.reproduction or self.example).verdict

    @property
    def is_dismissed(self) -> bool:
        """Whether a fresh worker cleared it. Nothing clears an answer that was really given."""
        was_answered = self.status is Status.WRONG or self.example.kind in UNSTEADY
        return bool(self.reproduction and not self.reproduction.confirmed and not was_answered)

    @property
    def is_repeatable(self) -> bool:
        """Whether the same cases can be expected to show it in every run."""
        at_a_limit = self.status in (Status.TIMEOUT, Status.MEMORY)
        is_confirmed = self.reproduction is None or self.reproduction.confirmed
        return is_confirmed and not at_a_limit and self.example.kind not in UNSTEADY

    @property
    def has_float32_digits(self) -> bool:
        """Whether it is wrong in double precision alone, and by float32's rounding error."""
        is_double = {dtype for _, dtype in self.own_cells} <= {"float64", "complex128"}
        low, high = _FLOAT32_ERRORS
        return (
            is_double and self.status is Status.WRONG and low < relative_error(self.verdict) < high
        )

    @property
    def rank(self) -> tuple[object, ...]:
        lesser = (
            self.status not in (Status.CRASH, Status.WRONG),
            self.section is Section.NARROW and self.example.kind != Kind.ACCUMULATION,
            self.example.kind in (*OF_THE_ARITHMETIC, Kind.SIGNED_ZERO),
            self.status is Status.WRONG and self.cell[1] != "float32",
        )
        return self.section.position, lesser, -self.count, self.id

    def to_json(self) -> Json:
        return {
            "id": self.id,
            "reference": self.example.reference,
            "ops": self.ops,
            "dtypes": self.dtypes,
            "status": self.status,
            "kind": self.example.kind,
            "count": self.count,
            "ordinary": self.ordinary,
            "route": self.example.route,
            "section": self.section,
            "case": self.case,
            "verdict": self.verdict,
            "confirmed": self.reproduction and self.reproduction.confirmed,
            "script": self.reproduction and self.reproduction.script,
        }


@dataclass
class Summary:
    run: Run
    cases: int = 0
    ordinary: int = 0
    batches: int = 0
    errors: list[str] = field(default_factory=list)
    everything: dict[str, SweepFinding] = field(default_factory=dict)
    stages: dict[Cell, set[Stage]] = field(default_factory=lambda: defaultdict(set))
    # By cell, then by reference, with "" for any of them: the counts of `Coverage`.
    coverage: dict[Cell, dict[str, Counter[str]]] = field(default_factory=dict)
    # The valid cases for which no reference is usable, and all valid cases, by kind of shape.
    by_shape: dict[tuple[str, str, str], list[int]] = field(default_factory=dict)
    ran: dict[Cell, set[str]] = field(default_factory=dict)  # keys, without exploring
    not_right: dict[tuple[Cell, str], set[str]] = field(default_factory=dict)  # and by reference
    unanswered: dict[Cell, set[str]] = field(default_factory=dict)  # keys of ordinary cases
    # By cell and reference, in how many cases each route was the first to be right.
    right_by: dict[tuple[Cell, str], Counter[str]] = field(default_factory=dict)
    cells_with_errors: set[Cell] = field(default_factory=set)
    cases_left_out: Counter[str] = field(default_factory=Counter)  # of those from files, by reason
    resumed_batches: int = 0  # those that an earlier command ran

    def add(self, result: BatchResult) -> None:
        batch = result.batch
        cell = batch.op, batch.dtype
        self.cases += result.cases
        self.ordinary += result.ordinary
        self.batches += 1
        self.errors += result.errors
        self.cases_left_out.update(result.keys.left_out)
        self.stages[cell].add(batch.stage)
        if result.errors:
            self.cells_with_errors.add(cell)
        is_planned = batch.stage is not Stage.EXPLORING
        if is_planned and result.keys.ran:
            self.ran.setdefault(cell, set()).update(result.keys.ran)
            for name, keys in result.keys.not_right.items():
                self.not_right.setdefault((cell, name), set()).update(keys)
        if unanswered := _ordinary_holes(result):
            self.unanswered.setdefault(cell, set()).update(unanswered)
        for name, routes in result.keys.right_by.items():
            self.right_by.setdefault((cell, name), Counter()).update(routes)
        for counts in result.coverage:
            totals = self.coverage.setdefault(cell, {}).setdefault(counts.reference, Counter())
            totals.update({name: n for name, n in vars(counts).items() if isinstance(n, int)})
            if not counts.reference:
                tally = self.by_shape.setdefault((*cell, counts.shape_kind), [0, 0])
                tally[0] += counts.cases - counts.usable
                tally[1] += counts.cases
        for occurrence in result.occurrences:
            finding = self._with(occurrence, cell, result.keys)
            if is_planned and occurrence.kind != Kind.INTERMITTENT:  # which belongs to no case
                keys = result.keys.showing.get(occurrence.finding, [])
                finding.planned.setdefault(cell, set()).update(keys)

    def _with(self, seen: Occurrence, cell: Cell, keys: CaseKeys) -> SweepFinding:
        title = self.title_of(seen.reference)
        on_ordinary = set(keys.on_ordinary.get(seen.finding, ()))
        own_ordinary = on_ordinary - set(keys.composed.get(seen.finding, ()))
        ordinary = bool(own_ordinary if on_ordinary else seen.ordinary)
        documented = note_on(title, *cell, seen.kind, ordinary) is not None
        section = section_of(seen, cell[1], ordinary=ordinary, documented=documented)
        finding = self.everything.setdefault(seen.finding, SweepFinding(seen, cell, title))
        if finding.cells:
            best = finding.section.position, _example_order(finding.example, finding.cell)
            if (section.position, _example_order(seen, cell)) < best:
                finding.example, finding.cell = seen, cell
        known = finding.cells.get(cell, section)
        finding.cells[cell] = min(known, section, key=lambda each: each.position)
        finding.count += seen.count
        finding.ordinary += seen.ordinary
        return finding

    def title_of(self, reference: str) -> str:
        return str(self.run.environment["references"][reference].get("title", reference))

    def ranked(self) -> list[SweepFinding]:
        return sorted(self.everything.values(), key=lambda finding: finding.rank)

    @property
    def findings(self) -> list[SweepFinding]:
        return [f for f in self.ranked() if f.status.is_finding and not f.is_dismissed]

    @property
    def unconfirmed(self) -> list[SweepFinding]:
        return [finding for finding in self.ranked() if finding.is_dismissed]

    @property
    def imprecise(self) -> list[SweepFinding]:
        return [finding for finding in self.ranked() if finding.status is Status.IMPRECISE]

    @property
    def holes(self) -> list[Json]:
        """Where only the exact answer can be the golden, those with no usable case at all first."""
        holes: list[Json] = [
            {"op": op, "dtype": dtype, "shape": kind, "cases": bad, "of": total}
            for (op, dtype, kind), (bad, total) in sorted(self.by_shape.items())
            if bad
        ]
        return sorted(holes, key=lambda hole: hole["cases"] < hole["of"])

    @property
    def differences(self) -> list[Json]:
        """For each pair of references that run one framework, the findings of only one of them."""
        references = self.run.environment["references"]
        titled = [name for name, facts in references.items() if facts["version"]]
        causes: dict[str, set[str]] = defaultdict(set)
        for finding in self.findings:
            name = finding.example.reference
            causes[name].add(finding.id.removeprefix(name))

        def only_in(name: str, other: str) -> list[str]:
            ids = {name + cause for cause in causes[name] - causes[other]}
            return sorted(ids, key=lambda own: self.everything[own].rank)

        return [
            {first: only_in(first, second), second: only_in(second, first)}
            for first, second in combinations(titled, 2)
            if references[first]["title"] == references[second]["title"]
        ]

    @property
    def left_out(self) -> int:
        return self.run.planned_batches - self.batches

    @property
    def references(self) -> set[str]:
        """Those that were available."""
        return {
            name for name, found in self.run.environment["references"].items() if found["available"]
        }

    @property
    def has_answers(self) -> bool:
        return any(counts[""]["missing"] < counts[""]["cases"] for counts in self.coverage.values())

    def is_whole(self, cell: Cell) -> bool:
        is_done = {Stage.FIRST_CASE, Stage.THE_REST} <= self.stages.get(cell, set())
        return is_done and cell not in self.cells_with_errors

    def right_cases(self, cell: Cell, reference: str) -> set[str]:
        ran = self.ran.get(cell, set()) if reference in self.references else set()
        return ran - self.not_right.get((cell, reference), set())

    def is_all_right(self, cell: Cell, reference: str) -> bool:
        """Whether it answered each valid case, and has no finding there."""
        counts = self.coverage.get(cell, {})
        if not (self.is_whole(cell) and reference in counts):
            return False
        answered = counts[reference]["cases"] - counts[reference]["missing"]
        return answered == counts[""]["cases"] and not any(
            cell in f.cells and f.example.reference == reference and f.status.is_finding
            for f in self.everything.values()
        )

    def to_json(self) -> Json:
        begun_only = [
            list(cell) for cell, done in sorted(self.stages.items()) if Stage.THE_REST not in done
        ]
        return {
            "schema": 1,
            "started": self.run.started,
            "finished": self.run.finished,
            "resumed_units": self.resumed_batches,
            "settings": asdict(self.run.settings),
            "environment": self.run.environment,
            "cases": self.cases,
            "ordinary_cases": self.ordinary,
            "left_out": {
                "units": self.left_out,
                "of": self.run.planned_batches,
                "one_case_only": begun_only,
                "cases": dict(self.cases_left_out.most_common()),
            },
            "findings": [finding.to_json() for finding in self.findings],
            "imprecise": [finding.to_json() for finding in self.imprecise],
            "unconfirmed": [finding.to_json() for finding in self.unconfirmed],
            "holes": self.holes,
            "differences": self.differences,
            "errors": sorted(set(self.errors)),
        }


def summary_of(store: Store, run: Run) -> Summary:
    summary, reproductions = Summary(run), store.reproductions(run)
    for result in store.results(run):
        summary.add(result)
    for name, finding in summary.everything.items():
        finding.reproduction = reproductions.get(name)
    return summary


def read_summary(path: Path, finished: bool = False) -> Summary:
    """Of the latest run."""
    with opened(path) as store:
        runs = [run for run in store.runs() if run.finished or not finished]
        if not runs:
            raise XrefError(f"{path}: it holds no {'finished ' * finished}sweep")
        return summary_of(store, runs[-1])


def _ordinary_holes(result: BatchResult) -> set[str]:
    """The ordinary cases that all get wrong or refuse."""
    keys = result.keys
    failed = {key for shown in keys.on_ordinary.values() for key in shown}
    return failed.intersection(keys.unanswered, keys.ordinary)


def _example_order(occurrence: Occurrence, cell: Cell) -> tuple[object, ...]:
    """Orders examples alike however they arrive: ordinary, float32 and small ones first."""
    case = occurrence.case
    empty = occurrence.size == 0
    return (
        cell[1] in SMALL_FLOATS,
        not occurrence.ordinary,
        cell[1] != "float32",
        empty,
        occurrence.size,
        cell,
        case["name"],
        case["seed"],
    )
