"""The exact answers against the node tests of the onnx package, which were written elsewhere."""

import pkgutil
import warnings
from collections import defaultdict
from importlib import import_module

import numpy as np
import onnx
import onnx_nodes
import pytest

from support import case, exact, judge_of, literal
from xref.base import dtypes
from xref.numerics.rounding import widest

NODES = {
    node: translate
    for module in pkgutil.iter_modules(onnx_nodes.__path__)
    for node, translate in import_module(f"onnx_nodes.{module.name}").NODES.items()
}


@pytest.fixture(scope="module")
def node_tests():
    from onnx.backend.test.case.node import collect_testcases

    by_type = defaultdict(list)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for test in collect_testcases(None):
            if len(test.model.graph.node) == 1 and "_expanded" not in test.name:
                by_type[test.model.graph.node[0].op_type].append(test)
    return by_type


def as_array(given):
    if isinstance(given, onnx.TensorProto):
        return onnx.numpy_helper.to_array(given)
    return given if isinstance(given, list) else np.asarray(given)


def attribute(proto):
    value = onnx.helper.get_attribute_value(proto)
    if isinstance(value, onnx.TensorProto):
        return as_array(value)
    return value.decode() if isinstance(value, bytes) else value


@pytest.mark.parametrize("node_type", sorted(NODES))
def test_node(node_type, node_tests, record_property):
    passed = 0
    for test in node_tests[node_type]:
        node = test.model.graph.node[0]
        given, wanted = ([as_array(tensor) for tensor in side] for side in test.data_sets[0])
        if any(x.dtype.name not in dtypes.ALL for x in given + wanted if not isinstance(x, list)):
            continue
        rest = iter(given)
        inputs = [next(rest) if name else None for name in node.input]
        attributes = {proto.name: attribute(proto) for proto in node.attribute}
        try:
            outputs = NODES[node_type](exact, *inputs, **attributes)
        except onnx_nodes.NotInCatalogue:
            continue
        outputs = outputs if isinstance(outputs, list | tuple) else [outputs]
        assert outputs
        # A translation may leave out trailing outputs that the catalogue's operator does not have.
        for ours, theirs in zip(outputs, wanted, strict=False):
            assert ours.shape == theirs.shape, test.name
            if theirs.dtype.name in dtypes.SMALL_FLOATS:
                assert ours.dtype == theirs.dtype, test.name
                np.testing.assert_array_equal(widest(ours), widest(theirs), err_msg=test.name)
            elif theirs.dtype.name in dtypes.INEXACT:
                # ONNX's own tolerance, and a floor for the rounding in its own sums.
                finite = np.abs(widest(theirs)[np.isfinite(theirs)])
                floor = 4 * dtypes.format_of(theirs.dtype.name).roundoff * finite.max(initial=0)
                np.testing.assert_allclose(
                    widest(ours), widest(theirs), test.rtol, test.atol + floor, err_msg=test.name
                )
            else:
                is_defined = np.not_equal(ours.astype(object), None)
                assert ours[is_defined].tolist() == theirs[is_defined].tolist(), test.name
        passed += 1
    record_property("node_tests", (passed, len(node_tests[node_type])))
    assert passed


def test_dynamic_quantize_linear(node_tests):
    """Its data has quotients within a rounding of a tie, so its codes are judged, not compared."""
    assert node_tests["DynamicQuantizeLinear"]
    for test in node_tests["DynamicQuantizeLinear"]:
        (x,), (codes, *parameters) = ([*map(as_array, side)] for side in test.data_sets[0])
        answer = [codes, *(each.reshape([1] * x.ndim) for each in parameters)]
        judge = judge_of(
            case("dynamic_quantize_asymmetric", literal(x.tolist()), block_size=[0] * x.ndim)
        )
        assert judge.verdict(answer).status == "ok", test.name
