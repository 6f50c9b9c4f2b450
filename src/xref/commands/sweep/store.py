"""Sweep databases: SQLite files that hold one run after another."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from pathlib import Path

import msgspec

from xref.commands.sweep import records
from xref.commands.sweep.plan import Batch, SweepSettings
from xref.commands.sweep.records import BatchResult, Json, Reproduction
from xref.errors import XrefError
from xref.files.damage import naming

DATABASE_FORMAT = 3
_APPLICATION = int.from_bytes(b"xref", "big")
_SETTINGS = msgspec.json.Decoder(SweepSettings)
# Each brings a database to the next format. `units` holds batches, `sightings` occurrences and
# `follow_ups` reproductions.
_FORMAT_1 = f"""
CREATE TABLE runs (
  id INTEGER PRIMARY KEY, started TEXT NOT NULL, finished TEXT,
  settings TEXT NOT NULL, environment TEXT NOT NULL, planned_units INTEGER NOT NULL);
CREATE TABLE units (
  id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs,
  op TEXT NOT NULL, dtype TEXT NOT NULL, stage INTEGER NOT NULL,
  cases INTEGER NOT NULL, ordinary INTEGER NOT NULL, errors TEXT NOT NULL,
  UNIQUE (run, op, dtype, stage));
CREATE TABLE sightings (
  unit INTEGER NOT NULL REFERENCES units, finding TEXT NOT NULL,
  reference TEXT NOT NULL, status TEXT NOT NULL, kind TEXT NOT NULL, route TEXT NOT NULL,
  example TEXT NOT NULL, verdict TEXT NOT NULL,
  size INTEGER NOT NULL, count INTEGER NOT NULL, ordinary INTEGER NOT NULL,
  PRIMARY KEY (unit, finding));
CREATE TABLE coverage (
  unit INTEGER NOT NULL REFERENCES units, reference TEXT NOT NULL, shape_kind TEXT NOT NULL,
  cases INTEGER NOT NULL, ok INTEGER NOT NULL, usable INTEGER NOT NULL,
  wrong INTEGER NOT NULL, missing INTEGER NOT NULL,
  PRIMARY KEY (unit, reference, shape_kind));
CREATE TABLE follow_ups (
  run INTEGER NOT NULL REFERENCES runs, finding TEXT NOT NULL, confirmed INTEGER NOT NULL,
  example TEXT NOT NULL, verdict TEXT NOT NULL, script TEXT, shrunk INTEGER NOT NULL,
  PRIMARY KEY (run, finding));
PRAGMA application_id = {_APPLICATION};
"""
_FORMAT_2 = """
CREATE TABLE case_keys (unit INTEGER PRIMARY KEY REFERENCES units, keys TEXT NOT NULL);
CREATE TABLE user_files (
  run INTEGER NOT NULL REFERENCES runs, path TEXT NOT NULL, digest TEXT NOT NULL,
  PRIMARY KEY (run, path));
"""
_FORMAT_3 = (
    "CREATE TABLE outlines (run INTEGER PRIMARY KEY REFERENCES runs, outline TEXT NOT NULL);"
)
_FORMATS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)


@dataclass(frozen=True)
class Run:
    id: int
    started: str
    finished: str | None
    settings: SweepSettings
    environment: Json
    planned_batches: int


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._has_keys = _format_of(connection) > 1
        self._has_outlines = _format_of(connection) > 2

    def runs(self) -> list[Run]:
        rows = self._db.execute("SELECT * FROM runs ORDER BY id")
        return [
            Run(id, started, finished, _SETTINGS.decode(settings), json.loads(environment), planned)
            for id, started, finished, settings, environment, planned in rows
        ]

    def begin(self, settings: SweepSettings, environment: Json, planned_batches: int) -> Run:
        row = _now(), json.dumps(asdict(settings)), json.dumps(environment), planned_batches
        with self._db:
            self._db.execute("INSERT INTO runs VALUES (NULL, ?, NULL, ?, ?, ?)", row)
        return self.runs()[-1]

    def finish(self, run: Run) -> Run:
        with self._db:
            self._db.execute("UPDATE runs SET finished = ? WHERE id = ?", (_now(), run.id))
        return next(stored for stored in self.runs() if stored.id == run.id)

    def add(self, run: Run, *results: BatchResult) -> None:
        """All of a batch or none of it, so that a resumed run counts nothing twice."""
        with self._db:
            for result in results:
                counts = result.cases, result.ordinary, json.dumps(result.errors)
                place = result.batch.op, result.batch.dtype, result.batch.number
                batch = self._insert("units", None, run.id, *place, *counts)
                self._insert("case_keys", batch, vars(result.keys))
                for occurrence in result.occurrences:
                    self._insert("sightings", batch, *vars(occurrence).values())
                for coverage in result.coverage:
                    self._insert("coverage", batch, *vars(coverage).values())

    def batches(self, run: Run) -> set[Batch]:
        rows = self._db.execute("SELECT op, dtype, stage FROM units WHERE run = ?", [run.id])
        return {Batch.numbered(*row) for row in rows}

    def results(self, run: Run) -> Iterator[BatchResult]:
        batches = self._db.execute(
            "SELECT * FROM units WHERE run = ? ORDER BY op, dtype, stage", [run.id]
        )
        for batch, _, op, dtype, stage, cases, ordinary, errors in batches.fetchall():
            result = BatchResult(Batch.numbered(op, dtype, stage), cases, ordinary)
            result.errors = json.loads(errors)
            for _, *row in self._db.execute("SELECT * FROM sightings WHERE unit = ?", [batch]):
                row[5:7] = map(json.loads, row[5:7])
                result.occurrences.append(records.Occurrence(*row))
            rows = self._db.execute("SELECT * FROM coverage WHERE unit = ?", [batch])
            result.coverage = [records.Coverage(*row) for _, *row in rows]
            query = "SELECT keys FROM case_keys WHERE unit = ?"
            for (keys,) in self._db.execute(query, [batch]) if self._has_keys else ():
                result.keys = msgspec.json.decode(keys, type=records.CaseKeys)
            yield result

    def hangs(self, run: Run) -> frozenset[tuple[str, str]]:
        """The references and operators whose timeouts were confirmed."""
        query = """SELECT reference, op FROM sightings JOIN units ON unit = id
            JOIN follow_ups USING (run, finding)
            WHERE run = ? AND status = 'timeout' AND confirmed"""
        return frozenset(self._db.execute(query, [run.id]))

    def add_user_files(self, run: Run, digests: Mapping[str, str]) -> None:
        """A file that two runners saw differently keeps a digest that no file has."""
        with self._db:
            self._db.executemany(
                "INSERT INTO user_files VALUES (?, ?, ?) ON CONFLICT (run, path) "
                "DO UPDATE SET digest = '' WHERE digest != excluded.digest",
                [(run.id, json.dumps(path), digest) for path, digest in digests.items()],
            )

    def user_files(self, run: Run) -> dict[str, str]:
        rows = self._db.execute("SELECT path, digest FROM user_files WHERE run = ?", [run.id])
        return {json.loads(path): digest for path, digest in rows}

    def add_reproduction(self, run: Run, finding: str, reproduction: Reproduction) -> None:
        with self._db:
            self._insert("follow_ups", run.id, finding, *vars(reproduction).values())

    def reproductions(self, run: Run) -> dict[str, Reproduction]:
        rows = self._db.execute("SELECT * FROM follow_ups WHERE run = ?", [run.id])
        return {
            finding: Reproduction(
                bool(seen), json.loads(case), json.loads(verdict), script, bool(shrunk)
            )
            for _, finding, seen, case, verdict, script, shrunk in rows
        }

    def add_outline(self, run: Run, outline: records.Outline) -> None:
        with self._db:
            self._insert("outlines", run.id, vars(outline))

    def outline(self, run: Run) -> records.Outline | None:
        query = "SELECT outline FROM outlines WHERE run = ?"
        row = self._has_outlines and self._db.execute(query, [run.id]).fetchone()
        return msgspec.json.decode(row[0], type=records.Outline) if row else None

    def _insert(self, table: str, *values: object) -> int | None:
        row = [json.dumps(value) if isinstance(value, dict) else value for value in values]
        statement = f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})"
        return self._db.execute(statement, row).lastrowid


@contextmanager
def opened(path: Path, writing: bool = False) -> Iterator[Store]:
    """The database, for any number of readers or for one writer, who creates it if need be."""
    with ExitStack() as stack:
        try:
            if writing:
                stack.enter_context(_locked(path))
            path.open("ab" if writing else "rb").close()  # for the system's own words
        except BlockingIOError:
            raise XrefError(f"{path}: another sweep is writing to it") from None
        except OSError as error:
            raise XrefError(f"{path}: {error.strerror}") from None
        try:
            connection = stack.enter_context(closing(sqlite3.connect(path.absolute(), timeout=60)))
            if writing and not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                _upgrade(connection, "".join(_FORMATS))
            _check_format(path, connection)
            if writing and (later := _FORMATS[_format_of(connection) :]):
                _upgrade(connection, "".join(later))
            yield Store(connection)
        except (sqlite3.Error, json.JSONDecodeError, msgspec.DecodeError) as error:
            advice = "; the same command resumes the sweep" * (
                writing and "disk" in str(error) and "malformed" not in str(error)
            )
            raise XrefError(f"{path}: {error}{advice}") from None


@contextmanager
def _locked(database: Path) -> Iterator[None]:
    """On NFS and SMB a lock on the database itself would conflict with SQLite's own."""
    real = Path(os.path.realpath(database))
    path = real.parent / f".{real.name}.xref-lock"
    while True:
        with path.open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            try:
                if not os.path.samestat(os.fstat(lock.fileno()), path.stat()):
                    continue
            except FileNotFoundError:  # its last holder has just removed it
                continue
            try:
                yield
                return
            finally:
                with suppress(OSError):
                    path.unlink()


def _upgrade(connection: sqlite3.Connection, script: str) -> None:
    connection.executescript(f"BEGIN; {script} PRAGMA user_version = {DATABASE_FORMAT}; COMMIT;")


def _format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def is_database(path: Path) -> bool:
    with naming(path), path.open("rb") as file:
        return file.read(6) == b"SQLite"


def _check_format(path: Path, connection: sqlite3.Connection) -> None:
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    if application != _APPLICATION:
        raise XrefError(f"{path}: not a database of xref's")
    if not 1 <= (version := _format_of(connection)) <= DATABASE_FORMAT:
        raise XrefError(
            f"{path}: its format {version} is newer than this xref, which reads {DATABASE_FORMAT}"
        )


def _now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")
