"""A row's declared outputs bind every command that takes the row."""

import csv

import numpy as np
import pytest

from ttk_tables import row, written
from xref.cli import exit_code_of


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def ran(cells, command):
        monkeypatch.chdir(tmp_path)
        np.ones((2, 3), np.float32).tofile("x.bin")
        words = command.replace("TABLE", written(tmp_path, cells).name).split()
        return exit_code_of(words), capsys.readouterr().err

    return ran


GOLDEN = "golden TABLE --from exact --format bin --out made"
COMMANDS = [
    GOLDEN,
    f"{GOLDEN} --precision promoted",
    "run TABLE --refs exact",
    "check --case TABLE --input x.bin --actual x.bin",
]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"output_dtypes": "('int32',)"}, "is int32, where the operator gives float32"),
        ({"output_shapes": "((3,2),)"}, "as [3, 2], where abs gives [2, 3]"),
        ({"output_shapes": "((2,4),)"}, "as [2, 4], where abs gives [2, 3]"),
    ],
)
def test_other_outputs_than_the_operators_are_refused(run, tmp_path, command, declared, cause):
    code, said = run(row("abs", "((2,3),)", **declared), command)

    assert code == 2 and cause in said
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("shape", ["(2,3)", "(6,)", "(1,2,3)", "(-1,3)"])
def test_a_shape_that_holds_the_same_data_is_taken(run, command, shape):
    assert run(row("abs", "((2,3),)", output_shapes=f"({shape},)"), command)[0] == 0


def test_a_scaled_row_is_not_held_to_its_shapes(run):
    cells = row("abs", "((200,30),)", output_shapes="((200,30),)")

    assert run(cells, f"{GOLDEN} --max-elements 100")[0] == 0


@pytest.mark.parametrize("width", ["int32", "int64"])
def test_the_written_row_keeps_the_declared_width_of_an_index(run, tmp_path, width):
    dtypes = "('float32','int32')"
    cells = row("arg_max_v2", "((2,3),(1,))", dtypes, {"dimension": 1}, output_dtypes=(width,))

    assert run(cells, GOLDEN)[0] == 0

    (made,) = csv.DictReader((tmp_path / "made" / "ttk.csv").read_text().splitlines())
    assert made["output_dtypes"] == str((width,))
    answer = np.fromfile(made["manual_golden_binaries"].strip("(',)"), width)
    x = np.fromfile(tmp_path / "made" / "input_0.bin", np.float32).reshape(2, 3)
    assert answer.tolist() == x.argmax(1).tolist()
