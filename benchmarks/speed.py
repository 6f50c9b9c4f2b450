"""xref against the script that it replaces, as ratios from one run.

python benchmarks/speed.py                  # every row
python benchmarks/speed.py cold warm        # some of them
python benchmarks/speed.py nights --shard 1/1
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import cache, partial
from pathlib import Path

import numpy as np
import psutil

import small_cases
import xref
from xref.diff import Judge
from xref.engine import Engine, checked, pose
from xref.model.case import Case, Input
from xref.oracle import expect
from xref.pool import references_named

SCRIPT = [sys.executable, Path(__file__).with_name("naive_script.py").absolute()]
XREF = [sys.executable, "-m", "xref"]
ONE_CASE = [*XREF, "compare", "multiply", "--shape", "4,16"]


def run(command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options)


def seconds(work, repeats=1):
    """The best wall time of a command or a function."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work() if callable(work) else run(work)
        times.append(time.perf_counter() - started)
    return min(times)


def row(work, theirs, ours, target):
    ratio = theirs / ours
    outcome = "met" if ratio >= target else "MISSED"
    times = f"{theirs * 1000:10.4g} ms {ours * 1000:10.4g} ms"
    print(f"{work:52}{times} {ratio:7.3g}x   target {target:.3g}x, {outcome}", flush=True)


def at_most(work, measured, target, unit):
    outcome = "met" if measured <= target else "MISSED"
    print(f"{work:79} {measured:7.3g}{unit} at most {target}, {outcome}", flush=True)


@cache
def script_start():
    return seconds(SCRIPT, 3)


@cache
def script_loops():
    return json.loads(run([*SCRIPT, "loops"]).stdout)


def cold(options):
    row("one compare, cold", script_start(), seconds(ONE_CASE, 3), 1)


def warm(options):
    baseline = script_start()
    run([*XREF, "warm", "start"])
    try:
        row("one compare, warm", baseline, seconds(ONE_CASE, 5), 40)
        every_input = [*XREF, "ulp", "tanh", "--dtype", "bfloat16"]
        row("ulp tanh in bfloat16, warm", baseline, seconds(every_input, 3), 5)
    finally:
        run([*XREF, "warm", "stop"])


def loop(options):
    cases = small_cases.with_arrays(200)

    def once():
        for op, inputs in cases:
            xref.compare(op, *inputs)

    once()
    row("xref.compare in a loop, a case", script_loops()["seen"], seconds(once, 5) / 200, 1 / 3)


def many(options):
    with open("cases.jsonl", "w") as file:
        for op, shapes in small_cases.combinations(options.cases // 50):
            inputs = [{"shape": shape, "dtype": "float32"} for shape in shapes]
            for seed in range(50):
                print(json.dumps({"op": op, "seed": seed, "inputs": inputs}), file=file)
    command = [*XREF, "run", "cases.jsonl", "--json"]
    for cached, target in (("empty", 10), ("filled", 20)):
        each = seconds(command) / options.cases
        row(
            f"{options.cases} cases, compile cache {cached}, a case",
            script_loops()["new"],
            each,
            target,
        )


def nights(options):
    command = [*XREF, "sweep", "--shard", options.shard]
    first, second = seconds(command), seconds([*command, "--baseline", "xref-sweep.db"])
    row(f"sweep, shard {options.shard}: first night and second", first, second, 2)


def judging(options):
    judge = Judge(expect(pose(checked(Case("tanh", (Input((30_000_000,), "float32"),))))))
    want = judge.expectation.outputs[0].array
    near = np.where(np.arange(want.size) % 3, want, np.nextafter(want, np.float32(0)))
    bad = near.copy()
    bad[::10_000] += 1

    def naive(answer):
        try:
            np.testing.assert_allclose(answer, want, rtol=1e-5)
        except AssertionError:
            assert answer is bad

    extra = 0
    for name, answer, target in (
        ("passing", near, 3),
        ("failing", bad, 5),
        ("equal", want.copy(), 15),
    ):
        ours = seconds(partial(judge.verdict, [answer]), 3)
        row(f"judging 3e7 elements, {name}", seconds(partial(naive, answer), 3), ours, target)
        tracemalloc.start()
        assert (judge.verdict([answer]).status == "wrong") == (answer is bad)
        extra = max(extra, tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    at_most("judging 3e7 elements, extra memory", extra / 1e6, 16, " MB")


def peak_and_seconds(command):
    """Shared pages count once. Files count when they are mapped."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as host:
        while host.poll() is None:
            try:
                family = [host, *host.children(recursive=True)]
                peak = max(peak, sum(process.memory_full_info().pss for process in family))
            except psutil.Error:
                pass
            time.sleep(0.05)
    assert host.returncode == 0
    return peak, time.perf_counter() - started


def large(options):
    runs = [peak_and_seconds([*XREF, "compare", "tanh", "--shape", str(10**n)]) for n in (1, 7, 8)]
    (idle, start), (_, tenth), (peak, whole) = runs
    at_most("tanh on 1e8 elements, peak memory over the input's size", (peak - idle) / 4e8, 8, "x")
    print(f"{'tanh: start, 1e7 and 1e8 elements':52}{start:.1f}, {tenth:.1f} and {whole:.1f} s")


def replacing(options):
    case = Case("tanh", (Input((4, 16), "float32"),))
    for references in map(references_named, (["torch"], ["tf"])):
        with Engine() as engine:
            answer = partial(engine.compare, case, references)
            start, replacements = seconds(answer), []
            for _ in range(5):
                (worker,) = engine.workers
                worker.process.kill()
                while worker.is_running:
                    time.sleep(0.001)
                replacements.append(seconds(answer))
        row(f"replacing a crashed {references[0].name} worker", start, min(replacements), 10)


def main():
    rows = {f.__name__: f for f in (cold, warm, many, nights, judging, large, replacing, loop)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=", ".join(rows))
    parser.add_argument("--cases", type=int, default=100_000, help="for `many`")
    parser.add_argument("--shard", default="1/20", help="of the default sweep, for `nights`")
    options = parser.parse_args()
    print(f"{'work':52}{'baseline':>13} {'xref':>13} {'ratio':>8}")
    for name in options.rows or rows:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(XREF_CACHE_DIR=scratch, XDG_RUNTIME_DIR=scratch)
            os.chdir(scratch)
            rows[name](options)
            os.chdir(tempfile.gettempdir())


if __name__ == "__main__":
    main()
