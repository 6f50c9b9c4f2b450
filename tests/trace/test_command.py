"""`xref trace` runs a script as Python would."""

import json
import os

import pytest

from support import xref
from xref import cli

SCRIPT = """
import os, sys
os.environ["OMP_NUM_THREADS"] = "1"
import torch
import operators

assert __name__ == "__main__" and sys.argv[1:] == ["--json", "7"] and torch.get_num_threads() == 1
library = torch.library.Library("aten", "IMPL")
library.impl("tanh", lambda x: x.clamp(-1, 1), "CPU")
os.chdir("/")
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh())
for batch in torch.utils.data.DataLoader(torch.ones(4, 8), 4, num_workers=1):
    print(operators.twice(model(batch)))
os.write(1, b"from native code")
raise KeyError("late")
"""
OPERATORS = """
import os
os.environ["OMP_NUM_THREADS"] = "1"
import torch

library = torch.library.Library("mine", "DEF")
library.define("twice(Tensor x) -> Tensor")
library.impl("twice", lambda x: x * 3, "CPU")
twice = torch.ops.mine.twice

def reference(x):
    return x + x
"""


def test_a_script_is_run_unchanged_and_its_findings_outlive_its_failure(tmp_path):
    (tmp_path / "infer.py").write_text(SCRIPT, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "operators.py").write_text(OPERATORS)
    flags = ["--json", "--save", "cases", "--reference", "mine::twice=operators.py:reference"]
    # A new interpreter: a preloaded one would hand its start method on to the data loader.
    done = xref("trace", "infer.py", *flags, "--", "--json", "7", cwd=tmp_path, env=os.environ)
    result = json.loads(done.stdout)
    found = [(x["op"], x["module"], x["status"], x["line"]) for x in result["findings"]]
    assert found == [
        ("aten::tanh", "1", "wrong", "infer.py:13"),
        ("mine::twice", "", "wrong", "infer.py:13"),
    ]
    assert done.returncode == 1 and 0 < result["judged"] <= result["calls"]
    assert result["error"] == "infer.py raised KeyError"
    assert "KeyError: 'late'" in done.stderr and "runpy" not in done.stderr
    assert len([*(tmp_path / "cases").iterdir()]) == 2


def test_a_script_that_runs_no_operator_does_not_pass(tmp_path):
    (tmp_path / "idle.py").write_text("import sys\nsys.exit(0)")
    done = xref("trace", "idle.py", cwd=tmp_path)
    assert done.returncode == 2 and "no call was judged" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py"], "no such file"),
        ([__file__, "--save-all"], "needs a folder"),
        ([__file__, "--save", __file__], "is not a folder"),
        ([__file__, "--reference", "mine::twice"], "bad reference"),
        ([__file__, "--reference", "mine::twice=absent.py:f"], "there is no file absent.py"),
    ],
)
def test_bad_usage_is_one_line(arguments, message, capsys):
    assert cli.exit_code_of(["trace", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
