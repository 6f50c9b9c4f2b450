"""Padding routes that frameworks share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xref.adapter import Bindings, need

NUMPY_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def torch_style(
    widen: Callable[..., Any], x: Any, *, pad: list[int], mode: str, value: float
) -> Any:
    """PyTorch's pad through `widen(x, widths, mode, value)`, which takes no negative width."""
    rank = len(x.shape)
    need(len(pad) % 2 == 0 and len(pad) <= 2 * rank and (mode == "constant" or value == 0))
    widths = np.array(pad + [0] * (2 * rank - len(pad)), int).reshape(rank, 2)[::-1]
    added, removed = np.maximum(widths, 0).tolist(), np.maximum(-widths, 0).tolist()
    need(all(sum(pair) <= size for pair, size in zip(removed, x.shape, strict=True)))

    def cut(tensor: Any) -> Any:
        kept = tuple(slice(before, -after or None) for before, after in removed)
        return tensor[kept] if np.any(removed) else tensor

    if mode == "circular":
        return widen(cut(x), added, mode, value)
    return cut(widen(x, added, mode, value))


def by_index(take: Callable[..., Any], x: Any, widths: list[list[int]], mode: str) -> Any:
    """Padding in one of NumPy's copying modes, through `take(x, indices, axis)`."""
    need(len(widths) == len(x.shape) and all(len(pair) == 2 for pair in widths))
    for axis, (size, pair) in enumerate(zip(x.shape, widths, strict=True)):
        if any(pair):
            most = {"reflect": size - 1, "edge": max(pair) * size}.get(mode, size)
            need(min(pair) >= 0 and max(pair) <= most)
            numpy_mode: Any = mode
            x = take(x, np.pad(np.arange(size), pair, numpy_mode), axis)
    return x


def numpy_like(xp: Any) -> Bindings:
    def pairs(widths: list[list[int]]) -> Any:
        need(all(len(pair) == 2 for pair in widths))
        return np.array(widths, int).reshape(-1, 2)

    def widen(x: Any, widths: list[list[int]], mode: str, value: float) -> Any:
        if mode == "constant":
            return xp.pad(x, pairs(widths), constant_values=value)
        return xp.pad(x, pairs(widths), NUMPY_MODES[mode])

    return {
        "pad": lambda x, **attrs: torch_style(widen, x, **attrs),
        "constant_pad": lambda x, *, paddings, value: widen(x, paddings, "constant", value),
        "mirror_pad": lambda x, *, paddings, mode: xp.pad(x, pairs(paddings), mode.lower()),
    }
