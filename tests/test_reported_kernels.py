"""Kernels written after public bug reports, and their sound twins, all model-labelled."""

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import xref
from support import case, exact, literal
from xref.errors import Inconclusive
from xref.testing import EdgeCase


def normal(*shape, dtype=torch.bfloat16, seed=0):
    generator = torch.Generator().manual_seed(seed + sum(shape))
    return torch.randn(shape, generator=generator).to(dtype)


def failure(actual, op, *inputs, **attrs):
    with pytest.raises(AssertionError) as raised:
        xref.assert_matches(actual, op, *inputs, **attrs)
    return str(raised.value)


def cut(x, bits):
    return (x.view(torch.int32) >> bits << bits).view(torch.float32)


def attention(q, k, v):
    return F.scaled_dot_product_attention(q.float(), k.float(), v.float()).to(q.dtype)


@pytest.mark.parametrize("factor", [0, -1, 1.05])
def test_attention_is_not_its_own_multiple(factor):
    q, k, v = normal(3, 1, 1, 512, 128)

    xref.assert_matches(F.scaled_dot_product_attention(q, k, v), "sdpa", q, k, v, strict=True)
    assert ": wrong" in failure(attention(q, k, v) * factor, "sdpa", q, k, v)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_padded_keys_that_enter_the_softmax(dtype):  # flashinfer PR 5090
    q, (k, v) = normal(1, 1, 8, 64, dtype=dtype), normal(2, 1, 1, 65, 64, dtype=dtype)

    padded = attention(q, *(F.pad(x, (0, 0, 0, 63)) for x in (k, v)))

    assert "65 elements are padded with zeros to 128" in failure(padded, "sdpa", q, k, v)


def test_gradients_of_attention_that_are_all_zeros():
    inputs = normal(4, 1, 1, 64, 64)

    assert "Pattern zeros" in failure(list(inputs[1:] * 0), "sdpa_backward", *inputs)


def test_a_query_that_sees_no_key_excuses_only_its_own_gradient():  # flash-attention 443
    two, one = np.ones((1, 1, 2, 1), np.float32), np.ones((1, 1, 1, 1), np.float32)
    inputs = two, two, one, one, np.array([[False], [True]])
    dq = np.float32([[[[1000], [0]]]])

    xref.assert_matches([dq, one * 0, one], "sdpa_backward", *inputs)
    xref.assert_matches([dq, one * np.nan, one * np.nan], "sdpa_backward", *inputs)
    assert ": wrong" in failure([dq * 0, one * 1000, one * 1000], "sdpa_backward", *inputs)
    assert ": wrong" in failure([dq + 1, one * 0, one], "sdpa_backward", *inputs)


@pytest.mark.parametrize(
    ("op", "special"),
    [("softmax_backward", np.nan), ("layer_norm_backward", np.inf), ("cumsum_backward", np.nan)],
)
@pytest.mark.parametrize("fault", [1000, np.nan])
def test_a_nan_or_an_infinity_excuses_no_other_row(op, special, fault):
    grad, x = normal(2, 4, 8, dtype=torch.float32).numpy()
    x[0, 3] = special
    attrs = {"axis": 1} if op == "cumsum_backward" else {}
    answer = exact(op, grad, x, **attrs).copy()

    xref.assert_matches(answer, op, grad, x, **attrs)
    answer[2, 3] = fault
    assert ": wrong" in failure(answer, op, grad, x, **attrs)


def test_a_mask_of_minus_infinity_excuses_no_gradient():
    grad, q, k, v = normal(4, 1, 1, 8, 4, dtype=torch.float32).numpy()
    inputs = grad, q, k, v, None, np.triu(np.full((8, 8), -np.inf, np.float32), 1)
    dq, *others = exact("sdpa_backward", *inputs)

    assert ": wrong" in failure([dq * 2, *others], "sdpa_backward", *inputs)
    assert ": wrong" in failure([dq * np.nan, *others], "sdpa_backward", *inputs)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_mask_of_the_least_number_excuses_nothing(dtype):
    q, k, v = normal(3, 1, 1, 64, 16, dtype=dtype)
    bias = torch.full((64, 64), torch.finfo(dtype).min, dtype=dtype).triu(1)
    answer = F.scaled_dot_product_attention(q, k, v, bias)

    xref.assert_matches(answer, "sdpa", q, k, v, None, bias)
    answer[..., 20, :] *= -1
    assert "row 20" in failure(answer, "sdpa", q, k, v, None, bias)


def test_masked_logits_excuse_no_nan():
    (x, grad), target = normal(2, 4, 64), torch.arange(4)
    x[:, 50:] = -torch.inf
    losses = F.cross_entropy(x.float(), target, reduction="none").bfloat16()

    xref.assert_matches(losses, "cross_entropy", x, target, reduction="none")
    assert ": wrong" in failure(losses * np.nan, "cross_entropy", x, target, reduction="none")
    assert ": wrong" in failure(x * np.nan, "softmax_backward", grad, x)


def test_a_total_that_is_stored_once_is_no_running_total():
    x = normal(256, 2048) * 20

    xref.assert_matches(x.log_softmax(-1), "log_softmax", x, strict=True)


def test_a_singular_matrix_leaves_only_its_own_gradient_open():
    x = np.float32([[[1, 2], [2, 4]], [[3, 1], [1, 2]]])
    answer = exact("inv_backward", x, x).copy()
    answer[0] = 1000

    xref.assert_matches(answer, "inv_backward", x, x)
    assert ": wrong" in failure(answer + 1, "inv_backward", x, x)


def test_a_weights_gradient_that_is_never_written():  # Liger-Kernel PR 950
    (grad, x), weight = normal(2, 2048, 128), torch.ones(128).bfloat16()

    assert "Pattern zeros" in failure([None, weight * 0], "rms_norm_backward", grad, x, weight)


def test_a_sum_that_is_truncated():  # aiter 5151
    x, y = normal(2, 8, 2048)
    x[0, 0], y[0, 0] = -2.390625, -2.28125
    truncated = cut(x.float() + y.float(), 16).bfloat16()

    assert (truncated[0, 0], (x + y)[0, 0]) == (-4.65625, -4.6875)
    xref.assert_matches(x + y, "add", x, y)
    assert "Pattern truncation" in failure(truncated, "add", x, y)


@pytest.mark.parametrize("mean", [1000, 10_000])
def test_a_variance_in_one_pass(mean):  # burn 5607
    x = mean + 0.001 * torch.arange(16.0)
    variance = ((x * x).mean() - x.mean() ** 2).clamp(0)

    assert failure((x - x.mean()) / (variance + 1e-5).sqrt(), "layer_norm", x)
    xref.assert_matches(F.layer_norm(x, [16]), "layer_norm", x)


def test_a_mean_that_counts_ignored_targets():
    x, target = normal(32, 1000), torch.arange(32)
    target[:2] = -100
    total = F.cross_entropy(x.float(), target, reduction="sum")

    xref.assert_matches((total / 30).bfloat16(), "cross_entropy", x, target)
    assert "ignored ones too" in failure((total / 32).bfloat16(), "cross_entropy", x, target)


@pytest.mark.parametrize("length", [16, 512, 4096, 16384])
def test_a_product_in_tf32(length):  # triton 6265
    a, b = normal(32, length, dtype=torch.float32), normal(length, 32, dtype=torch.float32, seed=1)
    tf32, hf32 = (cut(a, bits) @ cut(b, bits) for bits in (13, 12))

    xref.assert_matches(a @ b, "matmul", a, b)
    assert 'precision="tf32" (--precision tf32)' in failure(tf32, "matmul", a, b)
    assert 'precision="hf32"' in failure(hf32, "matmul", a, b)
    xref.assert_matches(tf32, "matmul", a, b, precision="tf32")
    xref.assert_matches(hf32, "matmul", a, b, precision="hf32")
    assert failure(cut(a, 16) @ cut(b, 16), "matmul", a, b, precision="tf32")


def test_an_unknown_precision_is_refused():
    with pytest.raises(xref.XrefError, match="unknown precision 'fp8'"):
        xref.assert_matches(1.0, "dot", [1.0], [1.0], precision="fp8")


def test_a_causal_mask_aligned_bottom_right():  # flash-attention 1778
    q, k, v = np.zeros((1, 1), np.float32), np.zeros((2, 1), np.float32), np.float32([[1], [3]])
    answer = np.float32([[2]])

    assert 'is_causal="bottom_right"' in failure(answer, "sdpa", q, k, v, is_causal=True)
    xref.assert_matches(answer, "sdpa", q, k, v, is_causal="bottom_right", strict=True)


def test_the_frameworks_align_a_mask_bottom_right():
    q, (k, v) = normal(1, 2, 3, 4, dtype=torch.float32), normal(2, 1, 2, 7, 4, dtype=torch.float32)

    result = xref.compare("sdpa", q, k, v, is_causal="bottom_right", refs=["numpy", "torch"])

    assert {standing.status for standing in result.references.values()} == {"ok"}


def test_winograds_convolution_is_sound():  # oneDNN 748
    x, w = normal(1, 3, 12, 12, dtype=torch.float32), normal(4, 3, 3, 3, dtype=torch.float32)
    points = [0, 1, -1, 2, -2]

    def powers(count):
        return torch.tensor(
            [*([p**n for n in range(count)] for p in points), [0] * (count - 1) + [1]]
        )

    a, g, b = powers(4).float(), powers(3).float(), torch.linalg.inv(powers(6).double()).float()
    tiles = F.pad(x, (0, 2, 0, 2)).unfold(2, 6, 4).unfold(3, 6, 4)
    products = torch.einsum("nchwij,kcij->nkhwij", b.T @ tiles @ b, g @ w @ g.T)
    answer = (a.T @ products @ a).permute(0, 1, 2, 4, 3, 5).reshape(1, 4, 12, 12)[..., :10, :10]

    assert not torch.equal(answer, F.conv2d(x, w))
    xref.assert_matches(answer, "conv2d", x, w, strict=True)


def test_rope_with_rounded_products_is_sound():  # vllm PR 51083
    for seed in range(10):
        x = normal(1, 4, 8, 64, dtype=torch.float16, seed=seed)
        angles = torch.arange(8.0)[None, :, None] * 10000 ** (-torch.arange(32) / 32)
        (a, b), cos, sin = x.chunk(2, -1), angles.cos().half(), angles.sin().half()

        answer = torch.cat([a * cos - b * sin, a * sin + b * cos], -1)

        xref.assert_matches(answer, "rope", x, cos, sin, strict=True)


def test_tanh_for_erf_is_wrong_although_its_error_is_small():
    x = normal(8192)

    xref.assert_matches(F.gelu(x), "gelu", x)
    assert 'approximate="tanh"' in failure(F.gelu(x, approximate="tanh"), "gelu", x)


def test_an_unbiased_variance_is_wrong_although_it_lies_below_the_rounding():
    x = normal(16, 4096)
    unbiased = (x.float() - x.float().mean(1, True)) / (
        x.float().var(1, keepdim=True) + 1e-5
    ).sqrt()

    assert "divides by n - 1" in failure(unbiased.bfloat16(), "layer_norm", x)


ILL_CONDITIONED = (256 + 2 * (np.arange(64) % 2)).astype(ml_dtypes.bfloat16)


def test_zeros_do_not_pass_where_a_sound_kernel_could_give_them():
    with pytest.raises(Inconclusive, match=r"(?s)cannot tell.*hide a fault"):
        xref.assert_matches(ILL_CONDITIONED * 0, "layer_norm", ILL_CONDITIONED)
    xref.assert_matches(exact("layer_norm", ILL_CONDITIONED), "layer_norm", ILL_CONDITIONED)


def test_an_edge_case_that_cannot_tell_is_skipped():
    edge = EdgeCase(case("layer_norm", literal(ILL_CONDITIONED.astype(float), "bfloat16")))

    with pytest.raises(pytest.skip.Exception, match="cannot tell"):
        edge.assert_matches(ILL_CONDITIONED * 0)


def test_inputs_that_were_changed_in_place_are_read_again():
    x = normal(128, 4096)
    answer = x.softmax(-1)
    xref.assert_matches(answer, "softmax", x)

    x[100, 7] += 1

    assert "at [100, 7]" in failure(answer, "softmax", x)
    xref.assert_matches(x.softmax(-1), "softmax", x)


def in_turn(terms):
    return np.cumsum(terms.numpy(), 0, dtype=np.float32)[-1]


@pytest.mark.parametrize("batch", [4, 16])
def test_a_float32_gradient_may_be_summed_in_one_go_over_images_and_pixels(batch):
    x, grad = (normal(batch, 16, 56, 56, dtype=torch.float32, seed=seed) for seed in range(2))
    weight, bias = normal(16, 16, 1, 1, dtype=torch.float32), torch.zeros(16)
    pixels, of_pixels = (t.movedim(1, -1).reshape(-1, 16) for t in (x, grad))
    of_weight = in_turn(of_pixels[:, :, None] * pixels[:, None]).reshape(weight.shape)
    given = "conv2d_backward", grad, x, weight, bias

    xref.assert_matches([None, of_weight, in_turn(of_pixels)], *given)
    assert "wrong" in failure([None, of_weight * 1.0001, None], *given)


def test_an_infinite_value_does_not_send_attention_into_multiple_precision(monkeypatch):
    q, k, v = normal(3, 1, 1, 64, 64)
    v[0, 0, 5, 3] = torch.inf
    answer = F.scaled_dot_product_attention(q.float(), k.float(), v.float()).bfloat16()
    monkeypatch.setattr("xref.oracle.evaluate._PRECISIONS", (0,))  # which MPFR would refuse

    xref.assert_matches(answer, "sdpa", q, k, v)
    answer[0, 0, 9, 4] += 1
    assert "at [0, 0, 9, 4]" in failure(answer, "sdpa", q, k, v)


def test_a_kink_in_the_input_leaves_the_gradient_of_prelus_weight_fixed():
    x, grad, weight = normal(2, 32, 10, 10), normal(2, 32, 10, 10, seed=1), normal(32)
    x[0, 0, 0, 0] = 0
    of_weight = (grad.float() * x.float().clamp(max=0)).sum((0, 2, 3)).bfloat16()

    xref.assert_matches([None, of_weight], "prelu_backward", grad, x, weight)
    message = failure([None, weight * 0 + 1000], "prelu_backward", grad, x, weight)
    assert "wrong" in message
    assert "constant_factor" not in message


def test_one_row_of_zeros_does_not_pass_where_a_sound_kernel_could_give_it():
    x = (normal(64, 2048, dtype=torch.float32) + 100).bfloat16()
    answer = F.layer_norm(x, (2048,))
    xref.assert_matches(answer, "layer_norm", x)

    answer[40] = 0

    with pytest.raises(Inconclusive, match="in one of its rows"):
        xref.assert_matches(answer, "layer_norm", x)


def test_zeros_do_not_pass_for_a_gradient_that_is_subnormal_throughout():
    x, target = normal(2, 600, 700, dtype=torch.float16)
    given = "mse_loss_backward", torch.ones((), dtype=x.dtype), x, target

    xref.assert_matches([((x.float() - target) * 2 / x.numel()).half(), None], *given)
    with pytest.raises(Inconclusive, match="nothing but zeros"):
        xref.assert_matches([x * 0, None], *given)


def test_torchs_log_softmax_of_peaked_logits_is_sound():
    x = normal(256, 2048) * 20

    xref.assert_matches(x.log_softmax(-1), "log_softmax", x)


def test_an_overflow_in_float32_is_not_put_down_to_a_narrow_total():
    x = normal(5, 35, dtype=torch.float32) * 1e25

    message = failure(F.normalize(x), "normalize", x)

    assert "(overflow)" in message
    assert "running total" not in message


def test_a_float32_logsumexp_may_be_a_running_logaddexp():
    x = (normal(64, 1061, dtype=torch.float32) + 22).numpy()

    xref.assert_matches(np.logaddexp.reduce(x, 1), "logsumexp", x, axis=1)
    assert "wrong" in failure(np.logaddexp.reduce(x[:, :-1], 1), "logsumexp", x, axis=1)
