"""xref against the script that it replaces, as ratios from one run.

python benchmarks/speed.py                      # every row
python benchmarks/speed.py cold warm            # some of them
python benchmarks/speed.py nights --shard 1/8   # sooner, on a part of the sweep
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

import small_cases
import xref
from watching import watched
from xref.commands.sweep.store import opened
from xref.commands.sweep.summary import summary_of
from xref.engine import Engine, checked, materialise
from xref.judge import Judge
from xref.oracle import expect
from xref.records.case import Case, Input
from xref.runtime.pool import references_named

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
    times = " ".join(f"{t:10.4g} s " if t >= 1 else f"{t * 1000:10.4g} ms" for t in (theirs, ours))
    print(f"{work:52}{times} {ratio:7.3g}x   target {target:.3g}x, {outcome}", flush=True)


def at_most(work, measured, target, unit):
    outcome = "met" if measured <= target else "MISSED"
    print(f"{work:79} {measured:7.3g}{unit} at most {target}, {outcome}", flush=True)


@cache
def script_start():
    return seconds(SCRIPT, 3)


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
    row("xref.compare in a loop, a case", script_loops()["seen"], seconds(once, 20) / 200, 1 / 3)


def many(options):
    with open("cases.jsonl", "w") as file:
        for op, shapes in small_cases.combinations(options.cases // 50):
            inputs = [{"shape": shape, "dtype": "float32"} for shape in shapes]
            for seed in range(50):
                print(json.dumps({"op": op, "seed": seed, "inputs": inputs}), file=file)
    command = [*XREF, "run", "cases.jsonl", "--json"]
    for cached, target in (("empty", 10), ("filled", 20)):
        theirs, ours = script_loops()["new"], watched(command, every=5)
        work = f"{options.cases} cases, compile cache {cached}, a case"
        row(work, theirs, ours.seconds / options.cases, target)
        print(f"  CPU: {ours.profile()}")


def nights(options):
    database = options.db or Path("xref-sweep.db")
    command = [*XREF, "sweep", "--shard", options.shard, "--db", database]
    first, second = (watched(command, every=5) for _ in range(2))
    row(f"sweep, shard {options.shard}: first night and second", first.seconds, second.seconds, 2)
    row("  their CPU time", *(night.cpu_seconds.total() for night in (first, second)), 2)
    for name, night in (("first", first), ("second", second)):
        print(f"  CPU, {name}: {night.profile()}; peak memory {night.peak_bytes / 1e9:.1f} GB")
    with opened(database) as store:
        one, other = (summary_of(store, night) for night in store.runs())
    ids = [{finding.id for finding in night.findings} for night in (one, other)]
    print(f"  {one.cases} and {other.cases} cases, {len(ids[0])} findings", end="; ")
    print("in one night only:", ", ".join(ids[0] ^ ids[1]) or "none")


def judging(options):
    judge = Judge(expect(materialise(checked(Case("tanh", (Input((30_000_000,), "float32"),))))))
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


def large(options):
    commands = ([*XREF, "compare", "tanh", "--shape", str(n)] for n in (10, 10**7, 10**8))
    idle, tenth, whole = (watched(command, every=0.05) for command in commands)
    extra = (whole.peak_bytes - idle.peak_bytes) / 4e8
    at_most("tanh on 1e8 elements, peak memory over the input's size", extra, 8, "x")
    at_most("tanh on 1e8 elements, time over that of 1e7", whole.seconds / tenth.seconds, 10, "x")
    print(
        f"  10, 1e7, 1e8 elements: {idle.seconds:.1f}, {tenth.seconds:.1f}, {whole.seconds:.1f} s"
    )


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
    parser.add_argument("--shard", default="1/1", help="of the default sweep, for `nights`")
    parser.add_argument("--db", type=lambda name: Path(name).absolute(), help="keeps the nights")
    options = parser.parse_args()
    if options.db and options.db.exists():
        parser.error(f"{options.db} exists, and a first night needs a new database")
    print(f"{'work':52}{'baseline':>13} {'xref':>13} {'ratio':>8}")
    for name in options.rows or rows:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(XREF_CACHE_DIR=scratch, XDG_RUNTIME_DIR=scratch)
            os.chdir(scratch)
            rows[name](options)
            os.chdir(tempfile.gettempdir())


if __name__ == "__main__":
    main()
