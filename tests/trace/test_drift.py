"""Each module's error against a float64 run, and against what rounding predicts."""

import copy
import gc
import json
import random
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional
from typer.testing import CliRunner

import xref
from xref.cli import app
from xref.errors import Inconclusive
from xref_adapters.torch_adapter.watching.drift import shadows

WIDTH = 64


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.rand(WIDTH) + 0.5), 1e-6

    def forward(self, x):
        h = x.float()
        return (h * (h.pow(2).mean(-1, keepdim=True) + self.eps).rsqrt()).to(x.dtype) * self.weight


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.scale, self.is_fused = 0.25, False

    def forward(self, x, cache=None):
        q, k, v = self.qkv(x).unflatten(-1, (3, 4, 16)).permute(2, 0, 3, 1, 4)
        if cache is not None:
            cache.keys[:, :, : x.shape[1]] = k
            k = cache.keys[:, :, : x.shape[1]]
        mask = torch.full([x.shape[1]] * 2, torch.finfo(q.dtype).min, dtype=q.dtype).triu(1)
        if self.is_fused:
            y = functional.scaled_dot_product_attention(q, k, v, mask, scale=self.scale)
        else:
            y = (q @ k.mT * self.scale + mask).softmax(-1) @ v
        return self.out(y.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.attention, self.drop = Norm(), Attention(), nn.Dropout(0.2)
        self.up, self.act = nn.Linear(WIDTH, 8 * WIDTH), nn.GELU()
        self.down = nn.Linear(8 * WIDTH, WIDTH)

    def forward(self, x, cache):
        x = x + self.drop(self.attention(self.norm(x), cache=cache))
        return x + self.down(self.act(self.up(x)))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.blocks = nn.Embedding(50, WIDTH), nn.ModuleList([Block(), Block()])
        self.head = nn.Linear(WIDTH, 50, bias=False)
        self.head.weight = self.embed.weight
        nn.init.normal_(self.embed.weight, std=0.02)

    def forward(self, tokens, cache=None):
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x, cache)
        return {"logits": self.head(x)}


class Cache:
    def __init__(self, dtype=torch.float32):
        self.keys = torch.zeros(2, 4, 20, 16, dtype=dtype)


class ShortTotal(nn.Linear):
    def forward(self, x):
        total = self.bias.expand(*x.shape[:-1], -1)
        for n in range(0, x.shape[-1], 4):
            total = total + x[..., n : n + 4] @ self.weight[:, n : n + 4].T
        return total


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def model_of(dtype=torch.float32):
    torch.manual_seed(0)
    return Model().to(dtype).eval(), torch.randint(50, (2, 12))


def row_of(drift, module):
    return next(x for x in drift.modules if x.module == module and not x.before)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_sound_kernels_of_other_steps_do_not_exceed(dtype):
    plain, tokens = model_of(dtype)
    patched = copy.deepcopy(plain)
    patched.blocks[0].attention.is_fused = plain.blocks[1].attention.is_fused = True

    drift = xref.drift(patched, tokens, cache=Cache(dtype), reference=plain)

    drift.assert_ok(strict=True)
    assert len({x.module for x in drift.modules}) == 21


def test_the_error_is_that_against_float64_and_in_16_bits_the_prediction_is_near_it():
    model, tokens = model_of(torch.bfloat16)
    linear = model.blocks[0].up
    x = torch.randn(40, WIDTH).bfloat16()
    exact = copy.deepcopy(linear).double()(x.double())
    errors = (linear(x) - exact) / exact.abs().clamp(min=exact.abs().mean())

    alone, whole = (
        xref.drift(linear, x).modules[0].total,
        xref.drift(model, tokens).modules[-1].total,
    )

    assert alone.error == pytest.approx(errors.square().mean().sqrt().item())
    assert all(x.error < x.predicted < 2 * x.error for x in (alone, whole))


def wrong_eps(block):
    block.norm.eps = 1e-5


def tanh_gelu(block):
    block.act = nn.GELU("tanh")


def dropped_scale(block):
    block.attention.scale = 1.0


def short_total(block):
    block.down.__class__ = ShortTotal


def overflow(block):
    block.act = Function(lambda x: functional.gelu(x) * 1e3 * 1e3 / 1e3 / 1e3)


@pytest.mark.parametrize(
    ("plant", "dtype", "module", "before"),
    [
        (wrong_eps, torch.float32, "blocks.1.norm", ""),
        (tanh_gelu, torch.float32, "blocks.1.act", ""),
        (dropped_scale, torch.bfloat16, "blocks.1.attention", "blocks.1.attention.out"),
        (short_total, torch.bfloat16, "blocks.1.down", ""),
        (overflow, torch.float16, "blocks.1.act", ""),
    ],
)
def test_a_patched_module_is_named_and_no_other(plant, dtype, module, before):
    plain, tokens = model_of(dtype)
    patched = copy.deepcopy(plain)
    plant(patched.blocks[1])

    drift = xref.drift(patched, tokens, reference=plain)

    assert [(x.module, x.before) for x in drift.modules if x.own.exceeds] == [(module, before)]
    assert json.loads(json.dumps(drift.to_json(), allow_nan=False))["first"]["module"] == module
    with pytest.raises(AssertionError, match=f"exceed what rounding predicts is {module}"):
        drift.assert_ok()


def test_against_a_float32_reference_the_weights_rounding_is_predicted_too():
    plain, tokens = model_of()

    drift = xref.drift(copy.deepcopy(plain).bfloat16(), tokens, reference=plain)

    drift.assert_ok()
    embedding = row_of(drift, "embed").total
    assert 1e-3 < embedding.error < embedding.predicted < 3e-3
    assert plain.head.weight is plain.embed.weight
    assert plain.embed.weight.dtype == torch.float32


def test_dropout_buffers_caches_and_generators_are_left_as_they_were():
    model, tokens = model_of()
    model.blocks[0].act = nn.Sequential(nn.BatchNorm1d(12), nn.ReLU(inplace=True))
    model.train()
    cache, state = Cache(), copy.deepcopy(model.state_dict())
    generators = torch.get_rng_state(), random.getstate()

    xref.drift(model, tokens, cache).assert_ok(strict=True)

    assert not cache.keys.any()
    assert all(torch.equal(x, state[name]) for name, x in model.state_dict().items())
    assert torch.equal(generators[0], torch.get_rng_state())
    assert generators[1] == random.getstate()


def test_what_a_model_writes_into_its_arguments_and_buffers_counts():
    def forgetful(x, cache):
        return x * 3

    def plain(x, cache):
        cache.keys += x.sum()
        return x * 3

    fast, slow = nn.BatchNorm1d(8, momentum=0.2), nn.BatchNorm1d(8)

    assert xref.drift(forgetful, torch.rand(8, 8), Cache(), reference=plain).first
    assert xref.drift(fast, torch.rand(32, 8), reference=slow).first


def test_other_random_numbers_or_another_choice_at_a_tie_accuse_nothing():
    torch.manual_seed(0)
    x, table = torch.randn(400, 32).bfloat16(), torch.randn(32, 16).bfloat16()

    def choosing(x):
        return table[(x * 1.3 * 0.7).sigmoid().argmax(-1)] * 3

    def other(x, factor=3):
        return table[x.argmax(-1)] * factor

    def drawing(x):
        return functional.dropout(x + 0 * torch.rand(1, dtype=x.dtype))

    for model, reference, why in [(other, choosing, "tie"), (drawing, nn.Dropout(), "random")]:
        with pytest.raises(Inconclusive, match=why):
            xref.drift(model, x, reference=reference).assert_ok()
    assert xref.drift(lambda x: other(x, 3.5), x, reference=choosing).first


def test_a_fault_in_a_few_rows_is_said_to_be_there():
    def without_its_tail(x):
        return functional.pad(x[:16].exp(), (0, 0, 0, 2))

    assert "in only 2 of 18 rows" in str(
        xref.drift(without_its_tail, torch.randn(18, 32), reference=torch.exp)
    )


def test_bad_calls_are_refused_in_one_line():
    x = torch.ones(4)
    with pytest.raises(xref.XrefError, match="reference must be a module or a function, not str"):
        xref.drift(nn.ReLU(), x, reference="plain")
    with pytest.raises(xref.XrefError, match="returns no tensor"):
        xref.drift(lambda x: 1, x)
    with pytest.raises(xref.XrefError, match="returns 1 tensors, and its reference 2"):
        xref.drift(torch.exp, x, reference=lambda x: (x.exp(), x + 1))
    assert "shape is [1, 4]" in str(xref.drift(lambda x: x[None], x, reference=nn.ReLU()))
    assert xref.drift(torch.argmin, x.cumsum(0), reference=torch.argmax).first


def test_a_trace_with_drift_leaves_a_training_step_as_it_is():
    def step():
        model, tokens = model_of()
        model.blocks = model.blocks[:1]
        with torch.autocast("cpu"):
            logits = model.train()(tokens, Cache(torch.bfloat16))["logits"]
        logits.float().square().sum().backward()
        return [logits, torch.get_rng_state(), *(x.grad for x in model.parameters())]

    with xref.trace(drift=True) as run:
        traced = step()

    assert all(map(torch.equal, traced, step()))
    run.drift.assert_ok(strict=True)
    assert 1e-3 < row_of(run.drift, "Model").total.error < 3e-2


@pytest.mark.filterwarnings("ignore:Warning only once for all operators")
def test_the_float64_run_avoids_a_kernel_that_is_faulty_in_every_dtype():
    def faulty(x, dim, half_to_float):
        terms = (x - x.amax(dim, keepdim=True)).exp()
        return terms / (terms.sum(dim, keepdim=True) + 0.01)

    torch.manual_seed(0)
    model, x = nn.Sequential(Norm(), Attention()), torch.randn(1, 8, WIDTH)
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_softmax", faulty, "CPU")
        with xref.trace(drift=True) as run, torch.inference_mode():
            model(x)

    assert (run.drift.first.module, run.drift.first.before) == ("1", "1.out")


def test_a_number_that_rounds_to_another_integer_is_a_choice_and_no_error():
    x = torch.arange(1, 200).bfloat16()
    with xref.trace(drift=True) as run:
        Function(lambda x: (x / 7 * 7).floor() * 0.3)(x)

    assert ((x / 7 * 7).floor() != x).any()
    assert run.drift.modules[0].total.error < 2.0**-9


SCRIPT = """
import torch

class Square(torch.nn.Module):
    def forward(self, x):
        return x * x

torch.nn.Sequential(Square(), Square(), torch.nn.Tanh())(torch.linspace(1, 20, 99).half())
"""


def test_the_command_names_the_module_that_overflows_though_no_call_is_wrong(tmp_path, monkeypatch):
    (script := tmp_path / "infer.py").write_text(SCRIPT)
    for name in ("argv", "path"):
        monkeypatch.setattr(sys, name, [*getattr(sys, name)])

    done = CliRunner().invoke(app, ["trace", str(script), "--drift"])

    assert done.exit_code == 1
    assert "The first module to exceed what rounding predicts is 1." in done.stdout
    assert ", 0 wrong" in done.stdout


def test_a_write_that_the_dispatcher_does_not_see_is_named_and_accuses_nothing():
    def foreign(x):
        y = x.exp()
        y.numpy()[:] += 1
        return y.sqrt()

    with xref.trace(drift=True) as run:
        Function(foreign)(torch.randn(64))

    run.assert_ok()
    with pytest.raises(Inconclusive, match="Not followed: a kernel outside"):
        run.assert_ok(strict=True)


def test_passes_are_sampled_and_hold_no_memory():
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Tanh()), torch.randn(4, 8)
    with xref.trace(drift=True) as run:
        for _ in range(20):
            last = model(x)
        gc.collect()
        alive = [x for x in gc.get_objects() if type(x) is shadows._Shadow]

    assert (run.result.drift.passes, run.result.drift.followed) == (20, 5)
    assert not alive
    assert last.shape == (4, 8)
