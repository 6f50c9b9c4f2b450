"""`xref fuzz`, and functions that are traced in a worker."""

import json
import shlex

import numpy as np
import pytest

from support import xref
from xref.engine import checked, materialise
from xref.engine.functions import WorkerFunction, reference_for
from xref.errors import Invalid
from xref.graph.tracing import case_of
from xref.oracle import expect

KERNELS = """
import os, signal, time
import numpy as np

def reference(x, scale=2):
    return np.multiply(x, scale)

def crashes(x, scale=2):
    if len(x) > 20:
        os.kill(os.getpid(), signal.SIGSEGV)
    return x * scale

def hangs(x):
    while len(x) > 2:
        time.sleep(1)
    return x * 2

def branches(x):
    assert len(x) > 1
    return x * 3 if x[0] > 0 else x
"""


@pytest.fixture
def fuzz(tmp_path):
    (tmp_path / "my kernels.py").write_text(KERNELS)

    def run(kernel, *flags, reference="my kernels.py:reference"):
        flags = ("--shape", "n", "--size", "n=1..40", "--max-cases", 20, "--budget", "1h", *flags)
        return xref("fuzz", f"my kernels.py:{kernel}", reference, *flags, cwd=tmp_path)

    return run


def test_a_crash_is_shrunk_and_its_line_repeats_it(fuzz, tmp_path):
    ran = fuzz("crashes", "--attr", "scale=3", "--json")
    found = json.loads(ran.stdout)
    again = xref(*shlex.split(found["repeat"])[1:], cwd=tmp_path)

    assert (ran.returncode, found["passed"], found["finding"]["fault"]) == (1, False, "crash")
    assert found["finding"]["sizes"] == {"n": 21}
    assert again.returncode == 1
    assert "crashes in float32, n=21" in again.stdout
    assert "SIGSEGV" in again.stdout


def test_a_hang_is_shrunk(fuzz):
    ran = fuzz("hangs", "--timeout", 2, "--size", "n=2..4", "--framework", "numpy")

    assert ran.returncode == 1
    assert "hangs in float32, n=3" in ran.stdout


def test_a_sound_kernel_passes(fuzz):
    ran = fuzz("reference", "--dtype", "f16,f32")

    assert (ran.returncode, ran.stdout[:21]) == (0, "20 of 20 cases passed")


def test_a_missing_function_is_bad_input(fuzz):
    ran = fuzz("absent", reference="exp")

    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert "no attribute 'absent'" in ran.stderr


def test_a_function_is_traced_in_a_worker(engine, tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    target = f"{tmp_path}/kernels.py:branches"
    function = WorkerFunction(target, engine.started([reference_for([target], engine)])[0])

    recording = function.trace([np.float32([1, 2])], {})

    assert len(recording.guards) == 1
    assert expect(materialise(checked(case_of(recording)))).outputs[0].array.tolist() == [3, 6]
    with pytest.raises(Invalid, match="AssertionError"):
        function.trace([np.float32([1])], {})
