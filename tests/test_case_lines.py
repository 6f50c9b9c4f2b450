"""Case lines. tests/frameworks holds their rules against real Paddle."""

import ast
import json
import tracemalloc
from pathlib import Path

import pytest

import xref.case_lines.table
from paddle_lines import LINES, line
from support import xref as run_xref
from xref.case_lines.convert import case_of_line
from xref.case_lines.reading import LONGEST_LINE
from xref.engine import checked, materialise
from xref.errors import Invalid, Unmapped, XrefError
from xref.oracle import expect
from xref.ttk.entries import each_entry, entries_in

ABS, TILE = line("abs(T[3], )"), line("Tensor.tile(I[2147483648,2], list[2093,1,], )")


def outputs_of(text):
    return expect(materialise(checked(case_of_line(text)[0]))).outputs


def test_a_line_is_a_valid_case_of_the_shape_that_paddle_gives():
    for text, op, shape in LINES:
        found = ",".join(map(str, outputs_of(text)[0].array.shape)) or "-"

        assert (case_of_line(text)[0].op, "*" if shape == "*" else found) == (op, shape), text


@pytest.mark.parametrize(
    ("short", "attribute", "value"),
    [
        ("var(T[3], )", "correction", 1),
        ("F.avg_pool2d(T[1,1,4,4], 2, )", "count_include_pad", False),
        ("F.grid_sample(T[1,1,2,2], T[1,1,1,2], )", "align_corners", True),
        ("F.sigmoid_focal_loss(T[3], T[3], )", "reduction", "sum"),
        ("linalg.svd(T[3,2], )", "full_matrices", False),
        ("F.leaky_relu(T[3], numpy.float32(0.5), 'a name', )", "negative_slope", 0.5),
        ("ones(list[], VarType(bool), )", "dtype", "bool"),
        ("cast(T[3], 'float', )", "dtype", "float64"),
        ("cast(T[3], dtype='uint16', )", "dtype", "bfloat16"),
        ("Tensor.astype(T[3], type(int), )", "dtype", "int64"),
        ("ones(list[2,], type(numpy.int32), )", "dtype", "int32"),
    ],
)
def test_defaults_and_spellings_are_paddles(short, attribute, value):
    assert case_of_line(line(short))[0].attrs[attribute] == value


@pytest.mark.parametrize(
    "short",
    [
        "reshape(T[0,2], list[3,2,], )",
        "broadcast_to(B[0,1], list[4,8,], )",
        "split(T[7], 3, )",
        "tensordot(T[2,3], T[4,3], list[0,], )",
    ],
)
def test_a_call_that_paddle_must_refuse_is_an_invalid_case(short):
    with pytest.raises(Invalid):
        outputs_of(line(short))


@pytest.mark.parametrize(
    ("short", "reason"),
    [
        ("vision.ops.nms(T[3,4], )", "outside xref's catalogue"),
        ("add(T[3], T[3], alpha=2, )", "with alpha"),
        ("abs(T[3], 1, )", "with these arguments"),
        ("F.dropout(T[3], )", "random"),
        ("F.embedding(I[3], T[5,4], padding_idx=0, )", "padding_idx"),
        ("F.softmax(T[3], dtype='float64', )", "cast its input"),
        ("F.conv2d(T[1,1,4,4], T[1,1,3,3], padding=list[1,0,0,1,], )", "on one side"),
        ("F.max_pool2d(T[1,0,4,4], 2, )", "empty axis"),
        ("sum(T[3,4], I[1], )", "a tensor for an attribute"),
        ("concat(list[T[3],1,], )", "a tensor is expected"),
    ],
)
def test_what_no_operator_does_is_unread_and_not_dropped(short, reason):
    with pytest.raises(Unmapped, match=reason):
        case_of_line(line(short))


def test_no_rule_leaves_a_parameter_unused():
    unused = []
    for file in Path(xref.case_lines.table.__file__).parent.glob("*.py"):
        for rule in ast.walk(ast.parse(file.read_text())):
            if isinstance(rule, ast.FunctionDef | ast.Lambda):
                names = {node.id for node in ast.walk(rule) if isinstance(node, ast.Name)}
                given = [each.arg for each in (*rule.args.args, *rule.args.kwonlyargs)]
                is_helper = isinstance(rule, ast.Lambda) and given in (["n"], ["x"])
                unused += [(file.name, n) for n in given if n not in names and not is_helper]

    assert not unused


@pytest.mark.parametrize(
    "arguments",
    [
        'open("made", "w"), )',
        'T[3], ) or open("made", "w")',
        "T[3], )(T[3], )",
        "T[3], **T[3])",
        "x=T[3], x=T[3], )",
        "Tensor([3",
        'Tensor([1.5],"float32"), )',
        'Tensor([3],"float33"), )',
        'Tensor([-3],"float32"), )',
        "list[" * 5000 + "]" * 5000 + ")",
        "-" * 5000 + "1)",
    ],
    ids=lambda arguments: arguments[:30],
)
def test_a_line_is_only_ever_parsed(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(XrefError):
        case_of_line(line(f"abs({arguments}"))

    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_file_reads_alike_however_it_is_saved(tmp_path, encoding, end):
    rows = ["# \u7528\u4f8b", ABS, "", "cuda error", "x" * 3 * LONGEST_LINE, f"  {TILE} "]
    (file := tmp_path / "calls.txt").write_bytes(end.join(rows).encode(encoding))

    found = [(entry.name, entry.case and entry.case.op) for entry in entries_in([file])]

    assert found == [("calls#2", "abs"), ("calls#4", None), ("calls#5", None), ("calls#6", "tile")]


def test_other_text_files_in_a_folder_are_skipped(tmp_path):
    (tmp_path / "calls.txt").write_text(ABS)
    (tmp_path / "error_api.txt").write_text("paddle.abs\npaddle.sum\n")
    said = []

    assert [entry.name for entry in entries_in([tmp_path], tell=said.append)] == ["calls#1"]
    assert "error_api.txt" in said[0]


def test_lines_are_not_held(tmp_path):
    (file := tmp_path / "calls.txt").write_text(f"{ABS}\n" * 1500)
    next(each_entry([file]))

    tracemalloc.start()
    count = sum(1 for _ in each_entry([tmp_path]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert count == 1500 and peak < 400_000  # an entry takes about a kilobyte


def test_run_takes_a_line_as_an_argument_and_lines_on_standard_input():
    flags = "--refs", "numpy", "--json", "--max-elements", 100

    done = run_xref("run", ABS, "-", *flags, input=f"{TILE}\n{line('randperm(3, )')}\n")

    small, scaled, unread = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 2
    assert (small["case"]["op"], scaled["case"]["op"]) == ("abs", "tile")
    assert "scaled down" in scaled["notes"][0] and "randperm" in unread["error"]


def test_a_large_operand_beside_an_empty_batch_has_an_answer():
    (product,) = outputs_of(line("matmul(T[1,256,256], T[0,256,256], )"))

    assert product.array.shape == (0, 256, 256)
