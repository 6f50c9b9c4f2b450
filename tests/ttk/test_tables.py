"""Reading TTK's tables: dialects, cells, bad rows, and files as people save them."""

import csv
import io
import json
import tracemalloc

import numpy as np
import openpyxl
import pytest

from support import xref
from ttk_tables import case_of, entry_of, row, text_of, written
from xref.engine import materialise
from xref.errors import XrefError
from xref.oracle import expect
from xref.ttk import read_rows, row_call
from xref.ttk.entries import entries_in

SUM = row(
    "reduce_sum",
    "((3,7),(1,))",
    "('bf16','int32')",
    "{'axes':[1]}",
    "((-4,4,nan,-0),(1,1))",
    name="求和 一",
)
ROOTS = row("foreach_sqrt", "(((2,2),(5,)),)", "('float',)", ranges="((0,inf),)", name="roots")
CLEAN = text_of([SUM, ROOTS], lineterminator="\n")


def shapes(case):
    return [tensor.shape for tensor in case.tensors()]


def test_an_input_that_holds_axes_becomes_an_attribute(tmp_path):
    case = case_of(tmp_path, SUM)

    assert (case.op, case.attrs, shapes(case)) == (
        "sum",
        {"axis": [1], "keepdims": False},
        [(3, 7)],
    )


def test_a_rows_integer_total_keeps_its_dtype(tmp_path):
    cells = SUM | {"input_dtypes": "('int32',)", "input_data_ranges": "(2**30, 2**30)"}

    (total,) = expect(materialise(case_of(tmp_path, cells))).outputs

    assert (total.array.dtype, total.array.tolist()) == (np.int32, [-(2**30)] * 3)


def test_a_range_holds_its_ends_and_its_extras(tmp_path):
    (x,) = materialise(case_of(tmp_path, SUM)).data()
    x = x.astype(float)

    assert (np.nanmin(x), np.nanmax(x)) == (-4, 4)
    assert np.isnan(x).any() and np.signbit(x[x == 0]).any()


@pytest.mark.parametrize(
    ("cell", "dtype", "low", "high"),
    [
        ("", "f32", -2, 2),
        ("((None, 1),)", "f32", -2, 1),
        ("(3, 3)", "f32", 3, 3),
        ("((5, 1),)", "s32", 1, 5),
        ("((float('-inf'), inf),)", "f16", -np.inf, np.inf),
        ("((-1000, 1000),)", "int8", -128, 127),
    ],
)
def test_ranges_follow_ttks_rules(tmp_path, cell, dtype, low, high):
    (x,) = materialise(case_of(tmp_path, row("neg", "(40,)", repr(dtype), ranges=cell))).data()

    assert (x.min(), x.max()) == (low, high)


@pytest.mark.parametrize(
    ("op", "cell", "wanted"),
    [
        ("neg", "(4,5)", [(4, 5)]),
        ("neg", "[[0,5]]", [(0, 5)]),
        ("neg", "4,5", [(4, 5)]),
        ("neg", "4x5", [(4, 5)]),
        ("add", "(4 X -1, 1\u00d77)", [(4, 7), (1, 7)]),
        ("add", "((4,5),())", [(4, 5), ()]),
        ("add", "\uff08(4\uff0c5), (5,)\uff09", [(4, 5), (5,)]),
        ("add_n", "(((2,),(2,)),)", [(2,), (2,)]),
        ("add", "((-1,7),(4,-1))", [(4, 7), (4, 7)]),
        ("add", "((-2,),(4,6))", [(4, 6), (4, 6)]),
    ],
)
def test_shapes_nest_and_dynamic_ones_get_sizes(tmp_path, op, cell, wanted):
    entry = entry_of(tmp_path, row(op, cell))

    assert shapes(entry.case) == wanted
    assert bool(entry.notes) == ("-" in cell)


@pytest.mark.parametrize(
    ("cells", "op", "attrs", "wanted"),
    [
        (
            {
                "api_name": "aclnnAdd",
                "tensor_view_shapes": "((2,3),(3,),(2,3))",
                "tensor_dtypes": "('float16',)",
                "attributes": "{'alpha': 1}",
            },
            "add",
            {},
            [(2, 3), (3,)],
        ),
        (
            {
                "api_name": "torch.nn.functional.softmax",
                "tensor_view_shapes": "((2,3),)",
                "tensor_dtypes": "('torch.float32',)",
                "attributes": "{'dim': 0}",
            },
            "softmax",
            {"axis": 0},
            [(2, 3)],
        ),
        (
            {
                "op_name": "broadcast_to",
                "stc_inputs": "((1,3),)",
                "stc_input_dtypes": "('int8',)",
                "stc_input_formats": "(ND,)",
                "const_input_indexes": "(1,)",
                "other_runtime_params": "{'shape': (2,3)}",
            },
            "broadcast_to",
            {"shape": [2, 3]},
            [(1, 3)],
        ),
    ],
    ids=["aclnn", "e2e", "legacy"],
)
def test_the_other_dialects(tmp_path, cells, op, attrs, wanted):
    case = case_of(tmp_path, cells)

    assert (case.op, case.attrs, shapes(case)) == (op, attrs, wanted)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (row("neg", "((4,),(,))"), "input_shapes: .* is not a Python literal"),
        (row("neg", "((4,-3),)"), "negative size"),
        (row("neg", "(4,)", "('flaot32',)"), "did you mean float32"),
        (row("add", "((4,),)"), r"takes the inputs \(x1, x2\)"),
        (row("neg", "(4,)", ranges="((0, many),)"), "bare word many"),
        (row("adds", "(4,)"), "needs a value for value"),
        (SUM | {"attributes": "{'axes': [1], 'keep_dim': True}"}, "did you mean keep_dims"),
        (row("neg", "(4,)", is_enabled="maybe"), "True or False"),
        (row("neg", "(" * 10_000 + ")" * 10_000), "nested more than 16 deep"),
    ],
)
def test_a_bad_row_is_named_with_its_line_and_the_rest_are_read(tmp_path, cells, words):
    first, bad, last = entries_in([written(tmp_path, ROOTS, cells, ROOTS)])

    assert first.case and last.case and not bad.is_outside
    with pytest.raises(XrefError, match=f"line 3: .*{words}"):
        raise XrefError(bad.error)


def test_a_misspelt_column_is_not_taken_for_a_label(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN.replace("input_data_ranges", "input_data_range"))

    assert all("did you mean input_data_ranges" in e.error for e in entries_in([tmp_path]))


def test_an_attribute_that_is_left_out_is_said_to_be(tmp_path):
    entry = entry_of(tmp_path, row("neg", "(4,)", attrs={"colour": 1, "#own": 2}))

    assert entry.notes == ("neg is not known to take colour, which is left out",)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (row("ball_query", "(4,)"), "the operator ball_query is outside"),
        (row("neg", "(4,)", "('hifloat8',)"), "does with hifloat8 is not documented"),
        (row("exp", "(4,)", attrs={"base": 3.0}), "base=3.0 is outside"),
        (SUM | {"input_formats": "('FRACTAL_NZ',)", "input_ori_formats": "('ND',)"}, "FRACTAL_NZ"),
        (
            row(
                "conv2d_v2",
                "((1,3,3,3),(3,3,3,3))",
                attrs={"strides": [1] * 4},
                input_formats="('NCHW','HWCN')",
            ),
            "HWCN",
        ),
    ],
)
def test_what_the_catalogue_lacks_is_named_and_never_guessed(tmp_path, cells, words):
    entry = entry_of(tmp_path, cells)

    assert entry.is_outside and words in entry.error


def workbook(text):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["notes"])
    sheet = book.create_sheet("cases")
    for cells in [["A title"], [], *csv.reader(io.StringIO(text))]:
        sheet.append(cells)
    book.save(saved)
    return saved.getvalue()


SAVED = {
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "crlf.csv": CLEAN.replace("\n", "\r\n").encode(),
    "gb18030.csv": CLEAN.encode("gb18030"),
    "utf 16.tsv": text_of([SUM, ROOTS], delimiter="\t").encode("utf-16"),
    "semicolons.CSV": text_of([SUM, ROOTS], delimiter=";").encode(),
    "title.csv": f"用例,,\n\n{CLEAN}".replace("\nroots", "\n,,,\n\nroots").encode(),
    "spaces.csv": CLEAN.replace("op_name,", " Op Name , ").replace(',"(', ', "(').encode(),
    "capitals.csv": CLEAN.replace("reduce_sum", "ReduceSum").replace("bf16", "BF16").encode(),
    "book.xlsx": workbook(CLEAN),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])

    saved, clean = (
        json.dumps([entry.case.to_json() for entry in entries_in([path])])
        for path in (tmp_path / name, written(tmp_path, SUM, ROOTS))
    )

    assert saved == clean


def test_a_formatted_cell_far_to_the_right_takes_no_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["op_name", "input_shapes", "input_dtypes"])
    for number in range(2, 42):
        book.active.append(["neg", "(2,)", "f32"])
        book.active.cell(number, 16384).number_format = "@"
    book.save(tmp_path / "a.xlsx")

    tracemalloc.start()
    try:
        assert len(list(read_rows(tmp_path / "a.xlsx"))) == 40
        assert tracemalloc.get_traced_memory()[1] < 40 * 16384 * 8 / 2
    finally:
        tracemalloc.stop()


def test_an_unclosed_quote_spoils_only_its_own_row(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN.replace("'int32')\"", "'int32')"))

    assert [entry.error is None for entry in entries_in([tmp_path])] == [False, True]


def test_a_row_that_is_switched_off_runs_only_by_name(tmp_path):
    table, told = written(tmp_path, SUM, ROOTS | {"is_enabled": "FALSE"}), []

    assert [entry.name for entry in entries_in([table], tell=told.append)] == ["求和 一"]
    assert "1 of 2 cases are skipped" in told[0]
    assert [entry.name for entry in entries_in([table], ["roots"])] == ["roots"]
    with pytest.raises(XrefError, match="did you mean roots"):
        entries_in([table], ["root"])


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (row("add", "((9000,1,9000),(1,7000,1))"), [(9, 1, 9), (1, 9, 1)]),
        (row("mat_mul_v3", "((5000,4000),(4000,3))"), [(17, 17), (17, 3)]),
        (row("broadcast_to", "((1,3),(2,))", "('f32','s32')", {"shape": [10**9, 3]}), [(1, 3)]),
    ],
)
def test_scaling_keeps_ranks_and_the_broadcast_pattern(tmp_path, cells, wanted):
    entry = entry_of(tmp_path, cells, max_elements=1000)
    (output,) = expect(materialise(entry.case)).outputs

    assert shapes(entry.case) == wanted and output.array.size <= 1000
    assert entry.notes[0].startswith("scaled down from")


def test_a_golden_is_called_as_ttk_calls_it(tmp_path):
    cells = row(
        "unheard_of", "((2,),(),None)", "('bf16','s64',None)", {"axes": 1, "@own": 0, "p": 2}
    )
    (read,) = read_rows(written(tmp_path, cells))

    (x, axis, absent), keywords = row_call(read, ["x", "axis", "bias"])

    assert (x.dtype.name, axis.tolist(), axis.dtype, absent) == ("bfloat16", [1], np.int64, None)
    assert keywords["p"] == 2 and not {"axes", "@own"} & set(keywords)
    assert keywords["input_dtypes"] == ("bfloat16", "int64", None)


def test_run_goes_on_past_a_bad_row_and_says_what_it_scaled(tmp_path):
    table = written(tmp_path, row("neg", "(,)"), row("neg", "(99999,99999)", name="huge"))

    ran = xref("run", table, "--max-elements", 100, "--refs", "numpy", "--json")
    bad, good = map(json.loads, ran.stdout.splitlines())

    assert ran.returncode == 2 and "line 2" in bad["error"]
    assert good["references"]["numpy"]["status"] == "ok" and "scaled down" in good["notes"][0]
