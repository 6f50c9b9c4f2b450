"""Warm workers give what a cold run gives, or step aside."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from support import xref

COMMAND = ("compare", "sum", "--shape", "4096", "--dtype", "bf16", "--refs", "numpy")
PLUGIN = """
import numpy as np
from xref.adapter import Adapter, Reference
reference = Reference("mine", "Mine", __name__ + ":adapter", "numpy")
adapter = Adapter("1", {"exp": np.%s}, np.asarray, np.asarray)
"""


def status():
    return json.loads(xref("warm", "status", "--json").stdout)


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds()


@pytest.fixture
def daemon():
    assert xref("warm", "start", "--refs", "numpy").returncode == 0
    yield psutil.Process(status()["pid"])
    assert xref("warm", "stop").returncode == 0


@pytest.fixture(scope="module")
def cold():
    return xref(*COMMAND).stdout


def test_concurrent_commands_are_as_cold_ones(cold, daemon, tmp_path):
    with ThreadPoolExecutor(4) as threads:
        runs = list(threads.map(lambda _: xref(*COMMAND, "--strict"), range(4)))
    bad = xref("compare", "tanhh")
    xref("golden", "tanh", "--refs", "numpy", "--out", "here", cwd=tmp_path)
    one = {"op": "exp", "inputs": [{"shape": [7], "dtype": "float32"}]}
    piped = xref("run", "-", "--dry-run", input=json.dumps(one))

    assert {(ran.returncode, ran.stdout) for ran in runs} == {(1, cold)}
    assert bad.returncode == 2 and "did you mean tanh" in bad.stderr
    assert (tmp_path / "here" / "manifest.json").exists() and "7" in piped.stdout
    assert status()["commands"] >= 3
    assert stat.S_IMODE(Path(status()["socket"]).parent.stat().st_mode) == 0o700
    assert not daemon.net_connections("inet")

    other = xref("doctor", "--refs", "numpy", "--json", env={**os.environ, "OMP_NUM_THREADS": "5"})
    assert json.loads(other.stdout)["machine"]["environment"]["OMP_NUM_THREADS"] == "5"
    assert "running cold, as OMP_NUM_THREADS" in other.stderr


def test_a_changed_plugin_or_configuration_is_noticed(tmp_path):
    def verdict():
        ran = xref("compare", "exp", "--refs", "mine", "--json", cwd=tmp_path)
        return json.loads(ran.stdout)["references"]["mine"]["status"]

    (tmp_path / "kernels.py").write_text(PLUGIN % "exp")
    (tmp_path / "xref.toml").write_text('plugins = ["kernels.py"]')
    try:
        xref("warm", "start", "--refs", "mine", cwd=tmp_path)
        assert (verdict(), status()["commands"]) == ("ok", 1)
        (tmp_path / "kernels.py").write_text(PLUGIN % "expm1")
        assert verdict() == "wrong"
        assert eventually(lambda: status().get("ready"))
        assert (verdict(), status()["commands"]) == ("wrong", 1)
        (tmp_path / "xref.toml").write_text('plugins = ["kernels.py"]\nreferences.mine.mode = "x"')
        assert (verdict(), status()["commands"]) == ("unavailable", 2)
    finally:
        xref("warm", "stop")


LOADS = """
import ctypes, os
import numpy as np
from xref.adapter import Adapter, Reference, Routes

def sign():
    return ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libk.so")).sign()

def factor():
    with open(os.path.join(os.path.dirname(__file__), "factor.txt")) as file:
        return int(file.read())

def negative(x, known=[]):
    known[:] = known or [%s]
    return known[0] * x

def routes():
    return {"negative": negative}
"""
OWN_ADAPTER = """
reference = Reference("mine", "Mine", __name__ + ":adapter", "numpy")
adapter = Adapter("1", routes(), np.asarray, np.asarray)
"""
# NumPy has a route already, and the adapter's own come first.
MORE_ROUTES = """
more = Routes("numpy", __name__ + ":turned")
from xref.spec import Value, elementwise

@elementwise()
def turn(x: Value) -> Value:
    "Minus x."
    return -x

def turned():
    return {"turn": negative}
"""
IN_A_FORMULA = """
from xref.spec import Value, elementwise
SIGN = factor()
more = Routes("numpy", __name__ + ":turned")

@elementwise()
def turn(x: Value) -> Value:
    "Plus or minus x."
    return SIGN * x

def turned():
    return {"turn": np.negative}
"""


@pytest.mark.parametrize(
    ("plugin", "op", "name", "stays_warm"),
    [
        (LOADS % "sign()" + OWN_ADAPTER, "negative", "mine", True),
        (LOADS % "factor()" + MORE_ROUTES, "turn", "numpy", True),
        (LOADS % "SIGN" + OWN_ADAPTER + "SIGN = sign()", "negative", "mine", False),
        (LOADS % "0" + IN_A_FORMULA, "turn", "numpy", False),
    ],
    ids=["library", "routes", "library at import", "formula"],
)
def test_what_a_plugin_has_loaded_is_never_stale(tmp_path, plugin, op, name, stays_warm):
    def build(sign):
        (tmp_path / "factor.txt").write_text(str(sign))
        (tmp_path / "k.c").write_text(f"int sign(void) {{ return {sign}; }}")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", "libk.so", "k.c"], cwd=tmp_path, check=True)

    def verdict():
        ran = xref("compare", op, "--refs", name, "--json", cwd=tmp_path)
        return json.loads(ran.stdout)["references"][name]["status"], "cold" not in ran.stderr

    (tmp_path / "kernels.py").write_text(plugin)
    (tmp_path / "xref.toml").write_text('plugins = ["kernels.py"]')
    build(-1)
    try:
        xref("warm", "start", "--refs", name, cwd=tmp_path)
        assert verdict() == ("ok", True)
        build(1)
        assert verdict() == ("wrong", stays_warm)
    finally:
        xref("warm", "stop")


IN_PYTHON = """
import pathlib, time, numpy as np, xref
for sign in ("-1", "1"):
    pathlib.Path("factor.txt").write_text(sign)
    time.sleep(0.05)
    print(xref.compare("negative", np.float32([2]), refs=["mine"]).references["mine"].status)
"""


def test_nor_is_it_stale_in_a_python_session(tmp_path):
    (tmp_path / "kernels.py").write_text(LOADS % "factor()" + OWN_ADAPTER)
    (tmp_path / "xref.toml").write_text('plugins = ["kernels.py"]')

    printed = subprocess.check_output([sys.executable, "-c", IN_PYTHON], cwd=tmp_path, text=True)

    assert printed.split() == ["ok", "wrong"]


def test_a_broken_plugin_is_named_by_every_command(tmp_path):
    (tmp_path / "kernels.py").write_text("1 / 0")
    (tmp_path / "xref.toml").write_text('plugins = ["kernels.py"]')
    try:
        xref("warm", "start", "--refs", "numpy", cwd=tmp_path)
        assert "ZeroDivisionError" in xref(*COMMAND, cwd=tmp_path).stderr
    finally:
        xref("warm", "stop")


def test_an_installation_with_no_bytecode_yet_is_not_taken_for_a_changed_one(tmp_path):
    for package in map(find_spec, ("xref", "xref_adapters")):
        shutil.copytree(
            Path(package.origin).parent,
            tmp_path / package.name,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
    env = {**os.environ, "PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": ""}
    try:
        xref("warm", "start", "--refs", "numpy", env=env)
        assert "running cold" not in xref(*COMMAND, env=env).stderr
        assert json.loads(xref("warm", "status", "--json", env=env).stdout)["commands"] == 1
    finally:
        xref("warm", "stop", env=env)


@pytest.mark.parametrize(("whom", "sent"), [(0, "SIGKILL"), (0, "SIGSTOP"), (-1, "SIGSTOP")])
def test_if_they_die_or_hang_the_command_runs_cold(cold, daemon, whom, sent):
    processes = [daemon, *daemon.children(recursive=True)]
    processes[whom].send_signal(getattr(signal, sent))

    assert xref(*COMMAND).stdout == cold

    def is_gone(process):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE

    assert eventually(lambda: all(map(is_gone, processes[1:])))


def test_they_exit_when_idle():
    xref("warm", "start", "--refs", "numpy", "--idle", "1s")

    assert eventually(lambda: not status()["running"])


def test_a_folder_that_others_can_enter_is_refused(tmp_path_factory):
    runtime = tmp_path_factory.mktemp("r")
    (runtime / f"xref-{os.getuid()}").mkdir(0o755)

    ran = xref("warm", "start", env={**os.environ, "XDG_RUNTIME_DIR": str(runtime)})

    assert ran.returncode == 2 and "only you" in ran.stderr
