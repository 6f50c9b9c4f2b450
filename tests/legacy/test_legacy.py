"""xref on Python 3.10, NumPy 1.26 and the oldest frameworks. `make test-legacy` runs this."""

import json
import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import xref
from support import xref as command
from xref.errors import XrefError

NEWEST = os.environ["XREF_NEWEST"]  # the interpreter that xref is developed with
GOLDENS = Path(__file__).parents[2] / "examples" / "goldens"


def test_installing_changed_none_of_the_three():
    assert sys.version_info[:2] == (3, 10)
    assert np.__version__.startswith("1.26.") and torch.__version__.startswith("2.1.")


@pytest.mark.parametrize("op", ["tanh", "softmax", "sum"])
def test_compare(op):
    ran = command(
        "compare", op, "--shape", "4,8", "--dtype", "bf16", "--refs", "numpy,torch", "--json"
    )

    references = json.loads(ran.stdout)["references"]
    assert references["torch"]["attempts"][-1]["status"] in ("ok", "imprecise")
    assert references["numpy"]["attempts"]


@pytest.mark.parametrize(
    ("reference", "version"),
    [("jax", "0.4.35"), (f"tf@{Path(os.environ['ENVS']).absolute()}/old-tf/bin/python", "2.19")],
)
@pytest.mark.parametrize("op", ["softmax", "sum", "tanh_backward"])
def test_the_oldest_jax_and_tensorflow_answer(reference, version, op):
    shapes = ["--shape", "8,8"] * (1 + (op == "tanh_backward"))
    ran = command("compare", op, *shapes, "--refs", reference, "--json")

    (found,) = json.loads(ran.stdout)["references"].values()
    assert found["version"].startswith(version)
    assert found["attempts"][-1]["status"] in ("ok", "imprecise")


def test_an_old_jax_has_its_arrays_judged_but_its_functions_refused():
    x = jax.numpy.linspace(-1, 1, 64)

    xref.assert_matches(jax.numpy.tanh(x), "tanh", x)
    with pytest.raises(XrefError, match="too old to be traced"):
        xref.assert_matches(jax.numpy.tanh(x), lambda x: jax.numpy.tanh(x), x)


def test_check(tmp_path):
    case = {"op": "exp", "inputs": [{"shape": [64], "dtype": "float32", "file": "x.npy"}]}
    (tmp_path / "case.json").write_text(json.dumps(case))
    x = np.linspace(-2, 2, 64, dtype=np.float32)
    for name, array in {"x": x, "right": np.exp(x), "wrong": np.exp(x) * 1.001}.items():
        np.save(tmp_path / name, array)

    codes = [
        command("check", "--case", "case.json", "--actual", actual, cwd=tmp_path).returncode
        for actual in ("right.npy", "wrong.npy")
    ]

    assert codes == [0, 1]


def test_audit():
    flags = "--op", "softmax", "--dtypes", "f16"

    assert command("audit", GOLDENS / "clean", *flags).returncode == 0
    assert "numpy 1.26" in command("audit", GOLDENS / "defects/nan_handling.py").stdout


def test_an_audit_passes_bfloat16_to_a_torch_without_uint16(tmp_path):
    (tmp_path / "golden.py").write_text(
        '__golden__ = {"aclnn": {"aclnnNeg": "f"}}\ndef f(x, out=None, **_): return -x'
    )

    assert command("audit", tmp_path, "--dtypes", "bf16").returncode == 0


def test_a_golden_is_judged_on_the_numpy_of_its_interpreter(tmp_path):
    (tmp_path / "golden.py").write_text(
        "import numpy as np\ndef negative(x): return np.asfarray(-x, x.dtype)"
    )
    audit = [NEWEST, "-m", "xref", "audit", tmp_path, "--dtypes", "f32", "--json"]

    new, old = (
        json.loads(subprocess.run([*audit, *more], capture_output=True).stdout)
        for more in ([], ["--python", sys.executable])
    )

    assert (new["verdict"], old["verdict"]) == ("fail", "pass")
    assert old["versions"]["numpy"] == np.__version__ != new["versions"]["numpy"]


def gated(x):
    return F.silu(F.layer_norm(x, [64])) * (x @ x.T).softmax(-1).sum(-1, keepdim=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("reference", "kernel"), [("tanh", torch.tanh), (gated, gated)])
def test_assert_matches(reference, kernel, dtype):
    x = torch.linspace(-1, 1, 512).reshape(8, 64).to(dtype)
    right = kernel(x.double()).to(dtype)

    xref.assert_matches(right, reference, x)
    with pytest.raises(AssertionError, match="wrong"):
        xref.assert_matches(right * 1.5, reference, x)


def test_assert_matches_with_a_numpy_function():
    def normalised(x):
        return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6)

    x = np.linspace(-1, 1, 512, dtype=np.float32).reshape(8, 64)

    xref.assert_matches(normalised(x), normalised, x)
    with pytest.raises(AssertionError, match="wrong"):
        xref.assert_matches(normalised(x) * 1.01, normalised, x)


def test_a_plugin_takes_its_answers_from_another_numpy(tmp_path):
    file = tmp_path / "golden.py"
    write = [NEWEST, "-m", "xref", "golden", "sqrt", "--refs", "exact", "--ttk-plugin", file]
    subprocess.run(write, check=True)

    (root,) = runpy.run_path(file)["sqrt_golden"](np.array([4, 9], np.float16))

    assert (root.dtype, root.tolist()) == (np.float16, [2, 3])


def test_exact_answers_limits_and_verdicts_are_those_of_the_newest_versions(tmp_path):
    files = {sys.executable: tmp_path / "old", NEWEST: tmp_path / "new"}
    script = Path(__file__).with_name("answers.py")
    runs = [subprocess.Popen([python, script, file]) for python, file in files.items()]
    assert [run.wait() for run in runs] == [0, 0]

    old, new = (pickle.loads(file.read_bytes()) for file in files.values())

    assert old.keys() == new.keys() and len(old) > 4000
    assert runpy.run_path(script)["differences"](old, new) == []


@pytest.mark.parametrize("is_faulty", [False, True])
def test_trace(is_faulty):
    library = torch.library.Library("aten", "IMPL")
    if is_faulty:
        library.impl("tanh", lambda x: x.clamp(-1, 1), "CPU")

    with xref.trace() as run:
        model = torch.nn.Sequential(
            torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.Tanh()
        )
        F.dropout(model(torch.randn(4, 64))).square().sum().backward()
        with torch.inference_mode():
            model(torch.randn(5, 64))
    del library

    assert [(found.op, found.module) for found in run.findings] == [("aten::tanh", "2")] * is_faulty
    assert run.judged == run.calls > 20, str(run)
