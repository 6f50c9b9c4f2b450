"""The audit as a gate: what changed, the baseline, the report files and another interpreter."""

import json
import platform
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from xref import cli
from xref.commands.accepted import Changes
from xref.commands.audit import Audit
from xref.commands.audit.gate.outcome import AuditOutcome
from xref.commands.audit.gate.selection import select

SOUND = "def logical_not(x):\n    return ~x\n"
CLAMPS = "def asin(x):\n    return np.arcsin(np.clip(x, -1, 1))\n"
WRONG = "def logical_not(x):\n    return x.copy()\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line):
        code = cli.run_cold(line.split())
        return code, *capsys.readouterr()

    return command


@pytest.fixture
def git(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
        subprocess.run(["git", *identity, *words], check=True, capture_output=True)

    command("init", "-b", "main")
    return command


@pytest.fixture
def repository(git, script):
    for name, imports in {"neg": "from helpers import (\n  signs)", "abs": "", "exp": ""}.items():
        text = f'{imports}\n__golden__ = {{"kernel": {{"{name}": "f"}}}}\ndef f(x): return x'
        script(text, f"{name}/tests/assets/golden.py")
        script("import golden", f"{name}/tests/assets/plot.py")
        script("", f"{name}/tests/st/cases.csv")
        script("", f"{name}/op_host/{name}_def.cpp")
    script("import base", "helpers/signs.py")
    script("", "helpers/base.py")
    git("add", ".")
    git("commit", "-m", "first")


def changed(ref="main"):
    return [golden.name for golden in select(["."], None, ref, print)]


@pytest.mark.parametrize(
    ("file", "reached"),
    [
        ("abs/tests/assets/golden.py", ["abs"]),
        ("abs/tests/st/cases.csv", ["abs"]),
        ("exp/tests/st/new.csv", ["exp"]),
        ("exp/op_host/exp_def.cpp", ["exp"]),
        ("helpers/base.py", ["neg"]),
        ("abs/tests/assets/plot.py", []),
        ("README.md", []),
    ],
)
def test_an_uncommitted_change_reaches_only_its_goldens(repository, file, reached):
    with open(file, "a") as opened:
        opened.write("\n# more\n")

    assert changed() == reached


def test_a_branch_answers_for_its_own_commits_and_deletions(repository, git, script):
    git("checkout", "-b", "theirs")
    script("x", "abs/tests/st/cases.csv")
    git("commit", "-am", "theirs")
    git("checkout", "main")
    git("rm", "helpers/base.py")
    git("commit", "-m", "ours")
    script('__input__ = {"kernel": {"exp": "f"}}', "exp/tests/assets/inputs.py")

    assert changed("theirs") == ["exp", "neg"]


def test_a_golden_that_git_ignores_is_always_audited(repository, script):
    script("hidden/", ".gitignore")
    script(SOUND, "hidden/golden.py")

    assert changed() == ["logical_not"]


def test_no_change_passes_but_a_bad_ref_or_folder_does_not(repository, run, tmp_path_factory):
    assert run("audit . --changed-since main")[:2] == (0, "No golden has changed since main.\n")
    for flags, words in [
        (". --changed-since nowhere", "no commit 'nowhere'"),
        (". --changed-since=--all", "no commit '--all'"),
        (". --changed-since=", "no commit ''"),
        ("helpers --changed-since main", "no golden scripts"),
        (f"{tmp_path_factory.mktemp('bare')} --changed-since main", "not in a git repository"),
    ]:
        code, out, err = run(f"audit {flags} --junit j.xml")
        assert (code, out, err.count("\n")) == (2, "", 1) and words in err
        assert words in ElementTree.parse("j.xml").find(".//error").get("message")


def test_only_a_new_or_spread_defect_fails_and_a_fixed_one_is_shown(run, script, monkeypatch):
    script(CLAMPS, "a.py")
    Path("audit.jsonl").write_text(run("audit . --dtypes f32 --json")[1])
    assert "1 added" in run("accept audit.jsonl --out known.json --reason clamps")[1]
    name = "a.py:asin:plain:asin wrong/nan_handling"

    script("# The lines move.\n\n" + CLAMPS, "a.py")
    script("", "below/empty.txt")
    monkeypatch.chdir("below")
    code, out, _ = run("audit .. --dtypes f32 --baseline ../known.json")
    assert code == 0 and "it is in the baseline (clamps)" in out
    monkeypatch.chdir("..")

    script(WRONG, "b.py")
    code, out, _ = run("audit . --dtypes f32,f64,bool --baseline known.json")
    assert code == 1 and f"spread {name}" in out and "new    b.py:" in out

    script("def asin(x):\n    return np.arcsin(x)\n", "a.py")
    assert "0 fixed" in run("audit a.py --dtypes f64 --baseline known.json")[1]
    code, out, _ = run("audit a.py --dtypes f32 --baseline known.json")
    assert code == 0 and f"fixed  {name}" in out
    Path("audit.jsonl").write_text(run("audit a.py --dtypes f32 --json")[1])
    assert "1 dropped" in run("accept audit.jsonl --out known.json")[1]


def test_accepting_a_golden_that_is_not_judged_hides_no_later_defect(run, script):
    script("import absent_package\n" + SOUND)
    Path("audit.jsonl").write_text(run("audit . --json")[1])
    run("accept audit.jsonl --out known.json")

    assert run("audit . --baseline known.json")[0] == 0
    script(WRONG)
    assert run("audit . --dtypes bool --baseline known.json")[0] == 1


def test_a_golden_that_is_newly_not_judged_fails_against_a_baseline():
    passed = Audit("a.py", "f", "kernel", "neg", cases=1, basis="exact")
    audits = [passed, Audit("b.py", "f", "kernel", "abs", reason="it is not abs")]

    assert AuditOutcome(audits, {}).exit_code == 0
    assert AuditOutcome(audits, {}, changes=Changes()).exit_code == 1


@pytest.mark.parametrize(
    ("line", "text", "words"),
    [
        ("audit . --baseline f", '{"schema": 2, "accepted": {}}', "of `xref sweep`"),
        ("audit . --baseline f", '{"schema": 9, "command": "audit", "accepted": {}}', "format 9"),
        ("audit . --baseline absent", "", "absent"),
        ("accept f --out known.json", "FAIL golden.py", "line 1"),
        ("accept f --out known.json", "", "no audit"),
        ("audit . --sarif f", "mine", "--force"),
        ("audit . --python ./absent", "", "cannot run"),
        ("audit . --python true", "", "as a Python interpreter"),
    ],
)
def test_a_bad_file_gets_one_line(run, script, line, text, words):
    script(SOUND)
    script(text, "f")

    code, out, err = run(line)

    assert (code, out, err.count("\n")) == (2, "", 1) and words in err


def test_every_report_has_each_golden_once_with_the_versions(run, script, opened, tmp_path):
    folder = "<b>&" + "long" * 25
    script(WRONG.replace("()", "()  # </code><img src=x> [a](1)"), f"{folder}/golden.py")
    script(SOUND, "sound.py")
    script("", "docs/notes.txt")

    code, out, err = run(
        f"audit docs {folder} . --dtypes bool --junit j.xml --sarif s.sarif --html p.html"
    )

    assert code == 1 and "docs: no golden scripts" in err
    assert out.count(f"FAIL {folder}/golden.py:logical_not\n") == 1 and "basis: exact" in out
    assert f"{folder}/golden.py:3\n" in out and f"numpy {np.__version__}" in out
    suite = ElementTree.parse("j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite.find(".//property[@name='numpy']").get("value") == np.__version__
    (log,) = json.loads(Path("s.sarif").read_text())["runs"]
    assert log["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": f"%3Cb%3E%26{'long' * 25}/golden.py"},
        "region": {"startLine": 3},
    }
    assert log["properties"]["versions"]["python"] == platform.python_version()
    page = opened(tmp_path / "p.html")
    assert "<img src=x>" in page.inner_text("details[open]")
    assert f"numpy {np.__version__}" in page.inner_text("body")
    page.get_by_label("Verdict").select_option("pass")
    assert page.locator("summary:visible code").all_inner_texts() == ["sound.py:logical_not"]


def test_goldens_run_in_the_interpreter_that_is_named(run, script):
    script(f'#!/bin/sh\nTHEIRS=1 exec "{sys.executable}" "$@"\n', "python").chmod(0o755)
    script("import os\nos.environ['THEIRS']\n" + SOUND)

    code, out, _ = run("audit golden.py --dtypes bool --python ./python --json")

    assert code == 0 and json.loads(out)["versions"]["numpy"] == np.__version__
    assert run("audit golden.py --dtypes bool")[0] == 1


def test_many_refused_rows_are_tallied_by_reason(run, script):
    rows = (f't{n},unheard_of,"(({n + 1},),)","(\'float\',)"' for n in range(500))
    script("\n".join(["testcase_name,op_name,input_shapes,input_dtypes", *rows]), "rows.csv")

    code, _, err = run("run rows.csv --dry-run")

    assert code == 2 and len(err.splitlines()) == 22
    assert "500  " in err.splitlines()[-1] and "unheard_of" in err.splitlines()[-1]
