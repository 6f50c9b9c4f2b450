"""The commands that take a function, and its graph as plain data."""

import copy
import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest

from xref.cli import exit_code_of, options
from xref.engine import checked, materialise
from xref.engine.simpler_graphs import resized
from xref.errors import Invalid, XrefError
from xref.graph import tracing
from xref.oracle import expect
from xref.records.case import Case
from xref.runtime.warm import client

FUNCTIONS = """
import numpy as np

def lookup(table, rows, scale=1):
    picked = table[rows] * scale
    return np.where(picked > 0, picked, -np.inf), picked.max(-1)

def energy(x, w):
    h = (x * w).reshape(-1, 2, x.shape[-1])
    total = (h * h).sum(-1)
    return np.sqrt(total)

def variance(x):
    mean = x.mean(-1)
    return (x * x).mean(-1) - mean * mean

def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)
"""
MODEL = """
import torch

model = torch.nn.Sequential(torch.nn.Embedding(5, 6), torch.nn.Linear(6, 3), torch.nn.GELU())
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, engine):
    """Runs a command on the shared workers, and gives its exit code and what it printed."""
    (tmp_path / "f.py").write_text(FUNCTIONS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(options, "kept_engine", engine)
    monkeypatch.setattr(engine, "close", lambda: None)

    def run(command):
        code, printed = exit_code_of(shlex.split(command)), capsys.readouterr()
        is_json = "--json" in command and code < 2
        return code, json.loads(printed.out) if is_json else printed.out + printed.err

    return run


def test_compare_gives_indices_valid_values_and_passes_keywords(run):
    flags = "--shape 7,3 --shape 200 --dtype f32,int64 --attr scale=2 --refs numpy --json"
    code, result = run(f"compare f.py:lookup {flags}")

    assert code == 0 and result["case"]["inputs"][1]["range"] == [0, 6]
    assert [x["status"] for x in result["references"].values()] == ["ok", "ok"]
    assert result["instabilities"] == []


def test_compare_names_the_line_and_can_be_repeated(run):
    code, text = run("compare f.py:variance --shape 8,64 --values 500..501 --refs numpy --strict")
    again = text.partition("To repeat:")[2].replace("\\\n", " ").strip().removeprefix("xref ")

    assert code == 1 and "at f.py:15 (cancellation)" in text
    assert "not that it is the function you intend" in text
    assert run(again) == (0, text)


def test_a_modules_bundle_needs_neither_its_file_nor_its_framework(run, tmp_path):
    (tmp_path / "m.py").write_text(MODEL)
    flags = "--shape 2,9 --dtype int64 --framework torch --refs numpy --format bin --json"
    code, manifest = run(f"golden m.py:model {flags} --out b")
    (tmp_path / "m.py").unlink()
    np.save("off.npy", np.fromfile("b/output_0.bin", "float32") * np.float32(1.001))

    assert code == 0 and [x["shape"] for x in manifest["inputs"]] == [[2, 9], [5, 6], [3, 6], [3]]
    assert run("check --case b/case.json --actual b/output_0.bin")[0] == 0
    assert run("check --case b/case.json --actual off.npy")[0] == 1
    assert run("run b --refs numpy --json")[1]["references"]["numpy"]["usable"]


def test_the_host_imports_no_framework(tmp_path):
    (tmp_path / "j.py").write_text("import jax\n\nf = lambda x: jax.numpy.tanh(x) + x\n")
    script = (
        "import sys; from xref.cli import exit_code_of;"
        "code = exit_code_of('compare j.py:f --shape 3 --refs numpy --json'.split());"
        "sys.exit(code or 'jax' in sys.modules)"
    )
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)

    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout)["references"]["as_written"]["attempts"][0]["route"] == "jax"


def test_check_judges_a_dump_against_a_function(run):
    x, w = (np.random.default_rng(0).normal(size=s).astype("float16") for s in ((4, 96), 96))
    right = np.linalg.norm((x.astype(float) * w).reshape(2, 2, 96), axis=-1).astype("float16")
    x.tofile("x.bin"), np.save("w.npy", w), right.tofile("out.bin")
    np.save("golden.npy", right * np.float16(1.05))
    command = "check --reference f.py:energy --input x.bin --input w.npy --actual out.bin"

    code, result = run(
        f"{command} --shape 4,96 --shape 96 --dtype f16 --golden golden.npy --method numpy "
        "--html page.html --json"
    )

    assert (code, result["blame"], result["methods"]["numpy"]["passed"]) == (0, "golden", False)
    assert os.path.exists("page.html")
    assert run(command) == (
        2,
        "xref: x.bin does not tell its dtype: give each input's with --dtype\n",
    )


def test_shrinking_ends_at_the_one_step_that_fails(run):
    run("golden f.py:energy --shape 6,1500 --shape 1500 --dtype bf16 --from exact --out b")

    code, result = run("shrink b/case.json --ref numpy --steps 30 --script bug.py --json")

    assert code == 0 and result["case"]["op"] == "sum" and os.path.exists("bug.py")
    assert np.prod(result["case"]["inputs"][0]["shape"]) < 600


@pytest.mark.parametrize("is_at_hand", [True, False])
def test_a_failure_of_several_steps_stays_a_graph(run, is_at_hand, tmp_path):
    source = "f.py:softmax --shape 6,40 --dtype f16 --values 12..20"
    if not is_at_hand:
        run(f"golden {source} --from exact --out b")
        source = "b/case.json"

    code, text = run(f"shrink {source} --ref numpy --steps 20")
    printed = shlex.split(text.partition("To repeat:")[2].replace("\\\n", " "))
    (tmp_path / "small.json").write_text(printed[2])
    result = run("run small.json --refs numpy --json")[1]

    assert code == 0 and result["case"]["inputs"][0]["shape"] == [1, 1]
    assert result["references"]["numpy"]["status"] == "wrong"
    assert [x["kind"] for x in result["instabilities"]] == ["overflow"]


def test_a_bundle_can_be_promoted_and_scaled_down(run):
    flags = "--shape 6,64 --shape 64 --dtype f16 --refs numpy --precision promoted --json"
    manifest = run(f"golden f.py:energy {flags} --out b")[1]

    assert [manifest[part][0]["dtype"] for part in ("inputs", "outputs")] == ["float16", "float32"]
    assert run("run b --max-elements 64 --refs numpy --json")[1]["expected"][0]["shape"] == [3, 2]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("ulp f.py:variance", "takes an operator"),
        ("ops f.py:variance", "takes an operator"),
        ("sweep --ops f.py:variance", "takes an operator"),
        ("compare f.py:variance --edge-cases", "takes an operator"),
        ("golden f.py:variance --ttk-plugin g.py", "takes an operator"),
        ("compare f.py --shape 3", "f.py:reference"),
        ("compare f.py:variance", "needs a --shape"),
        ("compare f.py:nothing --shape 3 --refs numpy", "no attribute 'nothing'"),
        ("compare f.py:energy --shape 3 --refs numpy", "missing 1 required"),
        ("compare f.py:variance --shape 3 --framework tf --refs numpy", "not of tf"),
        ("compare f.py:variance --values 1..2", "needs a --shape"),
        ("check --actual out.npy", "--case or --reference"),
    ],
)
def test_a_slip_gets_one_line(run, command, words):
    code, text = run(command)

    assert code == 2 and words in text and text.count("\n") == 1


def test_a_function_never_runs_on_warm_workers(monkeypatch, tmp_path):
    asked = []
    monkeypatch.setattr(client, "address", lambda: str(tmp_path))
    monkeypatch.setattr(client, "ask", lambda request: asked.append(request["arguments"][1]))

    for name in ("a/f.py:g", "models.norm:Norm.apply", "--reference=m:f", "aten::add.Tensor"):
        client.run_warm(["compare", name])

    assert asked == ["aten::add.Tensor"]


def test_out_dtype_casts_the_functions_own_result_too(run):
    flags = "--shape 4,64 --shape 64 --out-dtype bf16 --refs numpy --json"
    result = run(f"compare f.py:energy {flags}")[1]

    assert result["expected"][0]["dtype"] == "bfloat16"
    assert [x["status"] for x in result["references"].values()] == ["ok", "ok"]


def masked_heads(x):
    heads = x.reshape(2, 12, 4).transpose(0, 2, 1) * np.arange(12, dtype=x.dtype)
    return np.where(heads > 0, heads, -np.inf), np.where(x > 9, np.nan, x + 1j).sum(-1)


def traced(x):
    return tracing.case_of(tracing.record(masked_heads, [x], {}), as_graph=True)


def answers(case):
    return [x.array for x in expect(materialise(checked(case))).outputs]


X = np.linspace(-10, 10, 96, dtype="float32").reshape(24, 4)


def stored():
    document = json.loads(json.dumps(traced(X).to_json(), allow_nan=False))
    document["inputs"][0]["values"] = X.ravel().tolist()
    return document


def test_a_graph_survives_strict_json():
    np.testing.assert_equal(answers(Case.from_json(stored())), answers(traced(X)))


def test_a_graphs_shapes_follow_its_inputs():
    case = resized(checked(traced(X)), {4: 2})

    assert [x.shape for x in case.graph.outputs] == [(2, 2, 12), (24,)]
    np.testing.assert_equal(answers(case)[0], answers(traced(X))[0][:, :2])


def places_in(document, path=()):
    yield path
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            yield from places_in(document[key], (*path, key))


DAMAGE = [None, -1, 3, 2**70, "os.system", "int8", "a\nb", [], [[0]], {}]


def test_no_damage_to_a_graph_gives_a_traceback():
    whole, refused = stored(), 0
    places = [*places_in(whole["graph"], ("graph",))]
    for number, (*path, last) in enumerate(places * 3):
        part = document = copy.deepcopy(whole)
        for key in path:
            part = part[key]
        part[last] = DAMAGE[(number + number // len(places)) % len(DAMAGE)]
        try:
            answers(Case.from_json(document))
        except (XrefError, Invalid) as error:
            refused += 1
            assert "\n" not in str(error)

    assert refused > 2 * len(places)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda graph: graph.update(schema=2), "format 2"),
        (lambda graph: graph["nodes"][0].update(op="os.system"), "not in xref's catalogue"),
        (lambda graph: graph["nodes"].reverse(), "before it is defined"),
        (lambda graph: graph["nodes"][0]["outputs"][0].update(shape=[1] * 40), "rank 40"),
        (lambda graph: graph["nodes"][0]["outputs"][0].update(shape=[2**20] * 2), "limit"),
        (lambda graph: graph["nodes"][0]["outputs"][0].update(shape=[96]), "do not fit"),
        (lambda graph: graph["inputs"][0].update(shape=[4, 24]), "was traced with x of shape"),
        (lambda graph: graph["inputs"][0].update(dtype="bf16"), "was traced with x in"),
    ],
)
def test_a_damaged_graph_is_refused_in_words(change, words):
    document = stored()
    change(document["graph"])

    with pytest.raises(XrefError, match=words):
        answers(Case.from_json(document))


def test_a_stored_graph_that_took_a_branch_refuses_other_data():
    def signed(x):
        return x * 2 if (x > 0).all() else -x

    written = tracing.case_of(tracing.record(signed, [np.float32([1, 2])], {})).to_json()
    assert expect(materialise(checked(Case.from_json(written)))).outputs[0].array.tolist() == [2, 4]

    written["inputs"][0]["values"] = [-1, 2]
    with pytest.raises(XrefError, match="holds only for the data that it was traced with"):
        materialise(checked(Case.from_json(written)))
