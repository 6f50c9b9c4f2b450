"""What can be named, the JSON, waivers, exit codes and errors."""

import json
from pathlib import Path

import pytest

from support import xref
from xref.commands.audit import Waivers, discover
from xref.errors import XrefError

SAMPLES = Path(__file__).parents[2] / "examples" / "goldens"
CLAMPS = SAMPLES / "defects" / "nan_handling.py"


def test_the_json_of_a_failure():
    done = xref("audit", CLAMPS, "--dtypes", "f32", "--json")

    result = json.loads(done.stdout)
    assert done.returncode == 1
    assert (result["file"], result["op"], result["verdict"]) == (str(CLAMPS), "asin", "fail")
    assert {"status", "kind", "message", "line", "advice", "case"} <= set(result["findings"][0])


def test_the_report_gives_the_place_the_case_and_the_evidence():
    shown = xref("audit", CLAMPS.name, "--dtypes", "f32", cwd=CLAMPS.parent).stdout

    assert "nan_handling.py:7" in shown
    assert "asin(float32[1])" in shown
    assert "where nan is right" in shown


def test_a_goldens_message_stays_text(script):
    golden = script(r"def exp(x): raise ValueError('[bold]\x1b[2J\udc80')")

    assert r"[bold]\x1b[2J\udc80" in xref("audit", golden, "--dtypes", "f32").stdout


def test_a_waiver_passes_a_defect_and_shows_its_reason():
    done = xref("audit", CLAMPS, "--dtypes", "f32", "--waivers", SAMPLES / "waivers.toml")

    assert done.returncode == 0
    assert "Our kernel clamps too" in done.stdout


@pytest.mark.parametrize(
    "fields", ["op = 'acos'", "op = 'asin'\nkind = 'overflow'", "op = 'asin'\ndtypes = ['bf16']"]
)
def test_a_waiver_covers_only_what_it_names(audit, script, fields):
    waivers = Waivers(script(f"[[waiver]]\nreason = 'known'\n{fields}", "waivers.toml"))

    assert waivers.applied(audit(CLAMPS)).verdict == "fail"
    assert len(waivers.unused) == 1


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("op = 'asin'", "reason"),
        ("op = 'asin'\nreason = ' '", "reason"),
        ("op = asin", "not valid TOML"),
        ("reason = 'known'", "neither a file nor an op"),
        ("op = 'asin'\nreason = 'known'\nkinds = 'x'", "kinds"),
    ],
)
def test_a_bad_waiver_is_refused(script, fields, words):
    with pytest.raises(XrefError, match=words):
        Waivers(script(f"[[waiver]]\n{fields}", "waivers.toml"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_waivers_are_read_in_the_encodings_of_case_files(tmp_path, encoding):
    (tmp_path / "w.toml").write_text("[[waiver]]\nop = 'asin'\nreason = '已知'", encoding)

    assert [waiver.reason for waiver in Waivers(tmp_path / "w.toml").unused] == ["已知"]


def test_strict_fails_on_a_note(script):
    golden = script("def negative(x): return (-x).ravel()")

    assert xref("audit", golden, "--dtypes", "f32").returncode == 0
    assert xref("audit", golden, "--dtypes", "f32", "--strict").returncode == 1


@pytest.mark.parametrize(
    ("name", "text", "verdict"),
    [
        ("references.py", "def softmax(x:\n", "fail"),
        ("exp.py", "def f(x):\nreturn x\0", "fail"),
        ("cos.py", "import absent_package\ndef cos(x): pass", "not_judged"),
        ("cos.py", "import subprocess\ndef cos(x): pass", "not_judged"),
        (
            "abs.py",
            "def abs(x):\n    if x.ndim == 0: import absent_package\n    return np.abs(x)",
            "not_judged",
        ),
    ],
)
def test_a_golden_that_did_not_run_fails_its_folder(audit, script, tmp_path, name, text, verdict):
    script(text, name)

    result = audit(tmp_path)

    assert result.verdict == verdict and result.fails(strict=False)


def test_strict_fails_on_a_golden_that_is_not_judged_unless_that_is_waived(script, tmp_path):
    script("def negative(x): return -x", "a.py")
    script('__golden__ = {"kernel": {"unheard_of": "f"}}\ndef f(x, **_): return x', "b.py")
    script("[[waiver]]\nfile = 'b.py'\nkind = 'not_judged'\nreason = 'ours'", "w.toml")
    flags = ("audit", ".", "--dtypes", "f32", "--strict")

    assert xref(*flags, cwd=tmp_path).returncode == 1
    assert xref(*flags, "--waivers", "w.toml", cwd=tmp_path).returncode == 0


def test_a_golden_whose_load_error_is_waived_has_not_passed(audit, script):
    waivers = Waivers(script("[[waiver]]\nreason = 'known'\nfile = 'golden.py'", "waivers.toml"))

    result = waivers.applied(audit(script("def negative(x:\n")))

    assert result.verdict == "not_judged" and not result.fails(strict=True)


def test_a_module_is_imported_by_its_name(script, tmp_path):
    script("", "refs/__init__.py")
    script("SIGN = -1", "refs/constants.py")
    script("from .constants import SIGN\ndef flip(x): return SIGN * x", "refs/unary.py")

    done = xref("audit", "refs.unary:flip", "--op", "neg", "--dtypes", "f32", cwd=tmp_path)

    assert done.returncode == 0


def test_a_librarys_own_function_can_be_named(audit):
    assert audit("numpy:tanh").verdict == "pass"


def test_a_folder_yields_goldens_and_not_their_helpers_or_tests(script, tmp_path):
    script("def square(x): return x * x\ndef hypot_ref(x, y): return square(x) + square(y)", "a.py")
    script("def test_exp(x): pass\ndef exp(x): pass", "test_a.py")
    script("def main(arguments): pass", "tool.py")
    script('__golden__ = {"aclnn": {"aclnnNeg": "f"}, "kernel": {"neg": "g"}}', "b.py")

    found = [(golden.function.name, golden.level) for golden in discover(str(tmp_path))]

    assert found == [("hypot_ref", "plain"), ("g", "kernel"), ("f", "aclnn")]


def test_a_script_that_is_not_python_fails_with_its_line(audit, script):
    result = audit(script("def negative(x:\n"))

    assert (result.verdict, result.findings[0].line) == ("fail", 2)


def test_several_processes_keep_the_order(script, tmp_path):
    files = [script("import absent_package\ndef cos(x): pass", f"g{n:02}.py") for n in range(24)]

    done = xref("audit", tmp_path, "--jobs", "2", "--json")

    assert [json.loads(line)["file"] for line in done.stdout.splitlines()] == list(map(str, files))
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.py"], "no such file"),
        (["mine.py"], "--op"),
        (["mine.py:thing"], "--op"),
        (["mine.py:thang", "--op", "exp"], "thing"),
        (["mine.py", "--op", "expp"], "exp"),
        (["mine.py", "--op", "exp", "--dtypes", "float31"], "float31"),
        (["mine.py", "--op", "exp", "--cases", "none.toml"], "none.toml"),
        (["no_module:exp"], "no_module"),
        (["."], "no golden"),
    ],
)
def test_bad_usage_gets_one_line(script, tmp_path, arguments, words):
    script("def thing(x): return x", "mine.py")

    done = xref("audit", *arguments, cwd=tmp_path)

    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert len(done.stderr.splitlines()) == 1
