"""Activations, rotary embedding, addition and an optimiser's step."""

import math
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from kernel_corpus.problem import F16, F32, HALF, Draw, Problem, Run, normal, sound
from kernel_corpus.steps import LOG2E, overwritten, rounded, store


def gelu(x: Tensor, *, form: str, fault: str = "") -> Tensor:
    dtype, x = x.dtype, x.float()
    cubic = 0.044715 if fault != "mistyped_coefficient" else 0.04715
    inner = math.sqrt(2 / math.pi) * x * (1 + cubic * x * x)
    match form:
        case "erf":
            gate = 0.5 * (1 + torch.erf(x * math.sqrt(0.5)))
        case "erfc":
            gate = 0.5 * torch.erfc(-x * math.sqrt(0.5))
        case "tanh":
            gate = 0.5 * (1 + torch.tanh(inner))
        case "exp2":
            gate = 1 / (1 + torch.exp2(-2 * LOG2E * inner))
        case "quick":
            gate = torch.sigmoid(1.702 * x)
    return store(x * gate, dtype, fault)


def unfused_gelu(x: Tensor) -> Tensor:
    return x * 0.5 * (1.0 + torch.erf(x / math.sqrt(2.0)))


def unfused_tanh_gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (x + 0.044715 * x.pow(3))))


def swiglu(x: Tensor, *, cast_gate: bool = False, fault: str = "") -> Tensor:
    gate, up = x.float().chunk(2, -1)
    if fault == "halves_swapped":
        gate, up = up, gate
    elif fault == "clamp_left_on":
        gate, up = gate.clamp(max=3.5), up.clamp(-3.5, 3.5)
    gate = gate / (1 + torch.exp2(-LOG2E * gate))
    return store((rounded(gate, x.dtype) if cast_gate else gate) * up, x.dtype, fault)


def torch_swiglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


def rotate_half(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def rope(x: Tensor, cos: Tensor, sin: Tensor, *, fault: str = "") -> Tensor:
    dtype, x, cos, sin = x.dtype, x.float(), cos.float(), sin.float()
    if fault == "position_off_by_one":
        cos, sin = cos.roll(1, -2), sin.roll(1, -2)
    elif fault == "tables_in_bfloat16":
        cos, sin = rounded(cos, torch.bfloat16), rounded(sin, torch.bfloat16)
    a, b = (x[..., 0::2], x[..., 1::2]) if fault == "interleaved" else x.chunk(2, -1)
    first = a * cos - b * sin
    second = (first if fault == "in_place_reads_new_half" else a) * sin + b * cos
    out = torch.stack([first, second], -1 if fault == "interleaved" else -2).flatten(-2)
    if fault == "last_head_not_rotated":
        out[:, -1] = x[:, -1]
    return store(out, dtype, fault)


def rope_table(function: Run, positions: int, pairs: int) -> Draw:
    angles = torch.arange(positions)[:, None] * 10000.0 ** (-torch.arange(pairs) / pairs)
    return lambda dtype, _: function(angles)[None].to(dtype)


def add(x: Tensor, y: Tensor, *, fault: str = "") -> Tensor:
    total = x.float() + y.float()
    if fault == "tail_not_added":
        total[-1, -3:] = x[-1, -3:]
    elif fault == "through_float16":
        total = rounded(total, torch.float16)
    return store(total, x.dtype, fault)


ADAMW = {"step": 10, "lr": 0.01, "beta1": 0.9, "beta2": 0.95, "eps": 1e-8, "weight_decay": 0.1}


def unfused_adamw(
    p: Tensor, grad: Tensor, m: Tensor, v: Tensor, *, fault: str = "", **changes: float
) -> tuple[Tensor, ...]:
    step, lr, beta1, beta2, eps, decay = (ADAMW | changes).values()
    if fault == "decay_in_gradient":
        grad = grad + decay * p
    else:
        p = p * (1 - lr * decay)
    m, v = m.lerp(grad, 1 - beta1), (v * beta2).addcmul(grad, grad, value=1 - beta2)
    first, second = (1, 1) if fault == "no_bias_correction" else (1 - beta1**step, 1 - beta2**step)
    return p.addcdiv(m, v.sqrt() / second**0.5 + eps, value=-lr / first), m, v


def adamw(*state: Tensor, fault: str = "", **changes: float) -> tuple[Tensor, ...]:
    outputs = unfused_adamw(*(x.float() for x in state), fault=fault, **changes)
    return tuple(store(x, state[0].dtype, fault) for x in outputs)


def problems() -> Iterator[Problem]:
    erf, draws = sound("erf", gelu, form="erf"), [normal(8, 4096)]
    kernels = [
        erf,
        sound("erfc", gelu, form="erfc"),
        sound("unfused", unfused_gelu),
        sound("torch", F.gelu),
        erf.changed("tanh_form", "attribute", form="tanh"),
        erf.changed("sigmoid_form", form="quick"),
        erf.bug("truncated_store", "truncation", dtypes=HALF),
    ]
    yield Problem("gelu", "gelu", draws, F.gelu, kernels)

    tanh, reference = sound("tanh", gelu, form="tanh"), partial(F.gelu, approximate="tanh")
    kernels = [
        tanh,
        sound("exp2", gelu, form="exp2"),
        sound("unfused", unfused_tanh_gelu),
        tanh.changed("erf_form", "attribute", form="erf"),
        tanh.bug("mistyped_coefficient"),
        tanh.then(
            "tail_left_as_nan", overwritten((-1, slice(-8, None)), math.nan), "nan_inf_mismatch"
        ),
    ]
    yield Problem("gelu_tanh", "gelu", draws, reference, kernels, {"approximate": "tanh"})

    fused = sound("fused", swiglu)
    kernels = [
        fused,
        sound("gate_in_dtype", swiglu, HALF, cast_gate=True),
        sound("torch", torch_swiglu),
        fused.bug("halves_swapped"),
        fused.bug("clamp_left_on"),
        fused.bug("truncated_store", "truncation", dtypes=HALF),
    ]
    yield Problem("swiglu", "swiglu", [normal(4, 2 * 11008)], torch_swiglu, kernels)

    fused = sound("fused", rope)
    kernels = [
        fused,
        sound("unfused", rotate_half),
        fused.bug("interleaved", "attribute"),
        fused.bug("position_off_by_one"),
        fused.bug("in_place_reads_new_half"),
        fused.bug("last_head_not_rotated"),
        fused.bug("tables_in_bfloat16", dtypes=F16 + F32),
    ]
    draws = [normal(1, 4, 128, 128), rope_table(torch.cos, 128, 64), rope_table(torch.sin, 128, 64)]
    yield Problem("rotary_embedding", "rotary_embedding", draws, rotate_half, kernels)

    fused = sound("float32", add)
    kernels = [
        fused,
        sound("torch", torch.add),
        fused.bug("truncated_store", "truncation", dtypes=HALF),
        fused.bug("tail_not_added", "dropped_tile"),
        fused.bug("through_float16", dtypes=F32),
    ]
    yield Problem("add", "add", [normal(9, 2051)] * 2, torch.add, kernels)

    fused = sound("fused", adamw)
    kernels = [
        fused,
        sound("unfused", unfused_adamw),
        fused.bug("decay_in_gradient"),
        fused.bug("no_bias_correction", "attribute"),
        fused.bug("truncated_store", "truncation", dtypes=HALF),
        fused.changed("step_off_by_one", "attribute", step=9),
        fused.changed("no_weight_decay", "attribute", weight_decay=0.0),
    ]
    draws = [normal(16384), normal(16384, std=0.1), normal(16384, std=0.03), _second_moment]
    yield Problem("adamw", "adamw_step", draws, unfused_adamw, kernels, ADAMW)


def _second_moment(dtype: torch.dtype, generator: torch.Generator) -> Tensor:
    return normal(16384, 10, std=0.1)(torch.float32, generator).square().mean(-1).to(dtype)
