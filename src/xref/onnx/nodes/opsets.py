"""What earlier opsets said in another way."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.onnx.steps import only

# Until this opset, the inputs after the first were these attributes.
_WERE_ATTRIBUTES = {
    "Clip": (11, ["min", "max"]),
    "Pad": (11, ["pads", "value"]),
    "Slice": (10, ["starts", "ends", "axes"]),
    "Split": (13, ["split"]),
    "Squeeze": (13, ["axes"]),
    "TopK": (10, ["k"]),
    "Unsqueeze": (13, ["axes"]),
    "Upsample": (9, ["scales"]),
}


def as_in_latest_opset(
    translate: Callable[..., Any],
    node_type: str,
    opset: int,
    inputs: list[Any],
    attributes: dict[str, Any],
    outputs: int,
) -> tuple[Callable[..., Any], list[Any], dict[str, Any]]:
    until, names = _WERE_ATTRIBUTES.get(node_type, (0, []))
    if opset < until and len(inputs) == 1:
        given = [attributes.pop(name, None) for name in names]
        dtype = inputs[0].dtype if node_type == "Clip" else None
        with np.errstate(over="ignore"):
            inputs += [None if value is None else np.array(value, dtype) for value in given]
    while inputs and inputs[-1] is None:
        inputs.pop()
    match node_type:
        case "Softmax" | "LogSoftmax" | "Hardmax" if opset < 13:
            translate = partial(_on_rows, translate)
        case "Split" if len(inputs) == 1:
            attributes.setdefault("num_outputs", outputs)
        case "Resize" if opset < 11:
            only(attributes.get("mode", "nearest") == "nearest", "opset 10 leaves its grid open")
            only((inputs[1] >= 1).all(), "opset 10 leaves its grid open")
            inputs.insert(1, None)
            attributes |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        case "GroupNormalization" if opset < 21:  # it had one scale and bias for each group
            inputs[1:] = [np.repeat(x, inputs[0].shape[1] // len(x)) for x in inputs[1:]]
        case "DFT":
            attributes.setdefault("axis", 1 if opset < 20 else -2)
        case "BatchNormalization" if opset < 14:
            only(outputs == 1 and attributes.pop("spatial", 1), "it trains as before opset 14")
        case "Dropout" if opset < 12:
            attributes.pop("ratio", None)
            return lambda x: translate(x)[0], inputs, attributes  # its mask was left open
    return translate, inputs, attributes


def _on_rows(translate: Callable[..., Any], x: Array, axis: int = 1) -> Any:
    """All the axes from this one on counted as one."""
    if axis in (-1, x.ndim - 1):
        return translate(x, axis=-1)
    return translate(x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:]))).reshape(x.shape)
