"""Gated linear units: one half of a tensor scaled by an activation of the other."""

import numpy as np
from typing_extensions import Unpack

from xref.ops.common.copying import along
from xref.ops.nn.activation import Approximation, gelu, logistic, silu
from xref.ops.nn.rectifier import relu
from xref.spec import Array, Example, Latitude, Sample, Value, axis_of, backward, operator, require
from xref.spec.accuracy import PROPAGATED
from xref.spec.declare import Declare, Traits
from xref.spec.operator import Attrs
from xref.spec.tiling import along_axis

FAMILY = "gated"


def _gated_unit(*variants: Attrs, **traits: Unpack[Traits]) -> Declare:
    samples = [
        Sample((4, 16)),
        Sample((4, 16), axis=0),
        Sample((3, 2, 35), axis=1),
        *(Sample((4, 16), **attrs) for attrs in variants),
        Sample((0, 4)).edge("empty"),
        Sample((2, 1, 2, 1, 2, 1, 2, 1, 2), axis=4).edge("rank 9"),
        Sample((5, 35)).invalid("an axis of odd size"),
        Sample((4, 16), axis=2).invalid("axis out of range"),
    ]
    usual = Traits(nonfinite=Latitude.LIMIT, tiling=along_axis)
    return operator(PROPAGATED, samples, **(usual | traits))


def _halves(x: Value, axis: int) -> tuple[Value, Value]:
    axis = axis_of(axis, x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    require(not odd, f"the axis must have an even size, not {x.shape[axis]}")
    return x[along(axis, slice(half))], x[along(axis, slice(half, None))]


@_gated_unit(examples=[Example([4.0, 2.0, 0.0, 1.0], gives=[2.0, 1.4621172])])
def glu(x: Value, *, axis: int = -1) -> Value:
    """a sigmoid(b), where a is the first half of x along an axis and b the second."""
    a, b = _halves(x, axis)
    return a * logistic(b)


@_gated_unit(aliases=["silu_and_mul"], examples=[Example([1.0, 2.0], gives=[1.4621172])])
def swiglu(x: Value, *, axis: int = -1) -> Value:
    """silu(a) b, where a is the first half of x along an axis and b the second."""
    a, b = _halves(x, axis)
    gate: Value = silu.formula(a)
    return gate * b


@_gated_unit(
    {"approximate": "tanh"},
    aliases=["gelu_and_mul"],
    examples=[Example([1.0, 2.0], gives=[1.6826895])],
)
def geglu(x: Value, *, axis: int = -1, approximate: Approximation = "none") -> Value:
    """gelu(a) b, where a is the first half of x along an axis and b the second."""
    a, b = _halves(x, axis)
    gate: Value = gelu.formula(a, approximate=approximate)
    return gate * b


@_gated_unit(examples=[Example([3.0, -1.0, 2.0, 5.0], gives=[6.0, 0.0])])
def reglu(x: Value, *, axis: int = -1) -> Value:
    """relu(a) b, where a is the first half of x along an axis and b the second."""
    a, b = _halves(x, axis)
    gate: Value = relu.formula(a)
    return gate * b


def _closing_gates(x: Value, *, axis: int) -> Array:
    at_zero = _halves(x, axis)[0] == 0
    return np.concatenate([at_zero, np.zeros_like(at_zero)], axis)


GRADIENTS = [
    backward(glu),
    backward(swiglu, aliases=["swiglu_grad"]),
    backward(geglu),
    backward(reglu, kinks=_closing_gates),
]
