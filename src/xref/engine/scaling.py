"""A large case made small: the same ranks, equal sizes still equal, and sizes of 0 and 1 kept."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.engine import simpler_graphs
from xref.engine.inputs import checked, materialise
from xref.engine.scaled_attributes import SIZES, divisor_in, scaled_attributes, whole_numbers_in
from xref.errors import Invalid, XrefError
from xref.files.tensors import read_tensor
from xref.numerics.arithmetic import Arithmetic, Tier, without_errors
from xref.numerics.rounding import widest
from xref.numerics.value import exactly
from xref.ops import catalogue
from xref.records.case import Argument, Case, Input
from xref.spec import Operator, Sample, broadcast
from xref.spec.answer import outputs_of
from xref.spec.cases import each_input
from xref.spec.derive import output_shape
from xref.spec.signature import Parameter, Role

# Their formulas make nothing of a tensor's size until they have checked the shapes.
_CHECK_SHAPES_FIRST = (
    *("reshape", "broadcast_to", "concat", "stack", "split", "permute_dims", "topk", "where"),
    *("matmul", "bmm", "tensordot", "broadcast_tensordot"),
)


@dataclass(frozen=True)
class _Shaped:
    shape: tuple[int, ...]
    ndim: int
    size: int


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


def scaled_down(case: Case, limit: int, *, strictly: bool = False) -> tuple[Case, str | None]:
    """The case with no input or output above `limit` elements, and a note if it had to change.

    Where none is that small, it is the smallest that there is, or `strictly` an error.
    """
    if case.graph:
        return _graph_scaled_down(checked(case), limit)
    function = catalogue.function(case.op, case.attrs)
    op, case = function.op, function.completed(case)
    if _surely_within(op, case, limit):
        return case, None
    if invalid := _invalid_by_shapes(op, case):
        # Smaller sizes might agree by chance, and make another case of it.
        if _largest_input(case) > limit:
            raise XrefError(f"it is invalid, and has more than {limit} elements: {invalid}")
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
    if smallest is None or strictly:
        raise XrefError(f"no valid case of at most {limit} elements could be made of it")
    small, size = smallest
    change = f"from {_shown(case, small)} to {_shown(small, case)}"
    return small, f"scaled down {change}; {size} elements are the least that keep its pattern"


def _invalid_by_shapes(op: Operator, case: Case) -> Invalid | None:
    """What the formula objects to before it first touches the data, which may be too large."""

    def stand_in(argument: Argument) -> Any:
        if isinstance(argument, tuple):
            return [*map(stand_in, argument)]
        return argument and _Shaped(argument.view_shape, len(argument.shape), argument.size)

    try:
        if op.elementwise and not op.is_foreach:
            broadcast(*(tensor.view_shape for tensor in case.tensors()))
        elif op.name in _CHECK_SHAPES_FIRST:
            op.formula(*map(stand_in, case.inputs), **op.signature.with_defaults(case.attrs))
    except Invalid as invalid:
        return invalid
    except (AttributeError, LookupError, TypeError, XrefError):
        pass  # it has come to the data, or to a limit on sizes
    return None


def _graph_scaled_down(case: Case, limit: int) -> tuple[Case, str | None]:
    def largest(case: Case) -> int:
        assert case.graph
        return max(math.prod(x.shape) for x in (*case.graph.inputs.values(), *case.graph.outputs))

    if largest(case) <= limit:
        return case, None
    sizes, fitting = {size for tensor in case.tensors() for size in tensor.shape}, None
    for cap in (2**power for power in range(1, limit.bit_length() + 1)):
        small = simpler_graphs.resized(case, {size: cap for size in sizes if size > cap})
        if small and largest(small) > limit:
            break
        fitting = small or fitting
    if fitting is None:
        raise XrefError(f"no valid case of at most {limit} elements could be made of it")
    return fitting, f"scaled down from {_shown(case, fitting)} to {_shown(fitting, case)}"


def _surely_within(op: Operator, case: Case, limit: int) -> bool:
    if _largest_input(case) > limit:
        return False
    if op.elementwise:
        return (_measured(op, case) or 0) <= limit
    numbers = [tensor.size for tensor in case.tensors()] + whole_numbers_in(case.attrs.values())
    return math.prod(abs(number) + 1 for number in numbers) ** 2 <= limit


def _ways(case: Case, limit: int) -> Iterator[_Shrink]:
    """Rules for the sizes, each keeping more of what an operator's validity may rest on."""
    shapes = [tensor.shape for tensor in case.tensors()]
    divisor = divisor_in(case.attrs)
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
    named = whole_numbers_in(case.attrs.get(name) for name in SIZES)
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
    attrs = scaled_attributes(op, case.attrs, shrink, shrink.cap, before[0], after[0])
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
