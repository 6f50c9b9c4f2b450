"""What a release has stored opens whole in every later one. Never regenerate `data/stored/`."""

import json
import shutil
from pathlib import Path

import pytest

from support import xref
from xref.commands.sweep.store import opened
from xref.commands.sweep.summary import summary_of

RELEASES = sorted((Path(__file__).parent / "data" / "stored").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def holds_all_of(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return all(key in now and holds_all_of(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds_all_of, now, then))
    return now == then


def test_case_files_give_the_same_cases_and_answers(stored):
    ran = xref("run", "cases.toml", "--json", cwd=stored)

    now = [json.loads(line) for line in ran.stdout.splitlines()]
    assert holds_all_of(now, json.loads((stored / "cases.expected.json").read_text()))


@pytest.mark.parametrize("bundle", ["npy", "bin", "safetensors"])
def test_a_golden_bundle_replays(stored, bundle):
    manifest = json.loads((stored / bundle / "manifest.json").read_text())
    (output,) = manifest["outputs"]

    ran = xref(
        "check", "--case", "case.json", "--actual", output["file"], "--json", cwd=stored / bundle
    )

    assert json.loads(ran.stdout)["max_ulp"] == 0, ran.stderr


def test_waivers_still_waive(stored):
    golden = Path(__file__).parents[1] / "examples" / "goldens" / "defects" / "nan_handling.py"

    ran = xref("audit", golden, "--waivers", "waivers.toml", "--dtypes", "float32", cwd=stored)

    assert ran.returncode == 0 and "waived" in ran.stdout


def test_a_sweep_database_opens_whole_and_matches_its_accepted_findings(stored):
    ran = xref("report", "sweep.db", "--baseline", "accepted.json", "--json", cwd=stored)

    then = json.loads((stored / "sweep.expected.json").read_text())
    assert then["findings"] and holds_all_of(json.loads(ran.stdout), then)
    before = json.loads((stored / "accepted.json").read_text())["accepted"]
    expected = {key: then[key] for key in ("cases", "findings", "holes", "environment")}
    flags = ("--ops", "sum", "--dtypes", "bfloat16", "--db", "sweep.db", "--json")
    again = json.loads(xref("sweep", *flags, "--baseline", "accepted.json", cwd=stored).stdout)
    assert again["findings"] and not again["new"] and again["passed"]
    with opened(stored / "sweep.db") as store:
        first = summary_of(store, store.runs()[0])
    assert holds_all_of(json.loads(json.dumps(first.to_json())), expected)
    xref("accept", "sweep.db", "--out", "accepted.json", cwd=stored)
    accepted = json.loads((stored / "accepted.json").read_text())["accepted"]
    assert holds_all_of(accepted, before)
