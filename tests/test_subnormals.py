"""What flushing excuses in float16, whose subnormals are everyday numbers."""

import numpy as np
import pytest
from scipy.special import softmax

import xref
from xref.numerics.rounding import flush_subnormals


def normal(scale, *shape):
    return (np.random.default_rng(shape).standard_normal(shape) * scale).astype(np.float16)


def small_results(op):
    if op == "softmax":
        inputs = [normal(0.3, 4, 65536)]
        return inputs, softmax(inputs[0].astype(float), -1).astype(np.float16)
    inputs = [normal(1e-3, 256, 256), normal(1e-3, 256, 256)]
    return inputs, getattr(np, op)(*(x.astype(float) for x in inputs)).astype(np.float16)


def test_flushed_squares_do_not_excuse_infinities():
    x = normal(0.003, 16, 256)

    with pytest.raises(AssertionError, match=": wrong"):
        xref.assert_matches(np.copysign(np.float16("inf"), x), "rms_norm", x, eps=1e-5)


@pytest.mark.parametrize("op", ["softmax", "matmul", "multiply"])
def test_an_unwritten_tail_is_no_flush(op):
    inputs, answer = small_results(op)
    xref.assert_matches(answer, op, *inputs)
    assert not flush_subnormals(answer[-1, -32:]).any()
    answer[-1, -32:] = 0

    with pytest.raises(AssertionError, match=": wrong"):
        xref.assert_matches(answer, op, *inputs)


def test_a_kernel_that_flushes_every_result_passes():
    x = normal(2, 4, 4096)
    answer = flush_subnormals(softmax(x.astype(float), -1).astype(np.float16))

    xref.assert_matches(answer, "softmax", x)
    with pytest.raises(AssertionError, match="subnormal_flush"):
        xref.assert_matches(answer, "softmax", x, strict=True)


def test_a_kernel_that_loses_only_the_smallest_results_passes():
    x = np.linspace(-16, 0, 500).astype(np.float16)
    answer = (1 / (1 + np.exp(-x.astype(float)))).astype(np.float16)
    answer[answer < 2.0**-16] = 0

    xref.assert_matches(answer, "sigmoid", x)
