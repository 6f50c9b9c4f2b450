"""Sequences of tensors, which are lists here."""

import numpy as np

from xref.base.arrays import Array
from xref.onnx.steps import Result, Translations, run, several

GIVE_ONE = ("SequenceConstruct", "SequenceErase", "SequenceInsert", "SplitToSequence")


def _insert(tensors: list[Array], x: Array, position: Array | None = None) -> list[Array]:
    place = len(tensors) if position is None else position.item()
    return [*tensors[:place], x, *tensors[place:]]


def _erase(tensors: list[Array], position: Array | None = None) -> list[Array]:
    rest = [*tensors]
    del rest[-1 if position is None else position.item()]
    return rest


def _split(
    x: Array, sizes: Array | None = None, *, axis: int = 0, keepdims: int = 1
) -> list[Result]:
    length = x.shape[axis]
    if sizes is None and not keepdims:
        return several(length, "unstack", x, axis=axis)
    if sizes is None or not sizes.ndim:
        sizes = np.diff([*range(0, length, 1 if sizes is None else sizes.item()), length])
    return several(len(sizes), "split", x, sizes=sizes.tolist(), axis=axis)


NODES: Translations = {
    "ConcatFromSequence": lambda tensors, axis, new_axis=0: run(
        "stack" if new_axis else "concat", tensors, axis=axis
    ),
    "SequenceAt": lambda tensors, position: tensors[position.item()],
    "SequenceConstruct": lambda *tensors: tensors,
    "SequenceErase": _erase,
    "SequenceInsert": _insert,
    "SequenceLength": lambda tensors: np.array(len(tensors), np.int64),
    "SplitToSequence": _split,
}
