import numpy as np

from onnx_nodes import NotInCatalogue


def prelu(run, x, slope):
    """ONNX broadcasts the slope, so each element becomes a channel."""
    slopes = np.broadcast_to(slope, x.shape).ravel()
    return run("prelu", x.reshape(1, -1), slopes).reshape(x.shape)


def selu(run, x, **constants):
    if not constants:
        return run("selu", x)
    return run("elu", x, alpha=constants["alpha"], scale=constants["gamma"])


def shrink(run, x, bias=0.0, lambd=0.5):
    if bias not in (0, lambd):
        raise NotInCatalogue
    return run("softshrink" if bias else "hardshrink", x, lambd=lambd)


def reduce_log_sum_exp(run, x, axes=None, keepdims=1, noop_with_empty_axes=0):
    listed = [] if axes is None else list(map(int, axes))
    axis = listed if listed or noop_with_empty_axes else None
    return run("logsumexp", x, axis=axis, keepdims=bool(keepdims))


def swiglu(run, a, b, alpha=1.0):
    if alpha != 1:
        raise NotInCatalogue
    return run("swiglu", np.concatenate([a, b], -1))


def same(name, **defaults):
    return lambda run, x, **attributes: run(name, x, **defaults | attributes)


NODES = {
    "Celu": same("celu"),
    "Elu": same("elu"),
    "Erf": same("erf"),
    "GeGLU": lambda run, a, b, **attrs: run("geglu", np.concatenate([a, b], -1), **attrs),
    "Gelu": same("gelu"),
    "HardSigmoid": same("hardsigmoid", alpha=0.2),
    "HardSwish": same("hardswish"),
    "Hardmax": same("hardmax"),
    "LeakyRelu": lambda run, x, alpha=0.01: run("leaky_relu", x, negative_slope=alpha),
    "LogSoftmax": same("log_softmax"),
    "Mish": same("mish"),
    "PRelu": prelu,
    "ReduceLogSumExp": reduce_log_sum_exp,
    "Relu": same("relu"),
    "Selu": selu,
    "Shrink": shrink,
    "Sigmoid": same("sigmoid"),
    "Softmax": same("softmax"),
    "Softplus": same("softplus"),
    "Softsign": same("softsign"),
    "SwiGLU": swiglu,
    "Swish": lambda run, x, alpha=1.0: run("silu", x, beta=alpha),
    "ThresholdedRelu": lambda run, x, alpha=1.0: run("threshold", x, threshold=alpha, value=0.0),
}
