"""Every operator gives the same answer as a node of a graph, whole and in tiles."""

import numpy as np
import pytest

from xref.base import dtypes
from xref.base.arrays import dtype_of
from xref.base.graph import Recorder
from xref.engine import checked, materialise
from xref.errors import Invalid, XrefError
from xref.graph.tracing import case_of
from xref.numerics.rounding import widest
from xref.ops import catalogue
from xref.oracle import expect, tiles
from xref.spec.cases import case_of as case_of_sample
from xref.spec.cases import usual_dtype
from xref.spec.sample import Sort, samples_for

OPERATORS = [op for op in catalogue.built_in().values() if not op.is_foreach]
# Elementwise operators are all cut and called alike.
OPERATORS = [op for n, op in enumerate(OPERATORS) if not op.elementwise or n % 8 == 0]


def as_graph(problem, outputs):
    """With a step before each floating operand, so that the node's regions are asked of another."""
    recorder = Recorder("f", line="f.py:1")
    inputs = problem.arguments(lambda parameter, x: recorder.input(parameter.name, x))

    def copied(x):
        if isinstance(x, list):
            return [*map(copied, x)]
        is_float = x is not None and x.dtype in dtypes.FLOATS
        return recorder.call("positive", [x], {}, (x.shape, x.dtype))[0] if is_float else x

    results = [(output.shape, dtype_of(output.form)) for output in outputs]
    called = recorder.call(problem.op.name, [*map(copied, inputs)], problem.attrs, *results)
    return case_of(recorder.finish(called, 0), as_graph=True)


def ordinary_problems(op, dtype, most):
    samples = [s for s in samples_for(op.samples, dtype) if s.sort is Sort.ORDINARY]
    problems = (materialise(checked(case_of_sample(op, s, dtype))) for s in samples)
    return [p for p in problems if sum(x.size for _, x in p.tensors()) <= 2000][:most]


def compare(op, dtype, most, monkeypatch):
    for problem in ordinary_problems(op, dtype, most):
        try:
            outputs = expect(problem).outputs
        except (Invalid, XrefError):
            continue
        case = as_graph(problem, outputs)
        with monkeypatch.context() as patched:
            patched.setattr(
                tiles,
                "TILE",
                max(max(x.size for x in case.tensors()) // 5, 8) if case.inputs else 8,
            )
            replayed = expect(materialise(checked(case))).outputs
        for want, got in zip(outputs, replayed, strict=True):
            assert got.array.dtype == want.array.dtype
            size = np.nanmax(np.abs(widest(want.array)), initial=0, where=np.isfinite(want.array))
            np.testing.assert_allclose(got.array, want.array, rtol=2e-7, atol=size * 1e-12)


@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.name)
def test_a_node_gives_what_its_operator_does(op, monkeypatch):
    compare(op, usual_dtype(op), 1 if op.elementwise else 2, monkeypatch)
