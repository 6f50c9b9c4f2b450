"""A framework's name for an operator gets that function's defaults and meaning, or is refused."""

import json

import numpy as np
import pytest

import xref
from real_functions import LIBRARIES, disagreements, names_in
from xref.cli import exit_code_of
from xref.ops import catalogue
from xref.ops.qualified.different import DIFFERENT
from xref.testing import edge_cases

ADJUSTED = {
    f"{s}.{n}" for spaces, names, _ in DIFFERENT for s in spaces.split() for n in names.split()
}


@pytest.fixture
def run(capsys):
    def ran(*words):
        code = exit_code_of(list(map(str, words)))
        return code, *capsys.readouterr()

    return ran


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_name_gives_what_its_function_gives(library):
    """tests/frameworks/ tries all cases, and all of JAX's names, which it is slow to compile."""
    most = {name: 3 if name in ADJUSTED else 1 for name in names_in(library)}
    if library == "jax":
        most = {name: 1 for name in most if name in ADJUSTED or name.startswith("jax.nn.")}

    assert most
    assert {name: found for name in most if (found := disagreements(name, most[name]))} == {}


@pytest.mark.parametrize(
    ("name", "flags", "answer"),
    [
        ("torch.var", "--values 1,2,3,4", 1.6666667),
        ("aclnnVar", "--values 1,2,3,4", 1.6666667),
        ("torch.var", "--values 1,2,3,4 --attr unbiased=false", 1.25),
        ("numpy.var", "--values 1,2,3,4 --attr ddof=1", 1.6666667),
        ("var", "--values 1,2,3,4", 1.25),
        ("jax.nn.gelu", "--values -3", -0.003637392),
        ("jax.nn.gelu", "--values -3 --attr approximate=false", -0.004049694),
        ("tf.nn.leaky_relu", "--values -1", -0.2),
        ("tensorflow.nn.leaky_relu", "--values -1 --attr alpha=0.5", -0.5),
        ("tf.gather", "--shape 2,2 --shape 1 --values 1,2,3,4 --values 1", [3, 4]),
        ("np.median", "--values 1,2,3,4", 2.5),
        ("torch.median", "--values 1,2,3,4", 2),
        ("np.mod", "--values -7 --values 2", 1),
        ("aten::add", "--values 1 --values 2", 3),
        ("aten::add.Tensor", "--values 1 --values 2", 3),
        ("aten::add.Scalar", "--values 1 --attr other=2", 3),
        ("torch.ops.aten.add.default", "--values 1 --values 2", 3),
        ("torch.Tensor.add_", "--values 1 --values 2", 3),
    ],
)
def test_the_golden_of_a_name(run, tmp_path, name, flags, answer):
    assert run("golden", name, *flags.split(), "--from", "exact", "--out", tmp_path)[0] == 0

    assert np.load(tmp_path / "output_0.npy").ravel() == pytest.approx(answer, rel=1e-6)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("compare tf.nn.conv2d", "outside xref's catalogue; write conv2d to mean xref's own"),
        ("compare jax.lax.round", "outside xref's catalogue"),
        ("compare paddle.var", "outside xref's catalogue"),
        ("compare aclnnSelectBackward", "it takes a slice"),
        ("compare tf.reduce_mean --dtype int32", "is not xref's mean for int32"),
        ("compare torch.clamp --shape 2 --dtype int32 --attr min=1.5", "int32 and a float min"),
        ("compare np.trace --shape 3,3,3", "above rank 2"),
        ("compare torch.nn.functional.softmax --shape 2,3,4", "without the attribute axis"),
        ("compare torch.sum --shape 2,3 --attr dim=[]", "with axis=[]"),
        ("compare torch.var --attr unbiased=true --attr correction=0", "given twice"),
        ("compare jax.nn.gelu --edge-cases", "in every call; write gelu"),
        ("sweep --ops torch.var", "in every call; write var"),
        ("audit . --op tf.nn.leaky_relu", "in every call; write leaky_relu"),
        ("golden torch.var --ttk-plugin golden.py", "in every call; write var"),
    ],
)
def test_a_name_that_would_change_its_meaning_is_refused(
    run, tmp_path, monkeypatch, command, cause
):
    monkeypatch.chdir(tmp_path)

    code, _, said = run(*command.split())

    assert code == 2 and cause in said


def test_case_files_and_python_read_names_alike(run, tmp_path):
    x = np.float32([1, 2, 3, 4])
    case = {"op": "torch.var", "inputs": [{"shape": "torch.Size([40, 30])", "dtype": "float32"}]}
    (tmp_path / "case.json").write_text(json.dumps(case))

    for flags in ([], ["--max-elements", 100]):
        read = json.loads(run("run", tmp_path / "case.json", "--dry-run", "--json", *flags)[1])
        assert (read["case"]["op"], read["case"]["attrs"]) == ("var", {"correction": 1})
    xref.assert_matches(x.var(ddof=1), "torch.var", x)
    with pytest.raises(AssertionError):
        xref.assert_matches(x.var(), "torch.var", x)
    assert xref.golden("torch.max", x, refs=[]) == 4
    assert xref.golden("torch.max", x, dim=0, refs=[]) == [4, 3]
    with pytest.raises(xref.XrefError, match="in every call"):
        edge_cases("torch.var")


def test_ulp_and_ops_use_the_functions_defaults(run):
    flags = ("--dtype", "float8_e5m2", "--refs", "numpy", "--json")

    assert json.loads(run("ulp", "tf.nn.leaky_relu", *flags)[1])["attrs"] == {"negative_slope": 0.2}
    assert "correction defaults to 1" in run("ops", "torch.var", "--refs", "exact")[1]


def test_a_function_that_is_the_operator_stands_for_all_its_cases():
    names = ["torch.add", "aclnnInplaceAdd", "aclnnAvgPool3dBackward", "tf.raw_ops.MulNoNan"]

    found = [catalogue.find(name).name for name in names]

    assert found == ["add", "add", "avg_pool3d_backward", "mul_no_nan"]
