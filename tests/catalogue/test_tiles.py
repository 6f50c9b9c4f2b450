"""Cutting a problem into tiles changes neither its answer nor what is said of it."""

import numpy as np
import pytest

from support import OPERATORS, for_each, sampled, small_cases
from xref.base import dtypes
from xref.engine import materialise
from xref.errors import Invalid
from xref.judge import Judge
from xref.numerics.rounding import widest
from xref.oracle import expect, tiles
from xref.spec.cases import usual_dtype
from xref.spec.sample import Sort

TILED = [op for op in OPERATORS if op.tiling and not op.is_foreach]
ELEMENTWISE = ("tanh", "add", "where", "lerp", "gelu_backward", "frexp", "floor_divide")


def in_tiles(problem, monkeypatch):
    """Of about a quarter of the largest tensor each."""
    with monkeypatch.context() as patch:
        size = max(array.size for _, array in problem.tensors())
        patch.setattr(tiles, "TILE", max(size // 4, 1))
        expectation = expect(problem)
        for output in expectation.outputs:
            assert output.regions
    return expectation


@for_each([op for op in TILED if not op.elementwise or op.name in ELEMENTWISE])
def test_tiles_give_the_same_answer(op, monkeypatch):
    for made in sampled(small_cases(op, usual_dtype(op), {Sort.ORDINARY, Sort.INVALID}, 1500), 3):
        problem = materialise(made.case)
        try:
            whole = expect(problem)
        except Invalid:
            with pytest.raises(Invalid):
                in_tiles(problem, monkeypatch)
            continue

        tiled = in_tiles(problem, monkeypatch)

        for ours, theirs in zip(tiled.outputs, whole.outputs, strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), made.case
            if ours.dtype.name in dtypes.INEXACT and not ours.by_property:
                scale = np.abs(np.nan_to_num(widest(theirs.array))).max(initial=0)
                np.testing.assert_allclose(ours.array, theirs.array, 2e-7, 1e-12 * scale)
            elif not ours.by_property:
                np.testing.assert_array_equal(ours.array, theirs.array)
        assert Judge(tiled).verdict([output.array for output in whole.outputs]).status == "ok"
