"""Writes the exact answers, limits and verdicts of a spread of cases: `python answers.py FILE`."""

import pickle
import sys
from pathlib import Path

import numpy as np

from xref.base import dtypes
from xref.engine import materialise
from xref.errors import Invalid, XrefError
from xref.judge import Judge
from xref.numerics.rounding import convert, widest
from xref.ops import catalogue
from xref.oracle import Tracks, expect
from xref.spec.cases import generate

FLOATS = ("float8_e4m3fn", "float16", "bfloat16", "float32", "float64", "complex64")
DTYPES = (*FLOATS, "int8", "uint8", "int64", "uint64")
CASES_PER_DTYPE = 2
MOST_ELEMENTS = 300


def cases_of(op):
    for start, dtype in enumerate(name for name in DTYPES if name in op.dtypes):
        small = [
            made.case
            for made in generate(op, dtype)
            if sum(tensor.size for tensor in made.case.tensors()) <= MOST_ELEMENTS
        ]
        step = max(len(small) // CASES_PER_DTYPE, 1)
        yield from small[start % step :: step]


def facts_of(case):
    try:
        expectation = expect(materialise(case))
    except (Invalid, XrefError) as invalid:
        return {"invalid": str(invalid)}
    facts, answer = {}, []
    for n, output in enumerate(expectation.outputs):
        array = output.array
        facts[f"dtype {n}"], facts[f"answer {n}"] = array.dtype.name, widest(array)
        if output.by_property:  # such as eigenvectors, of which any valid set will do
            del facts[f"answer {n}"]
        elif len(output.regions) == 1 and array.size:
            elements = output.piece(output.regions[0], Tracks()).elements(np.arange(array.size))
            facts[f"tight {n}"], facts[f"deviation {n}"] = elements.tight, elements.deviation
        is_float = array.dtype.name in dtypes.INEXACT
        answer.append(convert(widest(array) * 1.002, array.dtype.name) if is_float else array)
    verdict = Judge(expectation).verdict(answer)
    return {**facts, "verdict": f"{verdict.status} {verdict.kind}"}


def differences(old, new):
    """Two builds of NumPy may differ in the last bits of a float64, and in nothing else."""

    def agree(key, a, b):
        a, b = np.asarray(a), np.asarray(b)
        if a.shape != b.shape or a.dtype.kind not in "fc":
            return np.array_equal(a, b)
        share = 1e-13 if key.startswith("answer") else 1e-4
        return np.allclose(a, b, rtol=share, atol=0, equal_nan=True)

    return [
        f"{name}: {key}"
        for name in new
        for key in sorted({*old[name], *new[name]})
        if not agree(key, old[name].get(key), new[name].get(key))
    ]


if __name__ == "__main__":
    table = {}
    for op in catalogue.operators().values():
        for n, case in enumerate(cases_of(op)):
            with np.errstate(all="ignore"):
                facts = facts_of(case)
            # Lists, as one NumPy cannot read the other's pickles.
            table[f"{op.name} {n} {case.name}"] = {
                k: np.asarray(v).tolist() for k, v in facts.items()
            }
    Path(sys.argv[1]).write_bytes(pickle.dumps(table))
