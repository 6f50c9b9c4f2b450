"""Normalization layers."""

from xref.spec import Example, Latitude, Sample, Sizes, Value, m, operator, require
from xref.spec.accuracy import PROPAGATED


def _trailing_axes(x: Value, normalized_shape: Sizes | None, *affine: Value | None) -> list[int]:
    given = [tensor.shape for tensor in affine if tensor is not None]
    if normalized_shape is None:
        shape = given[0] if given else x.shape[-1:]
    else:
        shape = (
            (normalized_shape,) if isinstance(normalized_shape, int) else tuple(normalized_shape)
        )
    require(shape and x.shape[-len(shape) :] == shape, f"x's shape must end in {list(shape)}")
    require(all(s == shape for s in given), f"weight and bias must have the shape {list(shape)}")
    return list(range(x.ndim - len(shape), x.ndim))


def _standardized(x: Value, axes: list[int], eps: float) -> Value:
    centred = x - m.mean(x, axes, keepdims=True)
    return centred / m.sqrt(m.mean(centred * centred, axes, keepdims=True) + eps)


def _affine(x: Value, weight: Value | None, bias: Value | None) -> Value:
    scaled = x if weight is None else x * weight
    return scaled if bias is None else scaled + bias


@operator(
    PROPAGATED,
    [
        Sample((5, 35), (35,), (35,)),
        Sample((5, 35)),
        Sample((3, 9, 4), (9, 4), normalized_shape=[9, 4], eps=0.25),
        Sample((5, 35), None, (35,)),
        Sample((0, 3)).edge("empty batch"),
        Sample((2, 4099)).edge("long rows"),
        Sample((5, 35), normalized_shape=[4]).invalid("a normalized_shape that is not x's"),
    ],
    nonfinite=Latitude.LIMIT,
    examples=[Example([1.0, 3.0], [2.0, 2.0], [0.5, 0.5], eps=0.0, gives=[-1.5, 2.5])],
)
def layer_norm(
    x: Value,
    weight: Value | None = None,
    bias: Value | None = None,
    *,
    normalized_shape: Sizes | None = None,
    eps: float = 1e-5,
) -> Value:
    """(x - mean) / sqrt(variance + eps) * weight + bias over the trailing axes of normalized_shape,
    which defaults to the weight's shape or else the last axis. The variance divides by n."""
    axes = _trailing_axes(x, normalized_shape, weight, bias)
    return _affine(_standardized(x, axes, eps), weight, bias)
