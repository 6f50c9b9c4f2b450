"""The exact answers against the node tests of the onnx package, which were written elsewhere."""

import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import judge_of
from xref.base import dtypes
from xref.numerics.rounding import widest
from xref.onnx.model import Model, domain_of, type_of
from xref.onnx.nodes import NODES, case_for
from xref.onnx.steps import NotInCatalogue

# ONNX has no tests of ONNX Runtime's own nodes, and tests these only in larger models.
ELSEWHERE = [
    "ConcatFromSequence",
    "SequenceAt",
    "SequenceConstruct",
    "SequenceErase",
    "SequenceLength",
    "SimplifiedLayerNormalization",
]


@pytest.fixture(scope="module")
def node_tests():
    from onnx.backend.test.case.node import collect_testcases

    by_type = defaultdict(list)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for test in collect_testcases(None):
            if len(test.model.graph.node) == 1 and "_expanded" not in test.name:
                by_type[type_of(test.model.graph.node[0])].append(test)
    return by_type


def as_array(given):
    if isinstance(given, onnx.TensorProto):
        return onnx.numpy_helper.to_array(given)
    return given if isinstance(given, list) else np.asarray(given)


def in_places(names, tensors):
    rest = map(as_array, tensors)
    return [next(rest) if name else None for name in names]


def assert_close(ours, is_open, theirs, test):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), test.name
    ours, theirs, dtype = widest(ours)[~is_open], widest(theirs)[~is_open], theirs.dtype.name
    if dtype in dtypes.INEXACT and dtype not in dtypes.SMALL_FLOATS:
        # ONNX's own tolerance, and a floor for the rounding in its own sums.
        floor = (
            4
            * dtypes.format_of(dtype).roundoff
            * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        )
        np.testing.assert_allclose(ours, theirs, test.rtol, test.atol + floor, err_msg=test.name)
    else:
        np.testing.assert_array_equal(ours, theirs, err_msg=test.name)


@pytest.mark.parametrize(
    "node_type", [name for name in NODES if "microsoft" not in name and name not in ELSEWHERE]
)
def test_node(node_type, node_tests, record_property):
    passed = 0
    for test in node_tests[node_type]:
        model, (node,), (given, wanted) = (
            Model(Path(), test.model),
            test.model.graph.node,
            test.data_sets[0],
        )
        inputs, wanted = in_places(node.input, given), in_places(node.output, wanted)
        wanted = wanted[0] if isinstance(wanted[0], list) else wanted
        opset = model.opsets[domain_of(node)]
        try:
            found = case_for(node_type, opset, inputs, model.attributes(node), node.output)
        except NotInCatalogue as reason:
            assert not reason.__cause__, test.name  # a form is declined on purpose, or not at all
            continue
        judge = judge_of(found.case)
        outputs = judge.expectation.outputs
        assert len(outputs) == found.count
        passed += 1
        if node_type == "DynamicQuantizeLinear":  # it has quotients within a rounding of a tie
            assert judge.verdict(found.answer(wanted)).status == "ok", test.name
            continue
        # Both leave a float open that is cast to an integer which cannot hold it.
        may_be_open = node_type.startswith("Cast") and "int" in wanted[0].dtype.name
        masks = [
            x.open_elements
            if may_be_open and x.open_elements is not None
            else np.zeros(x.shape, bool)
            for x in outputs
        ]
        for number, ours in found.outputs([x.array for x in outputs]).items():
            assert_close(ours, found.outputs(masks)[number], wanted[number], test)
    record_property("node_tests", (passed, len(node_tests[node_type])))
    assert passed
