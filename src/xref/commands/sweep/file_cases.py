"""The plan of a sweep over the cases of some files. They wait on disk, so that any number fit."""

import hashlib
import pickle
import re
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from xref.base import dtypes
from xref.case_lines.reading import LineEntry
from xref.commands.sweep.plan import FUNCTION, Batch, Plan, Stage, SweepSettings
from xref.commands.sweep.records import BatchResult, Json, Occurrence
from xref.engine import checked
from xref.engine.scaling import scaled_down
from xref.engine.user_files import digest_of
from xref.errors import XrefError
from xref.files.cases import Entry
from xref.files.damage import naming
from xref.graph import operator_of
from xref.ops import catalogue
from xref.records.case import Case, Input
from xref.records.literals import scalars_of
from xref.spec.cases import each_input, inputs_of
from xref.ttk.entries import check_no_attribute_is_lost

_BATCH_CASES = 64
_LONGEST_NAME = 300
_Cell = tuple[str, str]


class FilePlan(Plan):
    """A cell's cases go by their digests, so that the order of files and lines does not matter."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        self._counts: Counter[_Cell] = Counter()
        self._firsts: dict[_Cell, int] = {}  # the row at which each cell begins
        self.read = 0
        self.digest = ""
        self.unread: Counter[str] = Counter()

    def load(self, cases: Iterable[tuple[_Cell, bytes, Case]]) -> None:
        rows = ((key, *cell, pickle.dumps(case)) for cell, key, case in cases)
        self._db.execute("CREATE TABLE seen (key BLOB, op TEXT, dtype TEXT, pickled BLOB)")
        self._db.executemany("INSERT INTO seen VALUES (?, ?, ?, ?)", rows)
        # One sort finds the duplicates far sooner than an index that outgrows the cache.
        self._db.execute(
            "CREATE TABLE ordered AS SELECT min(rowid) AS seen, key, op, dtype FROM seen "
            "GROUP BY op, dtype, key ORDER BY op, dtype, key"
        )
        digest, query = hashlib.sha256(), "SELECT rowid, key, op, dtype FROM ordered ORDER BY rowid"
        for row, key, op, dtype in self._db.execute(query):
            self._firsts.setdefault((op, dtype), row)
            self._counts[op, dtype] += 1
            digest.update(key)
        self.digest = digest.hexdigest()

    @property
    def distinct(self) -> int:
        return self._counts.total()

    def facts(self, settings: SweepSettings) -> Json:
        counts = {"read": self.read, "distinct": self.distinct, "unread": dict(self.unread)}
        pairs = {"pairs": len(self._cells(settings)), "pairs_in_all_shards": len(self._counts)}
        return {"case_files": counts | pairs}

    def batches(self, settings: SweepSettings) -> list[Batch]:
        """Breadth first: a batch of each cell before the next of any."""
        turns: list[tuple[int, Batch]] = []
        for cell in self._cells(settings):
            parts = [Batch(*cell, Stage.MORE, part) for part in range(self._parts(cell))]
            turns += enumerate(
                [Batch(*cell, Stage.FIRST_CASE), *parts, Batch(*cell, Stage.THE_REST)]
            )
        return [batch for _, batch in sorted(turns)]

    def jobs(self, batches: list[Batch], breadth_first: bool) -> Iterator[list[Batch]]:
        query = "SELECT pickled FROM ordered JOIN seen ON seen.rowid = ordered.seen"
        query += " WHERE ordered.rowid >= ? AND ordered.rowid < ? ORDER BY ordered.rowid"
        for batch in batches:
            rows = self._rows(batch)
            found = self._db.execute(query, (rows.start, rows.stop))
            yield [replace(batch, cases=tuple(pickle.loads(case) for (case,) in found))]

    def sizes(self, batches: list[Batch], settings: SweepSettings) -> dict[Batch, float]:
        return {batch: len(self._rows(batch)) for batch in batches}

    def _cells(self, settings: SweepSettings) -> list[_Cell]:
        part, parts = settings.shard or (1, 1)
        return [c for c in self._counts if zlib.crc32(" ".join(c).encode()) % parts == part - 1]

    def _parts(self, cell: _Cell) -> int:
        """The number of whole batches between the first case and the last batch."""
        return max(self._counts[cell] - 2, 0) // _BATCH_CASES

    def _rows(self, batch: Batch) -> range:
        cell = batch.op, batch.dtype
        rows = range(self._firsts[cell], self._firsts[cell] + self._counts[cell])
        if batch.stage is Stage.FIRST_CASE:
            return rows[:1]
        part = batch.part if batch.stage is Stage.MORE else self._parts(cell)
        return rows[1 + part * _BATCH_CASES :][:_BATCH_CASES]


@contextmanager
def plan_of(
    entries: Iterable[Entry],
    ops: tuple[str, ...] | None,
    dtype_names: tuple[str, ...] | None,
    refuse: Callable[[Entry], None],
) -> Iterator[FilePlan]:
    """`refuse` hears of each entry that is no case. A file that cannot be read is an error."""

    def cases(plan: FilePlan) -> Iterator[tuple[_Cell, bytes, Case]]:
        for entry in entries:
            if entry.is_whole_file:
                raise XrefError(entry.error)
            try:
                keyed = _keyed(entry, entry.case) if entry.case else None
            except XrefError as error:
                entry, keyed = entry.failed(error), None
            if keyed is None:
                plan.unread[entry.reason] += 1
                refuse(entry)
                continue
            plan.read += 1
            op, dtype = keyed[0]
            if op in (ops or [op]) and dtype in (dtype_names or [dtype]):
                yield keyed

    # With no name, SQLite keeps it in a temporary file that goes when this process does.
    with closing(sqlite3.connect("")) as database:
        plan = FilePlan(database)
        try:
            plan.load(cases(plan))
        except sqlite3.Error as error:
            raise XrefError(f"the cases do not fit the temporary folder: {error}") from None
        yield plan


def _keyed(entry: Entry, case: Case) -> tuple[_Cell, bytes, Case]:
    """Its cell, a digest of all that decides its results, and a name that outlasts edits nearby."""
    if case.graph:
        case = checked(case)
    elif not isinstance(entry, LineEntry):
        check_no_attribute_is_lost(entry)
        case = catalogue.function(case.op, case.attrs).completed(case)
    op, content = operator_of(case), case
    if any(tensor.file or tensor.array is not None for tensor in case.tensors()):
        case = each_input(op, case, lambda _, x: _storable(x))
        content = each_input(op, case, lambda _, x: _by_content(x))
    graph = case.graph and case.graph.to_json()
    facts = case.op, content.inputs, op.signature.with_defaults(case.attrs), case.seed, graph
    key = hashlib.blake2b(repr((facts, case.out_dtype)).encode(), digest_size=16).digest()
    name = entry.text if isinstance(entry, LineEntry) else re.sub(r"#\d+$", "", entry.name)
    if len(name) > _LONGEST_NAME or not isinstance(entry, LineEntry):
        name = f"{name[:_LONGEST_NAME]} [{key.hex()[:8]}]"
    data = [tensor for parameter, tensor in inputs_of(op, case) if parameter.role.is_data]
    cell = case.op + FUNCTION * bool(graph), _dtype_of(case, data or [*case.tensors()])
    return cell, key, replace(case, name=name)


def _storable(tensor: Input) -> Input:
    """As a database can hold it, and a runner in another folder find it."""
    if tensor.array is not None:
        return replace(tensor, array=None, values=tuple(scalars_of(tensor.array)))
    return replace(tensor, file=tensor.file and tensor.file.absolute())


def _by_content(tensor: Input) -> Input:
    """With a digest of its data for the name of its file, which differs between machines."""
    if tensor.file is None:
        return tensor
    with naming(tensor.file):
        return replace(tensor, file=Path(digest_of(tensor.file)))


def _dtype_of(case: Case, tensors: list[Input]) -> str:
    if not tensors:
        return str(operator_of(case).signature.with_defaults(case.attrs).get("dtype") or "float32")
    return next((x for x in tensors if x.dtype in dtypes.INEXACT), tensors[0]).dtype


def scaled_result(batch: Batch, limit: int, run: Callable[[Batch], BatchResult]) -> BatchResult:
    """Of the batch with its cases scaled down, which is a runner's work."""
    cases, failed, cropped = [], [], {}
    for case in batch.cases or ():
        try:
            small, note = scaled_down(case, limit, strictly=True)
        except Exception as error:  # the other cases still run
            failed.append((case, error))
            continue
        cases.append(replace(small, name=f"{case.name}, scaled down") if note else small)
        if any(tensor.array is not None for tensor in small.tensors()):
            cropped[cases[-1].name] = case
    result = run(replace(batch, cases=tuple(cases)))
    for case, why in failed:
        result.add_failure(case, why)
    # Data that was cut from a file is too much to store. `as_it_ran` cuts it again.
    for occurrence in result.occurrences:
        if whole := cropped.get(occurrence.case["name"]):
            occurrence.case = whole.to_json()
    return replace(result, batch=replace(batch, cases=None))


def as_it_ran(occurrence: Occurrence, limit: int) -> Occurrence:
    case = Case.from_json(occurrence.case)
    if not any(tensor.file for tensor in case.tensors()):
        return occurrence
    case, _ = scaled_down(case, limit)
    case = each_input(operator_of(case), case, lambda _, tensor: _storable(tensor))
    return replace(occurrence, case=case.to_json())
