"""The moves that shrink a case. Whoever shrinks runs each candidate."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np

from xref.engine import simpler_graphs
from xref.engine.inputs import checked, materialise
from xref.errors import Invalid, XrefError
from xref.graph import operator_of
from xref.records.case import Case, Input
from xref.records.literals import Scalar, scalars_of
from xref.records.result import Worst
from xref.spec import Sample
from xref.spec.cases import each_input, swapped
from xref.spec.derive import output_shape
from xref.spec.signature import REQUIRED, Parameter

_MOST_LITERAL_VALUES = 4096


def simpler_cases(case: Case, worst: Worst | None) -> Iterator[Case]:
    """Simpler cases, the boldest first."""
    if case.graph:
        yield from _simpler_graphs(case)
        return
    case = spelled_out(case)
    yield _mapped(case, _without_view)
    yield from _worst_element_alone(case, worst)
    for smaller in _smaller(case):
        yield _with_fitting_gradient(smaller)
    op = operator_of(case)
    for name in case.attrs:
        if op.signature.attributes[name].default is not REQUIRED:
            attrs = {other: value for other, value in case.attrs.items() if other != name}
            yield _with_fitting_gradient(replace(case, attrs=attrs))
    if case.inputs and op.signature.tensors[len(case.inputs) - 1].optional:
        yield replace(case, inputs=case.inputs[:-1])
    yield from _with_simpler_values(case)


def _with_simpler_values(case: Case) -> Iterator[Case]:
    for tensor in case.tensors():
        for simpler in _simpler_values(tensor):
            yield swapped(operator_of(case), case, tensor, simpler)


def _simpler_graphs(case: Case) -> Iterator[Case]:
    smaller = (simpler_graphs.resized(case, sizes) for sizes in new_sizes(case.tensors()))
    for candidate in chain(filter(None, smaller), simpler_graphs.parts_of(case)):
        with suppress(XrefError):
            yield spelled_out(checked(candidate))
    yield from _with_simpler_values(spelled_out(case))


def new_sizes(tensors: Iterable[Input]) -> Iterator[Mapping[int, int]]:
    """What each size may become: all of them at once, and then one by one."""
    sizes = sorted({n for tensor in tensors for n in tensor.shape if n > 1}, reverse=True)
    for most in (1, 2):
        yield {size: most for size in sizes if size > most}
    for size in sizes:
        for new in sorted({1, 2, size // 8, size // 2, size * 3 // 4} - {0, size}):
            yield {size: new}


def cropped(tensor: Input, sizes: Mapping[int, int]) -> Input:
    return _cut(tensor, tuple(slice(sizes.get(size, size)) for size in tensor.shape))


def _smaller(case: Case) -> Iterator[Case]:
    lengths = {len(argument) for argument in case.inputs if isinstance(argument, tuple)}
    for kept in range(max(lengths)) if lengths - {1} else ():
        rows = (a[kept : kept + 1] if isinstance(a, tuple) else a for a in case.inputs)
        yield replace(case, inputs=tuple(rows))
    shapes = [tensor.view_shape for tensor in case.tensors()]
    resized = (_resized(case, sizes) for sizes in new_sizes(case.tensors()))
    yield from islice(resized, 2)
    # Axes are counted from the end, where broadcasting aligns them.
    axes = range(-max(map(len, shapes), default=0), 0)
    for axis in axes if len(axes) > 1 else ():
        yield _without_axis(case, axis)
    yield from resized
    for axis in axes:
        for half in (0, 1):
            yield _mapped(case, partial(_halved, axis=axis, half=half))


def _mapped(case: Case, change: Callable[[Input], Input]) -> Case:
    return each_input(operator_of(case), case, lambda _, tensor: change(tensor))


def spelled_out(case: Case) -> Case:
    """The case with literal values where they are few, so that cutting it keeps those that fail."""
    arrays = (array for _, array in materialise(case).tensors())

    def spelled(parameter: Parameter, tensor: Input) -> Input:
        array = next(arrays)
        literal = tensor.fill is not None or tensor.values is not None
        is_drawn = tensor.file is None and tensor.array is None
        if literal or (tensor.size > _MOST_LITERAL_VALUES and is_drawn):
            return tensor
        array = array.transpose(np.argsort(tensor.permute)) if tensor.permute else array
        array = np.flip(array, tensor.flip) if tensor.flip else array
        plain = Input(tensor.shape, tensor.dtype, values=tuple(scalars_of(array)))
        return replace(plain, permute=tensor.permute, flip=tensor.flip)

    return each_input(operator_of(case), case, spelled)


def _values(tensor: Input) -> np.ndarray:
    return np.array(tensor.values, object).reshape(tensor.shape)


def _without_view(tensor: Input) -> Input:
    plain = replace(tensor, permute=None, flip=None, shape=tensor.view_shape)
    if tensor.values is None or not (tensor.permute or tensor.flip):
        return plain
    view = np.flip(_values(tensor), tensor.flip or ()).transpose(
        tensor.permute or range(len(tensor.shape))
    )
    return replace(plain, values=tuple(np.ravel(view)))


def _cut(tensor: Input, index: tuple[slice | int, ...]) -> Input:
    if tensor.values is None:
        return replace(tensor, shape=np.broadcast_to(0, tensor.shape)[(*index, ...)].shape)
    part = _values(tensor)[(*index, ...)]
    return replace(tensor, shape=part.shape, values=tuple(part.ravel()))


def _resized(case: Case, sizes: Mapping[int, int]) -> Case:
    def new_size(size: int) -> int:
        return sizes.get(size, size)

    smaller = _mapped(case, partial(cropped, sizes=sizes))
    shapes = {name: value for name, value in case.attrs.items() if name.endswith("shape")}
    resized = {name: list(map(new_size, v)) for name, v in shapes.items() if isinstance(v, list)}
    return replace(smaller, attrs={**case.attrs, **resized})


def _halved(tensor: Input, axis: int, half: int) -> Input:
    if -axis > len(tensor.shape) or tensor.shape[axis] < 2:
        return tensor
    size = tensor.shape[axis]
    part = slice(size // 2, None) if half else slice((size + 1) // 2)
    return _cut(tensor, (slice(None),) * (len(tensor.shape) + axis) + (part,))


def _without_axis(case: Case, axis: int) -> Case:
    def dropped(tensor: Input) -> Input:
        if -axis > len(tensor.shape) or not tensor.shape[axis] or tensor.permute or tensor.flip:
            return tensor
        return _cut(tensor, (slice(None),) * (len(tensor.shape) + axis) + (0,))

    attrs, rank = dict(case.attrs), max(len(tensor.shape) for tensor in case.tensors())
    if isinstance(attrs.get("axis"), int) and attrs["axis"] > rank + axis:
        attrs["axis"] -= 1
    if isinstance(shape := attrs.get("shape"), list) and len(shape) >= -axis:
        attrs["shape"] = shape[:axis] + shape[len(shape) + axis + 1 :]
    return replace(_mapped(case, dropped), attrs=attrs)


def _with_fitting_gradient(case: Case) -> Case:
    op = operator_of(case)
    if not (op.is_backward and op.derivation and isinstance(grad := case.inputs[0], Input)):
        return case
    try:
        sample = Sample(**case.attrs).but(inputs=case.inputs[1:])
        shape = output_shape(op.derivation.base, sample)
    except (Invalid, XrefError):
        return case
    if shape == grad.view_shape:
        return case
    return replace(case, inputs=(Input(shape, grad.dtype, fill=1), *case.inputs[1:]))


def _worst_element_alone(case: Case, worst: Worst | None) -> Iterator[Case]:
    """That element's inputs once, and then often enough to reach a vectorised loop."""
    op = operator_of(case)
    if not (worst and worst.inputs):
        return
    size = max(tensor.size for tensor in case.tensors())
    for length in (length for length in (1, 16, 64) if length < size):

        def repeated(parameter: Parameter, tensor: Input, length: int = length) -> Input:
            return Input((length,), tensor.dtype, fill=worst.inputs[parameter.name])

        rows = tuple(a[:1] if isinstance(a, tuple) else a for a in case.inputs)
        yield each_input(op, replace(case, inputs=rows), repeated)


def _simpler_values(tensor: Input) -> Iterator[Input]:
    if tensor.fill == 1 or tensor.values == (1,) * tensor.size:
        return
    plain = Input(tensor.shape, tensor.dtype, permute=tensor.permute, flip=tensor.flip)
    yield replace(plain, fill=1)
    for digits in (1, 3):
        if tensor.values is not None:
            yield replace(plain, values=tuple(_shortened(x, digits) for x in tensor.values))
        elif tensor.fill is not None:
            yield replace(plain, fill=_shortened(tensor.fill, digits))


def _shortened(value: Scalar, digits: int) -> Scalar:
    if isinstance(value, complex):
        return complex(_shortened(value.real, digits), _shortened(value.imag, digits))
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value
