"""A fused operator with two outputs, its gradient, and its binding in PyTorch."""

from xref.adapter import Routes, composite
from xref.spec import (
    Example,
    Latitude,
    Output,
    Sample,
    Value,
    accuracy,
    backward,
    m,
    operator,
    require,
)
from xref.spec.tiling import Tiling, numbered


def by_rows(x, gate, weight, *, eps):
    rows = numbered(x.ndim, but=[x.ndim - 1])
    return Tiling(inputs=[rows, rows], outputs=[rows, rows])


@operator(
    accuracy.PROPAGATED,
    [
        Sample((5, 35), (5, 35), (35,)),
        Sample((3, 9, 4), (3, 9, 4), (4,), eps=0.25),
        Sample((0, 3), (0, 3), (3,)).edge("empty batch"),
        Sample((5, 35), (5, 35), (4,)).invalid("a weight of another length"),
    ],
    long=lambda length, data: Sample(data(4, length), (4, length), (length,)),
    tiling=by_rows,
    nonfinite=Latitude.LIMIT,
    examples=[Example([2.0, -14.0], [0.0, 0.0], [10.0, 5.0], eps=0.0, gives=([2, -7], [0.2]))],
)
def gated_rms_norm(x: Value, gate: Value, weight: Value, *, eps: float = 1e-6):
    """h * rstd * weight, and rstd in at least float32, where h is x * sigmoid(gate) and rstd is
    1 / sqrt(mean(h^2) + eps) along the last axis."""
    require(x.ndim > 0 and x.shape == gate.shape, "x and gate must have one shape, with an axis")
    require(weight.shape == x.shape[-1:], "weight must be as long as a row of x")
    h = x * m.sigmoid(gate)
    rstd = 1 / m.sqrt(m.mean(h * h, -1, keepdims=True) + eps)
    wide = "float64" if m.dtype() == "float64" else "float32"
    return h * rstd * weight, Output(rstd, dtype=wide)


gated_rms_norm_backward = backward(gated_rms_norm)
routes = Routes("torch", f"{__name__}:torch_bindings")


def torch_bindings():
    import torch  # here, so that only the worker loads it

    def compute(x, gate, weight, *, eps):
        wide = torch.promote_types(x.dtype, torch.float32)
        h = x.to(wide) * torch.sigmoid(gate.to(wide))
        rstd = torch.rsqrt(h.square().mean(-1, keepdim=True) + eps)
        return (h * rstd * weight).to(x.dtype), rstd

    return {"gated_rms_norm": composite(compute)}
