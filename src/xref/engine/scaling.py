"""A large case made small: the same ranks, equal sizes still equal, and sizes of 0 and 1 kept."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.engine.inputs import materialise
from xref.errors import Invalid, XrefError
from xref.files.tensors import read_tensor
from xref.numerics.arithmetic import Arithmetic, Tier, without_errors
from xref.numerics.rounding import widest
from xref.numerics.value import exactly
from xref.ops import catalogue
from xref.records.case import Case, Input
from xref.spec import Operator, Sample, broadcast
from xref.spec.answer import outputs_of
from xref.spec.cases import each_input
from xref.spec.derive import output_shape
from xref.spec.operator import Attrs
from xref.spec.signature import Parameter, Role, Size

_SIZES = (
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


@dataclass(frozen=True)
class _Shrink:
    """Sizes above the cap come down to it, or to the nearest multiple of what divided them."""

    cap: int
    divisor: int = 1
    kept: frozenset[int] = frozenset()

    def __call__(self, size: int) -> int:
        if size <= self.cap or size in self.kept:
            return size
        unit = math.gcd(size, self.divisor)
        return min(size, max(unit, 2, self.cap // unit * unit))


def scaled_down(case: Case, limit: int) -> tuple[Case, str | None]:
    """The case with no input or output above `limit` elements, and a note if it had to change."""
    function = catalogue.function(case.op, case.attrs)
    op, case = function.op, function.completed(case)
    if _surely_within(op, case, limit):
        return case, None
    smallest = None
    for way in _ways(case, limit):
        fitting = None
        for candidate, size in _growing(op, case, way, limit):
            if candidate == case:
                if size is None or size <= limit:
                    return case, None
            elif size is not None and size <= limit:
                fitting = candidate
            elif size is not None and (smallest is None or size < smallest[1]):
                smallest = candidate, size
        if fitting:
            return fitting, f"scaled down from {_shown(case, fitting)} to {_shown(fitting, case)}"
    if smallest is None:
        raise XrefError(f"no valid case of at most {limit} elements could be made of it")
    small, size = smallest
    change = f"from {_shown(case, small)} to {_shown(small, case)}"
    return small, f"scaled down {change}; {size} elements are the least that keep its pattern"


def _surely_within(op: Operator, case: Case, limit: int) -> bool:
    if _largest_input(case) > limit:
        return False
    if op.elementwise:
        return (_measured(op, case) or 0) <= limit
    numbers = [tensor.size for tensor in case.tensors()] + _whole_numbers_in(case.attrs.values())
    return math.prod(abs(number) + 1 for number in numbers) ** 2 <= limit


def _ways(case: Case, limit: int) -> Iterator[_Shrink]:
    """Rules for the sizes, each keeping more of what an operator's validity may rest on."""
    shapes = [tensor.shape for tensor in case.tensors()]
    divisor = _divisor_in(case.attrs)
    yield _Shrink(0, divisor)
    yield _Shrink(0, 2 * divisor)
    every = {size for shape in shapes for size in shape}
    largest = max(shapes, key=math.prod, default=())
    kept_sets = [
        {size for shape in shapes if shape != largest for size in shape[1:]} | {*largest[1:2]},
        {size for shape in shapes if math.prod(shape) <= limit for size in shape},
        every - {*largest[:1]},
    ]
    yield from (_Shrink(0, divisor, frozenset(kept)) for kept in kept_sets)


def _growing(
    op: Operator, case: Case, way: _Shrink, limit: int
) -> Iterator[tuple[Case, int | None]]:
    """Ever larger candidates, each with its largest tensor's size, or None if it is invalid.

    Going upwards keeps the work near the limit even where the output dwarfs the inputs.
    """
    previous = None
    for cap in (2, *(2**power + 1 for power in range(1, 64))):
        candidate = _resized(op, case, replace(way, cap=cap))
        if candidate == previous:
            continue
        if (size := _largest_input(candidate)) > limit and (previous or size > 1 << 20):
            return
        yield candidate, (measured := _measured(op, candidate))
        if candidate == case or (measured or 0) > limit:
            return
        previous = candidate


def _largest_input(case: Case) -> int:
    return max((tensor.size for tensor in case.tensors()), default=0)


def _measured(op: Operator, case: Case) -> int | None:
    def argument(parameter: Parameter, array: Array) -> Any:
        if parameter.role is Role.VALUE:
            return exactly(widest(array) if array.dtype.kind not in "iub" else array.astype(float))
        return array.astype(np.int64) if parameter.role is Role.INDEX else array

    try:
        if op.is_foreach:
            return _largest_input(case)
        if op.elementwise:
            return math.prod(broadcast(*(tensor.view_shape for tensor in case.tensors())))
        problem = materialise(case)
        with Arithmetic(Tier.FLOAT64, without_errors("float32")).active():
            outputs = outputs_of(op.formula(*problem.arguments(argument), **problem.attrs))
    except Invalid:
        return None
    return max([_largest_input(case), *(math.prod(output.value.shape) for output in outputs)])


def _resized(op: Operator, case: Case, shrink: _Shrink) -> Case:
    shapes = [tensor.shape for tensor in case.tensors()]
    named = _whole_numbers_in(case.attrs.get(name) for name in _SIZES)
    changes = any(shrink(size) != size for shape in [*shapes, named] for size in shape)

    def resized(parameter: Parameter, tensor: Input) -> Input:
        shape = tuple(map(shrink, tensor.shape))
        if parameter.role is Role.INDEX and changes and op.domain_of(parameter.name):
            # The old indices may now point past the end.
            return Input(shape, tensor.dtype, permute=tensor.permute, flip=tensor.flip)
        return _cropped(tensor, shape)

    small = each_input(op, case, resized)
    first = 1 if op.is_backward else 0
    before, after = ([t.view_shape for t in c.tensors()][first:] or [()] for c in (case, small))
    attrs = _scaled_attributes(op, case.attrs, shrink, shrink.cap, before[0], after[0])
    small = replace(small, attrs=attrs)
    return _with_fitting_gradient(op, small) if op.is_backward and small != case else small


def _cropped(tensor: Input, shape: tuple[int, ...]) -> Input:
    """Data that is given keeps its leading block."""
    if shape == tensor.shape:
        return tensor
    block = tuple(slice(size) for size in shape)
    if tensor.values is not None:
        values = np.array(tensor.values, object).reshape(tensor.shape)[block]
        return replace(tensor, shape=shape, values=tuple(values.flat))
    array = tensor.array
    if tensor.file:
        array = read_tensor(tensor.file, tensor.shape, tensor.dtype, tensor.key)
    if array is not None:
        return replace(tensor, shape=shape, file=None, key=None, array=array[block].copy())
    return replace(tensor, shape=shape)


def _with_fitting_gradient(op: Operator, case: Case) -> Case:
    assert op.derivation
    grad, *rest = case.inputs
    if op.elementwise or not isinstance(grad, Input) or _largest_input(case) > 1 << 26:
        return case
    try:
        shape = output_shape(op.derivation.base, Sample(**case.attrs).but(inputs=tuple(rest)))
    except Invalid:
        return case
    if shape == grad.view_shape:
        return case
    drawn = {name: getattr(grad, name) for name in ("fill", "range", "specials", "spread")}
    return replace(case, inputs=(Input(shape, grad.dtype, **drawn), *rest))


def _shown(case: Case, other: Case) -> str:
    shapes = [str(list(tensor.shape)) for tensor in case.tensors()]
    shapes[4:] = ["..."] if shapes[4:] else []
    attrs = [f"{name}={value}" for name, value in case.attrs.items() if other.attrs[name] != value]
    return " ".join(shapes + attrs)


def _whole_numbers_in(values: Iterable[Any]) -> list[int]:
    found = []
    for value in values:
        if isinstance(value, list | tuple):
            found += _whole_numbers_in(value)
        elif type(value) is int:
            found.append(value)
    return found


def _divisor_in(attrs: Attrs) -> int:
    """What some size of a case with these attributes must be a multiple of."""
    plain = [attrs.get(name) for name in _DIVISORS]
    numbers = _whole_numbers_in(plain + [attrs.get(name) for name in _SQUARED_DIVISORS] * 2)
    return math.prod(number for number in numbers if number > 0)


def _scaled_attributes(
    op: Operator, attrs: Attrs, shrink: Callable[[int], int], cap: int, old: Shape, new: Shape
) -> dict[str, Any]:
    """The attributes once the first input has gone from shape `old` to `new`."""
    name = op.derivation.base.name if op.derivation else op.name
    scaled = dict(attrs)
    for attribute, value in attrs.items():
        if attribute in _SIZES or op.signature.attributes[attribute].annotation == Size:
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
