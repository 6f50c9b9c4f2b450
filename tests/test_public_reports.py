"""Cases written after public bug reports, on the real frameworks.

Each `truth` was computed with mpmath, and the `culprits` are model-labelled.
"""

import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from support import is_older
from xref.base import dtypes
from xref.files.cases import read_cases
from xref.numerics.rounding import widest
from xref.records.literals import array_of, parse_scalar

CASES = {
    e.name: e.case for e in read_cases([Path(str(files("xref_cases") / "public_reports.jsonl"))])
}
LINES = (Path(__file__).parent / "data" / "public_report_labels.jsonl").read_text().splitlines()
LABELS = {label["name"]: label for label in map(json.loads, LINES)}
# NumPy has no i1. Its route is SciPy's, which overflows at 711.5 as the culprits do.
ALSO_WRONG = {"i1-f64-early-overflow": ["numpy"]}


@pytest.mark.parametrize("name", LABELS)
def test_report(compare, name):
    label = LABELS[name]

    result = compare(CASES[name])

    statuses = {ref: standing.status for ref, standing in result.references.items()}
    allowed = {*label["culprits"], *ALSO_WRONG.get(name, ())}
    assert not any(standing.adapter_errors for standing in result.references.values())
    assert {ref for ref, status in statuses.items() if status == "wrong"} <= allowed
    if label["basis"] == "exact":
        assert_is_truth(result.expected[0], label["truth"])
        excused = [ref for ref in label["culprits"] if statuses[ref] in ("ok", "missing")]
        was_right = name == "pow-f64-minus-inf-half" and is_older("numpy", "2.2")
        assert excused == ["numpy"] * was_right


def assert_is_truth(expected, truth):
    assert (list(expected.shape), expected.dtype.name) == (truth["shape"], truth["dtype"])
    wanted = array_of([parse_scalar(value) for value in truth["values"]], truth["dtype"])
    if truth["dtype"] in dtypes.INEXACT:
        expected, wanted = widest(expected), widest(wanted)
    np.testing.assert_array_equal(expected.ravel(), wanted)
