"""From an operator's samples to its cases."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.errors import XrefError
from xref.records.case import Argument, Case, Input
from xref.records.literals import Scalar, array_of, scalars_of
from xref.records.out_dtype import OutDtype
from xref.spec import probes
from xref.spec.draw import Draw, values_in
from xref.spec.operator import Example, Operator
from xref.spec.sample import Sample, Sort, samples_for
from xref.spec.signature import Parameter, Role

_MOST_LITERAL_VALUES = 4096
# One operator for each way in which quantised tensors are moved about.
_MOVEMENTS = ("reshape", "permute_dims", "concat", "slice", "take", "where")


@dataclass(frozen=True)
class Generated:
    case: Case
    sort: Sort
    label: str


def usual_dtype(op: Operator) -> str:
    return next((name for name in ("float32", "int32") if name in op.dtypes), op.dtypes[0])


def default_dtypes(op: Operator) -> list[str]:
    """Those in which it is tried if none are named. They need no optional package."""
    takes_rare = op.module.startswith("xref.ops.quant.") or op.name in _MOVEMENTS
    left_out = dtypes.OF_EN_DTYPES if takes_rare else dtypes.RARE
    return [dtype for dtype in op.dtypes if dtype not in left_out]


def check_inputs(op: Operator, arguments: tuple[Argument, ...]) -> None:
    """Raises `XrefError` unless they are the tensors and lists that the signature takes."""
    parameters = op.signature.tensors
    inputs = arguments + (None,) * (len(parameters) - len(arguments))
    if len(inputs) > len(parameters) or any(
        given is None and not parameter.optional
        for parameter, given in zip(parameters, inputs, strict=True)
    ):
        names, given = ", ".join(map(str, parameters)), len(arguments)
        raise XrefError(f"{op.name} takes the inputs ({names}), but the case has {given}")
    for parameter, argument in zip(parameters, arguments, strict=False):
        if argument is not None and parameter.is_list != isinstance(argument, tuple):
            wanted = "a tensor list" if parameter.is_list else "one tensor, not a list"
            raise XrefError(f"input {parameter.name} of {op.name} is {wanted}")


def completed(op: Operator, case: Case, dtype: str | None = None) -> Case:
    """The case checked against the signature, with its attributes read and every dtype chosen."""
    check_inputs(op, case.inputs)
    dtype = dtype or usual_dtype(op)
    by_role = {Role.INDEX: "int64", Role.MASK: "bool", Role.CODES: op.codes_in(dtype)}

    def typed(parameter: Parameter, tensor: Input) -> Input:
        chosen = by_role.get(parameter.role, dtype)
        return tensor if tensor.dtype else replace(tensor, dtype=chosen)

    case = with_dtype_attribute(op, case)
    attrs = op.signature.read_attributes(case.attrs)
    return each_input(op, replace(case, op=op.name, attrs=attrs), typed)


def example_case(op: Operator, example: Example) -> Case:
    def argument(given: Any) -> Any:
        if isinstance(given, tuple):
            return tuple(map(argument, given))
        if given is None or isinstance(given, Input):
            return given
        values = np.array(given, object)
        return Input(values.shape, values=tuple(values.ravel()))

    written = Case(op.name, tuple(map(argument, example.inputs)), example.attrs)
    return completed(op, written, example.dtype)


def with_dtype_attribute(op: Operator, case: Case) -> Case:
    """Where the attribute `dtype` alone decides the output's, `out_dtype` means the same."""
    asked = op.signature.attributes.get("dtype")
    if asked and asked.default and isinstance(case.out_dtype, str) and "dtype" not in case.attrs:
        return replace(case, attrs={**case.attrs, "dtype": case.out_dtype}, out_dtype=None)
    return case


def inputs_of(op: Operator, case: Case) -> Iterator[tuple[Parameter, Input]]:
    for parameter, argument in zip(op.signature.tensors, case.inputs, strict=False):
        if argument is not None:
            for tensor in argument if isinstance(argument, tuple) else (argument,):
                yield parameter, tensor


def each_input(op: Operator, case: Case, change: Callable[[Parameter, Input], Input]) -> Case:
    def changed(parameter: Parameter, argument: Argument) -> Argument:
        if isinstance(argument, tuple):
            return tuple(change(parameter, tensor) for tensor in argument)
        return argument and change(parameter, argument)

    return replace(case, inputs=tuple(map(changed, op.signature.tensors, case.inputs)))


def seeded(op: Operator, case: Case, parameter: Parameter, tensor: Input, number: int) -> Array:
    """The values of the case's `number`th tensor, from its range or the operator's domain."""
    shapes = {
        known.name: given.view_shape
        for known, given in zip(op.signature.tensors, case.inputs, strict=False)
        if isinstance(given, Input)
    }
    attrs = op.signature.with_defaults(case.attrs)
    draw = Draw(tensor.shape, tensor.dtype, shapes, attrs, (case.seed, number))
    if tensor.range:
        values = (draw.decades if tensor.spread else draw.uniform)(*tensor.range)
        return draw.sprinkled(values, array_of(tensor.specials or (), tensor.dtype))
    domain = op.domain_of(parameter.name)
    try:
        return draw.usual() if domain is None else values_in(domain, draw)
    except (IndexError, KeyError, ValueError, ZeroDivisionError):
        return draw.usual()  # the shapes make no sense, as the formula will say


def case_of(op: Operator, sample: Sample, dtype: str, seed: int = 0) -> Case:
    return completed(op, Case(op.name, sample.inputs, sample.attrs, seed), dtype)


def with_out_dtype(case: Case, out_dtype: OutDtype) -> Case:
    """A generated case with `out_dtype` in the place of any dtype that it asks for itself."""
    if not out_dtype:
        return case
    attrs = {name: value for name, value in case.attrs.items() if name != "dtype"}
    return replace(case, attrs=attrs, out_dtype=out_dtype)


def example(op: Operator, dtype: str | None = None) -> Case:
    dtype = dtype or usual_dtype(op)
    samples = samples_for(op.samples, dtype) or samples_for(op.samples, usual_dtype(op))
    return case_of(op, samples[0], dtype)


def generate(op: Operator, dtype: str, seed: int = 0) -> Iterator[Generated]:
    """Every generated case of an operator in one dtype, ordinary ones included."""
    taken: Counter[str] = Counter()
    for made in _unnamed(op, dtype, seed):
        if dtype in dtypes.RARE and not _can_be_built(made.case):
            continue
        taken[made.label] += 1
        number = f" #{taken[made.label]}" if taken[made.label] > 1 else ""
        yield replace(made, case=replace(made.case, name=f"{dtype}: {made.label}{number}"))


def _can_be_built(case: Case) -> bool:
    """Samples are written for all dtypes at once, and the smallest lack some of their values."""
    try:
        for tensor in case.tensors():
            array_of(tensor.literals, tensor.dtype)
            if tensor.range:
                Draw((1,), tensor.dtype, {}, {}, (0,)).uniform(*tensor.range)
    except XrefError:
        return False
    return True


def _unnamed(op: Operator, dtype: str, seed: int) -> Iterator[Generated]:
    samples = samples_for(op.samples, dtype)
    for sample in samples:
        case = case_of(op, sample, dtype, seed)
        yield Generated(case, sample.sort, sample.label or "ordinary")
    if not samples:
        return
    base = case_of(op, samples[0], dtype, seed)
    variations = [*_views(op, base)]
    # The samples of an elementwise operator try every sort of value already.
    if not (op.derivation.base if op.derivation else op).elementwise:
        variations += [*_planted(op, base), *_scaled(op, base, dtype)]
    yield from (Generated(case, Sort.EDGE, label) for label, case in variations)


def _views(op: Operator, base: Case) -> Iterator[tuple[str, Case]]:
    def transposed(parameter: Parameter, tensor: Input) -> Input:
        if len(tensor.shape) < 2 or not tensor.is_seeded or _has_structure(op, parameter):
            return tensor
        order = tuple(reversed(range(len(tensor.shape))))
        return replace(tensor, shape=tensor.shape[::-1], permute=order)

    def flipped(parameter: Parameter, tensor: Input) -> Input:
        plain = tensor.shape and tensor.is_seeded and not _has_structure(op, parameter)
        return replace(tensor, flip=(-1,)) if plain else tensor

    for label, view in (("transposed view", transposed), ("negative stride", flipped)):
        if (case := each_input(op, base, view)) != base:
            yield label, case


def _has_structure(op: Operator, parameter: Parameter) -> bool:
    return callable(op.domain_of(parameter.name))


def _planted(op: Operator, base: Case) -> Iterator[tuple[str, Case]]:
    """One special value in one operand, among ordinary ones."""
    for number, (parameter, tensor) in enumerate(inputs_of(op, base)):
        if not (parameter.role.is_data and tensor.dtype in dtypes.INEXACT):
            continue
        if not (tensor.is_seeded or tensor.range) or not 0 < tensor.size <= _MOST_LITERAL_VALUES:
            continue
        values = scalars_of(seeded(op, base, parameter, tensor, number))
        places = {"first": 0, "inside": tensor.size // 2, "last": tensor.size - 1}
        plants = [(math.nan, place) for place in (places if number == 0 else ["inside"])]
        if dtypes.format_of(tensor.dtype).has_infinity:
            plants += [(math.inf, "inside"), (-math.inf, "inside")]
        for special, place in plants:
            changed: list[Scalar] = [*values]
            changed[places[place]] = special
            literal = replace(tensor, values=tuple(changed), range=None, specials=None, spread=None)
            yield f"{special} {place} in {parameter.name}", swapped(op, base, tensor, literal)


def swapped(op: Operator, case: Case, old: Input, new: Input) -> Case:
    return each_input(op, case, lambda _, tensor: new if tensor is old else tensor)


def _scaled(op: Operator, base: Case, dtype: str) -> Iterator[tuple[str, Case]]:
    """Each unconstrained operand in turn at the ends of the dtype's range, or constant."""
    free = [
        (parameter, tensor)
        for parameter, tensor in inputs_of(op, base)
        if tensor.is_seeded and tensor.dtype == dtype and parameter.role.is_data
        if op.domain_of(parameter.name) is None
    ]
    for parameter, tensor in free[:2]:
        for label, ends in _extreme_ranges(dtype).items():
            scaled = replace(tensor, range=ends)
            yield f"{label} in {parameter.name}", swapped(op, base, tensor, scaled)
        if 0 < tensor.size <= _MOST_LITERAL_VALUES:
            finite = [value for value in probes.specials(dtype)[:5] if np.isfinite(value)]
            tied = replace(tensor, values=probes.filled(finite, tensor.size))
            yield f"zeros and ties in {parameter.name}", swapped(op, base, tensor, tied)


def _extreme_ranges(dtype: str) -> dict[str, tuple[float, float]]:
    if dtype not in dtypes.INEXACT:
        return {"whole range": dtypes.integer_range(dtype)}
    form = dtypes.format_of(dtype)
    root, tiny = math.sqrt(form.largest), math.sqrt(form.smallest_subnormal) / 4
    edge = math.frexp(form.largest)[1]
    return {
        "one value": (3, 3),
        "a large offset": (200, 204),
        "values past the range of exp": (-edge, edge),
        "values whose squares overflow": (-4 * root, 4 * root),
        "values whose sums overflow": (form.largest / 2, form.largest),
        "values whose squares underflow": (-tiny, tiny),
        "subnormals": (-form.smallest_normal, form.smallest_normal),
    }
