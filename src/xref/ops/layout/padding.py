"""Padding with a constant, or with a tensor's own elements."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from xref.ops.common.copying import along, backward_of_linear, filled_in, moving, result_shape
from xref.ops.common.samples import BOX, EMPTY, MATRIX, RANK_9
from xref.ops.common.scalars import UNFIT_CONSTANT
from xref.ops.common.tilings import beside_axis
from xref.spec import FLOATS, INEXACT, Array, Example, Output, Sample, Value, require

FAMILY = "padding"
_THREE = [1.0, 2.0, 3.0]
_COPYING_MODES = ("reflect", "replicate", "circular")


def _sources(size: int, before: int, after: int, mode: str) -> Array:
    """For each place on a padded axis, the index that it is copied from."""
    wanted = np.arange(-before, size + after)
    widest = max(before, after)
    if mode == "replicate":
        require(size > 0 or not wanted.size, "an empty axis has no edge to replicate")
        return np.clip(wanted, 0, size - 1)
    if mode == "circular":  # what is cut off does not come round again
        first, kept = max(-before, 0), size + min(before, 0) + min(after, 0)
        require(widest <= kept, f"circular padding must be at most the size, {kept}")
        return first + (wanted - first) % max(kept, 1)
    edge = int(mode == "symmetric")
    most = max(size - 1 + edge, 0)
    require(widest <= most, f"{mode} padding of an axis of size {size} must be at most {most}")
    mirrored = np.where(wanted < 0, -wanted - edge, wanted)
    return np.where(mirrored < size, mirrored, 2 * (size - 1) + edge - mirrored)


def _padded(x: Value, widths: Sequence[Sequence[int]], mode: str, value: float = 0) -> Output:
    pairs = list(zip(x.shape, widths, strict=True))
    result_shape([size + before + after for size, (before, after) in pairs])
    cut = [(max(-before, 0), size - max(-after, 0)) for size, (before, after) in pairs]
    require(all(start <= end for start, end in cut), "more is cut off than there is")
    if mode == "constant":
        added = [(max(before, 0), max(after, 0)) for before, after in widths]
        kept = x[tuple(slice(*ends) for ends in cut)]
        return filled_in(lambda array: np.pad(array, added) if added else array, kept, value)
    for axis, (size, (before, after)) in enumerate(pairs):
        if before or after:
            x = x[along(axis, _sources(size, before, after, mode))]
    return Output(x)


def _for_each_axis(x: Value, paddings: list[list[int]]) -> list[list[int]]:
    fit = len(paddings) == x.ndim and all(len(pair) == 2 for pair in paddings)
    require(fit, f"paddings needs a pair for each of {x.ndim} axes")
    require(all(min(pair) >= 0 for pair in paddings), "paddings must not be negative")
    return paddings


@moving(
    [
        Sample(BOX, pad=[1, 2, 3, 0]),
        Sample(BOX, pad=[2, -1, 0, 1, -1, 1], value=1),
        Sample(BOX, pad=[1, 2], value=-0.7).only(INEXACT),
        *(Sample(BOX, pad=[4, 2], mode=mode) for mode in _COPYING_MODES),
        *(Sample(BOX, pad=[1, 2, 3, 0], mode=mode) for mode in _COPYING_MODES),
        *(Sample((1, *BOX), pad=[1, 0, 0, 2, 2, 1], mode=mode) for mode in _COPYING_MODES),
        *(Sample(BOX, pad=[-1, 2], mode=mode).edge("cut and padded") for mode in _COPYING_MODES),
        *(
            Sample(BOX, pad=[1, 2], value=value).edge(f"a value of {value}").only(FLOATS)
            for value in (-0.0, -np.inf, np.nan)
        ),
        Sample(EMPTY, pad=[0, 0, 1, 1], value=1).edge("empty"),
        Sample(RANK_9, pad=[1, 0] + [0, 0] * 7 + [0, 1]).edge("rank 9"),
        Sample((1, 2), pad=[0, 4099], mode="replicate").edge("many copies"),
        Sample(BOX, pad=[5, 0], mode="reflect").invalid("a reflection as wide as the axis"),
        Sample(BOX, pad=[6, 0], mode="circular").invalid("more than one turn"),
        Sample(BOX, pad=[1, 2, 3]).invalid("an odd number of widths"),
    ],
    open_points=UNFIT_CONSTANT,
    examples=[
        Example([_THREE], pad=[1, -1, 0, 1], value=9, gives=[[9.0, 1.0, 2.0], [9.0, 9.0, 9.0]]),
        Example([_THREE], pad=[2, 1], mode="reflect", gives=[[3.0, 2.0, *_THREE, 2.0]]),
        Example([_THREE], pad=[2, 1], mode="replicate", gives=[[1.0, 1.0, *_THREE, 3.0]]),
        Example([_THREE], pad=[2, 1], mode="circular", gives=[[2.0, 3.0, *_THREE, 1.0]]),
        Example([1], pad=[1, 0], value=300, gives=[None, 1], of="int8"),
    ],
    tiling=lambda x, *, pad, **attrs: beside_axis(x, axis=list(range(-(len(pad) // 2), 0))),
)
def pad(
    x: Value,
    *,
    pad: list[int],
    mode: Literal["constant", "reflect", "replicate", "circular"] = "constant",
    value: int | float = 0,
) -> Output:
    """x with elements added before and after its last axes, or cut off for a negative width.

    pad lists (before, after) for the last axis first. The new elements are value, a reflection
    about the edge element, copies of that element, or the elements from the other end.
    """
    paired = len(pad) % 2 == 0 and len(pad) <= 2 * x.ndim
    require(paired, f"pad needs two widths for each of at most {x.ndim} axes")
    require(mode == "constant" or value == 0, f"mode {mode} takes no value")
    widths = [pad[2 * n : 2 * n + 2] or [0, 0] for n in reversed(range(x.ndim))]
    return _padded(x, widths, mode, value)


@moving(
    [
        Sample(BOX, paddings=[[1, 0], [0, 0], [2, 3]]),
        Sample(MATRIX, paddings=[[1, 2], [0, 1]], value=1),
        Sample(MATRIX, paddings=[[1, 2], [0, 1]], value=-0.0).edge("a value of -0").only(FLOATS),
        Sample((), paddings=[]).edge("scalar"),
        Sample(EMPTY, paddings=[[0, 0], [1, 1], [0, 0]], value=1).edge("empty"),
        Sample(RANK_9, paddings=[[1, 0], [0, 0]] * 4 + [[0, 1]]).edge("rank 9"),
        Sample(MATRIX, paddings=[[1, 2], [0, -1]]).invalid("a negative width"),
    ],
    aliases=["pad_v2"],
    open_points=UNFIT_CONSTANT,
    examples=[Example([[1.0]], paddings=[[1, 0], [0, 1]], value=9, gives=[[9, 9], [1, 9]])],
    tiling=lambda x, *, paddings, **attrs: beside_axis(
        x, axis=[n for n, pair in enumerate(paddings) if any(pair)]
    ),
)
def constant_pad(x: Value, *, paddings: list[list[int]], value: int | float = 0) -> Output:
    """x with value added on every axis. paddings lists [before, after] for the first axis first."""
    return _padded(x, _for_each_axis(x, paddings), "constant", value)


@moving(
    [
        Sample(BOX, paddings=[[1, 2], [0, 0], [4, 3]]),
        Sample(BOX, paddings=[[3, 1], [0, 0], [0, 5]], mode="SYMMETRIC"),
        Sample(EMPTY, paddings=[[1, 1], [0, 0], [0, 0]]).edge("empty"),
        Sample(RANK_9, paddings=[[1, 0]] + [[0, 0]] * 8).edge("rank 9"),
        Sample(MATRIX, paddings=[[5, 0], [0, 0]]).invalid("a reflection as wide as the axis"),
    ],
    examples=[
        Example(_THREE, paddings=[[2, 1]], gives=[3.0, 2.0, *_THREE, 2.0]),
        Example(_THREE, paddings=[[2, 1]], mode="SYMMETRIC", gives=[2.0, 1.0, *_THREE, 3.0]),
    ],
    tiling=lambda x, *, paddings, **attrs: beside_axis(
        x, axis=[n for n, pair in enumerate(paddings) if any(pair)]
    ),
)
def mirror_pad(
    x: Value, *, paddings: list[list[int]], mode: Literal["REFLECT", "SYMMETRIC"] = "REFLECT"
) -> Output:
    """x padded with its mirror image, which repeats the edge element only if SYMMETRIC.

    paddings lists [before, after] for the first axis first.
    """
    return _padded(x, _for_each_axis(x, paddings), mode.lower())


GRADIENTS = [backward_of_linear(op) for op in (pad, constant_pad, mirror_pad)]
