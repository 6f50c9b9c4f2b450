"""Activations and softmax."""

from functools import partial
from math import inf

import numpy as np

from xref.base.arrays import Array
from xref.onnx.steps import Result, Translations, only, run


def _prelu(x: Array, slope: Array) -> Result:
    """ONNX broadcasts the slope, so each element may have to be a channel."""
    sizes = (1,) * (x.ndim - slope.ndim) + slope.shape
    if slope.size == 1 or sizes[1:2] == (slope.size,):
        return run("prelu", x, slope.ravel())
    return run("prelu", x.reshape(1, -1), np.broadcast_to(slope, x.shape).ravel()).reshape(x.shape)


def _shrink(x: Array, *, bias: float, lambd: float) -> Result:
    only(bias in (0, lambd), "its bias is neither 0 nor lambd")
    return run("softshrink" if bias else "hardshrink", x, lambd=lambd)


def _swiglu(a: Array, b: Array, *, alpha: float = 1.0) -> Result:
    if alpha == 1:
        return run("swiglu", np.concatenate([a, b], -1))
    return run("multiply", run("silu", a, beta=alpha), b)


NODES: Translations = {
    "Celu": partial(run, "celu"),
    "Elu": partial(run, "elu"),
    "Erf": partial(run, "erf"),
    "GeGLU": lambda a, b, **attrs: run("geglu", np.concatenate([a, b], -1), **attrs),
    "Gelu": partial(run, "gelu"),
    "HardSigmoid": partial(run, "hardsigmoid", alpha=0.2),
    "HardSwish": partial(run, "hardswish"),
    "Hardmax": partial(run, "hardmax"),
    "LeakyRelu": lambda x, alpha=0.01: run("leaky_relu", x, negative_slope=alpha),
    "LogSoftmax": partial(run, "log_softmax"),
    "Mish": partial(run, "mish"),
    "PRelu": _prelu,
    "Relu": partial(run, "relu"),
    "Selu": lambda x, alpha, gamma: run("elu", x, alpha=alpha, scale=gamma),
    "Shrink": _shrink,
    "Sigmoid": partial(run, "sigmoid"),
    "Softmax": partial(run, "softmax"),
    "Softplus": partial(run, "softplus", threshold=inf),
    "Softsign": partial(run, "softsign"),
    "SwiGLU": _swiglu,
    "Swish": lambda x, alpha=1.0: run("silu", x, beta=alpha),
    "ThresholdedRelu": lambda x, alpha=1.0: run("threshold", x, threshold=alpha, value=0.0),
}
