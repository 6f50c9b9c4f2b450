from typing import Any

from xref.adapter import need


def normalized_shape_of(x: Any, normalized_shape: Any, *affine: Any) -> list[int]:
    if normalized_shape is not None:
        return normalized_shape if isinstance(normalized_shape, list) else [normalized_shape]
    return list(next((t.shape for t in affine if t is not None), x.shape[-1:]))


def trailing_axes(x: Any, normalized_shape: Any, *affine: Any) -> tuple[int, ...]:
    shape = normalized_shape_of(x, normalized_shape, *affine)
    need(list(x.shape)[-len(shape) :] == shape)  # a composition would never see the mismatch
    return tuple(range(-len(shape), 0))


def scale_and_shift(x: Any, weight: Any, bias: Any) -> Any:
    scaled = x if weight is None else x * weight
    return scaled if bias is None else scaled + bias
