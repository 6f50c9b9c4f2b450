"""Users' text on the terminal, and the commands that repeat a case."""

import io
import json
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from support import OPERATORS, case
from xref.cli import exit_code_of, parser
from xref.cli.typed_case import typed_case
from xref.records.case import Case, Input
from xref.report.repeat import repeat_command
from xref.spec.cases import completed, example

HOSTILE = "[red]<b>\x1b[2J\u202e\ud800 '\" $(id) `id` \\n 指数"


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "指数"), ("ascii", r"\u6307\u6570")])
def test_a_name_stays_text_on_any_terminal(tmp_path, monkeypatch, encoding, end):
    made = {"name": HOSTILE, "op": "exp", "inputs": [{"shape": [], "dtype": "f32"}]}
    (tmp_path / "a.json").write_text(json.dumps(made))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), encoding))

    code = exit_code_of(["run", str(tmp_path / "a.json"), "--dry-run"])

    spelled = r"""[red]<b>\x1b[2J\u202e\ud800 '" $(id) `id` \n """
    assert code == 0 and shown.getvalue().decode().startswith(spelled + end)


def test_a_path_passes_through_the_shell_unchanged():
    made = Case("exp", (Input((2,), "float32", file=Path(HOSTILE)),))
    feeding, _, _ = " ".join(repeat_command(made)).rpartition(" | xref run -")

    fed = subprocess.run(["sh", "-c", feeding], capture_output=True, text=True).stdout

    assert Case.from_json(json.loads(fed)) == made


def spelled(made):
    """Equal values may be a fill or a list, and attributes come in any order."""
    return repeat_command(replace(made, attrs=dict(sorted(made.attrs.items()))))


def test_a_typed_command_gives_the_case_that_it_repeats():
    indices = Input((3,), "int32")
    cases = [completed(op, example(op)) for op in OPERATORS]
    cases += [case("take", indices, indices), case("one_hot", indices, num_classes=4)]
    typed = [made for made in cases if repeat_command(made)[0] == "xref compare"]

    for made in typed:
        words = shlex.split(" ".join(repeat_command(made)))
        given = parser().commands["compare"].make_context("compare", words[2:]).params
        again = typed_case(*map(given.get, ("op", "shape", "dtype", "values", "attr", "seed")))

        assert spelled(again) == spelled(made)
    assert len(typed) > len(cases) / 2 and typed[-2:] == cases[-2:]
