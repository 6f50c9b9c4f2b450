"""Plugins, callables outside the catalogue, and the pytest helper."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import xref

PLUGINS = Path(__file__).parents[1] / "examples" / "plugins"
OPERATOR = PLUGINS / "xref-example-operator" / "tanh_gate.py"
ADAPTER = PLUGINS / "xref-example-adapter" / "half_kernels.py"


def statuses(ran):
    return {name: r["status"] for name, r in json.loads(ran.stdout)["references"].items()}


def test_the_examples_work_once_installed(tmp_path):
    install = ["install", "--quiet", "--no-build-isolation", "--no-deps", "--target", tmp_path]
    command = [sys.executable, "-m", "pip", *install, OPERATOR.parent, ADAPTER.parent]
    subprocess.run(command, check=True, capture_output=True)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    env = {**os.environ, "PYTHONPATH": path}

    gradient = xref("compare", "TanhGateBackward", "--refs", "torch,half", "--json", env=env)
    exp = xref("compare", "exp", "--refs", "numpy,half", "--json", env=env)

    assert statuses(gradient)["half"] == "missing" and json.loads(gradient.stdout)["best"]
    assert json.loads(gradient.stdout)["references"]["torch"]["usable"]
    assert statuses(exp) == {"numpy": "ok", "half": "wrong"}


def test_files_are_plugins_too_and_a_sweep_takes_them_to_its_runners(tmp_path):
    plugins = ("--plugin", OPERATOR, f"--plugin={ADAPTER}")
    flags = ("--ops", "tanh_gate,exp", "--dtypes", "float32", "--refs", "numpy,half", "--json")

    report = json.loads(xref("sweep", *flags, *plugins, cwd=tmp_path).stdout)

    assert report["errors"] == []
    assert not [hole for hole in report["holes"] if hole["cases"] == hole["of"]]
    assert any(f["reference"] == "half" and f["status"] == "wrong" for f in report["findings"])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("from xref.adapter import *\nr = Reference('numpy', '', 'a:b', '')", "second reference"),
        ("from xref.adapter import *\nr = Routes('numpy', __name__ + ':absent')", "adds no routes"),
    ],
)
def test_a_broken_plugin_is_reported_and_the_rest_work(tmp_path, source, words):
    (tmp_path / "broken.py").write_text(source)
    plugins = ("--plugin", tmp_path / "broken.py", "--plugin", OPERATOR)

    ran = xref(*plugins, "compare", "tanh_gate", "--refs", "numpy", "--json")

    assert statuses(ran) == {"numpy": "ok"}
    assert words in ran.stderr and len(ran.stderr.splitlines()) == 1


MINE = """
import os
from scipy import special
def airy(x):
    return special.airy(x)[0]
def rough(x):
    return (airy(x) + 1000) - 1000
def dies(x):
    os.abort()
"""


@pytest.mark.parametrize(
    ("command", "signature", "body", "words"),
    [
        ("compare", "x: Value", "x.cube()", "cube.py:4: AttributeError"),
        ("compare", "x", "x", "must be annotated as Value"),
        ("ops", "x: Value", "x**2", "example 1 of cube says [8.0], not [4.0]"),
    ],
)
def test_a_faulty_formula_gets_one_clear_line(tmp_path, command, signature, body, words):
    source = "from xref.spec import *\n@elementwise(examples=[Example([2.0], gives=[8.0])])\n"
    (tmp_path / "cube.py").write_text(f"{source}def cube({signature}):\n    return {body}\n")

    result = xref(command, "cube", "--plugin", tmp_path / "cube.py", "--refs", "numpy")

    assert result.returncode == 2
    assert words in result.stderr and "Traceback" not in result.stderr


def test_the_line_that_repeats_a_case_loads_its_plugin():
    case = "sum", "--shape", "4096", "--dtype", "bf16", "--refs", "numpy"
    shown = xref("compare", *case, "--plugin", OPERATOR).stdout

    assert "--plugin" in shown.partition("To repeat:")[2]


def test_any_callables_give_evidence(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    targets = ["torch=torch.special.airy_ai", "numpy=mine:airy", "np=mine.py:rough"]
    calls = [word for target in [*targets, "numpy=mine:dies"] for word in ("--call", target)]

    evidence = json.loads(xref("compare", *calls, "--shape", "100", "--json", cwd=tmp_path).stdout)
    shown = xref("compare", *calls[2:6], "--values", "1,2", cwd=tmp_path)

    assert [call["status"] for call in evidence["calls"].values()] == ["answered"] * 3 + ["crash"]
    assert (
        evidence["calls"]["numpy"]["float64_ulp"] <= 1 < evidence["calls"]["numpy#2"]["float64_ulp"]
    )
    rough = next(pair for pair in evidence["distances"] if pair["between"] == ["numpy", "numpy#2"])
    assert rough["float64_ulp"] <= 1 < rough["max_ulp"]
    assert shown.returncode == 0 and "evidence, not a verdict" in shown.stdout


def test_under_strict_every_callable_must_answer():
    calls = ("--call", "numpy=np.tanh", "--call", "numpy=np.linalg.inv", "--shape", "3")

    assert [xref("compare", *calls, *flags).returncode for flags in ([], ["--strict"])] == [0, 1]


def test_a_callable_that_is_not_there_is_bad_usage():
    ran = xref("compare", "--call", "numpy=np.tanhh", "--shape", "3")

    assert (ran.returncode, ran.stdout) == (2, "") and "tanhh" in ran.stderr


SUITE = """
import numpy as np
from xref.testing import edge_cases

@edge_cases("tanh", dtypes=["float32", "fp16"])
def test_sound(case):
    case.assert_matches(np.tanh(*case.inputs, **case.attrs))
    case.assert_matches(case.golden(refs=["numpy"]))

@edge_cases("tanh")
def test_naive(case):
    grown = np.exp(2 * case.inputs[0])
    case.assert_matches((grown - 1) / (grown + 1))
"""


def test_a_kernel_gets_a_conformance_suite(tmp_path):
    (tmp_path / "test_kernel.py").write_text(SUITE)

    command = [sys.executable, "-m", "pytest", "-q", "-rA", "--tb=line"]
    lines = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True
    ).stdout.splitlines()

    failed = [line for line in lines if line.startswith("FAILED")]
    assert sum(line.startswith("PASSED") and "test_sound" in line for line in lines) > 30
    assert failed and all("test_naive" in line for line in failed)
    assert any("overflow" in line for line in lines)


def test_an_adapters_library_may_lie_beside_its_plugin(tmp_path):
    (tmp_path / "tiny_library.py").write_text("from numpy import negative")
    (tmp_path / "tiny.py").write_text(
        "from xref.adapter import *\n"
        "reference = Reference('tiny', 'Tiny', __name__ + ':build', 'tiny')\n"
        "def build(device):\n"
        "    from tiny_library import negative\n"
        "    return Adapter('1', {'negative': negative}, lambda x: x, lambda x: x)\n"
    )

    result = xref(
        "compare", "negative", "--plugin", tmp_path / "tiny.py", "--refs", "tiny", "--strict"
    )

    assert result.returncode == 0, result.stdout + result.stderr
