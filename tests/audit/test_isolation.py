"""A golden is code. None of these scripts names an address: the most they do is make a socket."""

import json
import sys

import pytest

from support import xref

TOUCH = "[{python!r}, '-c', 'open(' + repr({mark!r}) + ', \"w\")']"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("import socket", "opens sockets"),
        ("from urllib import request", "opens sockets"),
        ("import subprocess", "starts programs"),
        ("import os as o; run = o.system", "starts programs"),
    ],
)
def test_a_hazard_in_the_source_keeps_it_from_running(audit, script, tmp_path, line, words):
    mark = tmp_path / "ran"
    result = audit(script(f"{line}\nopen({str(mark)!r}, 'w')\ndef negative(x): return -x"))

    assert result.verdict == "not_judged"
    assert words in result.reason
    assert "line 2" in result.reason
    assert not mark.exists()


def test_a_hazard_in_a_module_beside_it_counts(audit, script):
    script("import socket", "remote.py")

    assert "remote.py" in audit(script("import remote\ndef negative(x): return -x")).reason


def test_words_in_comments_and_strings_are_no_hazard(audit, script):
    golden = script('# import socket\nNOTE = "os.system"\ndef negative(x): return -x')

    assert audit(golden).verdict == "pass"


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        ("__import__('soc' + 'ket').socket()", "opens a socket"),
        (f"__import__('sub' + 'process').run({TOUCH})", "starts a program"),
    ],
)
def test_an_attempt_is_stopped_even_if_the_script_catches_errors(
    audit, script, tmp_path, attempt, words
):
    mark = tmp_path / "ran"
    golden = script(f"""
        def negative(x):
            try:
                {attempt.format(python=sys.executable, mark=str(mark))}
            except BaseException:
                pass
            return -x
    """)

    result = audit(golden)

    assert result.verdict == "not_judged"
    assert words in result.reason
    assert "line 4" in result.reason
    assert not mark.exists()


def test_trust_runs_it(script):
    golden = script("import socket\nsocket.socket().close()\ndef negative(x): return -x")

    assert xref("audit", golden, "--dtypes", "float32", "--trust").returncode == 0


def test_it_writes_in_a_scratch_directory_and_its_output_is_not_ours(script, tmp_path):
    golden = script("""
        print("chatter")
        open("litter.txt", "w").close()
        def negative(x): return -x
    """)

    done = xref("audit", golden.name, "--dtypes", "float32", "--json", cwd=tmp_path)

    assert json.loads(done.stdout)["verdict"] == "pass"
    assert list(tmp_path.iterdir()) == [golden]


def test_a_golden_that_hangs_or_spoils_its_process_costs_no_other(script, tmp_path):
    script("def ceil(x):\n while True: pass", "a.py")
    script("np.negative = np.positive\ndef floor(x): return np.floor(x)", "b.py")
    script("def negative(x): return np.negative(x)", "c.py")
    script("def trunc(x): raise SystemExit(0)", "d.py")

    done = xref("audit", tmp_path, "--dtypes", "float32", "--timeout", "2", "--json")

    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [result["verdict"] for result in results] == ["fail", "pass", "pass", "fail"]
    assert results[0]["findings"][0]["status"] == "timeout"
