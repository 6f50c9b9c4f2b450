"""Every command that writes, where it cannot or must not."""

import ctypes
import json
import os
import resource
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from xref.errors import XrefError
from xref.files.output import write_text
from xref.files.tensors import write_npy

SWEEP = Path(__file__).parent / "data" / "stored" / "0.1" / "sweep.db"
ONES = {"op": "sum", "inputs": [{"shape": [4096], "dtype": "bf16", "fill": 1}]}
SMALL_SWEEP = "sweep --ops negative --dtypes int8 --refs numpy"
# What each writes in the folder `out`.
WRITERS = {
    "manifest.json": "golden exp --shape 3 --refs exact --out out",
    "new": "golden exp --shape 3 --refs exact --out out/new/deeper",
    "golden.py": "golden exp --refs exact --ttk-plugin out/golden.py",
    "check.html": "check --case ones.json --actual sum.npy --html out/check.html",
    "bug.py": "shrink ones.json --ref numpy --steps 0 --script out/bug.py",
    "plot.svg": "ulp negative --dtype float8_e5m2 --refs numpy --plot out/plot.svg",
    "report.html": "report sweep.db --html out/report.html",
    "report.xml": "report sweep.db --junit out/report.xml",
    "report.md": "report sweep.db --markdown out/report.md",
    "accepted.json": "accept sweep.db --out out/accepted.json",
    "merged.db": "merge sweep.db --db out/merged.db",
    "sweep.db": f"{SMALL_SWEEP} --db out/sweep.db",
}
# These find out only after long work, unless they look first.
LONG_WRITERS = {
    "sweep.html": f"{SMALL_SWEEP} --db unused.db --html out/sweep.html",
    "state.json": "ulp negative --dtype f32 --exhaustive --refs numpy --state out/state.json",
}
IN_ONE_PROCESS = """
import contextlib, io, json, sys
from xref.cli import exit_code_of
for command in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as e:
        code = exit_code_of(command.split())
    print(json.dumps([code, e.getvalue()]))
"""


@pytest.fixture
def out(tmp_path):
    (tmp_path / "ones.json").write_text(json.dumps(ONES))
    np.save(tmp_path / "sum.npy", np.float32(4096))
    (tmp_path / "sweep.db").write_bytes(SWEEP.read_bytes())
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def complaints(out, commands, preexec_fn=None):
    """What each command says as it refuses, which must be one line that names the folder."""
    command = [sys.executable, "-c", IN_ONE_PROCESS, *commands.values()]
    # Short of room, Python would leave truncated bytecode behind, in workers too.
    how = {"env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}, "preexec_fn": preexec_fn}
    ran = subprocess.run(command, cwd=out.parent, capture_output=True, text=True, **how)
    assert ran.stderr == ""
    endings = dict(zip(commands, map(json.loads, ran.stdout.splitlines()), strict=True))
    for name, (code, said) in endings.items():
        assert (code, said.count("\n"), " out" in said) == (2, 1, True), (name, said)
    return {name: said for name, (_, said) in endings.items()}


def bound_by_permissions():
    """Root is too, once it has given up the capability that overrides them."""
    drop_from_bounding_set, override_permissions = 24, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0) == 0


def test_a_read_only_folder_is_named_before_the_work(out):
    out.chmod(0o555)

    said = complaints(out, WRITERS | LONG_WRITERS, bound_by_permissions)

    assert all("is read-only" in line or "Permission denied" in line for line in said.values())
    assert not list(out.iterdir()) and not (out.parent / "unused.db").exists()


def test_a_full_disk_leaves_nothing_half_written(out):
    def with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    # A database is kept to be resumed, which tests/sweep/ shows.
    commands = {name: command for name, command in WRITERS.items() if not name.endswith(".db")}

    said = complaints(out, commands, with_little_room)

    assert all("File too large" in line for line in said.values())
    assert not list(out.iterdir())


def test_a_small_tensor_that_does_not_fit_is_not_cut_short(tmp_path):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (200, usual[1]))
            write_npy(tmp_path / "x.npy", np.zeros(100))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_users_file_is_kept_even_if_it_speaks_of_xref(out):
    commands = {name: text for name, text in (WRITERS | LONG_WRITERS).items() if name != "new"}
    mine = "## xref sweep\nThen xref ulp, and <title>xref check: exp</title>.\n"
    for name in commands:
        (out / name).write_text(mine)

    complaints(out, commands)

    assert {file.name: file.read_text() for file in out.iterdir()} == dict.fromkeys(commands, mine)


def test_a_link_stays_a_link_and_a_file_keeps_its_mode(tmp_path):
    file, link = tmp_path / ("长" * 83 + ".html"), tmp_path / "latest.html"
    write_text(file, "<!-- mark --> old", replacing=False)
    file.chmod(0o640)
    link.symlink_to(file.name)

    write_text(link, "new", replacing="<!-- mark -->")

    assert link.is_symlink() and file.read_text() == "new"
    assert stat.S_IMODE(file.stat().st_mode) == 0o640
    with pytest.raises(XrefError, match="--force"):
        write_text(link, "newer", replacing="<!-- mark -->")


def test_a_pipe_in_a_read_only_folder_is_written_to(out):
    os.mkfifo(out / "pipe")
    out.chmod(0o555)
    command = [sys.executable, "-m", "xref", "report", "sweep.db", "--markdown", "out/pipe"]

    with open(os.open(out / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        subprocess.run(command, cwd=out.parent, preexec_fn=bound_by_permissions, check=True)

        assert "## xref sweep" in pipe.read()
