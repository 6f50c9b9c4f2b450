"""`xref check` blames a device only for what it did: not for inputs, order, or a file's form."""

import json
from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import xref
from support import OPERATORS, case, judge_of
from ttk_tables import row, written
from xref.cli import exit_code_of
from xref.commands.check import blame
from xref.commands.check.matching import output_names
from xref.errors import XrefError
from xref.files.tensors import write_safetensors
from xref.records.case import Input
from xref.report.comparison import show_identical
from xref.report.screen import Screen
from xref.spec.cases import example

X = np.random.default_rng(1).uniform(-2, 2, (4, 6)).astype(np.float32)
MATRIX = Input((4, 6), "float32")
AMINMAX = case("aminmax", MATRIX, axis=1)
TOPK = case("topk", MATRIX, k=2)
ADD_RMS_NORM = case("add_rms_norm", MATRIX, MATRIX, Input((6,), "float32"))


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Runs the command on a case or a row. Gives the exit code, and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(made, *actual, inputs=(), flags=()):
        file = written(tmp_path, made) if isinstance(made, dict) else Path("case.json")
        if file.suffix == ".json":
            file.write_text(json.dumps(made.to_json()))
        words = [f"--actual={name}" for name in actual] + [f"--input={name}" for name in inputs]
        code = exit_code_of(["check", "--case", str(file), *words, *flags])
        return code, " ".join("".join(capsys.readouterr()).split())

    return run


def answer_to(made):
    return [output.array for output in judge_of(made).expectation.outputs]


def saved(name, array):
    array.tofile(name) if name.endswith(".bin") else np.save(name, array)
    return name


def api_row(name, shapes, **more):
    return {"api_name": name, "tensor_view_shapes": shapes, "tensor_dtypes": "('float32',)", **more}


SUM = row("reduce_sum", "((4,6),(1,))", "('float32','int32')", output_shapes="((4,),)")


@pytest.mark.parametrize(
    ("cells", "unknown"),
    [
        (row("tanh", "(4,6)"), "as x:"),
        (api_row("aclnnAbs", "((4,6),(4,6))"), "manual_tensor_binaries"),
        (row("tanh", "(-1,6)", ranges="(1,1)"), "dynamic"),
        (SUM | {"input_data_ranges": "((1,1),(0,1))"}, "as axes:"),
    ],
)
def test_a_row_of_random_inputs_is_refused(check, cells, unknown):
    code, text = check(cells, saved("y.bin", X))

    assert code == 2 and "cannot know" in text and unknown in text


@pytest.mark.parametrize("attrs", ["{}", "{'axes': [0]}"])
def test_ttks_dump_of_a_constant_input_is_what_the_device_had(check, attrs):
    inputs = saved("x.bin", X), saved("axes.bin", np.int32([1]))
    cells = SUM | {"attributes": attrs}

    assert check(cells, saved("y.bin", X.sum(1)), inputs=inputs)[0] == 0
    assert check(cells, saved("y.bin", X.sum(1) + 1), inputs=inputs)[0] == 1


def test_a_row_with_an_unknown_attribute_is_neither_judged_nor_given_a_golden(check):
    code, text = check(
        row("neg", "(2,)", ranges="(1,1)", attrs={"gain": 2}), saved("y.bin", X[0, :2])
    )

    assert code == 2 and "does not know what gain does" in text
    assert exit_code_of(["golden", "cases.csv", "--refs", "exact", "--out", "bundle"]) == 2


def test_a_constant_that_the_row_states_needs_no_dump(check):
    cells = SUM | {"attributes": "{'axes': [1]}"}

    assert check(cells, saved("y.bin", X.sum(1)), inputs=[saved("x.bin", X)])[0] == 0
    assert check(SUM, "y.bin", inputs=["x.bin"])[0] == 2


def test_a_rows_inputs_go_in_canns_order(check):
    y, dy = X / 4, X[::-1].copy()
    gradient = (dy / np.sqrt(1 - y.astype(np.float64) ** 2)).astype(np.float32)
    inputs = saved("y.bin", y), saved("dy.bin", dy)

    assert check(row("asin_grad", "((4,6),(4,6))"), saved("z.bin", gradient), inputs=inputs)[0] == 0


@pytest.mark.parametrize(
    ("shape", "strides", "offset", "view"),
    [
        ((4, 6), (6, 1), 0, X),
        ((6, 4), (1, 6), 0, X.T),
        ((2, 3), (6, 2), 7, X[1:3, 1::2]),
    ],
)
def test_an_aclnn_rows_files_hold_storages_and_its_dumps_views(check, shape, strides, offset, view):
    cells = api_row(
        "aclnnAbs",
        repr((shape, shape)),
        tensor_view_strides=repr((strides, None)),
        tensor_view_offsets=repr((offset, 0)),
        tensor_storage_shapes=repr((X.shape, shape)),
    )
    stored = cells | {"manual_tensor_binaries": repr((saved("storage.npy", X),))}
    saved("y.bin", np.abs(view))

    assert check(stored, "y.bin")[0] == 0
    assert check(cells, "y.bin", inputs=[saved("x.bin", view)])[0] == 0
    code, text = check(stored | {"tensor_view_offsets": "(20, 0)"}, "y.bin")
    assert code == 2 and "does not fit its storage" in text


def test_an_output_that_xref_has_no_answer_for_is_not_another_run(check):
    shapes, ones = "((4,6),(6,))", "((1,1),)"
    cells = row("rms_norm", shapes, ranges=ones, output_shapes="((4,6),(4,1))")
    y = saved("y.npy", np.full((4, 6), (1 + 1e-6) ** -0.5, np.float32))

    code, text = check(cells, y, saved("rstd.npy", np.ones((4, 1), np.float32)))

    assert code == 0 and "Not judged, as xref has no answer: output 1." in text
    assert check(cells, y, saved("again.npy", X))[0] == 1
    assert check(cells | {"output_shapes": "((4,6),(4,6))"}, y, "again.npy")[0] == 2
    assert check(cells | {"output_shapes": "((4,6),(4,6))"}, y, "none", "again.npy", "none")[0] == 1


@pytest.mark.parametrize("op", ["tanh", "relu", "softmax", "sum", "argsort", "signbit"])
def test_the_answer_for_other_inputs_is_said_to_be_that(check, op):
    made = case(op, Input((16, 32), "float32"))
    (theirs,) = answer_to(replace(made, seed=1))

    code, text = check(made, saved("y.npy", theirs))

    assert code == 1 and "The inputs may differ" in text and "at fault" not in text


def test_the_inputs_are_not_doubted_where_something_shows_them_right():
    made = case("tanh", Input((16, 32), "float32"))
    judge, (right,), (other,) = judge_of(made), answer_to(made), answer_to(replace(made, seed=1))
    partly = np.where(np.random.default_rng(0).random(right.shape) < 0.6, 1e9, right)
    given = case("tanh", Input((16, 32), "float32", array=judge.expectation.problem.inputs[0]))

    assert blame.check(made, judge, [[other]], [other]).to_json()["inputs_may_differ"]
    assert not blame.check(made, judge, [[other]], [right]).inputs_may_differ
    assert not blame.check(given, judge, [[other]], None).inputs_may_differ
    for wrong in (partly.astype(np.float32), right + np.float32(0.1), right * 0):
        assert not blame.check(made, judge, [[wrong]], None).inputs_may_differ


def test_outputs_are_matched_by_name(check):
    least, most = answer_to(AMINMAX)
    write_safetensors(Path("right.safetensors"), {"min": least, "max": most, "x": X})
    write_safetensors(Path("swapped.safetensors"), {"min": most, "max": least})

    assert check(AMINMAX, "right.safetensors")[0] == 0
    assert check(AMINMAX, "swapped.safetensors")[0] == 1
    assert check(AMINMAX, saved("max.bin", most), saved("min.bin", least))[0] == 0
    assert check(AMINMAX, saved("a.bin", most), saved("b.bin", least))[0] == 1


def test_outputs_of_unknown_names_are_matched_by_form_or_refused(check):
    values, indices = answer_to(TOPK)
    np.savez("topk.npz", a=indices, b=values)
    np.savez("aminmax.npz", **dict(zip("ba", answer_to(AMINMAX), strict=True)))

    assert check(TOPK, "topk.npz")[0] == 0
    code, text = check(AMINMAX, "aminmax.npz")
    assert code == 2 and "name the outputs min, max" in text
    np.savez("more.npz", values=values, indices=indices, step=np.zeros(1))
    np.savez("both.npz", values=values, indices=indices, values_npu=-values)
    assert (check(TOPK, "more.npz")[0], check(TOPK, "both.npz")[0]) == (0, 2)
    code, text = check(TOPK, saved("a.npy", indices), saved("b.npy", values))
    assert code == 2 and "another order" in text


def test_each_output_of_an_operator_with_names_has_its_own():
    for op in OPERATORS:
        if op.name.endswith(("_step", "_norm", "_norm_backward")) or op.verify:
            expectation = judge_of(example(op)).expectation
            names = output_names(expectation.problem, len(expectation.outputs))

            assert all(names), op.name
            assert sum(len(set(each)) for each in names) == len(set().union(*names)), op.name


def test_an_output_may_be_left_out_and_the_verdict_says_so(check):
    y, _, total = answer_to(ADD_RMS_NORM)
    np.savez("named.npz", x=total, y=y)
    np.savez("listed.npz", y, total)
    files = saved("a.bin", y), saved("b.bin", total)

    for actual in (files, (files[0], "none", files[1]), ["named.npz"], ["listed.npz"] * 2):
        code, text = check(ADD_RMS_NORM, *actual, flags=["--method=all", "--html=page.html"])
        assert code == 0 and "Judged: outputs 0, 2. Left out: output 1." in text
    code, text = check(ADD_RMS_NORM, "b.bin", "none", "none", flags=["--json"])
    assert (code, json.loads(text)["actual"]["judged_outputs"]) == (1, [0])
    assert check(ADD_RMS_NORM, "a.bin")[0] == 2
    assert check(ADD_RMS_NORM, "none", "none", "none")[0] == 2
    assert check(ADD_RMS_NORM, "a.bin", "none", "b.bin", "a.bin", "none", "none")[0] == 2


def test_python_leaves_an_output_out_as_none_or_by_name():
    least, most = X.min(1), X.max(1)

    xref.assert_matches([None, most], "aminmax", X, axis=1)
    xref.assert_matches({"max": most, "min": least}, "aminmax", X, axis=1)
    with pytest.raises(AssertionError, match="Judged: output 0"):
        xref.assert_matches([most, None], "aminmax", X, axis=1)
    with pytest.raises(AssertionError, match="output_count"):
        xref.assert_matches([least], "aminmax", X, axis=1)
    for nothing in (None, [None, None], {}):
        with pytest.raises(XrefError, match="every output is left out"):
            xref.assert_matches(nothing, "aminmax", X, axis=1)


def test_a_factor_is_not_blamed_for_not_fitting_one_that_is_left_out():
    q, r = np.linalg.qr(X)
    signs = np.float32([1, -1, 1, 1])
    xref.assert_matches([q * signs, r * signs[:, None]], "qr", X)

    with pytest.raises(XrefError, match="cannot be judged without output 0"):
        xref.assert_matches([None, r * signs[:, None]], "qr", X)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", ["wide.npy", "wide.bin", "bits.npy"])
def test_a_narrow_input_or_output_is_read_however_it_was_saved(check, dtype, name):
    x, made = X.astype(dtype), case("neg", Input((4, 6), np.dtype(dtype).name))

    def stored(array):
        return array.view(np.uint16) if name == "bits.npy" else array.astype(np.float32)

    inputs = [saved(f"x_{name}", stored(x))]
    assert check(made, saved(name, stored(-x)), inputs=inputs)[0] == 0
    assert check(made, saved(name, stored(x)), inputs=inputs)[0] == 1
    assert check(made, name, inputs=[saved(f"x_{name}", X)])[0] == 2


def test_values_that_the_outputs_dtype_cannot_hold_are_still_wrong(check):
    made = case("tanh", Input((4, 6), "float16"))
    wide = np.tanh(judge_of(made).expectation.problem.inputs[0].astype(np.float32))

    assert check(made, saved("y.npy", wide))[0] == 1
    assert check(made, saved("y.bin", wide))[0] == 2
    saved("golden.bin", wide)
    code, text = check(made, saved("y.bin", wide.astype("f2")), flags=["--golden=golden.bin"])
    assert code == 0 and "Neither is at fault" in text


@pytest.mark.parametrize(
    "made",
    [
        case("tanh", Input((4, 6), "float16")),
        case("tanh", Input((4, 6), "bfloat16")),
        case("tanh", MATRIX),
        case("argmax", Input((24, 50), "float32"), axis=1),
    ],
)
def test_a_padded_dump_is_not_taken_for_a_wider_one(check, made):
    (right,) = answer_to(made)
    right = right.astype(np.int32) if made.op == "argmax" else right
    saved("right.bin", right)
    Path("padded.bin").write_bytes(right.tobytes() + bytes(right.nbytes))

    for actual, golden in (("padded.bin", "right.bin"), ("right.bin", "padded.bin")):
        code, text = check(made, actual, flags=["--golden", golden])
        assert code == 2 and "padded.bin" in text and "padding" in text


@pytest.mark.parametrize(
    ("groups", "lines"),
    [
        ([["torch"], ["mine"]], ["Different bits: torch != mine"]),
        ([["a", "b"], ["c"]], ["Bit-identical: a = b", "Different bits: a != c"]),
        ([["alone"]], []),
    ],
)
def test_only_equal_answers_are_called_identical(capsys, groups, lines):
    show_identical(Screen(), groups)

    assert capsys.readouterr().out.splitlines() == lines
