"""A few steps of arithmetic in one kernel, and arithmetic with a number."""

from functools import partial
from math import inf
from typing import Literal, TypeAlias

from xref.base.dtypes import INEXACT, NUMBERS
from xref.ops.common.scalars import scalar
from xref.ops.common.tilings import by_channels
from xref.ops.elementwise._complex import ARITHMETIC_OPEN_POINTS, arithmetic_result
from xref.spec import Example, Output, Sample, Value, backward, elementwise, m, operator, require
from xref.spec.accuracy import ACCUMULATED, PROPAGATED, ROUNDED
from xref.spec.answer import Latitude
from xref.spec.declare import Declare
from xref.spec.draw import Draw
from xref.spec.probes import LENGTH
from xref.spec.tiling import by_elements

FAMILY = "fused"
DataFormat: TypeAlias = Literal["NHWC", "NCHW"]


def _with_number(name: str, tensors: int = 1) -> partial[Declare]:
    """Declares an operator whose cases have a whole number, and a fraction where that is valid."""
    return partial(
        elementwise,
        PROPAGATED,
        dtypes=NUMBERS,
        variants=[{name: 3.0}],
        more=[Sample(*[(LENGTH,)] * tensors, **{name: -0.7}).only(INEXACT)],
        open_points=ARITHMETIC_OPEN_POINTS,
    )


_with_value = _with_number("value")


@_with_value(aliases=["adds"], examples=[Example([1.0, -inf], value=0.5, gives=[1.5, -inf])])
def add_scalar(x: Value, *, value: float) -> Output:
    """x + value. Integers wrap, and take only a value of their dtype."""
    return arithmetic_result(x + scalar("value", value), x)


@_with_value(aliases=["subs", "sub_scalar"], examples=[Example([1.0], value=0.25, gives=[0.75])])
def subtract_scalar(x: Value, *, value: float) -> Output:
    """x - value. Integers wrap, and take only a value of their dtype."""
    return arithmetic_result(x - scalar("value", value), x)


@_with_value(
    aliases=["muls", "mul_scalar"],
    examples=[Example([3, 100], value=2, gives=[6, -56], of="int8")],
)
def multiply_scalar(x: Value, *, value: float) -> Output:
    """x * value. Integers wrap, and take only a value of their dtype."""
    return arithmetic_result(x * scalar("value", value), x)


@_with_value(
    dtypes=INEXACT, aliases=["divs", "div_scalar"], examples=[Example([3.0], value=2, gives=[1.5])]
)
def divide_scalar(x: Value, *, value: float) -> Output:
    """x / value."""
    return arithmetic_result(x / scalar("value", value), x)


@_with_number("alpha", 2)(examples=[Example([1.0, 2.0], [4.0, -2.0], alpha=0.5, gives=[3.0, 1.0])])
def axpy(x: Value, y: Value, *, alpha: float = 1.0) -> Output:
    """x + alpha y. Integers wrap."""
    return arithmetic_result(x + scalar("alpha", alpha) * y, x, y)


@_with_number("value", 3)(examples=[Example([1.0], [2.0], [3.0], value=0.5, gives=[4.0])])
def addcmul(x: Value, y: Value, z: Value, *, value: float = 1.0) -> Output:
    """x + value y z. Integers wrap."""
    return arithmetic_result(x + scalar("value", value) * y * z, x, y, z)


@_with_number("value", 3)(
    dtypes=INEXACT,
    domain={"z": Draw.nonzero},
    examples=[Example([1.0], [3.0], [2.0], value=0.5, gives=[1.75])],
)
def addcdiv(x: Value, y: Value, z: Value, *, value: float = 1.0) -> Output:
    """x + value y / z."""
    return arithmetic_result(x + scalar("value", value) * y / z, x, y, z)


def _interpolated(start: Value, end: Value, weight: Value) -> Output:
    # The other usual form, (1 - weight) start + weight end, has larger terms.
    terms = abs((1 - weight) * start) + abs(weight * end)
    return arithmetic_result(m.through(start + weight * (end - start), terms))


_interpolation = partial(
    elementwise,
    PROPAGATED,
    dtypes=INEXACT,
    promotes=False,
    nonfinite=Latitude.CUSTOMARY,
    open_points="Infinities, on which the usual forms of the formula disagree.",
)


@_interpolation(
    domain={"weight": (0, 1)},
    examples=[Example([1.0, 1.0], [5.0, 5.0], [0.25, 2.0], gives=[2.0, 9.0])],
)
def lerp(start: Value, end: Value, weight: Value) -> Output:
    """start + weight (end - start)."""
    return _interpolated(start, end, weight)


@_interpolation(
    variants=[{"weight": 0.3}],
    more=[Sample((LENGTH,), (LENGTH,), weight=0.875)],
    aliases=["lerps"],
    examples=[Example([1.0], [5.0], weight=0.25, gives=[2.0])],
)
def lerp_scalar(start: Value, end: Value, *, weight: float) -> Output:
    """start + weight (end - start), with one weight for all."""
    return _interpolated(start, end, scalar("weight", weight))


@operator(
    ACCUMULATED,
    [
        Sample([(4, 16)] * 3),
        Sample([(4, 16)] * 9),
        Sample([(LENGTH,)]).edge("one tensor"),
        Sample([(), ()]).edge("scalar"),
        Sample([(0, 3)] * 2).edge("empty"),
        Sample([(4, 16), (3,)]).invalid("shapes that differ"),
    ],
    dtypes=NUMBERS,
    aliases=["accumulate_n", "accumulate_nv2"],
    examples=[Example(([1.0, 2.0], [3.0, 4.0], [0.5, -6.0]), gives=[4.5, 0.0])],
    tiling=by_elements,
)
def add_n(tensors: list[Value]) -> Value:
    """The sum of tensors of one shape. Integers wrap."""
    require(len({x.shape for x in tensors}) == 1, "the tensors must have one shape")
    terms = m.stack(tensors)
    # A chain of additions stores each partial sum in the dtype.
    return m.through(terms.sum(0), abs(terms).sum(0) / 2)


def _channel_axis(x: Value, data_format: DataFormat) -> int:
    require(x.ndim >= 2, "the input must have at least 2 axes")
    return 1 if data_format == "NCHW" else x.ndim - 1


@operator(
    ROUNDED,
    [
        Sample((4, 16), (16,)),
        Sample((2, 3, 4, 5), (5,)),
        Sample((2, 3, 4, 5), (3,), data_format="NCHW"),
        Sample((3, 9, 4), (9,), data_format="NCHW"),
        Sample((0, 3), (3,)).edge("empty"),
        Sample((2, 1, 2, 1, 2, 1, 2, 1, 2), (2,)).edge("rank 9"),
        Sample((4, 16), (3,)).invalid("a bias of another length"),
    ],
    dtypes=NUMBERS,
    signed_zero=True,
    examples=[
        Example([[[1.0, 2.0], [3.0, 4.0]]], [10.0, 20.0], gives=[[[11, 22], [13, 24]]]),
        Example(
            [[[1.0, 2.0], [3.0, 4.0]]],
            [10.0, 20.0],
            data_format="NCHW",
            gives=[[[11, 12], [23, 24]]],
        ),
    ],
    tiling=by_channels,
)
def bias_add(x: Value, bias: Value, *, data_format: DataFormat = "NHWC") -> Value:
    """x plus one number for each channel: the last axis, or axis 1 for NCHW. Integers wrap."""
    axis = _channel_axis(x, data_format)
    require(bias.shape == (x.shape[axis],), f"bias must have shape [{x.shape[axis]}]")
    return x + bias.reshape(x.shape[axis], *[1] * (x.ndim - axis - 1))


@operator(
    ACCUMULATED,
    [
        Sample((4, 16)),
        Sample((2, 3, 4, 5)),
        Sample((2, 3, 4, 5), data_format="NCHW"),
        Sample((4096, 2)).edge("many terms"),
        Sample((0, 3)).edge("empty"),
        Sample((16,)).invalid("one axis"),
    ],
    dtypes=NUMBERS,
    examples=[Example([[[1.0, 2.0], [3.0, 4.0]]], data_format="NCHW", gives=[3.0, 7.0])],
)
def bias_add_grad(grad: Value, *, data_format: DataFormat = "NHWC") -> Value:
    """The gradient of bias_add for its bias: the sum of grad over all axes but the channels'."""
    channels = _channel_axis(grad, data_format)
    return grad.sum([axis for axis in range(grad.ndim) if axis != channels])


GRADIENTS = [
    *map(backward, (axpy, addcmul, lerp)),
    backward(addcdiv, kinks=lambda x, y, z, value: z == 0),
    backward(bias_add, accuracy=ACCUMULATED, nonfinite=Latitude.FIXED),
]
