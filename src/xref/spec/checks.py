"""The checks with which a formula declares a case invalid."""

from collections.abc import Sequence

from xref.errors import Invalid


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Invalid(reason)


def broadcast(*shapes: Sequence[int]) -> tuple[int, ...]:
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + tuple(shape) for shape in shapes), strict=True):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            listed = " and ".join(str(list(shape)) for shape in shapes)
            raise Invalid(f"shapes {listed} do not broadcast")
        result.append(stretched.pop() if stretched else 1)
    return tuple(result)


def axis_of(axis: int, rank: int) -> int:
    """The axis counted from the front."""
    require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def axes_of(axis: int | Sequence[int] | None, rank: int) -> tuple[int, ...]:
    """The axes counted from the front; None means all of them."""
    if axis is None:
        return tuple(range(rank))
    axes = tuple(axis_of(one, rank) for one in ([axis] if isinstance(axis, int) else axis))
    require(len(set(axes)) == len(axes), f"axis {axis} names an axis twice")
    return axes


def per_axis(name: str, value: int | Sequence[int], count: int, least: int) -> tuple[int, ...]:
    """An attribute such as a stride, given once for all spatial axes or once for each."""
    values = (value,) if isinstance(value, int) else tuple(value)
    require(len(values) in (1, count), f"{name} needs 1 or {count} values, not {len(values)}")
    require(min(values) >= least, f"{name} must be at least {least}")
    return values * count if len(values) == 1 else values
