"""The commands, as a user runs them."""

import json
import os
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from support import xref
from xref.cli import exit_code_of
from xref.cli.typed_case import typed_case
from xref.files.tensors import read_tensor

BFLOAT16_SUM = ("sum", "--shape", "4096", "--dtype", "bf16", "--refs", "numpy")


def test_the_front_page_example():
    shapes = ("--shape", "2,3,2,2,2,2", "--shape", "1,3,1,2,1,2")

    ran = xref("compare", "mul_no_nan", *shapes, "--prefer", "tf")

    assert (ran.returncode, ran.stderr) == (0, "")
    lines = ran.stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80 and "\x1b" not in ran.stdout
    for words in ("Broadcast between", "valid broadcast", "What works: xla", "from tf (xla)"):
        assert words in ran.stdout


def test_a_wrong_value_is_shown_with_a_command_that_repeats_it():
    first = xref("compare", *BFLOAT16_SUM, "--seed", "3", "--attr", "axis=0")

    for words in ("accumulation", "1 of 1 elements", "expected", "actual", "times the bound"):
        assert words in first.stdout
    command = first.stdout.partition("To repeat:")[2].strip().replace("xref", "$PYTHON -m xref")
    again = subprocess.run(
        command,
        shell=True,
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHON": sys.executable},
    )
    assert again.stdout == first.stdout


def test_exit_codes():
    assert xref("compare", *BFLOAT16_SUM).returncode == 0
    assert xref("compare", *BFLOAT16_SUM, "--strict").returncode == 1
    invalid = xref("compare", "add", "--shape", "2", "--shape", "3", "--refs", "np", "--json")
    assert invalid.returncode == 1
    assert json.loads(invalid.stdout)["reason"] == "shapes [2] and [3] do not broadcast"


def test_the_json_result():
    ran = xref(
        "compare", "mul_no_nan", "--values", "nan,nan", "--values", "0,1", "--refs", "np", "--json"
    )

    result = json.loads(ran.stdout)
    assert result["schema"] == 1
    assert result["expected"] == [{"shape": [2], "dtype": "float32", "values": [0.0, "nan"]}]
    assert result["references"]["numpy"] == {
        "version": np.__version__,
        "status": "ok",
        "usable": True,
        "attempts": [{"route": "composite", "status": "ok", "max_ulp": 0, "mismatches": 0}],
        "device": "cpu",
        "tf32": False,
    }
    assert result["best"] == {"reference": "numpy", "route": "composite"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("compare exp --shape 2,y", "bad shape '2,y'"),
        ("compare exp --dtype flaot32", "did you mean float32"),
        ("compare mul_no_nam", "did you mean mul_no_nan"),
        ("compare sum --attr axsi=0", "did you mean axis"),
        ("compare sum --attr axis=up", "axis must be"),
        ("compare topk --shape 3", "k: int is required"),
        ("compare exp --shape 2 --shape 2", "takes the inputs (x)"),
        ("compare exp --refs caffe", "unknown reference"),
        ("compare exp --refs numpy --prefer tf", "not among"),
        ("compare exp --max-memory lots", "bad size"),
        ("compare exp --shape 1000000,1000000", "elements"),
        ("compare add --shape 1000000,1 --shape 1,1000000", "elements"),
        ("compare exp --frobnicate", "--frobnicate"),
        ("run nowhere.toml", "nowhere.toml: No such file"),
    ],
)
def test_bad_usage_gets_one_line(arguments, words):
    ran = xref(*arguments.split())

    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert words in ran.stderr


@pytest.mark.parametrize(
    "arguments", ["--help", "compare --help", "compare", "compare x --shape y"]
)
def test_help_and_usage_errors_do_not_import_numpy(arguments):
    ran = xref(*arguments.split(), env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})

    assert "typer" in ran.stderr and "numpy" not in ran.stderr


@pytest.mark.parametrize(
    ("op", "shapes", "dtypes", "wanted"),
    [
        ("add", ["2x3"], [], [((2, 3), "float32")] * 2),
        ("add", ["", "(4,)"], ["f16", "f64"], [((), "float16"), ((4,), "float64")]),
        ("where", ["2"], ["i8"], [((2,), "bool"), ((2,), "int8"), ((2,), "int8")]),
        ("mean_backward", ["2,3"], [], [((), "float32"), ((2, 3), "float32")]),
        ("ForeachTanh", ["2", "[3]"], ["bf16"], [((2,), "bfloat16"), ((3,), "bfloat16")]),
    ],
)
def test_shapes_and_dtypes_are_dealt_to_the_inputs(op, shapes, dtypes, wanted):
    case = typed_case(op, shapes, dtypes, None, None, 0)

    assert [(tensor.shape, tensor.dtype) for tensor in case.tensors()] == wanted


def test_typed_attributes_mean_what_they_say():
    loss = typed_case("mse_loss", ["2"], None, None, ["reduction=none"], 0)
    counting = typed_case("arange", None, None, None, ["start=3"], 0)

    assert (loss.attrs, counting.attrs) == ({"reduction": "none"}, {"start": 3})


def test_run_reports_a_bad_case_and_runs_the_rest(tmp_path):
    good = {"op": "exp", "inputs": [{"shape": [2], "dtype": "f32"}]}
    lines = [{**good, "name": "bad", "attrs": {"x": 1}}, {**good, "name": "good"}]
    file = tmp_path / "my cases.jsonl"
    file.write_text("\n".join(map(json.dumps, lines)))

    ran = xref("run", file, "--json", "--refs", "numpy")

    bad, result = map(json.loads, ran.stdout.splitlines())
    assert ran.returncode == 2
    assert set(bad) == {"name", "error"} and result["case"]["name"] == "good"
    assert ran.stderr.count("\n") == 1 and "my cases.jsonl" in ran.stderr and "'bad'" in ran.stderr


@pytest.mark.parametrize("file_format", ["npy", "bin", "safetensors"])
def test_a_golden_bundle_replays_and_tells_its_origin(tmp_path, file_format):
    ran = xref("golden", *BFLOAT16_SUM, "--out", tmp_path, "--format", file_format, "--json")

    manifest = json.loads(ran.stdout)
    assert manifest == json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["schema"], manifest["reference"], manifest["route"]) == (1, "numpy", "widen")
    assert [(r["route"], r["kind"]) for r in manifest["rejected"]] == [("native", "accumulation")]
    replayed = json.loads(xref("run", tmp_path, "--refs", "numpy", "--json").stdout)
    (output,) = manifest["outputs"]
    stored = read_tensor(tmp_path / output["file"], (), "bfloat16", output.get("key"))
    assert [float(stored)] == replayed["expected"][0]["values"]


def test_a_promoted_golden_from_the_exact_answer(tmp_path):
    arguments = ("golden", "exp", "--values", "1", "--dtype", "bf16", "--out", tmp_path)

    ran = xref(*arguments, "--from", "exact", "--precision", "promoted")

    assert ran.returncode == 0
    assert np.load(tmp_path / "input_0.npy").view(ml_dtypes.bfloat16).tolist() == [1]
    assert np.load(tmp_path / "output_0.npy").tolist() == [np.float32(np.e)]
    again = xref(*arguments, "--from", "exact")
    assert again.returncode == 2 and "--force" in again.stderr


def test_no_golden_is_written_for_an_invalid_case(tmp_path):
    ran = xref(
        "golden", "exp", "--shape", "1,1", "--max-rank", 1, "--from", "exact", "--out", tmp_path
    )

    assert (ran.returncode, list(tmp_path.iterdir())) == (1, [])


def test_edge_cases_are_grouped_by_cause():
    ran = xref("compare", "sum", "--edge-cases", "--dtype", "bf16", "--refs", "numpy")

    assert ran.stdout.count("numpy: wrong, accumulation") == 1
    assert "xref compare sum --edge-cases -t" in ran.stdout


def test_ops_shows_a_specification_and_its_routes():
    shown = xref("ops", "aclnnAvgPool3dBackward", "--refs", "torch").stdout
    listed = json.loads(xref("ops", "--json", "--refs", "numpy").stdout)

    for words in ("avg_pool3d_backward(grad, x, *, kernel_size", "bound", "autodiff of"):
        assert words in shown
    (multiply,) = [op for op in listed if op["name"] == "multiply"]
    assert "mul" in multiply["aliases"] and multiply["references"] == ["numpy"]


@pytest.mark.parametrize("name", ["aclnnEqual", "torch.equal", "torch.ops.aten.equal.default"])
def test_a_function_is_not_taken_for_the_operator_that_only_shares_its_name(name):
    ran = xref("compare", name, "--refs", "numpy")

    assert ran.returncode == 2
    assert "compares whole tensors" in ran.stderr


def test_doctor_probes_by_running(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('libtorch is missing')")
    path = os.pathsep.join([str(tmp_path), *sys.path])

    ran = xref(
        "doctor", "--json", "--refs", "numpy,torch,jax", env={**os.environ, "PYTHONPATH": path}
    )

    found = json.loads(ran.stdout)["references"]
    assert found["numpy"]["flushes_subnormals"] == {"float32": False, "float64": False}
    assert found["jax"]["flushes_subnormals"] == {"float32": True, "float64": True}
    assert found["torch"]["version"] is None and "pip install torch" in found["torch"]["install"]


def test_a_closed_pipe_or_a_full_disk_ends_without_a_traceback():
    command = [sys.executable, "-m", "xref", "compare", *BFLOAT16_SUM]
    closed, writing = os.pipe()
    os.close(closed)

    with open(writing, "w") as pipe, open("/dev/full", "w") as full:
        runs = [
            subprocess.run([*command, *flags], stdout=output, stderr=subprocess.PIPE, text=True)
            for output, flags in ((pipe, []), (pipe, ["--json"]), (full, []))
        ]

    assert [ran.stderr for ran in runs] == ["", "", "xref: [Errno 28] No space left on device\n"]
    assert [ran.returncode for ran in runs] == [141, 141, 2]


def test_an_attribute_in_another_spelling_replaces_the_examples():
    ran = xref("compare", "sum", "--attr", "dim=0", "--refs", "numpy", "--json")

    assert json.loads(ran.stdout)["case"]["attrs"] == {"axis": 0}


def test_a_bundle_is_written_though_nobody_reads_the_report(tmp_path):
    closed, writing = os.pipe()
    os.close(closed)
    command = [sys.executable, "-m", "xref", "golden", "tanh", "--from", "exact", "--out", tmp_path]

    with open(writing, "w") as pipe:
        subprocess.run(command, stdout=pipe, env={**os.environ, "PYTHONUNBUFFERED": "1"})

    assert (tmp_path / "manifest.json").exists()


@pytest.mark.parametrize("first", ["npy", "bin", "safetensors"])
def test_a_replaced_bundle_leaves_none_of_its_tensors_and_all_of_the_users(tmp_path, first):
    common = ["--from", "exact", "--out", str(tmp_path), "--force"]
    assert exit_code_of(["golden", "add", "--format", first, *common]) == 0
    for name in ("input_7.npy", "output_notes.txt"):
        (tmp_path / name).touch()

    assert exit_code_of(["golden", "tanh", *common]) == 0

    assert {file.name for file in tmp_path.iterdir()} == {
        *("case.json", "manifest.json", "input_0.npy", "output_0.npy"),
        *("input_7.npy", "output_notes.txt"),
    }


def test_a_bundle_marks_the_elements_that_may_have_any_value(tmp_path, capsys):
    command = ["golden", "floor_divide", "--dtype", "int32", "--from", "exact", "--force"]
    command += ["--out", str(tmp_path), "--values", "7,1", "--values"]

    assert exit_code_of([*command, "0,1"]) == 0
    assert np.load(tmp_path / "open_0.npy").tolist() == [True, False]
    assert "open_0" in capsys.readouterr().out
    assert exit_code_of([*command, "1,1"]) == 0
    assert not (tmp_path / "open_0.npy").exists()
