"""Runs one node of a graph, with the formula of the operator that it calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeGuard

import numpy as np

from xref.base import dtypes
from xref.base.graph import Node, Symbol
from xref.errors import Invalid
from xref.graph import jumps
from xref.graph.correlation import Correlation, followed, with_that_of_its_total
from xref.graph.jumps import Tensor
from xref.graph.marks import marked
from xref.graph.nodes import attributes_of, family_in, operator_in
from xref.graph.precision import StepPrecision, is_quantising
from xref.graph.results import Result
from xref.numerics import arrays
from xref.numerics import maths as m
from xref.numerics.arithmetic import Arithmetic, Tier, current, without_errors
from xref.numerics.codes import coded, exact_by_powers_of_two, misplaced
from xref.numerics.error_model import Error
from xref.numerics.mistakes import Cause, Mistake, of_largest_codes
from xref.numerics.rounding import convert, rounded, without_a_value
from xref.numerics.value import Value, check_size, exactly
from xref.spec import Operator, Output, accuracy, require
from xref.spec.answer import outputs_of
from xref.spec.derive import spread_out
from xref.spec.operator import Attrs
from xref.spec.signature import Parameter, Role

# Their formulas broadcast by themselves, and so see which operand is shared by a whole row.
_BROADCASTING = ("add", "subtract", "multiply", "divide")
# Either side of a step is right here, so it takes no MPFR to tell which one the value is on.
_STEPPED = ("rounding", "division", "quantization")
_NORMALISING = ("normalization", "softmax")
_RANGES = 16  # times its largest result, which a normalised number's deviation cannot exceed
_LARGEST_EPS = 1e-2
_LEAST_CODE = 100  # a smaller number in a function is seldom the largest code
_BY_ONE_LESS = Mistake(Cause.ATTRIBUTE, "A mean, such as a variance, divides by n - 1, not by n.")


@dataclass(frozen=True)
class NodeStep:
    node: Node
    precision: StepPrecision | None  # None if it deals with no floats
    correlation: Correlation | None = None
    # It hides elements behind a huge number. A mask that may fall either way is then searched for.
    hides: bool = False
    scale: Symbol | None = None  # the operand that scales codes, or a value for its codes

    @cached_property
    def op(self) -> Operator:
        return operator_in(self.node)

    @cached_property
    def attrs(self) -> Attrs:
        return attributes_of(self.node, self.op)

    @cached_property
    def operands(self) -> list[Symbol]:
        return [*self.node.operands()]

    @cached_property
    def parameters(self) -> list[Parameter]:
        """That of each operand."""
        pairs = zip(self.op.signature.tensors, self.node.inputs, strict=False)
        return [p for p, x in pairs if x is not None for _ in (x if isinstance(x, tuple) else [x])]

    def nested(self, operands: Sequence[Any]) -> list[Any]:
        """Something for each operand, as the formula takes its tensors."""
        remaining = iter(operands)
        given = self.node.arguments(lambda _: next(remaining))
        return given + [None] * (len(self.op.signature.tensors) - len(given))

    def run(self, operands: Sequence[Result], attrs: Attrs) -> list[Result]:
        """`attrs` are its own, or those of a tile."""
        arithmetic = current().in_dtype(self.precision.dtype if self.precision else "float64")
        # What a flushed zero leads to is no fault of float64's either.
        if family_in(self.node) in _STEPPED or arithmetic.flushes_subnormals:
            arithmetic.needs_mpfr = None
        try:
            with arithmetic.active():
                return self._results(operands, self._mistaken(attrs))
        except Invalid as invalid:
            place = f"{self.node.line}: " if self.node.line else ""
            raise Invalid(f"{place}{self.node.op}: {invalid}") from None

    def _results(self, operands: Sequence[Result], attrs: Attrs) -> list[Result]:
        def values(tensors: Sequence[Tensor]) -> list[Tensor]:
            return [output.value for output in self._outputs(tensors, attrs)]

        def value(number: int, tensors: Sequence[Tensor]) -> Tensor:
            return values(tensors)[number]

        tensors = [self._operand(*pair) for pair in zip(self.operands, operands, strict=True)]
        if self.op.elementwise and self.node.op not in _BROADCASTING:
            tensors = spread_out(tensors) if len(tensors) > 1 else tensors
        is_sampled = jumps.is_opaque(self.op) and any(map(_has_an_error, tensors))
        given = [m.unrounded(x) if is_sampled and _has_an_error(x) else x for x in tensors]
        outputs = self._scaled(given, attrs) if self.scale else self._outputs(given, attrs)
        results = [
            marked(self.op, partial(value, number), operands, output)
            for number, output in enumerate(outputs)
        ]
        if not current().model.tracks_variance:
            return results
        if self.correlation and self.precision:
            pairs = [*zip(self.operands, operands, strict=True)]
            results = followed(self.correlation, values, pairs, results)
            if self.node.op == "log_softmax":
                results = [with_that_of_its_total(results[0], self.node.outputs[0], attrs["axis"])]
        if family_in(self.node) in _NORMALISING and not self.op.is_backward:
            results[0] = _within_its_range(results[0])
        if is_sampled:
            results = jumps.across_samples(values, tensors, results)
        is_relation = self.op.elementwise and self.node.outputs[0].dtype == "bool"
        if self.precision and (is_relation or is_quantising(self.node) or jumps.has_jumps(self.op)):
            results = jumps.across_thresholds(values, tensors, results, self.op)
        if self.op.is_backward and jumps.has_jumps(self.op):
            results = [jumps.across_kinks(tensors[0], result) for result in results]
        if self.hides or not any(x.ends for x in operands):
            return results
        if self.precision or family_in(self.node) not in ("products", "affine", "einsum"):
            return jumps.across_choices(values, operands, results)
        # The terms of a product have both signs, so its ends are not those of its operands.
        floats = [
            jumps.as_float(x) if parameter.role is Role.VALUE else x.value
            for parameter, x in zip(self.parameters, operands, strict=True)
        ]
        untyped = {name: None if name == "dtype" else value for name, value in attrs.items()}
        estimate: Any = outputs_of(self.op.formula(*self.nested(floats), **untyped))[0].value
        return [replace(results[0], ends=jumps.ends_around(np.asarray(results[0].value), estimate))]

    def _scaled(self, tensors: Sequence[Tensor], attrs: Attrs) -> list[Output]:
        assert self.scale
        place = self.operands.index(self.scale)
        x, scale = tensors[1 - place], tensors[place]
        if (
            not (isinstance(x, Value) and isinstance(scale, Value))
            or x.is_complex
            or scale.is_complex
        ):
            return self._outputs(tensors, attrs)
        scale = misplaced(scale, f"The scale in {self.node.place}")
        (output,) = self._outputs([x, scale] if place else [scale, x], attrs)
        assert isinstance(output.value, Value)
        if self.node.op == "divide" and not place:
            return [output]
        factor = 1 / scale.data if self.node.op == "divide" else scale.data
        return [replace(output, value=exact_by_powers_of_two(output.value, x, scale, factor))]

    def _operand(self, symbol: Symbol, x: Result) -> Tensor:
        is_rounded = self.precision and symbol in self.precision.rounds
        return m.rounded_again(x.value) if is_rounded and isinstance(x.value, Value) else x.value

    def _outputs(self, tensors: Sequence[Tensor], attrs: Attrs) -> list[Output]:
        """Floats as `Value`s, and all else as arrays of the recorded dtypes."""
        results = self.node.outputs
        if self.precision and self.node.op == "cast":
            return [_cast(tensors[0], results[0].dtype)]
        if self.precision and self.node.op == "full" and dtypes.bits_of(results[0].dtype) >= 16:
            return [
                Output(_as(m.lift(attrs["fill_value"]), results[0]).broadcast_to(attrs["shape"]))
            ]
        with (current() if self.precision else self._of_integers()).active():
            arguments = self.nested([*map(_argument, self.parameters, tensors)])
            if self.op.elementwise and self.node.op not in _BROADCASTING:
                arguments = spread_out(arguments)
            check_size([max((x.size for x in tensors), default=0)])
            outputs = outputs_of(self.op.formula(*arguments, **attrs))
        if self.node.op == "mean" and current().mistake and m.mistaken(_BY_ONE_LESS):
            count = tensors[0].size // max(outputs[0].value.size, 1)
            outputs = [Output(outputs[0].value * (count / max(count - 1, 1)))]
        require(len(outputs) == len(results), f"it has {len(outputs)} outputs, not {len(results)}")
        outputs = [*map(_rounded_to_codes, outputs)]
        return [
            replace(out, value=_as(out.value, x)) for out, x in zip(outputs, results, strict=True)
        ]

    def _of_integers(self) -> Arithmetic:
        data = [
            x.dtype for x, p in zip(self.operands, self.parameters, strict=True) if p.role.is_data
        ]
        dtype = self.node.outputs[0].dtype
        is_selected = self.op.accuracy is accuracy.SELECTED
        working = dtypes.promote(data) if data and is_selected else dtype
        return Arithmetic(Tier.NATIVE if is_selected else Tier.INTEGER, without_errors(working))

    def _mistaken(self, attrs: Attrs) -> Attrs:
        if not (tried := current().mistake):
            return attrs
        mistake = tried if tried.cause is Cause.CONSTANT else m.mistaken(*self._mistakes)
        changes = mistake.how if mistake else ()
        return {**attrs, **{name: value for x, name, value in changes if x == self.node.outputs[0]}}

    @cached_property
    def _mistakes(self) -> list[Mistake]:
        """Other values of its attributes. A small number that is added counts as an eps."""
        found = []
        for name, attribute in self.op.signature.attributes.items():
            given = self.attrs[name]
            if self.node.op == "add_scalar" and 0 < given <= _LARGEST_EPS:
                attribute = replace(attribute, name="eps")
            if name in ("value", "fill_value") and given > _LEAST_CODE:
                found += [
                    replace(mistake, how=((self.node.outputs[0], name, *mistake.how),))
                    for mistake in of_largest_codes(given)
                ]
            cause = Cause.EPSILON if attribute.name == "eps" else Cause.ATTRIBUTE
            for value, change in attribute.changes_from(given):
                sentence = f"It is the answer for {change}, in {self.node.place}."
                found.append(Mistake(cause, sentence, ((self.node.outputs[0], name, value),)))
        return found


def _within_its_range(result: Result) -> Result:
    """Slopes would let an error grow through layer after layer, far past any normalised number."""
    value = result.value
    if not isinstance(value, Value) or value.error.of is not None or value.error.variance is None:
        return result
    sizes = arrays.magnitude(value.data)
    most = (_RANGES * sizes.max(initial=0, where=arrays.isfinite(sizes))) ** 2
    variance = (
        np.where(value.error.variance > most, most, value.error.variance)
        if most
        else value.error.variance
    )
    return replace(result, value=value.with_error(Error(value.error.bound, variance)))


def _has_an_error(x: Tensor) -> TypeGuard[Value]:
    return isinstance(x, Value) and bool(x.error)


def _argument(parameter: Parameter, x: Tensor) -> Tensor:
    if parameter.role is Role.VALUE:
        return x if isinstance(x, Value) else exactly(x)
    if isinstance(x, Value):
        return arrays.to_float64(x.data, is_complex=x.is_complex)
    return x.astype(np.int64) if parameter.role is Role.INDEX else x


def _rounded_to_codes(output: Output) -> Output:
    if not (output.coding and isinstance(output.value, Value)):
        return output
    return replace(output, value=coded(output.value, output.coding), coding=None)


def _as(value: Tensor, result: Symbol) -> Any:
    if result.dtype not in dtypes.INEXACT:
        return convert(value.data if isinstance(value, Value) else np.asarray(value), result.dtype)
    value = value if isinstance(value, Value) else exactly(np.asarray(value))
    if result.dtype in dtypes.COMPLEX and not value.is_complex:
        return m.make_complex(value, 0)
    return value


def _cast(x: Tensor, dtype: str) -> Output:
    """Among wide floats it changes no number. To any other dtype it rounds on purpose."""
    if not isinstance(x, Value):
        is_small = dtypes.bits_of(dtype) < 16
        x = exactly(x) if is_small else m.lift(x)
    if dtype == "bool":
        return Output(x != 0)
    if dtype in dtypes.COMPLEX:
        return Output(x if x.is_complex else m.make_complex(x, 0))
    x = x.real
    if dtype in dtypes.FLOATS and dtypes.bits_of(dtype) >= 16:
        return Output(x)
    numbers = arrays.to_float64(x.data, odd=True)
    if dtype in dtypes.FLOATS:
        form, nearest = dtypes.format_of(dtype), rounded(numbers, dtype)
        if form.has_infinity:
            return Output(exactly(nearest))
        is_open, is_customary = without_a_value(nearest, dtype)
        saturated = np.clip(nearest, form.lowest, form.largest)
        return Output(exactly(saturated), open=is_open, customary=is_customary)
    (low, high), whole = dtypes.integer_range(dtype), np.trunc(numbers)
    fits = (whole >= low) & (whole < float(high + 1))
    return Output(
        convert(np.clip(np.nan_to_num(whole), low, np.nextafter(high + 1, 0)), dtype), open=~fits
    )
