"""However a command is ended, it leaves no process and no temporary file."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support import eventually, interruptible, still_alive

HANGING = "def negative(x):\n open('begun', 'w').close()\n while True: pass"
ENDS_WHILE_WRITING = """
import os, sys
from xref.__main__ import main
from xref.files import tensors
def write_half(file, array):
    file.write_bytes(b"half")
    os.kill(os.getpid(), int(os.environ["SENT"]))
tensors.write_npy = write_half
main()
"""


def exit_code_after(sent):
    return -sent if sent == signal.SIGKILL else 128 + sent


@pytest.mark.parametrize(
    ("sent", "jobs"),
    [(signal.SIGKILL, 1), (signal.SIGINT, 2), (signal.SIGTERM, 2), (signal.SIGHUP, 1)],
)
def test_an_audit(tmp_path, sent, jobs):
    for number in range(12 * jobs):
        (tmp_path / f"golden_{number}.py").write_text(HANGING)
    scratch = tmp_path / "it's $(a) scratch"
    scratch.mkdir()
    command = [sys.executable, "-m", "xref", "audit", *tmp_path.glob("*.py"), f"-j{jobs}"]
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    environment = os.environ | {"TMPDIR": str(scratch)}

    with subprocess.Popen(command, env=environment, preexec_fn=interruptible, **options) as running:
        has_begun = eventually(lambda: len(list(scratch.rglob("begun"))) == jobs)
        children = psutil.Process(running.pid).children(recursive=True)
        os.killpg(running.pid, sent)
        errors = running.communicate()[1]

    assert has_begun and (running.returncode, errors) == (exit_code_after(sent), "")
    assert not still_alive(children) and not list(scratch.iterdir())


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
def test_a_bundle_that_is_being_written(tmp_path, sent):
    (tmp_path / "mine.txt").touch()
    arguments = ("golden", "exp", "--shape", "3", "--refs", "exact", "--out", ".", "--force")

    ran = subprocess.run(
        [sys.executable, "-c", ENDS_WHILE_WRITING, *arguments],
        cwd=tmp_path,
        env=os.environ | {"SENT": str(int(sent))},
    )

    assert ran.returncode == exit_code_after(sent)
    assert eventually(lambda: os.listdir(tmp_path) == ["mine.txt"])


def test_a_hangup_is_ignored_under_nohup(tmp_path):
    (tmp_path / "golden.py").write_text(HANGING)
    command = ["nohup", sys.executable, "-m", "xref", "audit", tmp_path / "golden.py"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}

    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as running:
        assert eventually(lambda: list(tmp_path.rglob("begun")))
        running.send_signal(signal.SIGHUP)
        time.sleep(0.3)
        running.terminate()

    assert running.returncode == exit_code_after(signal.SIGTERM)
