"""How many of PaddleAPITest's case lines xref reads, how fast, and whether it reads them rightly.

python benchmarks/case_lines.py CHECKOUT [--sample N] [--paddle PYTHON] [--sweep FOLDER]

It reads every distinct line of the checkout's .txt files as `xref sweep --cases` does. It then
draws N at random and scales them down, to count the valid ones. With --paddle, real Paddle makes
the calls of those that are small as they stand, and its answers are held against the cases'. With
--sweep, the drawn lines are swept on Paddle and the four frameworks, into that folder.
"""

import argparse
import math
import multiprocessing
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import line_meanings
from xref.case_lines.convert import case_of_line
from xref.case_lines.syntax import START, parse_call
from xref.commands.sweep.file_cases import plan_of
from xref.engine import checked, materialise
from xref.engine.scaling import scaled_down
from xref.errors import Invalid, XrefError
from xref.oracle import expect
from xref.ttk.entries import each_entry

MAX_ELEMENTS = 2000
SMALL = 100_000  # elements of a line that Paddle is given as it stands


def distinct_lines(checkout):
    lines = set()
    for file in checkout.rglob("*.txt"):
        with file.open(errors="replace") as text:
            lines.update(line.strip() for line in text if START.match(line))
    return sorted(lines)


def peak_megabytes():
    """Not getrusage's, which a process inherits."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def reading(file):
    started = time.monotonic()
    with plan_of(each_entry([file], with_notes=False), None, None, lambda entry: None) as plan:
        usage = resource.getrusage(resource.RUSAGE_SELF)
        cost = time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak_megabytes()
        return plan.read, plan.distinct, plan.unread, cost


def report_reading(lines, reasons=0):
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        print(*lines, sep="\n", file=file, flush=True)
        with multiprocessing.get_context("spawn").Pool(1) as process:
            read, distinct, unread, cost = process.apply(reading, [Path(file.name)])
    print(f"{len(lines):,} lines: {read:,} read ({read / len(lines):.1%}), as {distinct:,} cases")
    print("  in {:.0f} s ({:.0f} s of CPU) and {} MB".format(*cost))
    for reason, count in unread.most_common(reasons):
        print(f"{count:9,}  {reason}")


def validity(line):
    try:
        case, _ = case_of_line(line)
    except XrefError:
        return "unread"
    try:
        case, note = scaled_down(case, MAX_ELEMENTS, strictly=True)
        expect(materialise(checked(case)))
    except Invalid:
        return "invalid"
    except XrefError as error:
        return (
            "invalid"
            if str(error).startswith("it is invalid")
            else "left out: too large, or no exact answer"
        )
    return "valid once scaled down" if note else "valid"


def is_small(line):
    """Also its result, as far as the numbers of the line tell."""
    try:
        case, _ = case_of_line(line)
        if sum(math.prod(tensor.shape) for tensor in parse_call(line).tensors) > SMALL:
            return False
        return scaled_down(case, SMALL)[1] is None
    except XrefError:
        return False


def report_meanings(lines, python):
    small, problems = [], []
    for line in filter(is_small, lines):
        try:
            problems.append(line_meanings.posed(line))
            small.append(line)
        except XrefError:
            continue  # counted above, as having no exact answer
    found = line_meanings.standings(python, problems)
    show(f"{len(small):,} of them as they stand, in Paddle", Counter(kind for kind, _ in found))
    for line, (kind, detail) in zip(small, found, strict=True):
        if kind == line_meanings.OTHER:
            print(f"  {line}: {detail}")


def show(title, counts):
    print(f"{title}:")
    for kind, count in counts.most_common():
        print(f"{count:9,}  {count / counts.total():6.1%}  {kind}")


def sweep(lines, python, folder, references):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "lines.txt").write_text("\n".join(lines) + "\n")
    references += f",paddle@{python.absolute()}" if python else ""
    flags = ["--cases", "lines.txt", "--max-elements", str(MAX_ELEMENTS), "--refs", references]
    subprocess.run([sys.executable, "-m", "xref", "sweep", *flags], cwd=folder, check=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--sample", type=int, default=5000)
    parser.add_argument("--paddle", type=Path)
    parser.add_argument("--sweep", type=Path)
    parser.add_argument("--refs", default="numpy,torch,tf,jax", help="beside Paddle")
    parser.add_argument("--only", choices=["reading", "validity", "meanings", "sweep"])
    options = parser.parse_args()
    lines = distinct_lines(options.checkout)
    random.Random(0).shuffle(lines)
    drawn = lines[: options.sample]
    if options.only in (None, "reading"):
        report_reading(lines[: len(lines) // 10])
        report_reading(lines, reasons=15)
    if options.only in (None, "validity"):
        show(f"{len(drawn):,} drawn at random", Counter(map(validity, drawn)))
    if options.only in (None, "meanings") and options.paddle:
        report_meanings(drawn, options.paddle)
    sys.stdout.flush()
    if options.only in (None, "sweep") and options.sweep:
        sweep(drawn, options.paddle, options.sweep, options.refs)


if __name__ == "__main__":
    main()
