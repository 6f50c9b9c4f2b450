"""How many of the public reports a sweep has found again, from its generators alone.

    python benchmarks/sweep_recall.py xref-sweep.db

A report gives a triple of operator, culprit and class of failure for each culprit. The class is
the one that xref gives the report's own case, so the frameworks must be those of the sweep.
"""

import json
import sys
from importlib.resources import files
from pathlib import Path

from xref.commands.sweep.records import first_route_failures
from xref.commands.sweep.summary import read_summary
from xref.engine import Engine
from xref.files.cases import read_cases
from xref.runtime.pool import references_named

LABELS = Path(__file__).parents[1] / "tests" / "data" / "public_report_labels.jsonl"


def main() -> None:
    found = {
        (op, finding.example.reference, finding.example.kind)
        for finding in read_summary(Path(sys.argv[1])).everything.values()
        for op in finding.ops
    }
    reports = read_cases([Path(str(files("xref_cases") / "public_reports.jsonl"))])
    cases = {entry.name: entry.case for entry in reports}
    triples = set()
    with Engine() as engine:
        for label in map(json.loads, LABELS.read_text().splitlines()):
            if label["basis"] == "exact" and label["culprits"]:
                result = engine.compare(cases[label["name"]], references_named(label["culprits"]))
                for name, answers in result.references.items():
                    triples.add(
                        (result.case.op, name, list(first_route_failures(answers))[-1].kind)
                    )
    for triple in sorted(triples - found):
        print("missed:", *triple)
    print(f"{len(triples & found)} of {len(triples)} triples")


if __name__ == "__main__":
    main()
