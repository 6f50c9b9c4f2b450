"""What `xref golden` writes for TTK, and that it never harms a user's files."""

import ast
import csv
import errno
import json
import runpy
import subprocess
import sys

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support import case, xref
from ttk_tables import row, written
from xref import golden as xref_golden
from xref.commands import bundle
from xref.engine import materialise
from xref.errors import XrefError
from xref.files import tensors
from xref.oracle import expect
from xref.records.case import Case, Input
from xref.ttk.entries import entries_in
from xref.ttk.plugin import answer, write_plugin

HOSTILE = ['=HYPERLINK("x")', "../../up", "-rf", "a\"b',\nc", "$(touch x)", "\ud800", "长" * 300]


def golden_in(file):
    plugin = runpy.run_path(str(file))
    (name,) = plugin["__golden__"]["kernel"].values()
    return plugin[name]


@pytest.fixture
def write(compare):
    def to(folder, made, file_format="bin"):
        return bundle.write_bundle(folder, made, compare(made, []), file_format, "output")

    return to


def test_a_plugin_is_right_where_the_preferred_reference_is_not(tmp_path):
    file = tmp_path / "a folder" / "golden.py"
    ran = xref("golden", "ReduceSum", "--ttk-plugin", file, "--refs", "numpy", "--prefer", "numpy")
    x = np.ones(4096, bfloat16)

    (total,) = golden_in(file)(x, np.array([0]), keep_dims=False, testcase_name="t")

    assert ran.returncode == 0 and x.sum() != 4096
    assert (total.dtype, total.tolist()) == (bfloat16, [4096])


def test_a_plugin_keeps_canns_dtypes_and_refuses_what_it_cannot_know(tmp_path):
    write_plugin(tmp_path / "golden.py", "reduce_sum", [], [], overwrite=False)
    golden, x = golden_in(tmp_path / "golden.py"), np.array([2**31 - 1, 1], np.int32)

    (total,) = golden(x, np.array([0]))

    assert (total.dtype, total.tolist()) == (np.int32, [-(2**31)])
    with pytest.raises(RuntimeError, match="invalid case"):
        golden(x, np.array([3]))
    with pytest.raises(RuntimeError, match="FRACTAL_NZ"):
        golden(x, np.array([0]), input_formats=("FRACTAL_NZ",), input_ori_formats=("ND",))


def test_a_plugin_needs_no_xref_in_ttks_process_and_survives_a_fork(tmp_path):
    write_plugin(tmp_path / "golden.py", "sqrt", [], [], overwrite=False)
    harness = """
import os, runpy, sys, numpy as np
sys.modules["xref"] = None
golden = runpy.run_path("golden.py")["sqrt_golden"]
def right(n): return golden(np.float32(n * n), tiling=object())[0] == n
assert right(2)
child = os.fork()
assert all(right(n + 100 * bool(child)) for n in range(50))
sys.exit(child and os.wait()[1] != 0)
"""

    assert subprocess.run([sys.executable, "-c", harness], cwd=tmp_path).returncode == 0


def test_a_plugin_says_when_its_interpreter_is_gone(tmp_path, monkeypatch):
    write_plugin(tmp_path / "golden.py", "sqrt", [], [], overwrite=False)
    monkeypatch.setenv("XREF_PYTHON", str(tmp_path / "absent"))

    with pytest.raises(RuntimeError, match="set XREF_PYTHON"):
        golden_in(tmp_path / "golden.py")(np.ones(1))


def test_a_plugin_of_the_first_release_still_answers():
    (root,) = answer("sqrt", [np.float16([9])], {}, xref_golden, refs=[], prefer=[])

    assert (root.dtype, root.tolist()) == (np.float16, [3])


@pytest.mark.parametrize(
    ("op", "inputs", "output", "own"),
    [
        ("neg", ("float16",), "int16", "float16"),
        ("neg", ("int32",), "float32", "int32"),
        ("lerp", ("float16", "float16", "float32"), "int16", "float32"),
    ],
)
def test_a_dump_is_not_read_in_another_dtype_than_its_row_declares(
    tmp_path, op, inputs, output, own
):
    table = written(tmp_path, row(op, ((4,),) * len(inputs), inputs, output_dtypes=(output,)))
    np.zeros(4, output).tofile(tmp_path / "out.bin")

    run = xref("check", "--case", table, "--actual", tmp_path / "out.bin")

    assert run.returncode == 2
    assert f"its output is {output}, where the operator gives {own}" in run.stderr


@pytest.mark.parametrize(("dumped", "code"), [("bfloat16", 0), ("float16", 1)])
def test_a_dump_is_read_in_the_float_that_its_row_declares(tmp_path, dumped, code):
    table = written(tmp_path, row("neg", ((4,),), ("float16",), output_dtypes=("bfloat16",)))
    (x := np.float16([1, 2, 3, 4])).tofile(tmp_path / "in.bin")
    (-x).astype(dumped).tofile(tmp_path / "out.bin")

    run = xref("check", "--case", table, "--input", "in.bin", "--actual", "out.bin", cwd=tmp_path)

    assert run.returncode == code


@pytest.mark.parametrize(
    ("op", "attrs", "dump", "passed"),
    [
        ("is_finite", {}, np.int8([1, 0]), True),
        ("is_finite", {}, np.uint8([1, 1]), False),
        ("is_finite", {}, np.int8([-1, 0]), False),
        ("arg_min", {"dimension": 0}, np.int32([0]), True),
    ],
)
def test_a_row_may_hold_truth_in_bytes_and_indices_in_32_bits(tmp_path, op, attrs, dump, passed):
    shapes, dtypes = ((2,), (1,))[: 1 + len(attrs)], ("float32", "int32")[: 1 + len(attrs)]
    table = written(tmp_path, row(op, shapes, dtypes, attrs, output_dtypes=(dump.dtype.name,)))
    np.save(tmp_path / "in.npy", np.float32([1, np.inf]))
    np.save(tmp_path / "out.npy", dump)

    run = xref("check", "--case", table, "--input", "in.npy", "--actual", "out.npy", cwd=tmp_path)

    assert run.returncode == (0 if passed else 1), run.stderr


@pytest.mark.parametrize("name", HOSTILE)
def test_text_stays_text_in_a_plugin(tmp_path, name):
    write_plugin(tmp_path / "golden.py", "exp", [f"numpy@{name}"], [name], overwrite=False)

    plugin = runpy.run_path(str(tmp_path / "golden.py"))

    assert (plugin["REFS"], plugin["PREFER"]) == ([f"numpy@{name}"], [name])


def test_raw_files_come_with_a_row_that_reads_back_as_the_case(tmp_path, write):
    made = case("sum", Input((3, 5), "bfloat16"), axis=[1])

    manifest = write(tmp_path, made)
    (entry,) = entries_in([tmp_path / manifest["ttk"]["table"]])
    (cells,) = csv.DictReader((tmp_path / "ttk.csv").read_text().splitlines())
    (golden,) = ast.literal_eval(cells["manual_golden_binaries"])

    assert (entry.row.op, entry.case.attrs["axis"]) == ("reduce_sum", [1])
    assert materialise(entry.case).data()[0].tobytes() == materialise(made).data()[0].tobytes()
    assert (tmp_path / golden).read_bytes() == expect(materialise(made)).outputs[0].array.tobytes()


def test_a_row_is_written_only_for_a_kernel_that_means_the_same(tmp_path, write):
    # CANN's avg_pool comes first in the table, and never counts the padding.
    made = case("avg_pool2d", Input((1, 1, 5, 5), "float32"), kernel_size=3, stride=1, padding=1)

    assert write(tmp_path / "a", made)["ttk"]["op"] == "avg_pool_v2"
    assert "reason" in write(tmp_path / "b", case("cbrt", Input((2,), "float32")))["ttk"]


def test_golden_and_check_take_a_row_by_name(tmp_path):
    table = written(
        tmp_path, row("neg", "(4,)"), row("muls", "(2,3)", attrs={"value": 2}, name="m")
    )
    out = tmp_path / "out"

    wrote = xref("golden", table, "-t", "m", "--from", "exact", "--format", "bin", "--out", out)
    files = ("--input", out / "input_0.bin", "--actual", out / "output_0.bin")
    ran = xref("check", "--case", table, "-t", "m", *files, "--json")

    assert wrote.returncode == 0 and json.loads(ran.stdout)["passed"]
    assert (
        np.fromfile(out / "output_0.bin", "f") == 2 * np.fromfile(out / "input_0.bin", "f")
    ).all()


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_name_reaches_no_file_name_and_no_cell(tmp_path, write, name):
    write(tmp_path / "out", Case("exp", (Input((2,), "float32"),), name=name))

    (cells,) = csv.DictReader((tmp_path / "out/ttk.csv").read_text().splitlines())
    files = {file.name for file in tmp_path.rglob("*") if file.is_file()}

    assert cells["testcase_name"].replace(".", "_").isidentifier()
    assert len(cells["testcase_name"].encode()) < 200
    assert files == {"input_0.bin", "output_0.bin", "ttk.csv", "case.json", "manifest.json"}
    assert json.loads((tmp_path / "out/manifest.json").read_text())["case"]["name"] == name


@pytest.mark.parametrize("name", ["output_0.npy", "case.json", "golden.py"])
def test_a_users_file_is_replaced_only_with_force(tmp_path, name):
    (tmp_path / name).write_text("mine")
    place = ("--ttk-plugin", tmp_path / name) if name == "golden.py" else ("--out", tmp_path)

    refused = xref("golden", "exp", "--refs", "exact", *place)
    kept = {file.name: file.read_text() for file in tmp_path.iterdir()}
    forced = xref("golden", "exp", "--refs", "exact", *place, "--force")

    assert (refused.returncode, kept) == (2, {name: "mine"}) and "--force" in refused.stderr
    assert forced.returncode == 0 and (tmp_path / name).read_bytes() != b"mine"


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_things_as_they_were(tmp_path, write, monkeypatch, fault):
    write(tmp_path, case("exp", Input((2,), "float32")))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}

    def fails_on_the_output(path, array, nibbles):
        path.write_bytes(b"half")
        if path.name.startswith("output"):
            raise fault

    monkeypatch.setattr(tensors, "write_bin", fails_on_the_output)
    for folder in (tmp_path, tmp_path / "new" / "deeper"):
        with pytest.raises((XrefError, KeyboardInterrupt)):
            write(folder, case("exp", Input((3,), "float32")))

    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
