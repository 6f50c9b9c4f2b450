"""How time and memory grow from a usual file to one that is ten times as large.

python benchmarks/growth.py [--only WORD] [--repeat N]

Each figure is from a process of its own, forked after the imports and a small warm-up: its CPU
time, and how far its peak resident memory rose. Linux only.
"""

import argparse
import csv
import json
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl

from xref.cli import exit_code_of
from xref.files import tensors

FACTOR = 10
STEEPEST = 20  # quadratic growth would give 100
COLUMNS = ("testcase_name", "op_name", "input_shapes", "input_dtypes", "attributes")


def write_toml(file, count):
    tensor = '{{ shape = [{}, 7], dtype = "float32", range = [-1, 1] }}'
    table = '[[case]]\nname = "c{0}"\nop = "sum"\nattrs = {{ axis = 1 }}\ninputs = [{1}]\n'
    file.write_text("".join(table.format(n, tensor.format(n + 1)) for n in range(count)))


def write_toml_values(file, count):
    tensor = f'shape = [{count}], dtype = "float32", values = {ramp(count).tolist()}'
    file.write_text(f'[[case]]\nop = "tanh"\ninputs = [{{ {tensor} }}]\n')


def write_json_lines(file, count):
    tensor = {"dtype": "float32", "range": [-1, 1]}
    cases = (
        {"op": "sum", "attrs": {"axis": 1}, "inputs": [{"shape": [n + 1, 7], **tensor}]}
        for n in range(count)
    )
    file.write_text("\n".join(map(json.dumps, cases)))


def rows(count):
    yield COLUMNS
    for n in range(count):
        yield f"c{n}", "reduce_sum", f"(({n + 1}, 7), (1,))", "('f32', 'int32')", "{'axes': [1]}"


def write_table(file, lines):
    with file.open("w", newline="") as opened:
        csv.writer(opened).writerows(lines)


def write_csv(file, count):
    write_table(file, rows(count))


def write_long_list(file, count):
    write_table(file, [COLUMNS, ("c", "add_n", repr([[(-1, 7)] * count]), "f32")])


def write_workbook(file, count):
    book = openpyxl.Workbook()
    for cells in rows(count):
        book.active.append(cells)
    book.save(file)


def ramp(count):
    return np.linspace(-4, 4, count, dtype=np.float32)


def write_data(file, count):
    {
        ".npy": np.save,
        ".npz": np.savez,
        ".bin": tensors.write_bin,
        ".safetensors": lambda path, x: tensors.write_safetensors(path, {"x": x}),
    }[file.suffix](file, ramp(count))


def write_dump(file, count, every=None):
    """The answer of a tanh, with every so many elements wrong."""
    x = ramp(count)
    np.save("x.npy", x)
    tensor = {"shape": [count // 5000, 50, 100], "dtype": "float32", "file": "x.npy"}
    Path("case.json").write_text(json.dumps({"op": "tanh", "inputs": [tensor]}))
    answer = np.tanh(x.astype(float)).astype(np.float32)
    if every:
        answer[::every] += 1
    answer.tofile(file)


def command(*words, code=0):
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        if (ended := exit_code_of(list(map(str, words)))) != code:
            raise SystemExit(f"xref {words[0]} ended with {ended}, and not with {code}")


def dry_run(file, count):
    command("run", file, "--dry-run", "--json")


def read_data(file, count):
    tensors.read_tensor(file, (count,), "float32")


def check(file, count, *flags, code=0):
    command("check", "--case", "case.json", "--actual", file, *flags, code=code)


def check_in_full(file, count):
    check(file, count, "--html", "page.html", "--method", "all", code=1)


# For each: the file, its usual size, how to write it, and what is measured.
SUBJECTS = {
    "TOML, cases": ("a.toml", 1000, write_toml, dry_run),
    "TOML, values of one case": ("a.toml", 50_000, write_toml_values, dry_run),
    "JSON Lines, cases": ("a.jsonl", 1000, write_json_lines, dry_run),
    "TTK CSV, rows": ("a.csv", 1000, write_csv, dry_run),
    "TTK CSV, tensors of one row": ("a.csv", 1000, write_long_list, dry_run),
    "workbook, rows": ("a.xlsx", 1000, write_workbook, dry_run),
    **{
        f"{suffix} data, elements": (f"a{suffix}", 10**7, write_data, read_data)
        for suffix in (".bin", ".npy", ".npz", ".safetensors")
    },
    "check, right dump": ("a.bin", 10**6, write_dump, check),
    "check, wrong dump, page, methods": (
        "a.bin",
        10**6,
        partial(write_dump, every=97),
        check_in_full,
    ),
}


def cost(action, file, count):
    """Seconds and MiB."""
    peak, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    action(file, count)
    seconds = time.process_time() - started
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024


def in_a_fork(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def measured(name, usual, write, action, repeat):
    """The least cost at the usual size, and at the larger."""
    file = Path(name)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        in_a_fork(write, file, usual // 200)
        action(file, usual // 200)
        for count in (usual, FACTOR * usual):
            in_a_fork(write, file, count)
            yield np.min([in_a_fork(cost, action, file, count) for _ in range(repeat)], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a word of the subjects to measure")
    parser.add_argument("--repeat", type=int, default=3, help="the least of so many counts")
    options = parser.parse_args()
    print(f"{'':34}{'usual size':>11}{'seconds':>17}{'ratio':>7}{'MiB':>17}{'ratio':>7}")
    steepest = 0
    for title, subject in SUBJECTS.items():
        if options.only in title:
            usual, large = measured(*subject, options.repeat)
            seconds, memory = large / usual
            steepest = max(steepest, seconds, memory)
            times = f"{usual[0]:9.3f}{large[0]:8.3f}{seconds:7.1f}"
            peaks = f"{usual[1]:9.1f}{large[1]:8.1f}{memory:7.1f}"
            print(f"{title:34}{subject[1]:11,}{times}{peaks}", flush=True)
    return int(steepest > STEEPEST)


if __name__ == "__main__":
    raise SystemExit(main())
