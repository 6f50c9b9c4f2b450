"""What a sweep finds, how it names it, and what it says has changed."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from sweeping import MOODY, SMALL, sweep, xref

from xref.commands.sweep.entries import holes_of
from xref.commands.sweep.failure import FailurePredicate
from xref.commands.sweep.plan import Stage, SweepSettings, batches_of, cases_of, likely_sizes
from xref.commands.sweep.summary import read_summary
from xref.records.case import Case, Input
from xref.records.result import Status
from xref.runtime.pool import references_named

MIXED = """
import numpy as np
from xref.adapter import Adapter, Reference, composite

def narrow(function):
    return lambda x: np.where(abs(x - 2) < 0.5, function(x).astype("f4"), function(x))

routes = {name: narrow(getattr(np, name)) for name in ("sin", "cos", "tan")}
routes["negative"] = lambda x: np.where(x == 2, x, -x)
routes["positive"] = lambda x: np.where(x > 1e30, x / 2, x)
routes["abs"] = lambda x: np.where(abs(x) > 1, np.sqrt(x * x), abs(x))
routes["square"] = composite(lambda x: np.where(x == 2, x, x * x))
reference = Reference("mixed", "PyTorch", __name__ + ":adapter", "numpy")
adapter = Adapter("1", routes, np.asarray, np.asarray)
"""


def ids(report, key="findings"):
    return [finding["id"] for finding in report[key]]


def test_the_plan_goes_breadth_first_and_shards_divide_it():
    whole = batches_of(SweepSettings(("numpy",)))
    shards = [batches_of(SweepSettings(("numpy",), shard=(n, 3))) for n in (1, 2, 3)]

    assert [batch.stage for batch in whole] == sorted(batch.stage for batch in whole)
    assert sorted(batch for shard in shards for batch in shard) == sorted(whole)


def test_the_time_left_goes_by_cases_and_not_by_batches():
    settings = SweepSettings(("numpy",), ops=("sum",))
    batches = batches_of(settings)

    sizes = likely_sizes(batches, settings)

    assert sizes == {batch: len(cases_of(batch, settings)) for batch in batches}
    assert max(sizes.values()) > 10 * min(sizes.values())


def test_exploring_adds_cases_that_follow_from_the_seed():
    def explored(seed):
        settings = SweepSettings(("numpy",), ("tanh",), ("float32",), explore_seed=seed)
        (batch,) = (batch for batch in batches_of(settings) if batch.stage is Stage.EXPLORING)
        return [made.case for made in cases_of(batch, settings)]

    assert explored(7) == explored(7) != explored(8)


def test_the_real_frameworks_failures_are_found_by_cause_and_their_scripts_fail(tmp_path):
    ops = "mul_no_nan,truncate_divide,foreach_tanh,tanh_backward"
    report = sweep(tmp_path, "--ops", ops, "--dtypes", "f32,bf16,i32", "--refs", "torch,tf")

    found = {finding["id"]: finding for finding in report["findings"]}
    assert (report["exit"], report["errors"]) == (0, [])
    assert found["torch/crash/truncate_divide"]["section"] == "crash"
    assert "SIGFPE" in found["torch/crash/truncate_divide"]["verdict"]["message"]
    assert len(found["torch/unsupported/dtype_interop"]["ops"]) == 4
    assert all(finding["confirmed"] and finding["script"] for finding in found.values())
    for name, code, words in [
        ("torch/crash/truncate_divide", -8, ""),
        ("torch/unsupported/dtype_interop", 1, "TypeError"),
    ]:
        xref("report", "--finding", name, "--script", "bug.py", "--force", cwd=tmp_path)
        script = (tmp_path / "bug.py").read_text()
        ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        assert "xref" not in script and ran.returncode == code and words in ran.stderr


def test_a_large_broadcast_shrinks_and_its_script_fails(tmp_path):
    inputs = [{"shape": s, "dtype": "f32"} for s in ([6, 5, 4, 7, 3, 8, 9], [1, 5, 1, 7, 1, 8, 1])]
    (tmp_path / "big.json").write_text(json.dumps({"op": "mul_no_nan", "inputs": inputs}))

    ran = xref("shrink", "big.json", "--ref", "tf", "--script", "bug.py", "--json", cwd=tmp_path)

    result = json.loads(ran.stdout)
    assert result["references"]["tf"]["attempts"][0]["kind"] == "broadcast_rank"
    assert len(result["expected"][0]["values"]) <= 64
    script = subprocess.run(
        [sys.executable, "bug.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert script.returncode == 1 and "Broadcast between" in script.stderr


def test_a_script_passes_once_the_bug_is_mended(tmp_path):
    report = sweep(tmp_path, "--ops", "sum", "--dtypes", "bf16", "--refs", "numpy")
    (script,) = (f["script"] for f in report["findings"] if f["kind"] == "accumulation")
    mend = "import numpy as np\nplain = np.sum\n"
    mend += "np.sum = lambda x, axis, **_: plain(x.astype(float), axis).astype(x.dtype)\n"

    broken, mended = (
        subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
        for source in (script, mend + script)
    )

    assert "the exact answer is" in broken.stderr and mended.returncode == 0


@pytest.fixture(scope="module")
def sorted_out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sorted")
    (folder / "mixed.py").write_text(MIXED)
    flags = ("--plugin", "mixed.py", "--refs", "mixed", "--dtypes", "f64")
    report = sweep(folder, *flags, "--ops", "negative,positive,abs,square,sin,cos,tan")
    return report, {finding["id"].rpartition("/")[2]: finding for finding in report["findings"]}


def test_a_finding_stands_by_its_input_and_by_whose_code_it_is_in(sorted_out):
    _, found = sorted_out

    sections = {op: found[op]["section"] for op in ("negative", "positive", "abs", "square")}

    assert list(sections.values()) == ["ordinary", "extreme", "documented", "composition"]
    assert "as a composition" in found["square"]["script"].splitlines()[0]


def test_a_failure_on_ordinary_input_is_never_shown_by_an_extreme_case(engine):
    (numpy,) = references_named(["numpy"])
    long, large = Input((300,), "bfloat16", fill=1), Input((300,), "bfloat16", fill=2.0**40)
    any_failure = FailurePredicate(engine, numpy, Status.WRONG, "accumulation")
    ordinary = replace(any_failure, ordinary=True, composed=False)

    assert any_failure.shown_by(Case("sum", (large,))) and ordinary.shown_by(Case("sum", (long,)))
    assert not ordinary.shown_by(Case("sum", (large,)))
    assert not replace(ordinary, composed=True).shown_by(Case("sum", (long,)))


def test_one_cause_in_several_operators_is_one_entry(sorted_out):
    report, found = sorted_out

    (entry,) = (e for e in report["entries"] if found["sin"]["id"] in e["findings"])

    assert {name.rpartition("/")[2] for name in entry["findings"]} == {"sin", "cos", "tan"}


def test_a_death_in_a_batch_is_charged_to_its_own_case(moody):
    (finding,) = moody("crash")["findings"]

    assert (finding["status"], finding["count"]) == ("crash", 1)
    assert finding["case"]["inputs"][0]["shape"] == []


def test_a_crash_that_does_not_come_again_is_charged_to_no_case(moody):
    assert ids(moody("race", ops="positive")) == ["moody/crash/intermittent"]


def test_a_fresh_worker_clears_a_refusal_but_no_wrong_answer(moody):
    tired, worn = (moody(fault, "--strict", ops="positive") for fault in ("tired", "worn"))

    assert (tired["findings"], tired["exit"]) == ([], 0) and tired["unconfirmed"]
    assert worn["exit"] == 1 and not all(finding["confirmed"] for finding in worn["findings"])


def test_results_that_change_by_run_or_by_thread_count(moody):
    assert "moody/differs/nondeterministic/exp" in ids(
        moody("unsteady", "--repeat", "2", ops="exp")
    )
    flags = ("--repeat", "2", "--threads", "1,2")
    assert ids(moody("threads", *flags, ops="exp")) == ["moody/differs/thread_count/exp"]


def test_a_budget_says_what_it_left_out(tmp_path):
    report = sweep(tmp_path, *SMALL, "--budget", "0s")

    assert 0 < report["left_out"]["units"] < report["left_out"]["of"]
    assert report["cases"] == len(report["left_out"]["one_case_only"])
    assert report["exit"] == 1 and "had no case" in report["problems"][0]


def test_every_reference_runs_every_planned_case(tmp_path):
    compiles = (
        '\nslow = Reference("slow", "S", reference.adapter, "numpy", compiles_each_shape=True)'
    )
    (tmp_path / "moody.py").write_text(MOODY + compiles)
    flags = ("--plugin", "moody.py", "--refs", "numpy,slow", "--ops", "negative", "--dtypes", "f32")

    report = sweep(tmp_path, *flags, env={**os.environ, "FAULTS": "scalar"})

    assert [name.split("/")[:2] for name in ids(report)] == [["slow", "wrong"]]


def test_a_workaround_that_differs_at_an_open_point_leaves_no_hole(tmp_path):
    flags = ("--ops", "bessel_y0_backward", "--dtypes", "bf16", "--refs", "tf")
    assert "tf/unsupported/no_kernel/bfloat16" in ids(sweep(tmp_path, *flags))

    assert holes_of(read_summary(tmp_path / "xref-sweep.db")) == []


def test_a_known_hang_gets_less_time_and_is_confirmed_with_all_of_it(moody, tmp_path):
    def limits():
        moody("hang", "--timeout", "2")
        (finding,) = read_summary(tmp_path / "xref-sweep.db").findings
        assert finding.reproduction.confirmed
        return [float(v["message"].split()[2]) for v in (finding.example.verdict, finding.verdict)]

    first, second = limits(), limits()

    assert second[0] < first[0] == second[1] == 2
