"""Operators on tensor lists with a number for each tensor."""

import math
from collections.abc import Iterator

from xref.ops.cann import fused, positive
from xref.spec import Input, Sample, Value, m, require

_LIST = [(3, 4), (7,), (2, 1, 2)]
_DIVISORS = [positive(*shape) for shape in _LIST]
_SCALARS = Input((3,), "float32", values=(2, -0.5, 3))


def _each(scalars: Value, *lists: list[Value]) -> Iterator[tuple[Value, ...]]:
    shapes = {tuple(x.shape for x in tensors) for tensors in lists}
    require(len(shapes) == 1 and scalars.shape == (len(lists[0]),), "the lists must be alike")
    return zip((scalars[n] for n in range(scalars.size)), *lists, strict=True)


@fused(Sample(_LIST, _SCALARS))
def foreach_add_scalar_list(x: list[Value], scalars: Value) -> list[Value]:
    """Each tensor plus its own number."""
    return [tensor + scalar for scalar, tensor in _each(scalars, x)]


@fused(Sample(_LIST, _SCALARS))
def foreach_mul_scalar_list(x: list[Value], scalars: Value) -> list[Value]:
    """Each tensor times its own number."""
    return [tensor * scalar for scalar, tensor in _each(scalars, x)]


@fused(Sample(_LIST, _SCALARS))
def foreach_div_scalar_list(x: list[Value], scalars: Value) -> list[Value]:
    """Each tensor divided by its own number."""
    return [tensor / scalar for scalar, tensor in _each(scalars, x)]


@fused(Sample(_LIST, _LIST, _LIST, _SCALARS))
def foreach_addcmul_scalar_list(
    x1: list[Value], x2: list[Value], x3: list[Value], scalars: Value
) -> list[Value]:
    """x1 + scalar * x2 * x3, each with its own number."""
    return [a + scalar * b * c for scalar, a, b, c in _each(scalars, x1, x2, x3)]


@fused(Sample(_LIST, _LIST, _DIVISORS, _SCALARS))
def foreach_addcdiv_list(
    x1: list[Value], x2: list[Value], x3: list[Value], scalars: Value
) -> list[Value]:
    """x1 + scalar * x2 / x3, each with its own number."""
    return [a + scalar * b / c for scalar, a, b, c in _each(scalars, x1, x2, x3)]


@fused(Sample(_LIST, Input((1,), "float32", fill=0), Input((1,), "float32", fill=0.25)))
def foreach_non_finite_check_and_unscale(
    scaled_grads: list[Value], found_inf: Value, inv_scale: Value
) -> list[Value]:
    """Each tensor times inv_scale, and then found_inf, or 1 if any element is not finite."""
    require(found_inf.size == inv_scale.size == 1, "found_inf and inv_scale are single numbers")
    is_found = not all(m.isfinite(x).all() for x in scaled_grads)
    return [*(x * inv_scale.reshape() for x in scaled_grads), m.where(is_found, 1, found_inf)]


@fused(*(Sample(_LIST, order=order) for order in (2.0, 1.0, math.inf)))
def foreach_norm(x: list[Value], *, order: float) -> list[Value]:
    """Each tensor's norm of order 1 or infinity. Any other order gives that of order 2."""
    flat = [abs(tensor).reshape(tensor.size) for tensor in x]
    if order == math.inf:
        require(all(tensor.size for tensor in x), "an empty tensor has no largest element")
        return [m.amax(tensor, 0).reshape() for tensor in flat]
    return [y.sum() if order == 1 else m.sqrt(m.square(y).sum()) for y in flat]
