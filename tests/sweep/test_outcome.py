"""The exit code and the JUnit file are green only for a sweep that has earned it."""

import json
import os
import shutil
from xml.etree import ElementTree

import pytest
from sweeping import MOODY, sweep, xref


def run(folder, faults, *flags, refs="moody", ops="negative,positive", dtypes="float32"):
    flags += ("--plugin", "moody.py", "--ops", ops, "--dtypes", dtypes, "--junit", "r.xml")
    flags += ("--refs", refs) if refs else ()
    report = sweep(folder, *flags, env={**os.environ, "FAULTS": faults})
    assert is_red(folder / "r.xml") == bool(report["exit"]) != report["passed"]
    return report


def is_red(junit):
    suite = ElementTree.parse(junit).find("testsuite")
    red = len(suite.findall("*/failure") + suite.findall("*/error"))
    assert red == int(suite.get("failures")) + int(suite.get("errors"))
    return bool(red)


def states(report):
    return report["exit"], {s for s in ("new", "spread", "fixed", "not_run") if report[s]}


def accept(folder):
    xref("accept", "xref-sweep.db", "--out", "accepted.json", "--reason", "later", cwd=folder)
    return json.loads((folder / "accepted.json").read_text())["accepted"]


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    (folder / "moody.py").write_text(MOODY)
    (finding,) = run(folder, "scalar")["findings"]
    assert finding["count"] == 1
    xref("accept", "xref-sweep.db", "--out", "accepted.json", "--reason", "known", cwd=folder)
    return folder


@pytest.fixture
def folder(first_night, tmp_path):
    """Its baseline knows of one wrong case."""
    return shutil.copytree(first_night, tmp_path / "night")


@pytest.mark.parametrize(
    ("faults", "options", "expected"),
    [
        ("scalar", {}, (0, set())),
        ("positive", {}, (1, {"new", "fixed"})),
        ("scalar half", {"dtypes": "f32,f16"}, (1, {"spread"})),
        ("", {"ops": "positive"}, (0, {"not_run"})),
    ],
)
def test_against_a_database(folder, faults, options, expected):
    assert states(run(folder, faults, "--baseline", "xref-sweep.db", **options)) == expected


def test_a_finding_that_spreads_within_a_dtype_fails_until_it_is_accepted(folder):
    assert run(folder, "negative", "--baseline", "accepted.json")["spread"]
    assert "known" in [known["reason"] for known in accept(folder).values()]
    assert xref("report", "--baseline", "accepted.json", cwd=folder).returncode == 0


@pytest.mark.parametrize(
    ("faults", "code"), [("typo", 1), ("no_route", 0), ("refusal", 1), ("", 0)]
)
def test_only_a_case_that_ran_and_was_right_fixes_a_finding(folder, faults, code):
    kept = json.loads((folder / "accepted.json").read_text())
    ((name, known),) = kept["accepted"].items()
    without_cases = {name: {"reason": "known", "seen": known["seen"]}}
    (folder / "old.json").write_text(json.dumps({"schema": 1, "accepted": without_cases}))

    report = run(folder, faults, "--baseline", "accepted.json")

    assert (report["exit"], bool(report["fixed"])) == (code, not faults)
    assert accept(folder).get(name) == (known if faults else None)
    old = xref("report", "--baseline", "old.json", "--json", cwd=folder)
    assert json.loads(old.stdout)["fixed"] == report["fixed"]


def test_a_reference_that_was_asked_for_must_import(folder):
    report = run(folder, "import", refs="numpy,moody")

    assert report["exit"] == 1 and "libk.so" in report["problems"][0]


def test_of_the_default_references_only_one_that_was_never_there_may_be_absent(tmp_path):
    for name in ("torch", "tensorflow", "jax"):
        absent = f"raise ModuleNotFoundError(\"No module named '{name}'\")"
        (tmp_path / f"{name}.py").write_text(absent)
    flags = ("--ops", "negative", "--dtypes", "int8")
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert sweep(tmp_path, *flags, env=env)["exit"] == 0

    baseline = {"schema": 2, "references": ["mine", "tf"], "accepted": {}}
    (tmp_path / "a.json").write_text(json.dumps(baseline))
    (tmp_path / "jax.py").write_text("import jaxlib_of_another_version")
    report = sweep(tmp_path, *flags, "--baseline", "a.json", env=env)

    assert report["exit"] == 1 and len(report["problems"]) == 3
    assert all(map(str.__contains__, report["problems"], ("tf was", "jax was", "mine")))


def test_a_plugin_that_does_not_load_fails_the_sweep(folder):
    (folder / "moody.py").write_text("1 / 0")

    assert "ZeroDivisionError" in run(folder, "", refs="numpy")["problems"][0]


def test_a_sweep_in_which_nothing_answers_fails(folder):
    assert run(folder, "", ops="tanh")["exit"] == 1


def test_no_green_junit_file_is_left_by_a_command_that_fails(folder):
    green = (folder / "r.xml").read_text()
    for command in ("report --strict", "sweep --refs gone", "merge absent.db", "report absent.db"):
        (folder / "r.xml").write_text(green)
        ran = xref(*command.split(), "--junit", "r.xml", cwd=folder)
        assert ran.returncode and is_red(folder / "r.xml")
