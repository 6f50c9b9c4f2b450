"""Sweep databases: SQLite files that hold one run after another."""

import fcntl
import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, astuple, dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from xref.errors import XrefError
from xref.sweep.plan import Settings, Stage, Unit
from xref.sweep.records import Coverage, FollowUp, Json, Sighting, UnitResult

DATABASE_FORMAT = 1
_APPLICATION = int.from_bytes(b"xref")
_SCHEMA = f"""
BEGIN;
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
PRAGMA user_version = {DATABASE_FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Run:
    id: int
    started: str
    finished: str | None
    settings: Settings
    environment: Json
    planned_units: int


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def runs(self) -> list[Run]:
        rows = self._db.execute("SELECT * FROM runs ORDER BY id")
        return [
            Run(id, started, finished, _settings(settings), json.loads(environment), planned)
            for id, started, finished, settings, environment, planned in rows
        ]

    def begin(self, settings: Settings, environment: Json, planned_units: int) -> Run:
        row = _now(), json.dumps(asdict(settings)), json.dumps(environment), planned_units
        with self._db:
            self._db.execute("INSERT INTO runs VALUES (NULL, ?, NULL, ?, ?, ?)", row)
        return self.runs()[-1]

    def finish(self, run: Run) -> Run:
        with self._db:
            self._db.execute("UPDATE runs SET finished = ? WHERE id = ?", (_now(), run.id))
        return next(stored for stored in self.runs() if stored.id == run.id)

    def add(self, run: Run, *results: UnitResult) -> None:
        """All of a unit or none of it, so that a resumed run counts nothing twice."""
        with self._db:
            for result in results:
                counts = result.cases, result.ordinary, json.dumps(result.errors)
                unit = self._insert("units", None, run.id, *astuple(result.unit), *counts)
                for sighting in result.sightings:
                    self._insert("sightings", unit, *vars(sighting).values())
                for coverage in result.coverage:
                    self._insert("coverage", unit, *vars(coverage).values())

    def results(self, run: Run) -> Iterator[UnitResult]:
        units = self._db.execute(
            "SELECT * FROM units WHERE run = ? ORDER BY op, dtype, stage", [run.id]
        )
        for unit, _, op, dtype, stage, cases, ordinary, errors in units.fetchall():
            result = UnitResult(Unit(op, dtype, Stage(stage)), cases, ordinary)
            result.errors = json.loads(errors)
            for _, *row in self._db.execute("SELECT * FROM sightings WHERE unit = ?", [unit]):
                row[5:7] = map(json.loads, row[5:7])
                result.sightings.append(Sighting(*row))
            rows = self._db.execute("SELECT * FROM coverage WHERE unit = ?", [unit])
            result.coverage = [Coverage(*row) for _, *row in rows]
            yield result

    def add_follow_up(self, run: Run, finding: str, follow_up: FollowUp) -> None:
        with self._db:
            self._insert("follow_ups", run.id, finding, *vars(follow_up).values())

    def follow_ups(self, run: Run) -> dict[str, FollowUp]:
        rows = self._db.execute("SELECT * FROM follow_ups WHERE run = ?", [run.id])
        return {
            finding: FollowUp(
                bool(seen), json.loads(case), json.loads(verdict), script, bool(shrunk)
            )
            for _, finding, seen, case, verdict, script, shrunk in rows
        }

    def shrunk_cases(self) -> dict[str, Json]:
        """For each finding, the smallest case of the latest run that has one."""
        query = "SELECT finding, example, max(run) FROM follow_ups WHERE shrunk GROUP BY finding"
        return {finding: json.loads(case) for finding, case, _ in self._db.execute(query)}

    def _insert(self, table: str, *values: object) -> int | None:
        row = [json.dumps(value) if isinstance(value, dict) else value for value in values]
        statement = f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})"
        return self._db.execute(statement, row).lastrowid


@contextmanager
def opened(path: Path, writing: bool = False) -> Iterator[Store]:
    """The database, for any number of readers or for one writer, who creates it if need be."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("ab" if writing else "rb"))
            if writing:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise XrefError(f"{path}: another sweep is writing to it") from None
        except OSError as error:
            raise XrefError(f"{path}: {error.strerror}") from None
        try:
            connection = stack.enter_context(closing(sqlite3.connect(path.absolute(), timeout=60)))
            if writing and not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                connection.executescript(_SCHEMA)
            _check_format(path, connection)
            yield Store(connection)
        except (sqlite3.Error, json.JSONDecodeError, msgspec.DecodeError) as error:
            advice = "; the same command resumes the sweep" * (
                writing and "disk" in str(error) and "malformed" not in str(error)
            )
            raise XrefError(f"{path}: {error}{advice}") from None


def is_database(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(6) == b"SQLite"
    except OSError as error:
        raise XrefError(f"{path}: {error.strerror}") from None


def _check_format(path: Path, connection: sqlite3.Connection) -> None:
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if application != _APPLICATION:
        raise XrefError(f"{path}: not a database of xref's")
    if version != DATABASE_FORMAT:
        raise XrefError(f"{path}: its format {version} is newer than this xref, which reads 1")


def _settings(stored: str) -> Settings:
    return msgspec.json.decode(stored, type=Settings)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
