"""What the PyTorch tracer records, what it refuses, and what it leaves as it was."""

import ctypes
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import xref
from kernel_corpus.problem import gradient_of
from xref.base.arrays import numpy_dtype
from xref_adapters.torch_adapter.tracing import tracer
from xref_adapters.torch_adapter.tracing.tensors import tensors_in


def normal(*shape, dtype=torch.float64, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def graph_of(function, *args, **kwargs):
    graph = tracer.trace(function, args, kwargs).graph
    return graph.giving(*graph.outputs)


def ops_of(function, *args):
    return [node.op for node in graph_of(function, *args).nodes]


def assert_same(exact, outputs):
    exact = exact if isinstance(exact, list) else [exact]
    for ours, theirs in zip(exact, tensors_in(outputs), strict=True):
        torch.testing.assert_close(torch.from_numpy(ours.copy()), theirs.detach())


def followed(function):
    """The test that the graph gives what the function does, which leaves its argument alone."""

    def test():
        x = normal(4, 6)
        exact = xref.golden(function, x)
        assert torch.equal(x, normal(4, 6)) and x._version == 0
        assert_same(exact, function(x))

    return test


@followed
def test_a_write_reaches_every_view(x):
    y = x * 2
    row, columns = y[1], y.T[1:3]
    columns.mul_(3)
    row += 1
    y.view(2, 12)[1, 2:5] = 7
    return y, row, columns


@followed
def test_a_write_to_an_argument(x):
    before = x.clone()
    x[x > 0] *= 2
    x[:, 1], x[0] = x[:, 2], 0.5
    return x, before


@followed
def test_a_write_with_steps_or_on_a_diagonal(x):
    x[:, ::2] = x[:, 1::2] + 1
    x.diagonal(1).neg_()
    x.as_strided((2, 2), (7, 2), 3).zero_()
    return x, x.T.as_strided((3,), (5,))


@followed
def test_a_copy_is_no_view(x):
    copy, maybe, same = x.T.reshape(-1), x.contiguous(), x.double()
    copy += 1
    maybe *= 2
    return copy, same, x


@followed
def test_a_change_of_shape_in_place(x):
    flat = x.view(-1)
    x.t_().unsqueeze_(0)
    x[0, 1] = 3
    grown = flat[:3].clone().resize_(5)
    grown[3:] = 1
    return x, flat, grown


@followed
def test_out_and_foreach(x):
    out, values, indices = torch.empty(0, dtype=x.dtype), x.new_empty(4), torch.empty(4).long()
    torch.add(x, x, alpha=0.5, out=out)
    torch.max(x, 1, out=(values, indices))
    torch._foreach_mul_([out, values], 3)
    return out, values, indices


@followed
def test_empty_is_filled_piece_by_piece(x):
    rows, masked = torch.empty_like(x), x.new_empty(4, 6)
    rows[0] = x[0]
    for n in range(1, 4):
        rows[n] = rows[n - 1] * x[n]
    masked[x > 0] = 1
    masked[x <= 0] = x[x <= 0]
    return rows, masked


@followed
def test_control_flow_and_sizes_that_depend_on_data(x):
    while x.abs().max() > 0.5:
        x = x / 2
    best = x.sum(1).argmax()
    if torch.equal(x, x.flip(0)) or best.item() > 9:
        return x
    return x[int(best)], x[x > 0].view(-1, 1), x[:, [best, best]], torch.tensor([x[0, 0], 2.0])


@followed
def test_complex_views(x):
    turned = torch.view_as_complex(x.view(4, 3, 2)) * torch.polar(x[:, :3].abs(), x[:, 3:])
    return torch.view_as_real(turned.conj() * 2j).flatten(1)


@followed
def test_nested_outputs_and_modes(x):
    with torch.inference_mode():
        y = (x + 1).relu_()
    print(repr(y), f"{y.sum():.2f}")
    return {"a": [x.max(1), None], "b": (y, torch.vmap(torch.dot)(x, x))}


@followed
def test_backward_fills_grad(x):
    leaf = x.clone().requires_grad_()
    top = torch.cat([leaf, x]).T.topk(2).values
    (top.sum() + torch.einsum("ij,kj->", leaf, leaf[[0, 0]]).sin() + leaf.detach().sum()).backward()
    return leaf.grad


@followed
def test_a_layer_that_is_made_and_trained_inside(x):
    layer = nn.LayerNorm(6, dtype=x.dtype)
    layer.weight.data = x[0].clone()
    layer(x).square().sum().backward()
    with torch.no_grad():
        layer.bias -= 0.1 * layer.bias.grad
    return layer(x), layer.weight.grad


def test_arguments_that_overlap():
    def function(a, b, same):
        a += 1
        b[0] = 0
        return a, b, same, whole * 1

    whole = normal(6)
    exact = xref.golden(function, whole[:4], whole[2:], whole[:4])
    assert torch.equal(whole, normal(6))
    assert_same(exact, function(whole[:4], whole[2:], whole[:4]))


@pytest.mark.parametrize("closed_over", [False, True])
def test_a_module_is_left_as_it_was(closed_over):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.state = nn.BatchNorm1d(6), torch.zeros(6)

        def forward(self, x):
            torch.manual_seed(1)
            self.norm.weight.data.mul_(2)
            self.state = self.state.add_(1) + self.norm(x)
            return self.state, self.norm.running_var

    model, x = Model(), normal(4, 6, dtype=torch.float32)
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    state, generator = model.state, torch.get_rng_state()
    exact = xref.golden((lambda x: model(x)) if closed_over else model, x)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert model.state is state and not state.any()
    assert torch.equal(torch.get_rng_state(), generator)
    assert_same(exact, model(x))


def test_inputs_have_their_names_and_share_memory():
    layer, x = nn.Linear(6, 2).bfloat16(), normal(4, 6, dtype=torch.bfloat16)
    recording = tracer.trace(layer, [x], {})
    assert [*recording.graph.inputs] == [*recording.differentiable] == ["input", "weight", "bias"]
    assert recording.arguments == 1 and recording.arrays[0].ctypes.data == x.data_ptr()
    recording = tracer.trace(lambda xs, *, w: xs[0] * xs[1] * w, [[x, x]], {"w": layer.weight[0]})
    assert [*recording.graph.inputs] == ["xs", "xs_1", "w"] and recording.differentiable == ["w"]


def test_promotion_is_explicit_and_numbers_are_unrounded():
    x = normal(3, dtype=torch.bfloat16)
    graph = graph_of(lambda x, y: x * 0.1 + y * torch.tensor(0.3), x, x.float())
    assert [(node.op, *node.attrs.values()) for node in graph.nodes] == [
        ("multiply_scalar", 0.1),
        ("full", [], 0.3, "float32"),
        ("multiply",),
        ("cast", "float32"),
        ("add",),
    ]


def test_what_stops_a_gradient():
    class Doubled(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x * 2)

    x = normal(3)
    assert ops_of(lambda x: x.detach().clone().contiguous(), x) == ["stop_gradient"]
    assert ops_of(torch.no_grad()(lambda x: x.exp()), x) == ["exp", "stop_gradient"]
    assert ops_of(Doubled.apply, x) == ["multiply_scalar"]
    with torch.no_grad():
        assert ops_of(torch.exp, x) == ["exp"]
    with pytest.raises(xref.XrefError, match="custom autograd"):
        graph_of(gradient_of(Doubled.apply), x, x)


def test_a_gradient_through_a_hidden_write_is_not_offered():
    def function(x):
        y = x * 2
        y.data.clamp_(-1, 1)
        return y

    assert not tracer.trace(function, [normal(3)], {}).differentiable


def test_a_size_that_depends_on_data_is_inferred():
    assert graph_of(lambda x: x[x > 0][:, None], normal(9)).nodes[-1].attrs == {"shape": [-1, 1]}


def test_autocast_becomes_casts():
    layer, x = nn.Linear(6, 6), normal(4, 6, dtype=torch.float32)

    def function(x):
        return torch.einsum("ij,kj", layer(x).float(), x)

    with torch.autocast("cpu"):
        actual = function(x)
        graph = graph_of(function, x)
        xref.assert_matches(actual, function, x)
    assert graph.outputs[0].dtype == "bfloat16"
    assert {x.dtype for x in graph.inputs.values()} == {"float32"}


def test_a_value_that_python_reads_is_guarded():
    x = normal(3)
    for read in (
        float,
        torch.Tensor.item,
        torch.Tensor.tolist,
        math.exp,
        lambda x: torch.Tensor([x]),
    ):
        recording = tracer.trace(lambda x, read=read: x * read(x[1]), [x], {})
        assert {guard.value.item() for guard in recording.guards} == {x[1].item()}


@torch.library.custom_op("xref_tests::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    return x + 1


def foreign_write(x):
    out = torch.zeros_like(x)
    with torch._C.DisableTorchFunction():  # as an extension in C++ gets at it
        ctypes.memmove(out.data_ptr(), x.data_ptr(), x.nbytes)
    return out


def half_filled(x):
    out = torch.empty_like(x)
    out[:2] = x[:2]
    return out + 1


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: torch.from_numpy(x.numpy() * 2), "Tensor.numpy"),
        (lambda x: torch.tensor(np.sin(x)), "NumPy array"),
        (lambda x: x + x.data_ptr(), "data_ptr"),
        (lambda x: opaque(x), "xref_tests.opaque"),
        (lambda x: foreign_write(x) + 1, "outside PyTorch's operators"),
        (lambda x: torch.from_dlpack(torch.to_dlpack(x * 2)) + 1, "made outside"),
        (lambda x: ThreadPoolExecutor(1).submit(torch.exp, x).result() + 1, "made outside"),
        (half_filled, "torch.empty"),
        (lambda x: x + torch.randn_like(x), "random"),
        (lambda x: x.uniform_(), "random"),
        (lambda x: F.dropout(x, 0.1), "random"),
        (lambda x: F.dropout1d(x, 0.1), "random"),
        (lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.1), "random"),
        (lambda x, rnn=nn.GRU(6, 2, 2, dropout=0.1).double(): rnn(x), "random"),  # noqa: B008
        (lambda x: x.view(torch.int64), "viewing the bits"),
        (lambda x: x.median(0).indices + 1, "result of aten.median"),
        (lambda x: x if gradient_of(torch.sin)(x, x)[0].sum() > 0 else -x, "on a gradient"),
        (lambda x: torch.func.grad(lambda x: x.sin().sum())(x), "torch.func"),
    ],
)
def test_a_step_that_cannot_be_followed_is_named_with_its_line(function, cause):
    x = normal(4, 6)
    with pytest.raises(xref.XrefError, match=rf"^test_torch_tracer.py:\d+: .*{cause}"):
        tracer.trace(function, [x], {})
    assert torch.equal(x, normal(4, 6))


def test_gradients_of_a_kernel():
    layer, x, upstream = nn.Linear(6, 2).double(), normal(4, 6), normal(4, 2)
    outputs, found = tracer.gradients(layer, [x], {}, [upstream])
    expected = [upstream @ layer.weight, upstream.T @ x, upstream.sum(0)]
    torch.testing.assert_close([*outputs, *found], [layer(x), *expected])
    assert layer.weight.grad is None
    _, found = tracer.gradients(
        lambda x, y: x.mul_(y), [x.T, x.T.clone().requires_grad_()], {}, [x.T]
    )
    torch.testing.assert_close(found, [normal(4, 6).T ** 2])
    assert torch.equal(x, normal(4, 6))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn", "bool"])
def test_a_view_keeps_its_layout_as_a_tensor(dtype):
    whole = (np.arange(24).reshape(4, 6) % 5).astype(numpy_dtype(dtype))
    view = whole[1:, 1::2].T
    tensor = tracer.to_tensor(view, "cpu")
    assert (tensor.stride(), tensor.storage_offset()) == ((2, 6), 7)
    for array in (
        view,
        whole[::-1],
        np.broadcast_to(whole[0], (2, 6)),
        whole[0, 1, ...],
        whole[:0],
    ):
        back = tracer.to_array(tracer.to_tensor(array, "cpu"))
        assert back.dtype == array.dtype and np.array_equal(back, array)
        assert not np.shares_memory(back, whole)


def test_tracing_does_not_import_the_compiler():
    script = """if True:
        import sys, torch
        from xref_adapters.torch_adapter.tracing import tracer
        tracer.trace(torch.nn.TransformerEncoderLayer(4, 2, 4).eval(), [torch.ones(2, 4)], {})
        sys.exit("torch._dynamo" in sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
