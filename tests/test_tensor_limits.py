"""A case that would explode is refused before anything large is allocated."""

import tracemalloc

import pytest

from support import case, judge_of
from xref.errors import XrefError
from xref.records.case import Input

M = 10**6
COLUMN, ROW, IMAGE = Input((100_000, 1)), Input((1, 100_000)), Input((1, 1, 4, 4))
EXPLOSIONS = {
    "tanh": ([Input((M, M))], {}),
    "add": ([COLUMN, ROW], {}),
    "matmul": ([COLUMN, ROW], {}),
    "outer": ([Input((100_000,))] * 2, {}),
    "kron": ([COLUMN, ROW], {}),
    "cdist": ([COLUMN, COLUMN], {}),
    "broadcast_to": ([Input((1,))], {"shape": [M, M]}),
    "pad": ([IMAGE], {"pad": [M] * 4}),
    "tile": ([IMAGE], {"repetitions": [M, M]}),
    "repeat": ([IMAGE], {"repeats": M * M}),
    "conv2d": ([IMAGE, Input((1, 1, 2, 2))], {"padding": M}),
    "conv_transpose2d": ([IMAGE, Input((1, 1, 2, 2))], {"stride": M}),
    "avg_pool2d": ([IMAGE], {"kernel_size": 2 * M, "padding": M, "stride": 1}),
    "adaptive_avg_pool2d": ([IMAGE], {"output_size": [M, M]}),
    "interpolate": ([IMAGE], {"size": [M, M]}),
    "one_hot": ([Input((4,))], {"num_classes": M * M}),
    "eye": ([], {"n_rows": M}),
    "arange": ([], {"start": 0, "stop": M * M}),
    "diag": ([Input((100_000,))], {}),
    "fft": ([Input((4,), "complex64")], {"n": M * M}),
}


@pytest.mark.parametrize("op", EXPLOSIONS)
def test_an_explosion_is_refused_before_it_allocates(op):
    inputs, attrs = EXPLOSIONS[op]
    tracemalloc.start()
    try:
        with pytest.raises(XrefError, match="XREF_MAX_ELEMENTS"):
            judge_of(case(op, *inputs, **attrs))
        assert tracemalloc.get_traced_memory()[1] < 64 * 2**20
    finally:
        tracemalloc.stop()


def test_the_limits_can_be_moved(monkeypatch):
    with pytest.raises(XrefError, match="XREF_MAX_RANK"):
        Input((1,) * 40)
    monkeypatch.setenv("XREF_MAX_RANK", "40")
    monkeypatch.setenv("XREF_MAX_ELEMENTS", "100")

    assert judge_of(case("sum", Input((1,) * 40))).expectation.outputs[0].array.shape == ()
    with pytest.raises(XrefError, match="100 elements"):
        case("tanh", Input((101,)))
