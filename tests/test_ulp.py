"""`xref ulp`."""

import json
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

from support import xref

ONE_BAD_INPUT = """
import numpy as np
from xref.adapter import Adapter, Reference
reference = Reference("mine", "Mine", __name__ + ":adapter", "numpy")
def negative(x):
    return np.where(x == 1.5, x.dtype.type(-1.5 - 3 * 2.0**-10), -x)
adapter = Adapter("1", {"negative": negative}, np.asarray, np.asarray)
"""


def test_the_one_bad_input_of_a_dtype_is_found(tmp_path):
    (tmp_path / "mine.py").write_text(ONE_BAD_INPUT)
    flags = ("--plugin", "mine.py", "--refs", "mine,numpy", "--dtype", "float16")

    ran = xref("ulp", "negative", *flags, "--plot", "p.svg", "--json", "--strict", cwd=tmp_path)

    survey = json.loads(ran.stdout)
    found = {n: (e["max_ulp"], e["beyond_bound"]) for n, e in survey["references"].items()}
    assert (ran.returncode, survey["inputs"]) == (1, 2**16)
    assert found == {"mine": (3, 1), "numpy": (0, 0)}
    assert survey["references"]["mine"]["worst_input"] == 1.5
    bars = ElementTree.parse(tmp_path / "p.svg").findall("{*}rect")
    assert sum(float(bar.get("height")) > 0 for bar in bars) == 1


@pytest.mark.parametrize(
    ("route", "flags"),
    [
        ("np.reshape(x, 7)", "mine,numpy --strict"),
        ("undefined", "mine,numpy --strict"),
        ("undefined", "mine"),
    ],
)
def test_a_reference_that_gives_no_answer_does_not_pass(tmp_path, route, flags):
    (tmp_path / "mine.py").write_text(ONE_BAD_INPUT.replace("return ", f"return {route} #"))
    flags = ("--plugin", "mine.py", "--dtype", "float8_e5m2", "--refs", *flags.split())

    assert xref("ulp", "negative", *flags, cwd=tmp_path).returncode == 1


def test_torch_is_reached_through_the_bit_view():
    ran = xref("ulp", "tanh", "--dtype", "bfloat16", "--refs", "torch")

    assert "65,536 bfloat16" in ran.stdout and "bit_view" in ran.stdout


def test_an_exhaustive_run_resumes_where_it_was_killed(tmp_path):
    flags = ("ulp", "negative", "--dtype", "float32", "--exhaustive", "--refs", "mine", "--json")
    flags += ("--plugin", "mine.py")
    (tmp_path / "mine.py").write_text(right := ONE_BAD_INPUT.replace("return ", "return -x #"))
    state = tmp_path / "xref-ulp-negative.json"
    command = [sys.executable, "-m", "xref", *flags]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as running:
        while not state.exists() and running.poll() is None:
            time.sleep(0.05)
        running.kill()
    saved = json.loads(state.read_text())
    assert 0 < saved["inputs"] == saved["references"]["mine"]["counts"]["ok"]
    saved["inputs"] = 2**32 - 1000
    state.write_text(json.dumps(saved))
    assert "is damaged" in xref(*flags, cwd=tmp_path).stderr
    saved["references"]["mine"]["counts"]["ok"] = saved["inputs"]
    state.write_text(json.dumps(saved))
    (tmp_path / "mine.py").write_text(ONE_BAD_INPUT)
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as running:
        said = running.stderr.readline()
        running.kill()
    assert "not resuming" in said and "mine.py has changed" in said
    (tmp_path / "mine.py").write_text(right)
    state.write_text(json.dumps(saved))

    survey = json.loads(xref(*flags, cwd=tmp_path).stdout)

    assert survey["inputs"] == survey["references"]["mine"]["ok"] == 2**32
    assert not state.exists()
