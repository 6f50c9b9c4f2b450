"""Kept defects of the layout and indexing operators, on the real frameworks."""

from importlib.resources import files
from math import nan
from pathlib import Path

import pytest

from support import case, literal
from test_elementwise_and_spatial_defects import wrong_in
from xref.files.cases import read_cases
from xref.model.case import Input

FILE = Path(str(files("xref_cases") / "indexing_defects.toml"))
CASES = {entry.name: entry.case for entry in read_cases([FILE])}
CULPRITS = {
    "index_put_narrow_total": "numpy torch tf jax",
    "embedding_backward_narrow_total": "torch tf jax",
    "pixel_unshuffle_empty_batch": "torch",
    "roll_shift_beyond_32_bits": "tf",
}


@pytest.mark.parametrize("name", CASES)
def test_just_the_culprits_are_wrong(compare, name):
    assert wrong_in(compare(CASES[name])) == set(CULPRITS[name].split())


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        (
            "scatter_reduce",
            [literal([1.0, 2.0]), literal([0, 0], "int64"), literal([nan, 3.0])],
            {"reduce": "amax"},
        ),
        ("unsorted_segment_sum", [Input((3, 4, 5)), Input((3, 4))], {"num_segments": 2}),
    ],
)
def test_a_route_adds_no_fault_of_its_own(compare, op, inputs, attrs):
    references = compare(case(op, *inputs, **attrs)).references

    assert {standing.status for standing in references.values()} == {"ok"}
