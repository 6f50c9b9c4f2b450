"""`xref sweep --cases`."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sweeping import sweep, xref

from paddle_lines import line
from xref.commands.sweep.file_cases import plan_of
from xref.commands.sweep.plan import SweepSettings
from xref.ttk.entries import each_entry

MANY = [line(f"abs(T[{size}], )") for size in range(140)]
OTHERS = [
    line("Tensor.abs(x=T[3], name='the same as one of MANY', )"),
    line("Tensor.tile(I[2147483648,2], list[2093,1,], )"),
    line("broadcast_to(B[4294967297,2], list[4,3,], )"),
    line("randperm(3, )"),
    'paddle.sum(Tensor([600],"bfloat16"), )',
]
X = {"name": "x", "id": 0, "shape": [1, 600], "dtype": "bfloat16"}
TOTAL = {"id": 1, "shape": [], "dtype": "bfloat16"}
NODE = {"op": "sum", "inputs": [0], "attrs": {}, "outputs": [TOTAL], "line": ""}
GRAPH = {"schema": 1, "name": "total", "inputs": [X], "nodes": [NODE], "outputs": [1]}
ONES = {"shape": [600, 1], "dtype": "bfloat16", "file": "ones.npy", "permute": [1, 0]}
FLAGS = "--cases", "cases", "--refs", "numpy", "--max-elements", 1000, "--jobs", 1


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    (saved := folder / "cases" / "saved").mkdir(parents=True)
    (folder / "cases" / "calls.txt").write_text("\n".join(MANY + OTHERS + MANY))
    table = 'testcase_name,op_name,input_shapes,input_dtypes\nt,exp,"((4,),)","(\'float32\',)"\n'
    (folder / "cases" / "table.csv").write_text(table)
    np.save(saved / "ones.npy", np.ones((600, 1), np.float32))
    (saved / "case.json").write_text(json.dumps({"op": "total", "inputs": [ONES], "graph": GRAPH}))
    return sweep(folder, *FLAGS, "--html", "page.html", "--markdown", "summary.md"), folder


def test_lines_tables_and_saved_functions_run_once_each(swept):
    report, _ = swept

    files = report["environment"]["case_files"]
    assert (files["read"], files["distinct"], report["cases"]) == (286, 145, 144)
    assert files["unread"] == {"the function paddle.randperm is outside xref's catalogue": 1}
    assert list(report["left_out"]["cases"].values()) == [1]
    assert report["passed"] and not report["errors"]
    (of_function,) = [finding for finding in report["findings"] if finding["ops"] == ["total()"]]
    assert of_function["status"] == "wrong" and of_function["confirmed"]


def test_it_resumes_within_an_operator(swept):
    report, folder = swept
    (folder / "cut.db").write_bytes((folder / "xref-sweep.db").read_bytes())
    with closing(sqlite3.connect(folder / "cut.db")) as database, database:
        database.execute("UPDATE runs SET finished = NULL")
        database.execute("UPDATE units SET run = 0 WHERE op = 'abs' AND stage = 4")

    again = sweep(folder, *FLAGS, "--db", "cut.db")

    assert again["resumed_units"] == report["left_out"]["of"] - 1
    assert again["cases"] == report["cases"]


def test_shards_merge_into_the_whole(swept):
    report, folder = swept
    parts = [sweep(folder, *FLAGS, "--shard", f"{n}/2", "--db", f"{n}.db") for n in (1, 2)]

    merged = json.loads(xref("merge", "1.db", "2.db", "--db", "m.db", "--json", cwd=folder).stdout)

    assert all(part["passed"] and part["cases"] for part in parts)
    assert merged["passed"] and merged["cases"] == report["cases"]


def test_a_finding_on_data_that_was_cut_from_a_file_is_confirmed_on_that_data(tmp_path):
    np.save(tmp_path / "ones.npy", np.ones((6000, 1), np.float32))
    case = {"op": "sum", "inputs": [{**ONES, "shape": [6000, 1]}]}
    (tmp_path / "case.json").write_text(json.dumps(case))

    (finding,) = sweep(tmp_path, *FLAGS[2:], "--cases", "case.json")["findings"]

    (given,) = finding["case"]["inputs"]
    assert finding["confirmed"] and set(given.get("values") or [given["fill"]]) == {1}


def planned(folder):
    with plan_of(each_entry([folder]), None, None, print) as plan:
        jobs = plan.jobs(plan.batches(SweepSettings(())), breadth_first=False)
        return plan.digest, [case.name for (batch,) in jobs for case in batch.cases]


@pytest.mark.parametrize("count", [1, 2, 65, 66, 129, 130])
def test_the_plan_has_each_case_once_whatever_their_order(tmp_path, count):
    (tmp_path / "a.txt").write_text("\n".join(MANY[:count]))
    digest, names = planned(tmp_path)
    (tmp_path / "a.txt").write_text("\n".join(reversed(MANY[:count])))

    assert sorted(names) == sorted(MANY[:count]) and planned(tmp_path) == (digest, names)


def test_other_data_in_a_file_makes_another_sweep(tmp_path):
    (tmp_path / "case.json").write_text(json.dumps({"op": "sum", "inputs": [ONES]}))
    digests = set()
    for value in (1, 2):
        np.save(tmp_path / "ones.npy", np.full((600, 1), value, np.float32))
        digests.add(planned(tmp_path)[0])

    assert len(digests) == 2


def test_a_missing_file_is_an_error_before_anything_runs(tmp_path):
    done = xref("sweep", "--cases", "absent.txt", cwd=tmp_path)

    assert done.returncode == 2 and "absent.txt" in done.stderr
    assert not list(tmp_path.iterdir())
