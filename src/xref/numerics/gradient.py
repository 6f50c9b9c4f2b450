"""Analytic gradients: the chain rule, applied in exact arithmetic to a formula's own steps."""

from collections.abc import Callable, Sequence
from graphlib import TopologicalSorter

from xref.numerics.value import Value, zeros


def pull_back(
    forward: Callable[..., Value], inputs: Sequence[Value], upstream: Callable[[Value], Value]
) -> list[Value]:
    """The gradient of `forward(*inputs)` for each input, given the output's through `upstream`.

    Complex gradients are conjugated, as in PyTorch and TensorFlow.
    """
    leaves = [value.constant() for value in inputs]
    for leaf in leaves:
        leaf.traced = True
    output = forward(*leaves)
    gradients = {id(output): upstream(output)}
    steps = _last_to_first(output)
    for step in steps:
        step.traced = False  # the way back is not itself differentiated
    for step in steps:
        for source, pullback in step.sources:
            share = _fitted(pullback(gradients[id(step)]), source)
            earlier = gradients.get(id(source))
            gradients[id(source)] = share if earlier is None else earlier + share
    return [gradients.get(id(leaf), zeros(leaf.shape)) for leaf in leaves]


def _last_to_first(output: Value) -> list[Value]:
    seen, pending = {id(output): output}, [output]
    order: TopologicalSorter[int] = TopologicalSorter({id(output): ()})
    while pending:
        step = pending.pop()
        for source, _ in step.sources:
            order.add(id(source), id(step))
            if id(source) not in seen:
                seen[id(source)] = source
                pending.append(source)
    return [seen[key] for key in order.static_order()]


def _fitted(gradient: Value, source: Value) -> Value:
    """Undoes the broadcasting, and the promotion to complex, that an operand went through."""
    if gradient.shape != source.shape:
        padded = (1,) * (gradient.ndim - source.ndim) + source.shape
        stretched = [axis for axis, size in enumerate(padded) if size != gradient.shape[axis]]
        gradient = gradient.sum(stretched).reshape(*source.shape)
    return gradient if source.is_complex else gradient.real
