"""Kills workers at random during a sweep, and compares its findings with those of a quiet one.

python benchmarks/random_kills.py --kills 200
"""

import argparse
import contextlib
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def workers_of(sweep):
    """The processes that compute: each is the child of one that only forks."""
    servers = [p for p in sweep.children(recursive=True) if "boot.py" in " ".join(p.cmdline())]
    return [process for process in servers if process.parent() in servers]


def swept(flags, kills, pause):
    chance, done = random.Random(0), 0
    with tempfile.TemporaryDirectory() as folder, Path(folder, "out").open("w+") as out:
        command = [sys.executable, "-m", "xref", "sweep", *flags, "--json"]
        with psutil.Popen(command, cwd=folder, stdout=out, stderr=subprocess.DEVNULL) as sweep:
            while done < kills and sweep.poll() is None:
                time.sleep(chance.uniform(0, 2 * pause))
                with contextlib.suppress(psutil.Error, IndexError):
                    chance.choice(workers_of(sweep)).kill()
                    done += 1
        out.seek(0)
        report = json.load(out)
    findings = {(f["id"], f["count"], *f["ops"], *f["dtypes"]) for f in report["findings"]}
    return done, findings, [report[key] for key in ("cases", "holes", "errors")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--pause", type=float, default=0.2, help="mean seconds between kills")
    options, flags = parser.parse_known_args()
    flags = flags or ["--shard", "2/40"]
    _, findings, totals = swept(flags, 0, 0)
    kills, disturbed, disturbed_totals = swept(flags, options.kills, options.pause)
    print(f"{totals[0]} cases, {len(findings)} findings, {kills} kills")
    for finding in sorted(findings ^ disturbed):
        print("only quiet:" if finding in findings else "only disturbed:", finding)
    same = (findings, totals) == (disturbed, disturbed_totals)
    print("the same results" if same else "OTHER RESULTS")
    return int(not same or kills < options.kills)


if __name__ == "__main__":
    raise SystemExit(main())
