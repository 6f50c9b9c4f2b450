"""ATen's operators, traced and replayed, against PyTorch in float64."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import xref
from kernel_corpus.problem import gradient_of
from xref.ops import catalogue
from xref.spec.signature import Role
from xref_adapters.torch_adapter.tracing import dispatch, tracer
from xref_adapters.torch_adapter.tracing.aten import RULES, rule_for
from xref_adapters.torch_adapter.tracing.backward import WITHOUT_GRADIENT
from xref_adapters.torch_adapter.tracing.decompositions import decomposition_of, functional_form
from xref_adapters.torch_adapter.tracing.tensors import tensors_in

aten = torch.ops.aten
GENERATOR = torch.Generator().manual_seed(0)
X, Y, W, V, IMAGES, KERNEL = (
    torch.randn(shape, generator=GENERATOR, dtype=torch.float64)
    for shape in [(4, 6), (4, 6), (5, 6), (6,), (2, 4, 5, 6), (4, 4, 3, 3)]
)
INDEX = torch.tensor([2, 0, 3, 2])
SQUARE = X @ X.T + torch.eye(4)


def ops_of(function, *args):
    graph = tracer.trace(function, args, {}).graph
    return [node.op for node in graph.giving(*graph.outputs).nodes]


def assert_agrees(function, *args):
    exact = xref.golden(function, *args)
    exact = exact if isinstance(exact, list) else [exact]
    for ours, theirs in zip(exact, tensors_in(function(*args)), strict=True):
        torch.testing.assert_close(torch.from_numpy(ours.copy()), theirs.detach(), equal_nan=True)


def test_every_core_operator_is_mapped_or_decomposed():
    missing = []
    for name in torch._C._dispatch_get_all_op_names():
        packet, _, overload = name.removeprefix("aten::").partition(".")
        if not name.startswith("aten::"):
            continue
        op = getattr(getattr(aten, packet), overload or "default")
        if torch.Tag.core not in op.tags or packet in ("rand", "randn", "randperm"):
            continue
        op = functional_form(op) if overload == "out" else op
        if not (dispatch.has_own_handling(op) or rule_for(op) or decomposition_of(op)):
            missing.append(name)
    assert not missing


def test_every_rule_names_an_operator():
    for name in RULES:
        packet, _, overload = name.partition(".")
        assert not overload or overload in getattr(aten, packet).overloads()
        assert hasattr(aten, packet)


def test_the_inputs_without_a_gradient_are_the_catalogues():
    operators, found = catalogue.operators(), {}
    for name, op in operators.items():
        if backward := operators.get(f"{name}_backward"):
            values = {n for n, x in enumerate(op.signature.tensors) if x.role is Role.VALUE}
            if lacking := values.difference(backward.derivation.differentiable):
                found[name] = tuple(sorted(lacking))
    del found["rotary_embedding"], found["softmax_cross_entropy_with_logits"]  # ATen has neither
    assert found | {"copysign": (1,)} == WITHOUT_GRADIENT  # a sign is no value


ONE_CALL = {
    "linear": (F.linear, X, W),
    "matmul": (torch.matmul, IMAGES, W.T),
    "einsum": (lambda x, w: torch.einsum("ij,kj->ik", x, w), X, W),
    "softmax": (lambda x: x.softmax(0), X),
    "logsumexp": (lambda x: x.logsumexp(1), X),
    "gelu": (lambda x: F.gelu(x, approximate="tanh"), X),
    "layer_norm": (lambda x, w: F.layer_norm(x, [6], w, eps=0.1), X, V),
    "rms_norm": (lambda x, w: F.rms_norm(x, [6], w, 0.1), X, V),
    "group_norm": (lambda x: F.group_norm(x, 2), IMAGES),
    "instance_norm": (F.instance_norm, IMAGES),
    "batch_norm": (lambda x, w: F.batch_norm(x, None, None, w, training=True), X, V),
    "cross_entropy": (lambda x, t: F.cross_entropy(x, t, label_smoothing=0.1), X, INDEX),
    "smooth_l1_loss": (lambda x, y: F.smooth_l1_loss(x, y, reduction="sum", beta=0.5), X, Y),
    "scaled_dot_product_attention": (
        lambda q, k: F.scaled_dot_product_attention(q, k, q, is_causal=True),
        IMAGES,
        IMAGES.flip(0),
    ),
    "conv2d": (lambda x, w: F.conv2d(x, w, padding="same", dilation=2), IMAGES, KERNEL),
    "conv_transpose2d": (lambda x, w: F.conv_transpose2d(x, w, None, 2, 1, 1), IMAGES, KERNEL),
    "max_pool2d": (lambda x: F.max_pool2d(x, 2, ceil_mode=True), IMAGES),
    "avg_pool1d": (lambda x: F.avg_pool1d(x, 3, 1, 1, count_include_pad=False), X),
    "adaptive_avg_pool2d": (lambda x: F.adaptive_avg_pool2d(x, (2, None)), IMAGES),
    "interpolate": (lambda x: F.interpolate(x, scale_factor=1.7, mode="bilinear"), IMAGES),
    "embedding": (lambda w, index: F.embedding(index, w), W, INDEX),
    "cumulative_sum": (lambda x: x.cumsum(1), X),
    "var": (lambda x: x.var(1), X),
}


@pytest.mark.parametrize("name", ONE_CALL)
def test_one_call_is_one_node_and_so_is_its_gradient(name):
    function, *args = ONE_CALL[name]
    assert ops_of(function, *args) == [name]
    assert_agrees(function, *args)
    grad = function(*args).cos()
    if name != "scaled_dot_product_attention":  # whose query is its value too
        assert ops_of(gradient_of(function), grad, *args) == [f"{name}_backward"]
    assert_agrees(gradient_of(function), grad, *args)


def scattered(x):
    index = INDEX[:, None].expand(4, 2)
    return (
        x.scatter(1, index[:, :1], 2.5),
        x.scatter_add(1, index, x),
        x.scatter_reduce(0, index, x, "amax", include_self=False),
        x.index_add(0, INDEX, x, alpha=2),
        x.slice_scatter(x[:, :3], 1, step=2),
        x.select_scatter(x[0], 0, 2),
        x.masked_scatter(x > 0, x * 2),
    )


def subscripted(x):
    written = x.clone()
    written[:, INDEX[:2], :, INDEX[1:3]] = x[0, 0, :, 0]
    written[:, :, INDEX[:3]] += 1
    mask = x[:, :, 0, 0] > 0
    return written, x[:, INDEX, :, INDEX], x[:, INDEX[:, None], INDEX], x[mask], x[..., None, 1::2]


def core_backward(x, w):
    pooled, indices = F.max_pool2d(x, 2, return_indices=True)
    normed, mean, rstd = aten.native_layer_norm(x, [6], V, V, 0.1)
    grouped, *statistics = aten.native_group_norm(x, None, None, 2, 4, 30, 2, 0.1)
    geometry = [1, 1], [1, 1], [1, 1], False, [0, 0], 1
    return (
        aten.convolution_backward(x, x, w, [4], *geometry, [True] * 3),
        aten.max_pool2d_with_indices_backward(pooled, x, [2], [], [0], [1], False, indices),
        aten.avg_pool2d_backward(pooled, x, [2], [], [0], False, True, None),
        aten._adaptive_avg_pool2d_backward(pooled, x),
        aten.native_layer_norm_backward(normed, x, [6], mean, rstd, V, V, [True] * 3),
        aten.native_group_norm_backward(grouped, x, *statistics, V[:4], 2, 4, 30, 2, [True] * 3),
        aten.embedding_dense_backward(X, INDEX, 5, 0, False),
    )


GROUPS = {
    "arithmetic": (lambda x: (2 - x, 2 / x, 2**x, x % 0.7, x // 0.3, x.sub(Y, alpha=2)), X),
    "integers": (
        lambda n: (n / 3, n * 0.5, n.div(2, rounding_mode="floor"), n & 1, n > 1.5),
        INDEX,
    ),
    "narrow integers": (lambda n: (n + 200, n.sum(), n.cumsum(0), n.round()), INDEX.byte() * 80),
    "bools": (lambda b: (b + b.flip(0), b * 2, b.sum(1), b.any(0), ~b, b.max(), b.float()), X > 0),
    "choices": (lambda x: (x.where(x > 0, 0.1), x.clamp(min=Y), x.log().sign(), x.clamp(0)), X),
    "extremes": (lambda x: (x.max(1), x.min(0, True), x.aminmax(), x.sort(), x.topk(2, 0)), X),
    "spreads": (lambda x: (torch.var_mean(x, 1), x.std(unbiased=False), x.norm(1, 0)), X),
    "rank zero": (lambda x: (x.sum(0), x.softmax(0), x.cumsum(0), x.max(0), x.sort()), X[0, 0]),
    "pieces": (
        lambda x: (x.chunk(4, 1), x.unbind(), torch.stack([x, Y], -1), x.unfold(1, 3, 2)),
        X,
    ),
    "copies": (
        lambda x: (x.repeat(2, 1, 2), x.roll(2), x.repeat_interleave(INDEX, 0), x.tril()),
        X,
    ),
    "padding": (lambda x: [F.pad(x, (2, 1), mode) for mode in ("constant", "reflect")], X),
    "new": (lambda x: (torch.arange(0, 1, 0.1), torch.linspace(0, 1, 5), x.new_ones(2)), X),
    "sets": (
        lambda n: (n.unique(True, True, True), n.bincount(), n.nonzero(), F.one_hot(n)),
        INDEX,
    ),
    "triangle": (lambda x: x[tuple(torch.tril_indices(4, 6))], X),
    "packed": (lambda x: nn.utils.rnn.pack_padded_sequence(x, [2, 2, 1, 1]).data, IMAGES),
    "scatters": (scattered, X),
    "subscripts": (subscripted, IMAGES),
    "matrices": (lambda a: (a.inverse(), torch.linalg.cholesky(a.tril()), F.pdist(a)), SQUARE),
    "transforms": (
        lambda x: (torch.fft.irfft(torch.fft.rfft(x)), aten._fft_r2c(x, [1], 1, True)),
        X,
    ),
    "decomposed": (lambda x: (F.normalize(x), F.cross_entropy(x, Y.softmax(1)), x.diff()), X),
    "bags": (lambda w: F.embedding_bag(INDEX, w, torch.tensor([0, 1])), W),
    "core backward": (core_backward, IMAGES, KERNEL),
    "fused attention": (
        lambda q: aten._scaled_dot_product_flash_attention_for_cpu(q, q, q)[0],
        IMAGES,
    ),
}


@pytest.mark.parametrize("name", GROUPS)
def test_operators_agree_with_pytorch(name):
    assert_agrees(*GROUPS[name])


@pytest.mark.parametrize(
    ("make", "count"),
    [
        (lambda: nn.LSTM(6, 3, 2, bidirectional=True), 1),
        (lambda: nn.GRU(6, 3, batch_first=True), 1),
        (lambda: nn.RNN(6, 3, nonlinearity="relu"), 1),
        (lambda: nn.LSTMCell(6, 3), 0),
        (lambda: nn.MultiheadAttention(6, 2, batch_first=True), 3),
        (lambda: nn.Transformer(6, 2, 1, 1, 8, batch_first=True), 2),
    ],
)
def test_layers_agree_with_their_fast_paths(make, count):
    torch.manual_seed(0)
    with torch.no_grad():
        assert_agrees(make().double().eval(), *([IMAGES[0, :2, :3]] * count or [X]))


def test_an_encoder_with_a_padding_mask():
    layer = nn.TransformerEncoderLayer(6, 2, 8, batch_first=True)
    encoder, mask = nn.TransformerEncoder(layer, 1).double().eval(), torch.arange(5)[None] > 3
    assert_agrees(lambda x: encoder(x, src_key_padding_mask=mask), IMAGES[0, :1])


@pytest.mark.parametrize(("cell", "gates"), [(nn.LSTMCell, "lstm"), (nn.GRUCell, "gru")])
def test_the_fused_cells_of_cuda(cell, gates):
    layer, fused = cell(6, 6).double(), getattr(aten, f"_thnn_fused_{gates}_cell").default
    products = X @ layer.weight_ih.T, Y @ layer.weight_hh.T
    *states, _ = decomposition_of(fused)(*products, Y, layer.bias_ih, layer.bias_hh)
    torch.testing.assert_close(states, tensors_in(layer(X, (Y, Y) if gates == "lstm" else Y)))
