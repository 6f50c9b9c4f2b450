"""References under other interpreters, on other devices, compiled, and named in a file."""

import json
import subprocess
import sys
import venv

import pytest

from support import case, literal, xref
from xref.base import config
from xref.engine import Engine
from xref.errors import XrefError
from xref.records.case import Input
from xref.runtime.pool import references_named

X = literal([1.0, 2.0])


@pytest.fixture(scope="module")
def old_python(tmp_path_factory):
    """An interpreter that has NumPy 1.26, and neither xref nor anything else."""
    folder = tmp_path_factory.mktemp("old numpy")
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    install = ["-m", "pip", "--python", python, "install", "--quiet", "numpy==1.26.4"]
    subprocess.run([sys.executable, *install], check=True, capture_output=True)
    return python


@pytest.fixture
def configured(tmp_path, monkeypatch):
    def use(text):
        (tmp_path / "xref.toml").write_text(text)
        monkeypatch.setattr(config, "_active", config.find(tmp_path / "xref.toml"))

    return use


def test_two_versions_stand_side_by_side(old_python):
    old = f"numpy@{old_python}"
    command = ("compare", "sign", "--values", "3+4j", "--dtype", "c64", "--refs", f"{old},numpy")

    result = json.loads(xref(*command, "--json").stdout)

    assert result["references"][old]["version"] == "1.26.4"
    assert result["references"][old]["status"] != result["references"]["numpy"]["status"] == "ok"
    assert "From numpy@1 1.26.4 to numpy" in xref(*command).stdout


def test_a_function_that_a_version_lacks_costs_only_its_own_route(old_python, compare):
    result = compare(case("svdvals", Input((3, 3))), [f"numpy@{old_python}"])

    (standing,) = result.references.values()
    assert standing.status == "missing" and "svdvals" in standing.adapter_errors[0].message


def test_a_sweep_says_what_changed_between_versions(old_python, tmp_path):
    old = f"numpy@{old_python}"
    flags = (
        "--ops",
        "sign,svdvals",
        "--dtypes",
        "complex64,f32",
        "--refs",
        f"numpy,{old}",
        "--json",
    )

    first = json.loads(xref("sweep", *flags, cwd=tmp_path).stdout)
    again = xref("sweep", *flags, "--baseline", "xref-sweep.db", cwd=tmp_path)

    (pair,) = first["differences"]
    assert pair[old] and all(name.startswith(f"{old}/") for name in pair[old])
    assert [json.loads(again.stdout)[state] for state in ("new", "not_run")] == [[], []]
    assert again.returncode == 0 and f"{old}/unsupported/no_function/svdvals" in pair[old]
    assert "(1.26.4) but not in" in " ".join(xref("report", cwd=tmp_path).stdout.split())


def test_an_interpreter_without_the_framework_is_told_how_to_get_it(old_python, compare):
    result = compare(case("exp", X), [f"torch@{old_python}", "numpy@/no/such/python"])

    lacking, absent = result.references.values()
    assert (lacking.status, absent.status) == ("unavailable", "unavailable")
    assert f"'{old_python}' -m pip install torch" in lacking.message
    assert "/no/such/python does not run" in absent.message


def test_a_file_gives_names_and_defaults(old_python, tmp_path):
    (tmp_path / "pyproject.toml").write_text(f"""
        [tool.xref.references.old]
        adapter = "numpy"
        python = "{old_python}"
        env = {{ OPENBLAS_NUM_THREADS = 7 }}
        [tool.xref.defaults]
        refs = ["old"]
        [tool.xref.defaults.doctor]
        json = true
        """)
    (tmp_path / "below").mkdir()

    found = json.loads(xref("doctor", cwd=tmp_path / "below").stdout)["references"]
    overruled = json.loads(xref("doctor", "--refs", "numpy", cwd=tmp_path).stdout)["references"]

    assert {name: (f["version"], f["threads"]) for name, f in found.items()} == {
        "old": ("1.26.4", 7)
    }
    assert list(overruled) == ["numpy"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[references.a]\ndevise = 'cpu'", "did you mean device"),
        ("[references.a]\nimport = 'torch_npu'", "import must be a list"),
        ("[references.a]\nenv.A = 1.5", "env must be a table of whole numbers or strings"),
        ("plugins = [1]", "plugins must be a list of strings"),
        ("[references.'a,b']", "no space, comma"),
        ("[references.a]\nadapter = 'torhc'", "did you mean torch"),
        ("schema = 2", "format 2"),
        ("plugins = [", "xref.toml"),
    ],
)
def test_a_bad_configuration_is_named(configured, text, words):
    with pytest.raises(XrefError, match=words):
        configured(text)
        references_named(["a"])


def test_a_misspelt_default_is_an_error(tmp_path):
    (tmp_path / "xref.toml").write_text("[defaults]\ntimeuot = 3")

    ran = xref("compare", "tanh", cwd=tmp_path)

    assert ran.returncode == 2 and "did you mean timeout" in ran.stderr


def test_devices_and_modes(configured):
    configured("""
        [references]
        second = { adapter = "jax", device = "cpu:1", mode = "jit", env.JAX_NUM_CPU_DEVICES = 2 }
        compiled = { adapter = "tf", mode = "xla" }
        torch_gpu = { adapter = "torch", device = "cuda:97" }
        jax_gpu = { adapter = "jax", device = "cuda:97" }
        tf_gpu = { adapter = "tf", device = "cuda:97" }
        numpy_npu = { adapter = "numpy", device = "npu:3" }
        no_mode = { adapter = "numpy", mode = "jit" }
        no_module = { adapter = "numpy", import = ["torch_npu_of_nobody"] }
        """)
    shapes = (2, 1, 2, 1, 2, 1), (1, 2, 1, 2, 1, 2)  # which only a compiled TensorFlow takes
    made = case("multiply", *(Input(shape) for shape in shapes))

    with Engine() as engine:
        result = engine.compare(made, references_named(list(config.active().references)))

    second, compiled, *absent = result.to_json()["references"].values()
    assert [second[key] for key in ("status", "device", "mode")] == ["ok", "cpu:1", "jit"]
    assert [compiled[key] for key in ("status", "device", "tf32")] == ["ok", "cpu", False]
    assert {standing["status"] for standing in absent} == {"unavailable"}
    words = ["no device cuda:97"] * 3 + ["no device npu:3", "no mode 'jit'", "torch_npu_of_nobody"]
    assert all(word in standing["message"] for word, standing in zip(words, absent, strict=True))
