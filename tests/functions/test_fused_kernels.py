"""Sound and faulty kernels against the references that their authors would write."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

import xref
from xref.errors import Inconclusive

DTYPES = [torch.bfloat16, torch.float32]
in_both = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def normal(*shape, dtype=torch.bfloat16, seed=0, std=1.0):
    generator = torch.Generator().manual_seed(seed + len(shape) + sum(shape))
    return (torch.randn(shape, generator=generator) * std).to(dtype)


def assert_wrong(check, *args, match=None, **kwargs):
    with pytest.raises(AssertionError, match=match) as failure:
        check(*args, **kwargs)
    assert not isinstance(failure.value, Inconclusive)


def add_rms_norm(x, residual, w, eps=1e-6):
    h = (x + residual).float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype) * w


def fused_add_rms_norm(x, residual, w, eps=1e-6, columns=None):
    h = x.float() + residual.float()
    squares = h[:, :columns].square().sum(-1, keepdim=True) / h.shape[-1]
    return (h / (squares + eps).sqrt() * w.float()).to(x.dtype)


@in_both
def test_a_kernel_may_keep_or_skip_the_casts_of_its_reference(dtype):
    inputs = [normal(96, 4100, dtype=dtype, seed=n) for n in (0, 1)] + [normal(4100, dtype=dtype)]
    h = inputs[0] + inputs[1]
    never_widened = h * torch.rsqrt((h * h).mean(-1, keepdim=True) + 1e-6) * inputs[2]

    for sound in (add_rms_norm(*inputs), fused_add_rms_norm(*inputs), never_widened):
        xref.assert_matches(sound, add_rms_norm, *inputs)
    faulty = fused_add_rms_norm(*inputs, columns=3968)
    assert_wrong(xref.assert_matches, faulty, add_rms_norm, *inputs, match="last 132 of 4100|times")


@in_both
def test_a_wrong_eps_is_named_with_its_line(dtype):
    x, residual = (normal(32, 512, dtype=dtype, seed=n, std=0.004) for n in (0, 1))
    inputs = x, residual, normal(512, dtype=dtype)
    line = add_rms_norm.__code__.co_firstlineno + 2

    faulty = fused_add_rms_norm(*inputs, eps=1e-5)
    match = rf"eps=1e-05, not 1e-06.*test_fused_kernels.py:{line}"
    assert_wrong(xref.assert_matches, faulty, add_rms_norm, *inputs, match=match)
    xref.assert_matches(faulty, add_rms_norm, *inputs, eps=1e-5)


def test_an_output_in_float32_must_be_as_good_as_that():
    def reference(x):
        rstd = torch.rsqrt(x.float().pow(2).mean(-1) + 1e-6)
        return (x * rstd[:, None]).to(x.dtype), rstd

    x = normal(64, 256)
    y, rstd = reference(x)

    xref.assert_matches([y, rstd], reference, x)
    assert_wrong(xref.assert_matches, [y, rstd.bfloat16().float()], reference, x)


def rope(q, k, position_ids, inv_freq):
    """As Hugging Face lays it out: (batch, heads, positions, features), in two halves."""
    angles = position_ids[:, :, None].float() * inv_freq.float()
    angles = torch.cat((angles, angles), -1)
    cos, sin = (f(angles).to(q.dtype).unsqueeze(1) for f in (torch.cos, torch.sin))

    def rotate_half(x):
        half = x.shape[-1] // 2
        return torch.cat((-x[..., half:], x[..., :half]), -1)

    return q * cos + rotate_half(q) * sin, k * cos + rotate_half(k) * sin


def rope_kernel(q, k, position_ids, inv_freq, fault=""):
    positions = position_ids + (fault == "position off by one")
    held = torch.bfloat16 if fault == "positions in bfloat16" else torch.float32
    angles = (positions[:, None, :, None].to(held) * inv_freq.to(held)).float()
    cos, sin = angles.cos(), angles.sin() * (-1 if fault == "turned backwards" else 1)

    def turned(x):
        if fault == "interleaved":
            a, b = x.float()[..., ::2], x.float()[..., 1::2]
            return torch.stack((a * cos - b * sin, b * cos + a * sin), -1).flatten(-2).to(x.dtype)
        a, b = x.float().chunk(2, -1)
        return torch.cat((a * cos - b * sin, b * cos + a * sin), -1).to(x.dtype)

    return turned(q), k if fault == "key left as it is" else turned(k)


@in_both
def test_rope(dtype):
    q, k = (normal(2, heads, 48, 64, dtype=dtype) for heads in (4, 2))
    inputs = q, k, torch.arange(3000, 3096).reshape(2, 48), 10000 ** -(torch.arange(32) / 32)

    xref.assert_matches(rope(*inputs), rope, *inputs)
    xref.assert_matches(rope_kernel(*inputs), rope, *inputs)
    faults = "position off by one", "positions in bfloat16", "turned backwards", "interleaved"
    for fault in (*faults, "key left as it is"):
        assert_wrong(xref.assert_matches, rope_kernel(*inputs, fault=fault), rope, *inputs)


def gating(logits):
    weights, experts = torch.softmax(logits.float(), -1).topk(2)
    return (weights / weights.sum(-1, keepdim=True)).to(logits.dtype), experts


def gating_kernel(logits, prefers_last=False, fault=""):
    keys = logits.float().flip(-1) if prefers_last else logits.float()
    order = keys.argsort(dim=-1, descending=True, stable=True)
    order = keys.shape[-1] - 1 - order if prefers_last else order
    experts = order[:, [0, 2] if fault == "third for second" else [0, 1]]
    chosen = logits.float().gather(-1, experts)
    if fault == "a tie takes one expert twice":
        experts[:, 1] = torch.where(chosen[:, 0] == chosen[:, 1], experts[:, 0], experts[:, 1])
    weights = chosen.softmax(-1)
    if fault == "not renormalised":
        weights = logits.float().softmax(-1).gather(-1, experts)
    return weights.to(logits.dtype), experts.int()


GATING_FAULTS = "third for second", "a tie takes one expert twice", "not renormalised"


def tied_logits(dtype):
    logits = (normal(64, 8, dtype=torch.float32) * 2).round().to(dtype) / 2
    logits[:4] = 0
    return logits


@in_both
def test_gating_with_tied_logits(dtype):
    logits = tied_logits(dtype)
    first, last = (gating_kernel(logits, prefers_last) for prefers_last in (False, True))
    assert (first[1] != last[1]).any(-1).sum() > 16

    for sound in (gating(logits), first, last):
        xref.assert_matches(sound, gating, logits)
    for fault in GATING_FAULTS:
        assert_wrong(xref.assert_matches, gating_kernel(logits, fault=fault), gating, logits)


def mixture(x, logits, w, gate=gating):
    weights, experts = gate(logits)
    return torch.einsum("tk,tkd->td", weights, x[:, None, :] * w[experts.long()])


@in_both
def test_what_follows_from_a_tie_is_judged_for_the_choice_that_was_made(dtype):
    inputs = normal(64, 32, dtype=dtype), tied_logits(dtype), normal(8, 32, dtype=dtype)
    first, last = (
        mixture(*inputs, partial(gating_kernel, prefers_last=which)) for which in (False, True)
    )

    for sound in (mixture(*inputs), first, last):
        xref.assert_matches(sound, mixture, *inputs)
    assert_wrong(xref.assert_matches, ((first + last) / 2).to(dtype), mixture, *inputs)
    for fault in GATING_FAULTS:
        faulty = mixture(*inputs, partial(gating_kernel, fault=fault))
        assert_wrong(xref.assert_matches, faulty, mixture, *inputs)


def linear_cross_entropy(x, w, target):
    return F.cross_entropy((x @ w.T).float(), target)


class ChunkedLinearCrossEntropy(torch.autograd.Function):
    """Never holds all the logits, and works the gradients out on the way."""

    @staticmethod
    def forward(ctx, x, w, target, fault):
        is_kept = target != -100
        count = len(target) if fault == "ignored targets counted" else int(is_kept.sum())
        loss, dx, dw = 0.0, torch.zeros_like(x), torch.zeros_like(w, dtype=torch.float32)
        for start in range(0, len(x), 32):
            rows = slice(start, start + 32)
            logits, kept = (x[rows] @ w.T).float(), is_kept[rows, None]
            hot = F.one_hot(target[rows].clamp(min=0), len(w))
            loss += -(logits.log_softmax(-1) * hot * kept).sum() / count
            ignored = fault == "ignored rows get a gradient"
            d = ((logits.softmax(-1) - hot) * (kept | ignored) / count).to(x.dtype)
            dx[rows] = d @ w
            if fault != "last chunk left out of dw" or start + 32 < len(x):
                dw += d.float().T @ x[rows].float()
        ctx.save_for_backward(dx, dw.to(w.dtype))
        ctx.fault = fault
        return loss

    @staticmethod
    def backward(ctx, grad):
        factor = 1 if ctx.fault == "upstream gradient ignored" else grad
        return *((saved * factor).to(saved.dtype) for saved in ctx.saved_tensors), None, None


def chunked(x, w, target, fault=""):
    return ChunkedLinearCrossEntropy.apply(x, w, target, fault)


@in_both
def test_linear_cross_entropy_and_its_gradient(dtype):
    target = torch.arange(100) * 37 % 1000
    target[::9] = -100
    inputs = normal(100, 64, dtype=dtype), normal(1000, 64, dtype=dtype, std=0.2), target

    for sound in (linear_cross_entropy, chunked):
        xref.assert_matches(sound(*inputs), linear_cross_entropy, *inputs)
        xref.assert_gradients(sound, linear_cross_entropy, *inputs)
    faulty = chunked(*inputs, "ignored targets counted")
    assert_wrong(xref.assert_matches, faulty, linear_cross_entropy, *inputs)
    faults = {
        "ignored targets counted": "gradient of",
        "upstream gradient ignored": "gradient of",
        "ignored rows get a gradient": "gradient of",
        "last chunk left out of dw": "gradient of w",
    }
    for fault, match in faults.items():
        kernel = partial(chunked, fault=fault)
        assert_wrong(xref.assert_gradients, kernel, linear_cross_entropy, *inputs, match=match)


def test_either_side_of_a_threshold_is_right_but_only_near_it():
    def reference(x, w, threshold=0.5):
        h = x @ w
        return torch.where(h > threshold, h, -1.0), h > threshold

    x, w = normal(128, 64), normal(64, 128, std=0.125)
    wide = x.float() @ w.float()
    unrounded = torch.where(wide > 0.5, wide, -1.0).bfloat16(), wide > 0.5
    assert (unrounded[1] != reference(x, w)[1]).any()

    for sound in (reference(x, w), unrounded):
        xref.assert_matches(sound, reference, x, w)
    y, mask = reference(x, w, 0.55)
    assert_wrong(xref.assert_matches, [y, None], reference, x, w)
    assert_wrong(xref.assert_matches, [None, mask], reference, x, w)


@pytest.mark.parametrize("narrow", [torch.int8, torch.float8_e4m3fn], ids=str)
def test_a_cast_to_a_narrow_dtype_is_part_of_the_meaning(narrow):
    def quantised(scaled):
        return (scaled.round() if narrow is torch.int8 else scaled).to(narrow)

    def reference(x, w):
        scale = x.float().abs().amax(-1, keepdim=True) / 127
        codes = quantised(x.float() / scale)
        return codes, ((codes.float() * scale) @ w.float()).to(x.dtype)

    x, w = normal(64, 256), normal(256, 32)
    scale = x.float().abs().amax(-1, keepdim=True) / 127
    by_reciprocal = quantised(x.float() * (1 / scale))

    xref.assert_matches(reference(x, w), reference, x, w)
    xref.assert_matches([by_reciprocal, None], reference, x, w)
    assert_wrong(xref.assert_matches, [quantised(x.float() / scale * 0.99), None], reference, x, w)
    assert_wrong(xref.assert_matches, [None, x @ w], reference, x, w)


@in_both
def test_gradients_through_kinks_and_maxima(dtype):
    def reference(x, w):
        h = F.conv2d(x, w, padding=1)
        return F.max_pool2d(torch.relu(h), 2).flatten(1), h.amax((2, 3))

    def leaky(x, w):
        h = F.conv2d(x, w, padding=1)
        return F.max_pool2d(F.leaky_relu(h, 0.5), 2).flatten(1), h.amax((2, 3))

    inputs = normal(4, 8, 16, 16, dtype=dtype), normal(16, 8, 3, 3, dtype=dtype, std=0.1)

    xref.assert_gradients(reference, reference, *inputs)
    assert_wrong(xref.assert_gradients, leaky, reference, *inputs)


def test_a_mask_that_sets_a_size_may_fall_either_way_near_its_threshold():
    def reference(x, threshold=1.5):
        return x[x * 3 > threshold]

    x = torch.tensor([0.25, 0.75, 0.5, 2.0, 0.6]).half()
    unrounded = x[x.double() * 3 > 1.4999]
    assert unrounded.shape != reference(x, 1.4999).shape

    for sound in (reference(x, 1.4999), unrounded):
        xref.assert_matches(sound, reference, x, 1.4999)
    assert_wrong(xref.assert_matches, reference(x, 2.0), reference, x, 1.4999)


def test_a_gradient_that_xref_lacks_is_refused_and_not_taken_for_zero():
    def reference(x):
        return torch.linalg.svdvals(x * 2)

    with pytest.raises(xref.XrefError, match=r"test_fused_kernels.py:\d+: svdvals .* no gradient"):
        xref.assert_gradients(reference, reference, normal(5, 8, dtype=torch.float32))


def test_no_mistake_is_fitted_to_the_roundings_that_a_cancellation_leaves():
    def reference(x):
        return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6)

    for seed in range(6):
        x = normal(16, 64, seed=seed)
        with pytest.raises(Inconclusive):
            xref.assert_gradients(reference, reference, x, grad_outputs=x)


@in_both
def test_another_constant_is_named(dtype):
    def gelu(x, cubic=0.044715):
        return 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + cubic * x * x * x)))

    x = normal(64, 256, dtype=dtype)

    xref.assert_matches(gelu(x), gelu, x)
    faulty = gelu(x.float(), 0.074715).to(dtype)
    assert_wrong(xref.assert_matches, faulty, gelu, x, match=r"0\.07\d+ in place of 0\.0447")


def test_an_output_that_is_plainly_too_large_never_passes():
    def margin(a, b):
        return (a.norm(dim=-1) - b.norm(dim=-1) + 1).mean()

    a, b = (normal(4, 4096, seed=n) for n in (0, 1))
    exact = margin(a.double(), b.double())

    xref.assert_matches(exact.bfloat16(), margin, a, b)
    with pytest.raises(Inconclusive, match="too large"):
        xref.assert_matches((exact * 1.05).bfloat16(), margin, a, b)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "reference",
    [
        lambda x, w: (x - x.mean(-1, keepdim=True)) @ w,
        lambda x, w: (x - x.mean(-1, keepdim=True)).cumsum(-1),
        lambda x, w: (x - x.logsumexp(-1, keepdim=True)).exp() @ w,
    ],
)
def test_an_error_that_a_row_has_in_common_adds_up_in_a_sum(reference, dtype):
    x, w = normal(32, 1024, dtype=dtype) + 8, normal(1024, 16, dtype=dtype).abs()

    xref.assert_matches(reference(x, w), reference, x, w)
    assert_wrong(xref.assert_matches, reference(x.roll(1, 0), w), reference, x, w)


@pytest.mark.parametrize("fill", [-torch.inf, -1e9])
def test_logits_near_a_cut_may_be_hidden_or_not(fill):
    def reference(x, w, k=20):
        logits = x @ w
        return logits.masked_fill(logits < logits.topk(k).values[:, -1:], fill).softmax(-1)

    x, w = normal(64, 64), normal(64, 500, std=0.125)
    unrounded = reference(x.float(), w.float()).bfloat16()
    assert ((unrounded == 0) != (reference(x, w) == 0)).any()

    for sound in (reference(x, w), unrounded):
        xref.assert_matches(sound, reference, x, w)
    assert_wrong(xref.assert_matches, reference(x, w, 21), reference, x, w)


def test_only_a_nan_that_is_unspecified_is_excused():
    x, w, mask = normal(8, 64), normal(64, 64, std=0.125), normal(8, 64, seed=1) > 0.5
    mask[0] = True

    def masked(x, w, mask):
        return (F.layer_norm(x, [64]) @ w).masked_fill(mask, -torch.inf)

    def shares(x, mask):
        return x.masked_fill(mask, -torch.inf).softmax(-1) * 2

    def cleaned(x, mask):
        return shares(x, mask).nan_to_num(0.0)

    assert_wrong(xref.assert_matches, F.layer_norm(x, [64]) @ w, masked, x, w, mask)
    xref.assert_matches(cleaned(x, mask), shares, x, mask)
    assert_wrong(xref.assert_matches, shares(x, mask), cleaned, x, mask)


def test_angles_in_float32_stay_so_beside_frequencies_in_bfloat16():
    def reference(positions, inv_freq):
        return (inv_freq[:, None].float() @ positions[None].float()).cos().bfloat16()

    positions, inv_freq = torch.arange(1000, 1064), (1e4 ** -(torch.arange(32) / 32)).bfloat16()

    xref.assert_matches(reference(positions, inv_freq), reference, positions, inv_freq)
    faulty = reference(positions + 1, inv_freq)
    assert_wrong(xref.assert_matches, faulty, reference, positions, inv_freq)


def test_a_hidden_choice_is_found_by_the_later_one_that_it_allows():
    def grouped(x, bias, groups=2):
        keys = x.sigmoid() + bias
        best = keys.view(-1, 4, 8).topk(2)[0].sum(-1).topk(groups, sorted=False)[1]
        kept = torch.zeros(len(x), 4).scatter(1, best, 1).repeat_interleave(8, 1).bool()
        experts = keys.masked_fill(~kept, -torch.inf).topk(4, sorted=False)[1]
        return x.sigmoid().gather(1, experts), experts

    x, bias = normal(256, 32), normal(32, std=0.1)

    xref.assert_matches(grouped(x, bias), grouped, x, bias)
    assert_wrong(xref.assert_matches, grouped(x, bias, 3), grouped, x, bias)


def test_numbers_that_round_alike_may_count_as_equal():
    def reference(x):
        y = x * 1.1
        return (y == y.amax(-1, keepdim=True)).sum(-1)

    x = normal(2048, 64)

    xref.assert_matches(reference(x), reference, x)
    assert_wrong(xref.assert_matches, reference(x) + 1, reference, x)


def test_outputs_may_be_nested_as_the_functions_are():
    def reference(x):
        return {"a": x * 2, "b": (None, [x * 3])}

    xref.assert_matches(reference(x := normal(8, 64)), reference, x)


def test_a_modules_parameters_are_judged_by_name_and_its_buffers_are_kept():
    norm, x = torch.nn.BatchNorm1d(16), normal(32, 16, dtype=torch.float32)
    reordered = torch.nn.BatchNorm1d(16)
    reordered._parameters["weight"] = reordered._parameters.pop("weight")

    def detached(x):
        return F.batch_norm(x, None, None, norm.weight.detach(), norm.bias, True)

    xref.assert_gradients(reordered, norm, x)
    assert not reordered.running_mean.any()
    assert_wrong(xref.assert_gradients, detached, lambda x: norm(x), x, match="of weight")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_fused_attention_s_gradient_where_keys_and_values_have_a_mean(dtype):
    q, k, v = torch.randn(3, 1, 2, 64, 32, generator=torch.manual_seed(0)) / 8
    inputs = [x.to(dtype) for x in (q, k + q[0, 0, 0] * 8, v + q[0, 0, 1] * 8)]
    attention = torch.nn.functional.scaled_dot_product_attention
    xref.assert_gradients(attention, attention, *inputs)
    with pytest.raises(AssertionError, match="wrong"):
        xref.assert_gradients(lambda q, k, v: attention(q * 1.2, k, v), attention, *inputs)


@pytest.mark.parametrize("rows", [1, 64])
def test_a_tie_that_a_product_spreads_over_a_row_may_go_either_way(rows):
    x, w = (torch.randn(shape, generator=torch.manual_seed(0)) for shape in [(rows, 64), (64, 384)])
    x[0, 3] = 2.5 / 10.1 * (1 + 1e-7)
    codes = (x * 10.1).round()

    def judge(code):
        codes[0, 3] = code
        xref.assert_matches(codes @ w, lambda x, w: (x * 10.1).round() @ w, x, w)

    judge(2), judge(3)
    with pytest.raises(AssertionError, match="wrong"):
        judge(6)
