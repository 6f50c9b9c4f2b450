"""`xref run model.onnx`, as a user types it."""

import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_graphs import declared, encoder, floats, graph, model, node
from xref.cli import exit_code_of

FAULTY = f"""
[references.faulty]
adapter = "onnxruntime"
import = ["trial_adapters.faulty_onnxruntime"]
env = {{ PYTHONPATH = "{Path(__file__).parents[1]}" }}
"""


@pytest.fixture
def xref(tmp_path, monkeypatch, capsys, engine):
    """Gives the exit code, the output and the errors. The workers are those of the whole run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("xref.cli.options.kept_engine", engine)
    monkeypatch.setattr(engine, "close", lambda: None)
    monkeypatch.setattr("xref.base.config._active", None)
    onnx.save(encoder(), "model.onnx")
    Path("xref.toml").write_text(FAULTY)
    return lambda line: (exit_code_of(shlex.split(line)), *capsys.readouterr())


def test_a_sound_model_passes_in_onnx_runtime_and_in_another_framework(xref):
    code, out, _ = xref("run model.onnx --refs numpy --dim length=9 --json")
    result = json.loads(out)

    assert (code, result["calls"], result["judged"], result["findings"]) == (0, 19, 19, [])
    assert result["sizes"] == {"batch": 1, "length": 9}
    assert (result["references"]["numpy"]["judged"], [*result["references"]]) == (19, ["numpy"])


def test_a_faulty_node_is_named_and_no_other_and_its_saved_case_fails_again(xref):
    code, out, _ = xref("run model.onnx --refs faulty,numpy --save cases --html page.html --json")
    result = json.loads(out)
    (finding,) = result["findings"]
    saved = finding["saved"]

    assert (code, finding["status"], finding["calls"]) == (1, "wrong", 1)
    assert (finding["op"], finding["module"]) == ("LayerNormalization", "layers.1.norm")
    assert finding["node"] == "/layers/layers.1/norm/LayerNormalization"
    assert finding["inputs"][0] == {"shape": [1, 32, 16], "dtype": "float32"}
    assert "eps=0.001" in finding["cause"]
    assert result["references"]["numpy"]["findings"] == []
    assert "LayerNormalization in layers.1.norm" in Path("page.html").read_text()
    assert xref(f"check --case {saved}/case.json --actual {saved}/actual_0.npy")[0] == 1
    assert xref("run cases --refs numpy --strict")[0] == 0


def test_the_text_states_the_defaults_and_names_the_node(xref):
    text = " ".join(xref("run model.onnx --refs faulty")[1].split())

    assert "By default batch=1, length=32" in text
    assert "at /layers/layers.1/norm/LayerNormalization" in text
    assert "19 judged, 1 wrong" in text


def test_after_a_crash_the_exact_answer_stands_in(xref):
    nodes = [node("Neg", "x", "y", "crashes"), node("Abs", "y", "z")]
    onnx.save(model(graph(nodes, [], "z", x=floats(3))), "crash.onnx")

    code, out, _ = xref("run crash.onnx --refs faulty --json --strict")
    result = json.loads(out)

    assert (code, result["judged"]) == (1, 2)
    assert [(each["node"], each["status"]) for each in result["findings"]] == [("crashes", "crash")]


def test_fused_nodes_are_judged_on_request(xref):
    nodes = [node("Transpose", "x", "t", perm=[0, 2, 1]), node("MatMul", "x t", "y")]
    onnx.save(model(graph(nodes, [declared("x", np.float32, [2, 3, 4])], "y")), "two.onnx")

    assert xref("run two.onnx --refs onnxruntime --optimize --save cases --save-all")[0] == 0
    assert [case.name[:-9] for case in Path("cases").iterdir()] == ["com.microsoft.FusedMatMul"]


def test_inputs_that_the_model_refuses_are_no_accusation(xref):
    code, out, error = xref("run model.onnx --refs onnxruntime --input input_ids=1,2,50 --json")
    result = json.loads(out)

    assert (code, result["findings"], result["judged"]) == (2, [], 2)
    assert sum(entry["calls"] for entry in result["not_judged"]) == 17
    assert error.startswith("xref: ONNX Runtime could not run Gather /embeddings/Gather: ")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.onnx", "absent.onnx: No such file"),
        ("text.onnx", "text.onnx: not an ONNX model"),
        ("empty.onnx", "no nodes"),
        ("pointer.onnx", "git lfs pull"),
        ("future.onnx", "IR version"),
        ("model.onnx model.onnx", "by itself"),
        ("model.onnx --dry-run", "--dry-run goes with case files"),
        ("cases.toml --dim n=1", "--dim goes with an ONNX model"),
        ("model.onnx --dim length", "write NAME=SIZE"),
        ("model.onnx --dim lenght=3", "did you mean length"),
        ("model.onnx --dim length=3,length=4", "given twice"),
        ("model.onnx --dim length=99999999999", "limit"),
        ("model.onnx --dim length=2 --input input_ids=1,2,3", "but it is 3 in input_ids"),
        ("model.onnx --input input_id=1", "did you mean input_ids"),
        ("model.onnx --input input_ids=absent.npy", "absent.npy: No such file"),
        ("model.onnx --input row.npy", "write NAME=FILE"),
        ("model.onnx --input input_ids=row.npy", "is int64[batch,length], not int64[3]"),
        ("model.onnx --input input_ids=halves.npy", "cannot hold"),
        ("model.onnx --html xref.toml", "exists already"),
        ("model.onnx --save-all", "needs a folder"),
    ],
)
def test_bad_input_gets_one_line(xref, line, message):
    Path("text.onnx").write_text("a text, and no model")
    Path("empty.onnx").touch()
    Path("pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    (future := encoder()).ir_version = 999
    onnx.save(future, "future.onnx")
    np.save("row.npy", np.arange(3))
    np.save("halves.npy", [[0.5]])

    code, _, error = xref(f"run {line} --refs onnxruntime")

    assert (code, error.count("\n")) == (2, 1)
    assert message in error
