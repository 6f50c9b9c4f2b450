"""A function that is compared: as it is written, as a graph in each framework, and step by step."""

import inspect
import json

import ml_dtypes
import numpy as np
import pytest
import torch

import xref
from support import trail
from xref.engine import checked, materialise
from xref.errors import Inconclusive
from xref.graph import tracing
from xref.graph.stability import instabilities
from xref.records.case import Case

BF16 = ml_dtypes.bfloat16


def normal(*shape, dtype="float32", mean=0.0, std=1.0):
    return np.random.default_rng(shape).normal(mean, std, shape).astype(dtype)


def case_of(function, *args):
    return tracing.case_of(tracing.record(function, args, {}), as_graph=True)


def blamed_line(function):
    lines, first = inspect.getsourcelines(function)
    number = first + next(n for n, line in enumerate(lines) if "# blamed" in line)
    return f"test_compare_functions.py:{number}"


def naive_softmax(x):
    e = np.exp(x)  # blamed
    return e / e.sum(-1, keepdims=True)


def naive_logsumexp(x):
    e = np.exp(x)  # blamed
    total = e.sum(-1)
    return np.log(total)


def one_pass_variance(x):
    mean = x.mean(-1)
    squares = (x * x).mean(-1)
    variance = squares - mean * mean  # blamed
    return np.sqrt(variance) * 2


def log_of_one_plus(x):
    y = 1 + x
    z = np.log(y)  # blamed
    return z * 3


def positions_in_the_dtype(x, frequencies):
    positions = np.arange(len(x)).astype(x.dtype)  # blamed
    angles = positions[:, None] * frequencies
    return x * np.cos(angles)


def harmless_overflow_first(x, y):
    gate = 1 / (1 + np.exp(-y))
    mean = x.mean(-1)
    variance = (x * x).mean(-1) - mean * mean  # blamed
    return variance + gate


def rms_norm(x, w):
    squares = x * x  # blamed
    return x / np.sqrt(squares.mean(-1, keepdims=True)) * w


UNSTABLE = [
    (naive_softmax, [normal(4, 64, dtype="float16", std=8)], "overflow"),
    (naive_softmax, [normal(4, 64, std=500)], "overflow"),
    (naive_softmax, [normal(4, 64, dtype="float16", mean=-30)], "underflow"),
    (naive_logsumexp, [normal(4, 64, dtype="float16", std=8)], "overflow"),
    (rms_norm, [normal(4, 64, dtype="float16", std=200), normal(64, dtype="float16")], "overflow"),
    (one_pass_variance, [normal(8, 256, mean=300)], "cancellation"),
    (one_pass_variance, [normal(8, 256, mean=1e4)], "cancellation"),
    (one_pass_variance, [normal(8, 256, dtype=BF16, mean=12)], "cancellation"),
    (one_pass_variance, [normal(2, 32, dtype="float64", mean=1e5)], "cancellation"),
    (log_of_one_plus, [normal(64, std=1e-5)], "magnified_rounding"),
    (
        positions_in_the_dtype,
        [normal(1024, 4, dtype=BF16), normal(4, dtype=BF16)],
        "rounded_integers",
    ),
    (
        harmless_overflow_first,
        [normal(8, 64, dtype="float16", mean=40), normal(8, dtype="float16", mean=-30)],
        "cancellation",
    ),
]


@pytest.mark.parametrize(("function", "args", "kind"), UNSTABLE)
def test_the_step_that_does_the_harm_is_named(function, args, kind):
    (found,) = xref.compare(function, *args, refs=[]).instabilities

    assert (found.line, found.kind) == (blamed_line(function), kind)


def attention(q, k, v):
    scores = (q @ k.T * 0.25).masked_fill(torch.ones(len(q), len(k)).triu(1).bool(), -torch.inf)
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True) @ v


def gating(x, w, v):
    weights, chosen = (x @ w.T).softmax(-1).topk(2)
    return (weights[..., None] * v[chosen]).sum(1)


SOUND = {
    "attention": attention,
    "gating": gating,
    "two-pass variance": lambda x, *_: ((x + 3) - (x + 3).mean(-1, keepdim=True)).pow(2).mean(-1),
    "a sigmoid that overflows unseen": lambda x, *_: 1 / (1 + torch.exp(-x * 8)),
    "rounding to integers": lambda x, y, _: (x * 20).round() / 20 * y,
    "a logarithm of negative numbers": lambda x, y, _: (x * y).log(),
}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("name", SOUND)
def test_nothing_is_said_of_a_sound_function(name, dtype):
    torch.manual_seed(0)
    case = case_of(SOUND[name], *(torch.randn(24, 16).to(dtype) for _ in range(3)))

    assert instabilities(materialise(checked(case))) == []


def test_an_ill_conditioned_input_is_not_held_against_the_function():
    x, y = normal(512), normal(512, 1)[:, 0]
    y = (y - x * (x @ y) / (x @ x)).astype("float32")

    result = xref.compare(lambda x, y: (x * y).sum(), x, y, refs=[])

    assert result.references["as_written"].attempts[0].verdict.max_ulp > 1000
    assert result.instabilities == []


def test_a_narrow_total_is_found_in_the_frameworks_own_intermediates():
    def energy(x):
        squares = x * x
        total = squares.sum(-1)  # blamed
        return np.sqrt(total)

    result = xref.compare(energy, normal(4, 2048, dtype=BF16), refs=["numpy"])

    assert [(x.line, x.kind) for x in result.instabilities] == [
        (blamed_line(energy), "accumulation")
    ]
    assert trail(result, "as_written") == [("numpy", "wrong")]
    assert trail(result, "numpy") == [("graph", "wrong"), ("widen", "ok")]
    assert (result.best.reference, result.best.route) == ("numpy", "widen")


def test_the_golden_of_an_unstable_function_is_not_its_own_output():
    x = normal(64, std=1e-5)

    golden = xref.golden(log_of_one_plus, x, refs=["numpy"])

    np.testing.assert_allclose(golden, 3 * np.log1p(x.astype(float)), rtol=2e-7)


def test_assert_matches_says_why_it_cannot_tell():
    def variance(x):
        mean = x.mean(-1)
        return (x * x).mean(-1) - mean * mean  # blamed

    x = normal(16, 256, mean=1000, std=0.3)

    with pytest.raises(Inconclusive, match=f"{blamed_line(variance)} .cancellation"):
        xref.assert_matches(variance(x), variance, x)


def test_a_graph_runs_in_every_framework(compare):
    torch.manual_seed(0)
    case = case_of(gating, torch.randn(5, 8), torch.randn(4, 8), torch.randn(4, 3))

    result = compare(case)

    assert {name: x.attempts[0].route for name, x in result.references.items()} == dict.fromkeys(
        ["numpy", "torch", "tf", "jax"], "graph"
    )
    assert {x.status for x in result.references.values()} == {"ok"}


def test_a_refusal_names_its_step_and_is_worked_around(compare):
    def solved(a, b):
        return np.linalg.solve(a.astype("float32") * 2, b.astype("float32")).astype(a.dtype) + b

    case = case_of(solved, (np.eye(3) * 2).astype(BF16), normal(3, 2, dtype=BF16))
    assert trail(compare(case, ["torch"]), "torch") == [
        ("graph", "unsupported"),
        ("bit_view", "ok"),
    ]

    def inverse(a):
        return torch.linalg.inv(a) * 2  # blamed

    graph = case_of(inverse, torch.eye(3) * 2).graph
    text = json.dumps(graph.to_json()).replace("float32", "float16")
    inputs = [{"shape": [3, 3], "dtype": "float16", "values": [*(np.eye(3) * 2).flat]}]
    case = Case.from_json({"op": "inverse", "inputs": inputs, "graph": json.loads(text)})
    first, *_, last = compare(case, ["numpy"]).references["numpy"].attempts

    assert first.status == "unsupported" and blamed_line(inverse) in first.verdict.message
    assert (last.route, last.status) == ("widen", "ok")


def test_a_step_without_a_route_is_named(compare):
    def shifted(x):
        return x + x.digamma()  # blamed

    result = compare(case_of(shifted, torch.rand(2, 2) + 1), ["onnxruntime"])

    assert result.references["onnxruntime"].status == "missing"
    assert result.references["onnxruntime"].message.endswith(f" at {blamed_line(shifted)}")


def test_running_a_module_changes_neither_it_nor_its_inputs():
    model, x = torch.nn.Sequential(torch.nn.ReLU(True), torch.nn.BatchNorm1d(4)), torch.randn(8, 4)
    before = [tensor.clone() for tensor in (x, *model.buffers())]

    result = xref.compare(model, x, refs=[])

    assert result.references["as_written"].status in ("ok", "imprecise")
    assert all(map(torch.equal, before, (x, *model.buffers())))
