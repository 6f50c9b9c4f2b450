"""`xref check`: blame, patterns, dumps and other harnesses' verdicts."""

import json
import pickle
import subprocess
import sys
import zipfile

import ml_dtypes
import numpy as np
import pytest

from support import case, exact, judge_of, xref
from ttk_tables import row, written
from xref.cli import exit_code_of
from xref.commands.check import blame, dumps
from xref.commands.check.methods import ruling, ruling_on_outputs
from xref.errors import XrefError
from xref.files.tensors import stored_tensors
from xref.records.case import Input
from xref.records.rulings import Compared
from xref.report.check_page import check_page

POOL_ATTRS = {"kernel_size": 2, "stride": [2, 4], "divisor_override": 50}
POOL = case("avg_pool2d", Input((5, 5, 28, 38), "float32", permute=(2, 1, 3, 0)), **POOL_ATTRS)
TANH = case("tanh", Input((4, 6, 35), "float32"))
ROWS = case("sum", Input((16, 3000), "float32", range=(0, 1)), axis=1)


def right(judge):
    return judge.expectation.outputs[0].array.copy()


def changed(index, value):
    def fault(answer, x):
        answer[index] = value
        return answer

    return fault


def summed_in_half(answer, x):
    return np.cumsum(x.astype(np.float16), axis=1)[:, -1].astype(np.float32)


def read_as_contiguous(answer, x):
    return exact("avg_pool2d", x.ravel(order="K").reshape(x.shape), **POOL_ATTRS)


@pytest.mark.parametrize(
    ("made", "fault", "pattern", "words"),
    [
        (POOL, changed(np.s_[20:], 0), "zeros", "the last 760 of 2660"),
        (POOL, lambda answer, x: answer * 12.5, "constant_factor", "25/2 times"),
        (POOL, read_as_contiguous, "strided_layout", "as if contiguous"),
        (
            TANH,
            lambda a, x: a.transpose(0, 2, 1).reshape(a.shape),
            "transposed_layout",
            "[0, 2, 1]",
        ),
        (TANH, changed(np.s_[..., 32:], 7), "tail_block", "last 3 of 35 places on axis 2"),
        (TANH, changed(np.s_[:, 2], 7), "bad_channel", "index 2 of axis 1"),
        (TANH, changed(np.s_[1, 2, 3], np.nan), "nan_inf_mismatch", "where a number belongs"),
        (TANH, changed(np.s_[::2, ::3, ::5], 7), "scattered", "no known pattern"),
        (ROWS, summed_in_half, "half_precision_accumulation", "float16"),
        (ROWS, changed(np.s_[14:], 1400), "tail_block", "last 2 of 16"),
    ],
)
def test_the_pattern_of_a_fault_is_named(made, fault, pattern, words):
    judge = judge_of(made)
    answer = fault(right(judge), judge.expectation.problem.inputs[0])

    result = blame.check(made, judge, [[answer]], [right(judge)])

    assert (result.passed, result.blame, result.pattern) == (False, "actual", pattern)
    assert words in result.actual.pattern.sentence


def test_blame_falls_on_both_or_neither_and_a_wider_golden_is_right():
    judge = judge_of(TANH)
    promoted = np.tanh(judge.expectation.problem.inputs[0].astype(np.float64))

    assert blame.check(TANH, judge, [[right(judge)]], [promoted]).blame == "none"
    assert blame.check(TANH, judge, [[-right(judge)]], [-promoted]).blame == "both"


def test_runs_that_differ_in_one_bit_are_not_deterministic():
    judge = judge_of(TANH)
    other = right(judge)
    other.view(np.int32)[0, 0, 0] += 1

    result = blame.check(TANH, judge, [[right(judge)], [other]], None).to_json()

    assert (result["deterministic"], result["pattern"]) == (False, "nondeterministic")
    assert blame.check(TANH, judge, [[other], [other]], None).to_json()["deterministic"]


def test_a_right_bfloat16_sum_against_numpys_golden_blames_the_golden(tmp_path):
    ones = {"shape": [4096], "dtype": "bf16", "fill": 1}
    (tmp_path / "case.json").write_text(json.dumps({"name": "<b>", "op": "sum", "inputs": [ones]}))
    np.array(4096, ml_dtypes.bfloat16).tofile(tmp_path / "actual.bin")
    np.save(tmp_path / "golden.npy", np.ones(4096, ml_dtypes.bfloat16).sum())
    files = ("--case", "case.json", "--actual", "actual.bin", "--golden", "golden.npy")

    ran = xref("check", *files, "--method", "mixed", "--html", "page.html", "--json", cwd=tmp_path)

    result = json.loads(ran.stdout)
    assert (ran.returncode, result["passed"], result["blame"]) == (0, True, "golden")
    assert (result["max_ulp"], result["mismatches"]) == (0, 0)
    assert result["pattern"] == "half_precision_accumulation"
    assert result["methods"]["mixed"]["passed"] is False
    assert "&lt;b&gt;" in (tmp_path / "page.html").read_text()
    assert xref("check", *files, "--html", "case.json", cwd=tmp_path).returncode == 2


def test_a_zeroed_pool_fails_at_the_prompt_and_is_drawn(tmp_path):
    (tmp_path / "case.json").write_text(json.dumps(POOL.to_json()))
    changed(np.s_[:, 3:], 0)(right(judge_of(POOL)), None).tofile(tmp_path / "out.bin")

    ran = xref(
        "check", "--case", "case.json", "--actual", "out.bin", "--html", "p.html", cwd=tmp_path
    )

    assert ran.returncode == 1
    assert "Pattern zeros" in ran.stdout and "The device is at fault" in ran.stdout
    assert "<rect" in (tmp_path / "p.html").read_text()


@pytest.mark.parametrize(
    "save",
    [
        lambda path, x: x.tofile(path / "x.bin"),
        lambda path, x: x.astype(np.float32).tofile(path / "x.bin"),
        lambda path, x: np.save(path / "x.npy", x.ravel()),
        lambda path, x: np.save(path / "x.npy", x.view(f"u{x.itemsize}")),
        lambda path, x: np.savez(path / "x.npz", out=x.astype(np.float32)),
    ],
)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e5m2"])
def test_a_narrow_dump_is_read_however_it_was_saved(tmp_path, save, dtype):
    judge = judge_of(case("tanh", Input((3, 5), dtype)))
    save(tmp_path, right(judge))

    (outputs,) = dumps.read_runs(list(tmp_path.iterdir()), judge.expectation)

    assert blame.judged(judge, outputs).verdict.max_ulp == 0


def test_numbered_outputs_are_taken_by_number(tmp_path):
    judge = judge_of(case("var_mean", Input((3, 5), "float32"), axis=[1]))
    variance, mean = (output.array for output in judge.expectation.outputs)
    np.savez(tmp_path / "x.npz", output_1=mean, output_0=variance)

    (outputs,) = dumps.read_runs([tmp_path / "x.npz"], judge.expectation)

    assert blame.judged(judge, outputs).verdict.status == "ok"


@pytest.mark.parametrize(
    ("cells", "dump", "status"),
    [
        (row("sign", "(2,)", ranges="(nan, nan)"), [0, 0], "differs"),
        (row("sign", "(2,)", ranges="(nan, nan)"), [1, 1], "wrong"),
        (row("apply_adagrad", "((2,),(2,),(1,),(2,))", ranges="(1, 1)"), [1 - 0.5**0.5] * 2, "ok"),
    ],
)
def test_a_row_is_judged_as_canns_operator(tmp_path, capsys, cells, dump, status):
    """CANN's sign gives 0 for a NaN, and its Adagrad returns no accumulator."""
    np.array(dump, np.float32).tofile(tmp_path / "out.bin")
    files = ["--case", str(written(tmp_path, cells)), "--actual", str(tmp_path / "out.bin")]

    exit_code_of(["check", *files, "--json"])

    assert json.loads(capsys.readouterr().out)["actual"]["status"] == status


def test_cross_check_measures_against_the_unrounded_answer():
    expected = judge_of(case("tanh", Input((1000,), "float32", range=(1, 2)))).expectation.outputs
    rounded = expected[0].array

    def ruled(actual, third=None):
        return ruling_on_outputs("cross_check", expected, [actual], None, third, (None, None))

    assert ruled(rounded).passed and "errors 0, " not in ruled(rounded).detail
    assert not ruled(rounded * np.float32(1.001)).passed
    assert ruled(rounded, [np.zeros((2, 3), np.float32)]).passed is None


def test_the_page_shows_one_wrong_element_among_many_and_names_its_output():
    made = case("foreach_abs", (Input((2,), "float32"), Input((100_003,), "float32")))
    judge = judge_of(made)
    answer = [output.array.copy() for output in judge.expectation.outputs]
    answer[1][-1] = -1

    page = check_page(blame.check(made, judge, [answer], None))

    assert "Output 1, [100003]" in page and page.count("<rect") == 2
    assert '<rect x="34" y="31"' in page and '<rect x="127.05"' in page


def test_a_dump_of_the_wrong_size_is_named(tmp_path):
    (tmp_path / "x.bin").write_bytes(b"1234")

    with pytest.raises(
        XrefError, match=r"x.bin: holds 4 bytes, but float32\[4, 6, 35\] takes 3360"
    ):
        dumps.read_runs([tmp_path / "x.bin"], judge_of(TANH).expectation)


SAVES = """
import collections, sys, types, numpy as np, torch
x = torch.arange(12.).reshape(3, 4)
marked, weight = x[0].clone(), torch.nn.Parameter(x[0].clone())
marked.note, weight.note = {"step": 3}, 1

# What torch_npu before 2.1 pickles, by its source.
sys.modules["torch_npu"] = sys.modules["torch_npu.utils"] = npu = types.ModuleType("npu")
sys.modules["torch_npu.utils.storage"] = npu
def _rebuild_npu_tensor(): pass
_rebuild_npu_tensor.__module__ = "torch_npu.utils.storage"
npu._rebuild_npu_tensor = _rebuild_npu_tensor
class Saved:
    def __init__(self, *reduced): self.reduced = reduced
    def __reduce__(self): return self.reduced
hooks = collections.OrderedDict()
saved = {
    "view": x.bfloat16()[1:].T,
    "more": [x.to(torch.float8_e5m2)[0], None, x[0] > 1],
    "topk": x[0].topk(1), "max": x.max(1), "sort": x[0, :2].sort(descending=True),
    "marked": marked, "weight": weight,
    "npu": Saved(_rebuild_npu_tensor, (x._typed_storage(), 4, (2,), (1,), False, hooks, 2)),
    "xla": Saved(torch._utils._rebuild_device_tensor_from_cpu_tensor,
                 (x[2], x.dtype, "npu:0", False)),
    "array": np.asfortranarray(np.arange(4, dtype=np.int16).reshape(2, 2)), "empty": np.zeros(0),
    "others": [x.device, x.dtype, x.shape, x.layout, torch.__version__,
               np.float32(1), np.array(["a"]), {1}, 1j, b"a", slice(2)],
}
for protocol in (2, 5):
    torch.save(saved, f"{protocol}.pt", pickle_protocol=protocol)
"""


def test_ordinary_torch_files_are_read_without_torch(tmp_path):
    subprocess.run([sys.executable, "-c", SAVES], cwd=tmp_path, check=True)

    for file in ("2.pt", "5.pt"):
        stored = stored_tensors(tmp_path / file)

        assert {name: (x.dtype.name, x.tolist()) for name, x in stored.items()} == {
            "view": ("bfloat16", [[4, 8], [5, 9], [6, 10], [7, 11]]),
            "more.0": ("float8_e5m2", [0, 1, 2, 3]),
            "more.2": ("bool", [False, False, True, True]),
            "topk.0": ("float32", [3]),
            "topk.1": ("int64", [3]),
            "max.0": ("float32", [3, 7, 11]),
            "max.1": ("int64", [3, 3, 3]),
            "sort.0": ("float32", [1, 0]),
            "sort.1": ("int64", [1, 0]),
            "marked": ("float32", [0, 1, 2, 3]),
            "weight": ("float32", [0, 1, 2, 3]),
            "npu": ("float32", [4, 5]),
            "xla": ("float32", [8, 9, 10, 11]),
            "array": ("int16", [[0, 1], [2, 3]]),
            "empty": ("float64", []),
        }


def test_pickled_code_in_a_torch_file_is_refused_and_never_run(tmp_path):
    class Creates:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with zipfile.ZipFile(tmp_path / "x.pt", "w") as archive:
        archive.writestr("x/data.pkl", pickle.dumps(Creates()))

    with pytest.raises(XrefError, match="pickled code"):
        stored_tensors(tmp_path / "x.pt")
    assert not (tmp_path / "ran").exists()


def test_mixed_lets_a_large_result_be_off_by_32_ulp():
    golden = np.full(200, 300.12, np.float32)

    def passes(first):
        actual = np.array([first, *golden[1:]], np.float16)
        return ruling("mixed", Compared("float16", actual, golden, golden)).passed

    assert [passes(first) for first in (300, 308, 308.25)] == [True, True, False]


def test_complex_numbers_are_compared_by_their_bits_on_request():
    golden = np.ones(3, np.complex64)
    compared = Compared("complex64", golden * np.complex64(1 + 1e-6), golden, golden)

    assert [ruling(name, compared).passed for name in ("mixed", "binary_equal")] == [True, False]


def test_quantised_codes_may_be_off_by_one():
    golden = np.zeros(4, np.int8)

    assert ruling("quant", Compared("int8", golden + 1, golden, golden)).passed
    assert not ruling("quant", Compared("int8", golden + 2, golden, golden)).passed


def ones_with(count, value):
    return np.array([value] * count + [1.0] * (20_000 - count), np.float32)


@pytest.mark.parametrize(
    ("method", "passing", "failing"),
    [
        ("mixed", ones_with(200, 1.005), ones_with(201, 1.005)),
        ("mixed", ones_with(1, 1.009), ones_with(1, 1.011)),
        ("stat_rel_err", ones_with(1, 1.001), ones_with(1, 1.0013)),
        ("stat_rel_err", ones_with(20_000, 1.0001), ones_with(20_000, 1.00013)),
        ("close", ones_with(2, 9), ones_with(3, 9)),
        ("cosine", ones_with(300, 0), ones_with(500, 0)),
        ("binary_equal", ones_with(0, 1), ones_with(1, 1.0000001)),
        ("cross_check", ones_with(1, 1.0003), ones_with(1, 1.00031)),
        ("numpy", ones_with(1, 0.99999994), ones_with(1, 1.0000001)),
        ("torch", ones_with(1, 1.00001), ones_with(1, 1.00002)),
        ("mindspore", ones_with(1, 9), ones_with(2, 9)),
        ("mindspore", ones_with(1, 9), ones_with(1, np.inf)),
    ],
)
def test_each_method_turns_at_its_own_threshold(method, passing, failing):
    golden = ones_with(0, 1)

    assert ruling(method, Compared("float32", passing, golden, golden)).passed
    assert not ruling(method, Compared("float32", failing, golden, golden)).passed
