"""Runs generated cases on the real frameworks and lists all that needs reading.

    python benchmarks/false_alarms.py --seeds 3                 # ordinary cases, whole catalogue
    python benchmarks/false_alarms.py --edge --dtypes float32 pooling tanh

Each `wrong` on an ordinary case is a defect of the framework or a false alarm of xref's. The exit
code is 1 if an adapter made a mistake or xref itself raised.
"""

import argparse
import json
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from xref.engine import Engine
from xref.ops import catalogue
from xref.records.case import Case
from xref.records.result import Comparison, Status
from xref.runtime.pool import references_named
from xref.spec import Operator
from xref.spec.cases import generate
from xref.spec.sample import Sort

# Findings that follow from the dtype or the layout whatever the operator, and say nothing new.
ROUTINE = {
    "dtype_interop",
    "no_kernel",
    "layout",
    "subnormal_flush",
    "broadcast_rank",
    "mixed_dtypes",
}


def cases_of(op: Operator, options: argparse.Namespace) -> Iterator[tuple[str, Case]]:
    for dtype in op.dtypes:
        if options.dtypes and dtype not in options.dtypes.split(","):
            continue
        for seed in range(options.seeds):
            for made in generate(op, dtype, seed):
                size = sum(tensor.size for tensor in made.case.tensors())
                if (options.edge or made.sort is Sort.ORDINARY) and size <= options.most_elements:
                    yield dtype, made.case


def remarks(result: Comparison) -> Iterator[tuple[str, str]]:
    for name, standing in result.references.items():
        for error in standing.adapter_errors[:1]:
            yield f"{name} ADAPTER ERROR", error
        if standing.status in (Status.MISSING, Status.UNAVAILABLE) and result.valid:
            yield f"{name} {standing.status}", standing.message or ""
        # Behind a routine refusal, the first route that does answer is the one to read.
        telling = (a for a in standing.attempts if a.kind not in ROUTINE)
        attempt = next(telling, None)
        if attempt and attempt.status is not Status.OK:
            verdict = attempt.verdict
            detail = verdict.message or ""
            if worst := verdict.worst:
                detail = f"{dict(worst.inputs)} want {worst.expected} got {worst.actual}"
                detail += f" bound {worst.bound:.2g}, {verdict.mismatches} off"
            yield f"{name} {attempt.status} {attempt.kind} via {attempt.route}", detail[:170]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="operators or families; all by default")
    parser.add_argument("--dtypes")
    parser.add_argument("--refs")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--edge", action="store_true", help="also edge and invalid cases")
    parser.add_argument("--hide", default="", help="statuses not to list")
    parser.add_argument("--most-elements", type=int, default=20_000)
    parser.add_argument("--keep", type=Path, help="a JSON Lines file for the results with a wrong")
    options = parser.parse_args()
    references = references_named(options.refs and options.refs.split(","))
    totals: Counter[str] = Counter()
    with Engine() as engine:
        for op in catalogue.operators().values():
            if options.names and not {op.name, catalogue.family_of(op)} & set(options.names):
                continue
            found, started = defaultdict(list), time.monotonic()
            for dtype, case in cases_of(op, options):
                totals["cases"] += 1
                try:
                    result = engine.compare(case, references)
                except Exception:
                    totals["mistakes"] += 1
                    found["XREF RAISED"].append((dtype, case.name, traceback.format_exc(-3)))
                    continue
                standings = result.references.values()
                totals.update(standing.status.value for standing in standings)
                totals["mistakes"] += any(standing.adapter_errors for standing in standings)
                for title, detail in remarks(result):
                    found[title].append((dtype, case.name, detail))
                wrong = any(a.status is Status.WRONG for s in standings for a in s.attempts)
                if options.keep and wrong:
                    with options.keep.open("a") as kept:
                        print(json.dumps(result.to_json()), file=kept)
            print(f"{op.name} ({time.monotonic() - started:.1f} s)", flush=True)
            for title, seen in sorted(found.items()):
                if not set(title.split()) & set(options.hide.split(",")):
                    dtypes = ",".join(dict.fromkeys(dtype for dtype, _, _ in seen))
                    print(f"  {title} x{len(seen)} [{dtypes}] '{seen[0][1]}' {seen[0][2]}")
    print(dict(totals))
    return int(totals["mistakes"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
