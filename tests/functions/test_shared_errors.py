"""After a low-rank product, all the terms of a sum have the same error."""

import pytest
import torch

import xref
from support import sampled
from xref.errors import Inconclusive


def low_rank(x, down, up, last, first=torch.sin):
    return (first(x) @ down @ up) @ last


def operands(rank, dtype, seed):
    torch.manual_seed(seed)
    made = torch.randn(64, 16), torch.randn(16, rank), torch.rand(rank, 256), torch.rand(256, 32)
    return [x.to(dtype) for x in made]


def outcome(answer, inputs):
    try:
        xref.assert_matches(answer, low_rank, *inputs)
    except AssertionError as error:
        return "cannot tell" if isinstance(error, Inconclusive) else "wrong"
    return "passes"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("rank", [1, 4])
def test_pytorch_is_not_accused(rank, dtype):
    for seed in sampled(range(8), 4):
        inputs = operands(rank, dtype, seed)
        assert outcome(low_rank(*inputs), inputs) != "wrong"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_a_fault_beyond_the_shared_errors_is_accused(dtype):
    inputs = operands(4, dtype, 0)

    assert outcome(low_rank(*inputs, first=torch.tanh), inputs) == "wrong"
    assert outcome(low_rank(*inputs) * 1.1, inputs) == "wrong"
