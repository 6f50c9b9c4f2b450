import numpy as np

from onnx_nodes import NotInCatalogue


def reduce(name, **attrs):
    def translate(run, x, axes=None, keepdims=1, noop_with_empty_axes=0):
        listed = [] if axes is None else np.asarray(axes).tolist()
        axis = listed if listed or noop_with_empty_axes else None
        if name in ("max", "min") and not x.size:
            raise NotInCatalogue  # the catalogue leaves the extreme of nothing open
        return run(name, x, axis=axis, keepdims=bool(keepdims), **attrs)

    return translate


def position(name):
    def translate(run, x, axis=0, keepdims=1, select_last_index=0):
        first = run(
            name, np.flip(x, axis) if select_last_index else x, axis=axis, keepdims=bool(keepdims)
        )
        return x.shape[axis] - 1 - first if select_last_index else first

    return translate


def scan(name):
    return lambda run, x, axis, exclusive=0, reverse=0: run(
        name, x, axis=axis.item(), exclusive=bool(exclusive), reverse=bool(reverse)
    )


def class_loss(name):
    return lambda run, x, target, weight=None, **attrs: run(name, x, target, weight, **attrs)


def unique(run, x, sorted=1, axis=None):
    if axis is not None or not sorted:
        raise NotInCatalogue
    values, first, inverse, counts = run("unique_all", x)
    return values, first, inverse.ravel(), counts


NODES = {
    "NegativeLogLikelihoodLoss": class_loss("nll_loss"),
    "SoftmaxCrossEntropyLoss": class_loss("cross_entropy"),
    "NonZero": lambda run, x: np.stack(run("nonzero", x)),
    "Unique": unique,
    "ReduceSum": reduce("sum"),
    "ReduceProd": reduce("prod"),
    "ReduceMean": reduce("mean"),
    "ReduceMax": reduce("max"),
    "ReduceMin": reduce("min"),
    "ReduceL1": reduce("vector_norm", ord=1),
    "ReduceL2": reduce("vector_norm", ord=2),
    "ArgMax": position("argmax"),
    "ArgMin": position("argmin"),
    "CumSum": scan("cumulative_sum"),
    "CumProd": scan("cumulative_prod"),
    "TopK": lambda run, x, k, axis=-1, largest=1, sorted=1: run(
        "topk", x, k=k.item(), axis=axis, largest=bool(largest)
    ),
}
