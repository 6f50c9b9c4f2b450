"""A trace names the kernel that is wrong, and no other."""

import json
import math
import threading
from contextlib import contextmanager

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import xref
from xref import cli
from xref.report.trace import check_command

aten = torch.ops.aten
pytestmark = pytest.mark.filterwarnings("ignore:Warning only once for all operators")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(40), nn.Linear(40, 768), nn.Linear(768, 40)
        self.softmax = nn.Softmax(-1)
        self.norm.requires_grad_(False)  # PyTorch's own kernel sums their gradients in 16 bits

    def forward(self, x):
        x = x + self.down(F.gelu(self.up(self.norm(x))))
        return self.softmax(x @ x.mT / 8) @ x


def model_and_input(dtype=torch.float32):
    torch.manual_seed(0)
    return nn.Sequential(Block(), Block()).to(dtype), (torch.randn(2, 21, 40) / 8).to(dtype)


@contextmanager
def registered(name, kernel, key="CPU"):
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(name, kernel, key)
        yield


def softmax_without_its_tail(x, dim, half_to_float=False):
    powers = (x.float() - x.float().amax(dim, keepdim=True)).exp()
    return (powers / powers[..., : x.shape[dim] // 16 * 16].sum(dim, keepdim=True)).to(x.dtype)


def layer_norm_with(eps):
    def kernel(x, shape, weight, bias, given):
        mean, variance = x.float().mean(-1, keepdim=True), x.float().var(-1, False, keepdim=True)
        rstd = (variance + (eps or given)).rsqrt()
        return tuple(y.to(x.dtype) for y in ((x - mean) * rstd * weight + bias, mean, rstd))

    return kernel


def addmm_with_a_narrow_total(bias, a, b, *, beta=1, alpha=1):
    total = bias.expand(len(a), -1).clone()
    for k in range(a.shape[1]):
        total += a[:, k, None] * b[k]
    return total


FAULTS = [
    ("_softmax", softmax_without_its_tail, torch.float32, "0.softmax"),
    ("_softmax", softmax_without_its_tail, torch.bfloat16, "0.softmax"),
    ("native_layer_norm", layer_norm_with(1e-6), torch.float32, "0.norm"),
    ("native_layer_norm", layer_norm_with(1e-3), torch.bfloat16, "0.norm"),
    ("addmm", addmm_with_a_narrow_total, torch.bfloat16, "0.down"),
]


@pytest.mark.parametrize(("name", "kernel", "dtype", "module"), FAULTS)
def test_a_faulty_kernel_is_named_and_its_case_fails_again(name, kernel, dtype, module, tmp_path):
    model, x = model_and_input(dtype)
    with registered(name, kernel), xref.trace(save=tmp_path / "cases") as run:
        model(x).float().square().sum().backward()
    assert {(finding.op, finding.status) for finding in run.findings} == {
        (f"aten::{name}", "wrong")
    }
    (finding,) = [finding for finding in run.findings if module in finding.modules]
    assert finding.site.line.startswith("test_calls.py:")
    with pytest.raises(AssertionError, match=f"aten::{name} in 0"):
        run.assert_ok()
    assert cli.exit_code_of(" ".join(check_command(finding)).split()[1:]) == 1
    assert cli.exit_code_of(["run", str(tmp_path / "cases"), "--dry-run"]) == 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_sound_training_step_is_judged_in_full_and_left_as_it_is(dtype):
    def step():
        model, x = model_and_input(dtype)
        optimiser = torch.optim.AdamW(model[0].parameters())
        y = F.dropout(model[0](x), 0.1)
        heads = y.view(2, 21, 2, 20).transpose(1, 2)
        y = F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        F.cross_entropy(y.reshape(-1, 20), torch.arange(84) % 20).backward()
        optimiser.step()
        return [*model.parameters(), torch.get_rng_state()]

    with registered("native_layer_norm", layer_norm_with(None)):
        patched = step()
        with xref.trace(every_call=True) as run:
            traced = step()
    run.assert_ok()
    assert all(map(torch.equal, patched, traced))
    assert run.calls > 90
    assert {op for _, op, _ in run.result.unjudged} <= {"aten::uniform_"}  # a few biases


def test_pytorch_s_own_layer_norm_sums_its_bias_s_gradient_in_bfloat16():
    norm, x = nn.LayerNorm(16).bfloat16(), torch.randn(4096, 16).bfloat16()
    with xref.trace() as run:
        norm(x).backward(torch.ones_like(x))
    is_right = bool((norm.bias.grad == len(x)).all())
    assert [f.op for f in run.findings] == ["aten::native_layer_norm_backward"] * (not is_right)


def test_a_norm_s_backward_kernel_may_fold_a_large_mean_into_an_offset():
    x, grad = torch.randn(2, 8, 96, generator=torch.manual_seed(0))
    with xref.trace() as run:
        nn.LayerNorm(96)((x + 300).requires_grad_()).backward(grad)
    run.assert_ok(strict=True)


def test_an_overflow_on_what_a_faulty_kernel_gave_is_not_blamed():
    x = torch.randn(4, 64, generator=torch.manual_seed(0))
    with registered("sin", lambda x: x * 1e25), xref.trace() as run:
        F.layer_norm(x.sin(), [64])
    assert [finding.op for finding in run.findings] == ["aten::sin"]
    assert "aten::native_layer_norm, 1 call: it fails on NaNs or huge" in str(run)
    with xref.trace() as run:
        F.layer_norm(x * 1e25, [64])
    assert [finding.op for finding in run.findings] == ["aten::native_layer_norm"]


def test_a_backward_kernel_has_the_module_of_its_forward_call():
    model, x = model_and_input()
    kernel = lambda grad, y, dim, dtype: grad * y  # noqa: E731
    with registered("_softmax_backward_data", kernel), xref.trace() as run:
        model(x).square().sum().backward()
    (finding,) = run.findings
    assert finding.modules == ["1.softmax", "0.softmax"] and finding.site.is_backward


@pytest.mark.parametrize("spoilt", [0, 1], ids=["output", "logsumexp"])
def test_attention_s_backward_call_is_not_blamed_for_what_the_forward_one_saved(spoilt):
    def kernel(q, k, v, dropout_p=0.0, is_causal=False, *, attn_mask=None, scale=None):
        scores = q @ k.mT / math.sqrt(q.shape[-1])
        results = [scores.softmax(-1) @ v, scores.logsumexp(-1).mT.contiguous().mT]
        results[spoilt] = results[spoilt] * 1.1
        return tuple(results)

    name = "_scaled_dot_product_flash_attention_for_cpu"
    q, k, v = torch.randn(3, 1, 2, 9, 8, generator=torch.manual_seed(0)).requires_grad_()
    with registered(name, kernel), xref.trace() as run:
        F.scaled_dot_product_attention(q, k, v).square().sum().backward()
    assert [finding.op for finding in run.findings] == [f"aten::{name}"]
    assert "wrong results of its forward call" in str(run)


@pytest.mark.parametrize("key", ["CPU", "AutogradCPU"])
def test_a_kernel_over_a_composite_operator_is_seen_whenever_it_is_registered(key):
    x = torch.randn(3, 21)
    kernel = lambda x, dim, dtype=None: softmax_without_its_tail(x, dim)  # noqa: E731
    with xref.trace() as run, registered("softmax.int", kernel, key):
        x.softmax(-1)
    assert [finding.op for finding in run.findings] == ["aten::softmax"]


def test_inference_mode_and_other_threads_hide_no_kernel():
    model, x = model_and_input()
    thread = threading.Thread(target=torch.inference_mode()(model), args=[x])
    with registered("_softmax", softmax_without_its_tail), xref.trace() as run:
        thread.start()
        thread.join()
    assert [(finding.op, finding.module) for finding in run.findings] == [
        ("aten::_softmax", "0.softmax")
    ]


def changing_its_input(x):
    return x.clamp_(min=0).clone()


@pytest.mark.parametrize(
    ("kernel", "size", "kind"),
    [
        (changing_its_input, 50, "input_changed"),
        (changing_its_input, 1 << 20, "input_changed"),
        (lambda x: x.clamp(min=0).double(), 50, "output_dtype"),
        (lambda x: x.clamp(min=0)[1:], 50, "output_shape"),
    ],
)
def test_right_values_are_not_enough(kernel, size, kind):
    x = torch.linspace(-1, 1, size)
    with registered("relu", kernel), xref.trace() as run:
        x.relu()
    assert [(finding.status, finding.kind) for finding in run.findings] == [("wrong", kind)]


def test_an_in_place_kernel_and_running_statistics_are_judged():
    def kernel(x, weight, bias, mean, variance, training, momentum, eps):
        mean.lerp_(x.mean(0), momentum)
        variance.lerp_(x.var(0, False), momentum)  # it should divide by n - 1
        rstd = (x.var(0, False) + eps).rsqrt()
        return (x - x.mean(0)) * rstd, x.mean(0), rstd

    x = torch.randn(8, 30, generator=torch.manual_seed(0))
    with (
        registered("native_batch_norm", kernel),
        registered("sin_", lambda x: x.cos_()),
        xref.trace() as run,
    ):
        nn.BatchNorm1d(30)(x).sin_()
    assert [finding.op for finding in run.findings] == ["aten::native_batch_norm", "aten::sin_"]


def test_random_numbers_must_follow_their_distribution():
    def dropping_half(x, p=0.5, *, generator=None):
        return x.copy_(torch.rand(x.shape) < 0.5)

    with registered("bernoulli_.float", dropping_half), xref.trace() as run:
        for dtype in (torch.float32, torch.float16, torch.bfloat16):
            torch.randn(100_000, dtype=dtype).uniform_(-3, 0.01).normal_(5, 0.02)
        F.dropout(torch.randint(3, 9, [5000]).float(), 0.4)
    assert [finding.op for finding in run.findings] == ["aten::bernoulli_"]
    assert run.judged == run.calls


def test_repeats_are_sampled_but_not_the_first_nan():
    def kernel(x):
        return x.clamp(min=0) * (math.nan if x[0] == 6 else 1)

    inputs = [torch.full([4], float(step)) for step in range(20)]
    counts = []
    for every_call in (False, True):
        with registered("relu", kernel), xref.trace(every_call=every_call) as run:
            [*map(torch.relu, inputs)]
        assert [finding.op for finding in run.findings] == ["aten::relu"]
        counts.append((run.calls, run.judged, run.result.repeats))
    assert counts == [(20, 6, 14), (20, 20, 0)]


@torch.library.custom_op("xref_tests::gate", mutates_args=())
def gate(x: torch.Tensor, slope: float) -> torch.Tensor:
    return x @ torch.eye(x.shape[1]) * (x * slope).sigmoid()


@pytest.mark.parametrize("key", [gate, torch.ops.xref_tests.gate, "xref_tests::gate"])
def test_a_custom_operator_is_judged_against_its_reference(key):
    x = torch.randn(4, 8)
    for factor, wrong in ((1, 0), (2, 1)):
        reference = lambda x, slope, factor=factor: x * (x * slope * factor).sigmoid()  # noqa: E731
        with xref.trace(references={key: reference}) as run:
            gate(x, 1.7)
        assert (run.judged, len(run.findings)) == (1, wrong)


def test_what_is_not_judged_is_counted_and_named():
    x = torch.randn(4, 8)
    with xref.trace() as run:
        filled = torch.empty(4, 8)
        filled.numpy()[:] = 1
        for _ in range(3):
            gate(filled + x, 1.0)
        x.to_sparse()
    counts = {entry["op"]: entry["calls"] for entry in run.to_json()["not_judged"]}
    foreign = "a kernel outside PyTorch's operators"
    assert counts == {"xref_tests::gate": 3, foreign: 1, "aten::_to_sparse": 1}
    run.assert_ok()
    with pytest.raises(AssertionError, match="xref_tests::gate, 3 calls"):
        run.assert_ok(strict=True)


def test_a_trace_of_nothing_does_not_pass():
    with xref.trace() as run:
        torch.empty(3).view(1, 3)
    with pytest.raises(AssertionError, match="0 calls"):
        run.assert_ok()


class Subclass(torch.Tensor):
    pass


def test_pytorch_takes_the_same_paths_under_a_trace():
    def program():
        torch.manual_seed(0)
        x = torch.randn(6, 9, requires_grad=True)
        with torch.autocast("cpu"):
            gated = gate(x.detach(), 1.0)
        grown = Subclass([1.0, 2.0]).as_subclass(torch.Tensor) * 2
        grown.resize_(1000)
        spectrum = torch.fft.hfft(torch.fft.rfft(x.detach()).conj())
        return gated, spectrum, torch.linalg.svdvals(x.detach()), *torch.autograd.grad(x.prod(), x)

    with xref.trace():
        traced = program()
    assert all(map(torch.equal, program(), traced))


def fused_steps():
    for kind, options in [
        (torch.optim.AdamW, {"amsgrad": True}),
        (torch.optim.Adam, {"weight_decay": 0.1, "maximize": True}),
        (torch.optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ]:
        weight = torch.linspace(-1, 2, 40).requires_grad_()
        optimiser, scaler = kind([weight], lr=0.1, fused=True, **options), torch.GradScaler("cpu")
        for _ in range(2):
            scaler.scale(weight.sin().sum()).backward()
            scaler.step(optimiser)
            scaler.update()


@torch.no_grad()
def fused_layers():
    x, padding = torch.randn(2, 5, 16), torch.arange(5) >= torch.tensor([[3], [5]])
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    layer(x, src_key_padding_mask=padding)
    layer.self_attn(x, x, x, attn_mask=torch.ones(5, 5, dtype=torch.bool).triu(1))
    nn.LSTM(16, 8, bidirectional=True, batch_first=True)(x)
    torch.native_dropout(x, 0.25, True)


@pytest.mark.parametrize(
    ("program", "names"),
    [
        (fused_steps, "_fused_adamw_ _fused_adam_ _fused_sgd_"),
        (fused_layers, "_transformer_encoder_layer_fwd _native_multi_head_attention"),
        (fused_layers, "mkldnn_rnn_layer native_dropout"),
    ],
)
def test_fused_kernels_are_judged(program, names):
    with xref.trace(every_call=True) as run:
        torch.manual_seed(0)
        program()
    run.assert_ok()
    judged = {site.op for site, tally in run.result.tallies.items() if tally.judged == tally.calls}
    assert {f"aten::{name}" for name in names.split()} <= judged, str(run)


def test_each_distinct_call_is_saved_once_with_its_layout(tmp_path):
    x = torch.randn(5, 7).bfloat16()
    for _ in range(2):
        with xref.trace(save=tmp_path, save_all=True, every_call=True) as run:
            for _ in range(3):
                x @ x.T
    (folder,) = tmp_path.iterdir()
    inputs = json.loads((folder / "case.json").read_text())["inputs"]
    assert [one.get("permute") for one in inputs] == [None, [1, 0]] and run.result.saved == 1
    command = ["check", "--case", str(folder), "--actual", str(folder / "actual_0.npy")]
    assert cli.exit_code_of(command) == 0
