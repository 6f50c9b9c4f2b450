"""How attributes that stand for sizes or places follow a case's tensors when those shrink."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from xref.spec import Operator
from xref.spec.operator import Attrs
from xref.spec.signature import Size

SIZES = (
    "shape",
    "size",
    "normalized_shape",
    "output_size",
    "n_rows",
    "n_cols",
    "num",
    "num_classes",
    "num_segments",
    "depth",
    "minlength",
)
_COUNTS = ("repetitions", "repeats", "n")
_MARGINS = ("pad", "paddings", "crops")
_DIVISORS = ("groups", "num_groups", "block_shape")
_SQUARED_DIVISORS = ("block_size", "upscale_factor", "downscale_factor")

Shape = tuple[int, ...]


def whole_numbers_in(values: Iterable[Any]) -> list[int]:
    found = []
    for value in values:
        if isinstance(value, list | tuple):
            found += whole_numbers_in(value)
        elif type(value) is int:
            found.append(value)
    return found


def divisor_in(attrs: Attrs) -> int:
    """What some size of a case with these attributes must be a multiple of."""
    plain = [attrs.get(name) for name in _DIVISORS]
    numbers = whole_numbers_in(plain + [attrs.get(name) for name in _SQUARED_DIVISORS] * 2)
    return math.prod(number for number in numbers if number > 0)


def scaled_attributes(
    op: Operator, attrs: Attrs, shrink: Callable[[int], int], cap: int, old: Shape, new: Shape
) -> dict[str, Any]:
    """The attributes once the first input has gone from shape `old` to `new`."""
    name = op.derivation.base.name if op.derivation else op.name
    scaled = dict(attrs)
    for attribute, value in attrs.items():
        if attribute in SIZES or op.signature.attributes[attribute].annotation == Size:
            scaled[attribute] = _each(value, shrink)
        elif attribute in _COUNTS:
            scaled[attribute] = _each(value, lambda count: min(count, cap))
        elif attribute in _MARGINS:
            scaled[attribute] = _each(value, lambda n: max(min(n, cap // 2), -((cap - 1) // 2)))
    if rule := _RULES.get(name):
        try:
            scaled |= rule(op.signature.with_defaults(attrs), cap, old, new)
        except (IndexError, ValueError, ZeroDivisionError):
            return scaled  # the attributes do not fit the input, as the formula will say
    return {attribute: scaled[attribute] for attribute in attrs}


def _each(value: Any, change: Callable[[int], int]) -> Any:
    if isinstance(value, list):
        return [_each(item, change) for item in value]
    return change(value) if type(value) is int else value


def _share(place: int, old: int, new: int, least: int = 0) -> int:
    """A place along an axis, at the same share of its new length."""
    if old == new or place == 0:
        return place
    return max(place * new // old, least) if place > 0 else -max(-place * new // old, 1)


def _reshape(attrs: Attrs, cap: int, old: Shape, new: Shape) -> Attrs:
    if old == new:
        return {"shape": attrs["shape"]}
    left, shape = math.prod(new), []
    for size in attrs["shape"][:-1]:
        factors = [n for n in range(1, min(abs(size), cap) + 1) if left % n == 0]
        shape.append(max(factors, default=0))
        left //= shape[-1]
    return {"shape": [*shape, left]}


def _slice(attrs: Attrs, cap: int, old: Shape, new: Shape) -> Attrs:
    return {
        "begin": list(map(_share, attrs["begin"], old, new)),
        "size": [_share(*along, least=1) for along in zip(attrs["size"], old, new, strict=True)],
    }


def _strided_slice(attrs: Attrs, cap: int, old: Shape, new: Shape) -> Attrs:
    def moved(places: list[int], least: int) -> list[int]:
        along = zip(places, old, new, strict=False)
        return [_share(*axis, least) for axis in along] + places[len(old) :]

    return {"begin": moved(attrs["begin"], 0), "end": moved(attrs["end"], 1)}


def _narrow(attrs: Attrs, cap: int, old: Shape, new: Shape) -> Attrs:
    lengths = old[attrs["axis"]], new[attrs["axis"]]
    return {
        "start": _share(attrs["start"], *lengths),
        "length": _share(attrs["length"], *lengths, 1),
    }


def _split(attrs: Attrs, cap: int, old: Shape, new: Shape) -> Attrs:
    lengths = old[attrs["axis"]], new[attrs["axis"]]
    if lengths[0] == lengths[1]:
        return {}
    if not isinstance(attrs["sizes"], list):
        return {"sizes": _share(attrs["sizes"], *lengths, least=1)}
    sizes = [_share(max(size, 0), *lengths) for size in attrs["sizes"][:-1]]
    return {"sizes": [*sizes, lengths[1] - sum(sizes)]}


def _arange(attrs: Attrs, cap: int, old: Shape, new: Shape) -> Attrs:
    start, stop, step = attrs["start"], attrs["stop"], attrs["step"]
    if stop is None:
        return {"start": min(start, cap * step)}
    return {"stop": start + cap * step} if (stop - start) / step > cap else {}


_RULES: dict[str, Callable[[Attrs, int, Shape, Shape], Attrs]] = {
    "arange": _arange,
    "narrow": _narrow,
    "reshape": _reshape,
    "slice": _slice,
    "split": _split,
    "strided_slice": _strided_slice,
}
