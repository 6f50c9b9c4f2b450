"""The graphs that torch.compile makes, each judged against its exact answer."""

import json
import operator

import pytest
import torch
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.utils import counters
from torch.utils.checkpoint import checkpoint
from typer.testing import CliRunner

import xref
from xref.cli import app
from xref.errors import Inconclusive
from xref.graph.steps import NodeStep

aten = torch.ops.aten


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.manual_seed(0)
    yield
    torch.compiler.reset()


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(16, 16)

    def forward(self, x):
        return self.linear(x).tanh() * x


def swapping(old, new):
    """A compiler that mistakes one function for another."""

    def compiler(graph, inputs):
        for node in graph.graph.nodes:
            node.target = new if node.target == old else node.target
        graph.recompile()
        return graph.forward

    return compiler


def graphs_of(run):
    tallies = run.result.tallies.items()
    return [(site, tally) for site, tally in tallies if site.op.startswith("compiled graph")]


def test_a_miscompiled_graph_is_named_and_its_saved_case_fails_again(tmp_path):
    model = nn.Sequential(nn.Linear(16, 16), Gate())
    model[1] = torch.compile(model[1], backend=swapping("tanh", "erf"))

    with xref.trace(save=tmp_path, drift=True) as run, torch.no_grad():
        model(torch.randn(8, 16))

    (finding,) = run.findings
    assert finding.op.endswith("of Gate.forward")
    assert (finding.module, finding.status) == ("1", "wrong")
    assert finding.site.line.startswith("test_compiled_graphs.py:")
    assert run.drift.first.module == "1"
    files = "--case", finding.saved / "case.json", "--actual", finding.saved / "actual_0.npy"
    assert (
        json.loads(CliRunner().invoke(app, ["check", *map(str, files), "--json"]).stdout)["blame"]
        == "actual"
    )


@pytest.mark.filterwarnings("ignore:Your compiler for AOTAutograd")
def test_a_fault_in_the_backward_graph_is_named_there():
    wrong = swapping(aten.tanh_backward.default, aten.sigmoid_backward.default)
    backend = aot_autograd(fw_compiler=swapping(None, None), bw_compiler=wrong)

    with xref.trace() as run:
        torch.compile(Gate(), backend=backend)(torch.randn(8, 16)).square().sum().backward()

    assert [(x.module, x.site.is_backward) for x in run.findings] == [("Gate", True)]


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_a_sound_graph_passes_with_the_same_bits_and_is_sampled(backend):
    class Stateful(Gate):
        def forward(self, x, total):
            hidden = checkpoint(self.linear, x, use_reentrant=False).tanh()
            total.add_(hidden.detach().sum(0))
            return hidden, hidden * x, x.exp()

    def train():
        torch.manual_seed(0)
        model, total = torch.compile(Stateful(), backend=backend, dynamic=True), torch.zeros(16)
        for rows in (5, 5, 5, 7):
            x = torch.randn(rows, 16, requires_grad=True)
            first, second, _ = model(x, total)
            (first.square().sum() + (second * x).sum()).backward()
        return [total, x.grad, torch.get_rng_state(), *(p.grad for p in model.parameters())]

    frames = counters["frames"]["total"]
    with xref.trace(drift=True) as run:
        traced = train()

    assert counters["frames"]["total"] == frames + 1
    assert all(map(torch.equal, traced, train()))
    run.assert_ok()
    run.drift.assert_ok(strict=True)
    counts = [(site.is_backward, x.calls, x.judged) for site, x in graphs_of(run)]
    assert counts == [(False, 4, 3), (True, 4, 3)]


def test_a_write_that_is_lost_or_is_not_the_graphs_is_wrong():
    def accumulate(total, x):
        total.add_(x)
        return x * 2

    with xref.trace() as run:
        for backend in (swapping("add_", "add"), swapping(operator.mul, operator.imul)):
            torch.compile(accumulate, backend=backend)(torch.randn(9), torch.randn(9))

    assert [x.status for x in run.findings] == ["wrong", "wrong"]
    assert run.findings[1].kind == "input_changed"


def test_autocast_around_a_graph_is_part_of_it_and_compiling_is_not_counted():
    def trying(graph, inputs):
        torch.ones(3).cumprod(0)
        return graph.forward

    with xref.trace() as run, torch.autocast("cpu"):
        torch.compile(Gate(), backend=trying)(torch.randn(32, 16)).sum().backward()

    run.assert_ok()
    assert [x.judged for _, x in graphs_of(run)] == [1, 1]
    assert "aten::cumprod" not in {site.op for site in run.result.tallies}


def test_a_graph_that_cannot_be_judged_is_counted_and_draws_what_it_would():
    dropping = torch.compile(nn.Sequential(Gate(), nn.Dropout()), backend="eager")
    constant = torch.compile(lambda: torch.arange(4.0).exp(), backend="eager")
    x = torch.randn(8, 16)
    constant()
    with torch.random.fork_rng():
        plain = dropping(x)

    with xref.trace(drift=True) as run:
        traced = dropping(x)
        (traced.sum() + constant().sum()).backward()

    assert torch.equal(traced, plain)
    forward, earlier, backward = (" ".join(x.unjudged) for _, x in graphs_of(run))
    assert "its result is random" in forward == backward
    assert "compiled before the trace began" in earlier
    with pytest.raises(Inconclusive, match="Not followed: compiled graph"):
        run.assert_ok(strict=True)


def test_a_backward_rule_of_the_programs_own_is_not_accused():
    class Reversed(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.sin())
        backward = staticmethod(lambda context, grad: -grad)

    x = torch.randn(9, requires_grad=True)
    with xref.trace() as run:
        torch.compile(lambda x: Reversed.apply(x) * 2, backend="eager")(x).sum().backward()

    run.assert_ok()
    assert [(x.judged, len(x.unjudged)) for _, x in graphs_of(run)] == [(1, 0), (0, 1)]


def test_roundings_that_add_up_are_not_accused_and_a_fault_beyond_them_is():
    def through_a_neck(x, narrow, wide, last):
        return (x.sin() @ narrow @ wide) @ last

    x, narrow = torch.randn(64, 16).bfloat16(), torch.randn(16, 1).bfloat16()
    wide, last = torch.rand(1, 256).bfloat16(), torch.rand(256, 32).bfloat16()
    with xref.trace() as run:
        for backend in ("eager", swapping("sin", "tanh")):
            torch.compile(through_a_neck, backend=backend)(x, narrow, wide, last)

    sound, faulty = (tally for _, tally in graphs_of(run))
    assert "may hide a fault" in " ".join(sound.unjudged)
    assert faulty.statuses == {"wrong": 1}


def test_a_long_graphs_outputs_share_their_steps(monkeypatch):
    def layers(x, weight):
        return [x := (x @ weight).tanh() for _ in range(55)][4::5]

    steps, run_step = [], NodeStep.run
    monkeypatch.setattr(NodeStep, "run", lambda *args: steps.append(1) or run_step(*args))
    x, weight = torch.randn(32, 32), torch.randn(32, 32) / 6

    xref.assert_matches(layers(x, weight), layers, x, weight)

    assert len(steps) < 110 * 4  # each output by itself would take six times the graph's


def test_a_program_may_export_a_model():
    model, x = Gate(), torch.randn(8, 16)
    with xref.trace() as run:
        exported = torch.export.export(model, (x,)).module()(x)

    run.assert_ok()
    assert torch.equal(exported, model(x))


def test_a_compiled_model_is_held_against_its_plain_self():
    model, x = Gate(), torch.randn(8, 16)

    xref.drift(torch.compile(model, backend="eager", fullgraph=True), x).assert_ok()

    assert (
        xref.drift(torch.compile(model, backend=swapping("tanh", "erf")), x).first.module == "Gate"
    )
