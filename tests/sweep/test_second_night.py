"""A second night runs every reference, judges only new answers, and keeps no stale verdict."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from sweeping import SMALL, essence, sweep

import xref
from support import case
from xref.commands.sweep.plan import Batch, Stage, SweepSettings, cases_of
from xref.engine import case_run, verdict_cache
from xref.records.case import Input
from xref.runtime.pool import references_named

SWEEP = sys.executable, "-m", "xref", "sweep", "--json"
TWICE = """
import os
import numpy as np
from xref.adapter import Adapter, Reference
from xref.spec import Sample, Value, accuracy, operator

reference = Reference("twice", "Twice", __name__ + ":adapter", "numpy")
adapter = Adapter("1", {"twice": lambda x: x + x}, np.asarray, np.asarray)

@operator(accuracy.PROPAGATED, [Sample((5,))])
def twice(x: Value):
    "A multiple of x."
    return x * int(os.environ["FAULTS"])
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XREF_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "verdicts"


@pytest.fixture
def night(engine, monkeypatch):
    """Gives the results of some cases, and how many exact answers they took."""
    solved, expect = [], case_run.expect
    monkeypatch.setattr(case_run, "expect", lambda *a, **k: solved.append(1) or expect(*a, **k))

    def run(cases, refs=("numpy",)):
        solved.clear()
        with verdict_cache.entries("a batch") as cached:
            results = list(engine.compare_each(cases, references_named(refs), cached=cached))
        return [result.to_json() for result in results], len(solved)

    return run


@pytest.mark.parametrize(
    ("op", "dtype"), [("mean", "bfloat16"), ("pow", "complex64"), ("argmax", "uint64")]
)
def test_the_same_answers_get_the_same_results_with_no_exact_answer(night, engine, op, dtype):
    refs = ["numpy", "torch"]
    generated = cases_of(Batch(op, dtype, Stage.THE_REST), SweepSettings(tuple(refs)))
    cases = [made.case for made in generated]
    fresh = [result.to_json() for result in engine.compare_each(cases, references_named(refs))]

    (first, solved_first), (second, solved_again) = night(cases, refs), night(cases, refs)

    assert first == second == [result | {"expected": None} for result in fresh]
    assert json.dumps(first) == json.dumps(second)  # where 0 is not 0.0
    assert (solved_first, solved_again) == (len(cases), 0)


def test_a_data_file_that_has_changed_is_another_case(night, tmp_path):
    made = case("isnan", Input((2,), "float32", file=tmp_path / "x.npy"))
    for values in ([1, 2], [1, 3]):  # with the same answer
        np.save(tmp_path / "x.npy", np.float32(values))
        assert night([made])[1] == 1


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:40] + b"\0\0" + data[42:], lambda _: b""]
)
def test_a_damaged_file_is_worked_out_and_written_again(night, cache, damage):
    cases = [case("exp", Input((5,), "float32"))]
    first = night(cases)
    (file,) = cache.iterdir()
    file.write_bytes(damage(file.read_bytes()))

    assert night(cases) == first
    assert night(cases) == (first[0], 0)


def test_an_answer_that_has_changed_is_judged(moody, cache):
    assert moody("")["findings"] == []
    assert list(cache.iterdir())

    assert [f["id"].split("/")[-1] for f in moody("positive")["findings"]] == ["positive"]


def test_a_formula_that_has_changed_is_used(tmp_path, cache):
    copy = shutil.copytree(Path(xref.__file__).parent, tmp_path / "xref")
    command = [*SWEEP, "--refs", "numpy", "--ops", "negative", "--dtypes", "float32"]

    def findings():
        time.sleep(1)  # the system tells a process's start only to the second
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
        return json.loads(ran.stdout)["findings"]

    assert not findings() and list(cache.iterdir())
    file = copy / "ops" / "elementwise" / "arithmetic.py"
    file.write_text(file.read_text().replace("_wrapping(-x)", "_wrapping(-x - x)"))

    assert findings()


def test_a_plugins_formula_is_always_used(tmp_path):
    (tmp_path / "twice.py").write_text(TWICE)
    flags = "--plugin", "twice.py", "--refs", "twice", "--ops", "twice", "--dtypes", "float32"

    def wrong(factor):
        findings = sweep(tmp_path, *flags, env={"FAULTS": factor})["findings"]
        return [finding for finding in findings if finding["status"] == "wrong"]

    assert not wrong("2")
    assert wrong("3")


def test_a_finding_is_confirmed_again_and_not_shrunk_again(quiet, tmp_path, cache):
    first = sweep(tmp_path, *SMALL, "--db", "1.db")
    written = {file: file.stat().st_ino for file in cache.iterdir()}

    second = sweep(tmp_path, *SMALL, "--db", "2.db")

    assert essence(second) == essence(first) == essence(quiet[0])
    assert second["findings"] == first["findings"] != []
    assert written == {file: file.stat().st_ino for file in cache.iterdir()}
