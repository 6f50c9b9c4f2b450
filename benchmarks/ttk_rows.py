"""How many rows of the TTK tables under a folder xref reads, and what becomes of them.

python benchmarks/ttk_rows.py CHECKOUT [--max-elements N] [--list]

With --max-elements each case is also scaled down and given its exact answer, whose shapes are
held against those that the row declares. That tests the table of operators on real calls.
"""

import argparse
import math
import time
from collections import Counter, defaultdict
from pathlib import Path

from xref.engine import materialise
from xref.engine.scaling import scaled_down
from xref.errors import Invalid, Unmapped, XrefError
from xref.oracle import expect
from xref.ttk import BadRow, Row, lookup, read_rows
from xref.ttk.context import tensors_in
from xref.ttk.convert import case_for

UNREADABLE = "unreadable"


def outcome(row: Row | BadRow, max_elements: int | None) -> tuple[str, str]:
    """What becomes of the row, and why."""
    if isinstance(row, BadRow):
        return UNREADABLE, row.error
    try:
        if row.is_kernel:
            lookup(row.op)
    except Unmapped as reason:
        return "operator outside the catalogue", str(reason)
    try:
        case, kernel = case_for(row)
    except Unmapped as reason:
        return "call outside the catalogue", str(reason)
    except XrefError as error:
        return UNREADABLE, str(error)
    if max_elements is None:
        return "a case", ""
    try:
        case, scaling = scaled_down(case, max_elements)
        shapes = [output.array.shape for output in expect(materialise(case)).outputs]
    except (Invalid, XrefError) as error:
        return "a case, without an answer", str(error)
    if scaling:
        return "a case, answered once scaled down", ""
    order = (kernel and kernel.outputs) or range(len(shapes))
    for number, declared in zip(order, tensors_in(row.outputs), strict=False):
        if number is None or not (declared and declared.shape_is_known):
            continue
        if shapes[number] != declared.shape and not math.prod(shapes[number]) == declared.size == 1:
            return "a case, answered in another shape", f"{shapes[number]}, not {declared.shape}"
    return "a case, answered in the row's shape", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--max-elements", type=int)
    parser.add_argument("--only", default="", help="only the files with this in their path")
    parser.add_argument("--list", action="store_true", help="show each file's first reason")
    options = parser.parse_args()
    started = time.perf_counter()
    tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for file in sorted(f for f in options.checkout.rglob("*.csv") if options.only in str(f)):
        try:
            rows = list(read_rows(file))
        except XrefError as error:
            print(f"{file}: {error}")
            continue
        dialect = next((row.dialect for row in rows if isinstance(row, Row)), "kernel")
        reasons = defaultdict(list)
        for row in rows:
            kind, why = outcome(row, options.max_elements)
            tallies[dialect][kind] += 1
            if why and (options.list or kind == UNREADABLE):
                reasons[kind].append(f"line {row.line}: {why}")
        for kind, listed in reasons.items():
            print(f"{file.name}: {len(listed)} of {len(rows)}, {kind}; {listed[0]}")
    for dialect, tally in tallies.items():
        read = tally.total() - tally[UNREADABLE]
        print(f"\n{dialect}: {read} of {tally.total()} rows read ({read / tally.total():.2%})")
        for kind, count in tally.most_common():
            print(f"{count:8}  {kind}")
    print(f"\n{time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
