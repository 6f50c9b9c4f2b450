"""Recurrent layers, unrolled."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.onnx.steps import Result, Tensor, Translations, only, run

# From x's and h's share of a gate, by its number, and from the states, to the next states.
_Cell = Callable[[Callable[..., Result], Callable[..., Result], list[Tensor]], list[Tensor]]
_MOST_STEPS = 256


def _layer(
    cell: _Cell,
    usual: Sequence[str],
    x: Array,
    w: Array,
    r: Array,
    b: Array | None,
    lengths: Array | None,
    initial: Sequence[Array | None],
    *,
    hidden_size: int = 0,
    direction: str = "forward",
    layout: int = 0,
    activations: Sequence[str] = (),
) -> list[Result]:
    only([*activations] in ([], [*usual] * len(w)), "it has other activations than the usual ones")
    x, size = x.swapaxes(0, 1) if layout else x, r.shape[-1]
    only(lengths is None or (lengths == len(x)).all(), "its sequences differ in length")
    only(0 < len(x) <= _MOST_STEPS, f"it has more than {_MOST_STEPS} steps, or none")
    biases = np.zeros((len(w), 2 * w.shape[1]), x.dtype) if b is None else b
    zeros = np.zeros((len(w), x.shape[1], size), x.dtype)
    starts = [zeros if s is None else s.swapaxes(0, 1) if layout else s for s in initial]
    outputs, ends = [], []
    for way in range(len(w)):
        of_x, of_h = (
            [
                *zip(
                    weights.reshape(-1, size, weights.shape[-1]),
                    bias.reshape(-1, size),
                    strict=True,
                )
            ]
            for weights, bias in zip((w[way], r[way]), np.split(biases[way], 2), strict=True)
        )
        order = slice(None, None, -1 if way or direction == "reverse" else 1)
        states: list[Tensor] = [start[way] for start in starts]
        hidden = []
        for step in x[order]:
            states = cell(partial(_gate, of_x, step), partial(_gate, of_h), states)
            hidden.append(states[0])
        outputs.append(run("stack", hidden[order]))
        ends.append(states)
    y = run("stack", outputs, axis=1)
    last = (run("stack", [*kind], axis=layout) for kind in zip(*ends, strict=True))
    return [y.transpose([2, 0, 1, 3]) if layout else y, *last]


def _gate(parameters: Sequence[tuple[Array, Array]], x: Tensor, number: int) -> Result:
    return run("linear", x, *parameters[number])


def _rnn(
    x: Array, w: Array, r: Array, b: Any = None, lengths: Any = None, h: Any = None, **attrs: Any
) -> list[Result]:
    def cell(of_x: Any, of_h: Any, states: list[Tensor]) -> list[Tensor]:
        return [run("tanh", run("add", of_x(0), of_h(states[0], 0)))]

    return _layer(cell, ["Tanh"], x, w, r, b, lengths, [h], **attrs)


def _gru(
    x: Array,
    w: Array,
    r: Array,
    b: Any = None,
    lengths: Any = None,
    h: Any = None,
    *,
    linear_before_reset: int = 0,
    **attrs: Any,
) -> list[Result]:
    def cell(of_x: Any, of_h: Any, states: list[Tensor]) -> list[Tensor]:
        (h,) = states
        update, reset = (run("sigmoid", run("add", of_x(n), of_h(h, n))) for n in range(2))
        if linear_before_reset:
            kept = run("multiply", reset, of_h(h, 2))
        else:
            kept = of_h(run("multiply", reset, h), 2)
        return [run("lerp", run("tanh", run("add", of_x(2), kept)), h, update)]

    return _layer(cell, ["Sigmoid", "Tanh"], x, w, r, b, lengths, [h], **attrs)


def _lstm(
    x: Array,
    w: Array,
    r: Array,
    b: Any = None,
    lengths: Any = None,
    h: Any = None,
    c: Any = None,
    peepholes: Any = None,
    *,
    input_forget: int = 0,
    **attrs: Any,
) -> list[Result]:
    only(peepholes is None and not input_forget, "it has peepholes, or coupled gates")

    def cell(of_x: Any, of_h: Any, states: list[Tensor]) -> list[Tensor]:
        *gates, new = (run("add", of_x(n), of_h(states[0], n)) for n in range(4))
        admit, show, keep = (run("sigmoid", gate) for gate in gates)
        c = run("add", run("multiply", keep, states[1]), run("multiply", admit, run("tanh", new)))
        return [run("multiply", show, run("tanh", c)), c]

    return _layer(cell, ["Sigmoid", "Tanh", "Tanh"], x, w, r, b, lengths, [h, c], **attrs)


NODES: Translations = {"GRU": _gru, "LSTM": _lstm, "RNN": _rnn}
