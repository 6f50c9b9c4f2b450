"""However a sweep is divided or disturbed, its results are those of a quiet one."""

import fcntl
import json
import os
import resource
import shutil
import signal
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import replace

import psutil
import pytest
from sweeping import MOODY, SMALL, essence, started, sweep, xref

import support
from support import still_alive
from xref.base import config
from xref.commands.sweep import jobs
from xref.commands.sweep.plan import SweepSettings
from xref.commands.sweep.runner import Setup
from xref.commands.sweep.store import opened
from xref.errors import XrefError
from xref.runtime.pool import Limits


def stored_batches(database):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as db,
    ):
        return db.execute("SELECT count(*) FROM units").fetchone()[0]
    return 0


def wait_for_batches(database, count, running):
    while stored_batches(database) < count and running.poll() is None:
        time.sleep(0.005)
    assert running.poll() is None


@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_a_killed_sweep_leaves_nothing_behind_and_resumes(quiet, tmp_path, sent, code):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    env = {**os.environ, "TMPDIR": str(scratch)}
    with started(tmp_path, *SMALL, env=env, start_new_session=True) as running:
        wait_for_batches(tmp_path / "xref-sweep.db", 3, running)
        running.send_signal(signal.SIGSTOP)
        second = xref("sweep", *SMALL, cwd=tmp_path)
        children = psutil.Process(running.pid).children(recursive=True)
        (os.kill if sent == signal.SIGKILL else os.killpg)(running.pid, sent)
        running.send_signal(signal.SIGCONT)
        errors = running.communicate()[1]

    assert second.returncode == 2 and "another sweep" in second.stderr
    assert running.returncode == code and "Traceback" not in errors
    assert sent == signal.SIGKILL or not errors
    assert children and not still_alive(children) and not list(scratch.iterdir())
    resumed = sweep(tmp_path, *SMALL)
    assert essence(resumed) == essence(quiet[0]) and resumed["resumed_units"] >= 3
    assert stored_batches(tmp_path / "xref-sweep.db") == stored_batches(quiet[1] / "xref-sweep.db")


def test_a_writer_holds_no_lock_of_its_own_on_the_database(tmp_path):
    """NFS and SMB turn it into one of the kind that SQLite takes."""
    with opened(tmp_path / "a.db", writing=True), (tmp_path / "a.db").open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    assert os.listdir(tmp_path) == ["a.db"]


READS_LATE = """
def by_the_table(x):
    with open("sign.txt") as file:
        return x.dtype.type(file.read()) * x
routes["negative"] = by_the_table
"""


def test_a_sweep_resumes_only_while_the_users_files_are_the_same(tmp_path):
    def after_an_interruption():
        with closing(sqlite3.connect(tmp_path / "xref-sweep.db")) as db, db:
            db.execute("UPDATE runs SET finished = NULL WHERE id = (SELECT max(id) FROM runs)")
        ran = xref("sweep", *flags, "--json", cwd=tmp_path)
        return bool(json.loads(ran.stdout)["findings"]), ran.stderr

    (tmp_path / "moody.py").write_text(MOODY + READS_LATE)
    (tmp_path / "sign.txt").write_text("-1")
    flags = ("--plugin", "moody.py", "--refs", "moody", "--ops", "negative", "--dtypes", "int32")
    sweep(tmp_path, *flags)

    found, said = after_an_interruption()
    assert not found and said.startswith("xref: resuming")
    (tmp_path / "sign.txt").write_text("1")
    found, said = after_an_interruption()
    assert found and "sign.txt has changed" in said
    (tmp_path / "moody.py").write_text(MOODY)
    found, said = after_an_interruption()
    assert not found and "moody.py has changed" in said


def test_a_full_disk_ends_in_one_line_and_the_sweep_resumes(quiet, tmp_path):
    room = (quiet[1] / "xref-sweep.db").stat().st_size - 8192

    def with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # or Python would store half a module
    ran = support.xref("sweep", *SMALL, cwd=tmp_path, env=env, preexec_fn=with_little_room)

    assert ran.returncode == 2 and "resumes" in ran.stderr and len(ran.stderr.splitlines()) == 1
    assert essence(sweep(tmp_path, *SMALL)) == essence(quiet[0])
    assert stored_batches(tmp_path / "xref-sweep.db") == stored_batches(quiet[1] / "xref-sweep.db")


def test_shards_merge_into_the_whole(quiet, tmp_path):
    parts = [sweep(tmp_path, *SMALL, "--shard", f"{n}/2", "--db", f"{n}.db") for n in (1, 2)]

    merged = json.loads(xref("merge", "1.db", "2.db", "1.db", "--json", cwd=tmp_path).stdout)

    assert all(part["cases"] for part in parts) and essence(merged) == essence(quiet[0])
    assert merged["passed"]
    assert xref("merge", "1.db", "--junit", "r.xml", cwd=tmp_path).returncode == 1
    assert "a shard is missing" in (tmp_path / "r.xml").read_text()
    with closing(sqlite3.connect(tmp_path / "2.db")) as db, db:
        db.execute("UPDATE runs SET finished = NULL")
    assert xref("merge", "1.db", "2.db", cwd=tmp_path).returncode == 1
    assert xref("accept", "xref-sweep.db", "--out", "a.json", cwd=tmp_path).returncode == 2


def test_a_dask_cluster_that_loses_a_worker_loses_no_result(quiet, tmp_path):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster:
        victim = psutil.Process(cluster.workers[0].pid)
        with started(tmp_path, *SMALL, "--scheduler", cluster.scheduler_address) as running:
            wait_for_batches(tmp_path / "xref-sweep.db", 3, running)
            victim.kill()
            report = json.loads(running.communicate(timeout=200)[0])

    assert essence(report) == essence(quiet[0])


# Its formula kills the Dask worker, which runs it.
FATAL = """
from xref.spec import Value, elementwise

@elementwise()
def fatal(x: Value) -> Value:
    "Never returns."
    os._exit(1)
"""


def test_a_job_that_kills_its_dask_workers_fails_the_sweep(tmp_path):
    import dask
    from distributed import LocalCluster

    (tmp_path / "moody.py").write_text(MOODY + FATAL)
    flags = ("--plugin", "moody.py", "--refs", "moody", "--dtypes", "f32")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, silence_logs=50, **options) as cluster,
    ):
        report = sweep(tmp_path, *flags, "--ops", "fatal", "--scheduler", cluster.scheduler_address)

    assert report["exit"] == 1 and "every Dask worker that ran it died" in report["errors"][0]


def test_a_worker_with_another_version_runs_nothing():
    setup = Setup(SweepSettings(("numpy",)), Limits(), config.active())
    try:
        elsewhere = jobs.environment(setup)
        elsewhere["references"]["numpy"]["version"] = "1.0"
        with pytest.raises(XrefError, match=r"numpy's version 2\S+, and not 1\.0"):
            jobs.run_batches(replace(setup, environment=elsewhere), [])
    finally:
        jobs.close_runner()


@pytest.mark.parametrize(
    ("damage", "words"), [("newer", "newer"), ("cut", "malformed"), ("foreign", "not a database")]
)
def test_a_database_that_cannot_be_used_is_named_and_left_alone(quiet, tmp_path, damage, words):
    database = shutil.copy(quiet[1] / "xref-sweep.db", tmp_path / "given.db")
    if damage == "newer":
        with closing(sqlite3.connect(database)) as db:
            db.execute("PRAGMA user_version = 99")
    else:
        database.write_bytes(database.read_bytes()[:9000] if damage == "cut" else b"my notes" * 99)
    before = database.read_bytes()

    for ran in (xref("report", database), xref("sweep", *SMALL, "--db", database)):
        assert ran.returncode == 2 and words in ran.stderr and len(ran.stderr.splitlines()) == 1
    assert database.read_bytes() == before


def test_no_report_replaces_a_users_file_or_waits_to_fail(quiet, tmp_path):
    (tmp_path / "notes.html").write_text("mine")

    for target in ("notes.html", "absent/report.html"):
        ran = xref("sweep", *SMALL, "--html", target, cwd=tmp_path)
        assert ran.returncode == 2 and target in ran.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    for _ in range(2):
        assert xref("report", "--html", tmp_path / "own.html", cwd=quiet[1]).returncode == 0
