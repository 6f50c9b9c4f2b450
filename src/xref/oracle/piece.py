"""`Piece`: the exact answer in one region of one output, with the limits around it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.numerics.arithmetic import Trace
from xref.numerics.codes import Unrounded
from xref.numerics.error_model import JUMP
from xref.numerics.rounding import convert, flush_subnormals, ulp, widest
from xref.oracle.evaluate import NEITHER, EvalOptions, Evaluated, Tracks, evaluate
from xref.spec import accuracy
from xref.spec.accuracy import Estimate, Rule
from xref.spec.answer import Latitude
from xref.spec.problem import Problem

# Before its last rounding, an ok answer in a narrow dtype has at most this part of a deviation.
_OK_SHARE = 8


@dataclass(frozen=True)
class Stored:
    """What is kept of an evaluation. It refers to no input."""

    array: Array  # rounded once
    latitude: Array | None
    tracks: Tracks
    trace: Trace
    is_index: bool
    by_property: bool
    is_all_customary: bool  # which shows in no element of an empty output
    # An elementwise operator keeps these only with its variance: they are soon had again.
    exact: Array | None
    tight: Array | None
    deviation: Array | None
    codes: Unrounded | None = None

    @classmethod
    def of(
        cls, found: Evaluated, tracks: Tracks, shape: tuple[int, ...] | None, *, is_tile: bool
    ) -> "Stored":
        """`shape` is that of an elementwise output, which was evaluated flat."""
        array = np.asarray(convert(found.exact, found.dtype), order="C")
        if array is found.exact or not array.flags.owndata:
            array = array.copy()  # it may be a view of an input, which its owner may change
        exact: Array | None = found.exact
        if (
            found.tight is None
            and found.deviation is None
            and (found.is_selected or not found.exact.flags.owndata)
        ):
            exact = array if found.is_selected else found.exact.copy()
        measures = [array if found.codes else exact, found.tight, found.deviation]
        if (
            is_tile
            and not (found.is_selected or found.codes)
            and found.dtype in dtypes.FLOATS
            and dtypes.bits_of(found.dtype) < 32
        ):
            # That is precise enough for the limits, and halves the memory and the judge's work.
            measures = [
                None if x is None else np.asarray(x, np.float32, order="C") for x in measures
            ]
        latitude = found.latitude
        if shape is not None:
            array = array.reshape(shape)
            keeps = tracks.variance
            measures = [x.reshape(shape) if keeps and x is not None else None for x in measures]
            latitude = None if latitude is None else latitude.reshape(*shape, latitude.shape[-1])
        output = found.output
        marks = output.is_index, output.by_property, output.customary is True
        exact, tight, deviation = measures
        return cls(
            array, latitude, tracks, found.trace, *marks, exact, tight, deviation, found.codes
        )

    @property
    def nbytes(self) -> int:
        held = self.array, self.latitude, self.exact, self.tight, self.deviation, self.codes
        return sum(array.nbytes for array in held if array is not None)


@dataclass(frozen=True)
class Elements:
    """Some elements of an output, before rounding, with their limits."""

    exact: Array
    tight: Array
    least: Array  # what the operator's rule admits as imprecise, whatever the deviation
    deviation: Array
    latitude: Array

    def loose(self, deviations: float) -> Array:
        return np.asarray(np.maximum(self.least, self.deviation * deviations))


@dataclass(frozen=True)
class Piece:
    stored: Stored
    rule: Rule
    signed_zero: bool
    elements: Callable[[Array], Elements]  # of the elements at these flat positions
    # If elementwise: the problem of some elements alone.
    part: Callable[[Array], Problem] | None = None

    @property
    def array(self) -> Array:
        return self.stored.array

    @property
    def unrounded(self) -> Array:
        """The exact answer where that was kept, and else the rounded one."""
        return self.array if self.stored.exact is None else self.stored.exact

    @cached_property
    def open_elements(self) -> Array | None:
        """An element is open only if all its parts are."""
        if (latitude := self.stored.latitude) is None:
            return None
        is_open = np.asarray((latitude & np.uint8(Latitude.OPEN) != 0).all(-1))
        return is_open if is_open.any() else None

    def operands(self, positions: Array | int) -> dict[str, Array]:
        """The input elements behind some elements, if the operator is elementwise."""
        tensors = self.part(np.atleast_1d(positions)).tensors() if self.part else ()
        return {parameter.name: array for parameter, array in tensors}


def piece_of(
    stored: Stored, problem: Problem, working: str, options: EvalOptions, number: int
) -> Piece:
    """`problem` is the region's own if the operator is elementwise."""
    rule, dtype = accuracy.for_dtype(problem.op.accuracy, working), stored.array.dtype.name
    part = partial(elements_of, problem, stored.array.shape) if problem.op.elementwise else None

    @np.errstate(all="ignore")
    def elements(positions: Array) -> Elements:
        def pick(array: Array | None) -> Array | None:
            values = None if array is None else at(array, positions)
            return widest(values) if values is not None and values.dtype == np.float32 else values

        exact, tight, deviation = map(pick, (stored.exact, stored.tight, stored.deviation))
        if exact is None:
            assert part
            found = evaluate(part(positions), working, options)[number]
            exact, tight, deviation = found.exact, found.tight, found.deviation
        latitude = np.zeros((len(positions), 2 if dtype in dtypes.COMPLEX else 1), np.uint8)
        if stored.latitude is not None:
            latitude = stored.latitude.reshape(-1, stored.latitude.shape[-1])[positions]
        nothing = np.zeros(len(positions))
        tight, deviation = (nothing if e is None else e for e in (tight, deviation))
        if dtype not in dtypes.INEXACT:  # only a rounding to integers leaves room, of whole steps
            return Elements(
                exact, tight, np.maximum(tight, deviation * (JUMP + 1e-9)), nothing, latitude
            )
        exact = widest(exact)
        size = size_of(exact)

        def sensitivity() -> Array:
            if not part:
                return nothing
            moves = _sensitivity(part(positions), working, options, number, exact)
            if not (problem.out_dtype and working in dtypes.INEXACT):
                return moves
            # The rule takes it to be for an ULP of the output's dtype.
            return np.ldexp(moves, dtypes.precision_of(working) - dtypes.precision_of(dtype))

        # A first-order bound is infinite beside a singularity, where it says nothing.
        tight = np.where(tight < np.inf, tight, 0)
        # One build of NumPy gives a power of two where another is a bit short of it.
        step = ulp(size if dtypes.real_part(dtype) == "float64" else size * (1 + 2.0**-50), dtype)
        estimate = Estimate(dtype, size, step, tight, deviation, sensitivity)
        tight, least = rule.bounds(estimate)
        if dtypes.real_part(dtype) == "float64":  # `exact` has had its one rounding already
            tight = np.where(tight > 0, tight + estimate.ulp / 2, 0)
        elif rule.is_modelled and not part and dtypes.bits_of(dtype) < 32:
            # In a long formula the bound can be as large as the errors of storing its steps.
            tight = np.minimum(tight, deviation / _OK_SHARE)
        least = np.maximum(tight, least) if part else least
        return Elements(exact, tight, least, deviation if rule.is_modelled else nothing, latitude)

    return Piece(stored, rule, problem.op.signed_zero, elements, part)


def elements_of(problem: Problem, shape: tuple[int, ...], positions: Array | slice) -> Problem:
    """The flat problem of some elements of an elementwise operator's output."""

    def taken(array: Array) -> Array:
        spread = array if array.shape == shape else np.broadcast_to(array, shape)
        return spread.reshape(-1) if isinstance(positions, slice) else at(spread, positions)

    return problem.with_tensors(taken)


def at(array: Array, positions: Array) -> Array:
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    return np.asarray(flat[positions])


def size_of(values: Array) -> Array:
    """The magnitude of each number's larger finite part, by which its ULP goes."""
    parts = np.abs([values.real, values.imag] if values.dtype.kind == "c" else [values])
    return np.asarray(np.where(np.isfinite(parts), parts, 0.0).max(axis=0))


def _sensitivity(
    part: Problem, working: str, options: EvalOptions, number: int, exact: Array
) -> Array:
    """How far the result moves with 1 ULP of each input, on the side where it moves less."""
    total = np.zeros(exact.shape)
    if options.flushes_inputs:
        part, options = part.with_data(flush_subnormals), replace(options, flushes_inputs=False)
    for position, parameter in enumerate(part.op.signature.tensors):
        given = part.inputs[position]
        if not (parameter.role.is_data and isinstance(given, np.ndarray)):
            continue
        x = widest(given)
        size = size_of(x)
        share = np.minimum(ulp(size, working) / size, 2 * dtypes.format_of(working).roundoff)
        moves = []
        for moved in (x + x * share, x - x * share):
            inputs = (*part.inputs[:position], moved, *part.inputs[position + 1 :])
            outputs = evaluate(replace(part, inputs=inputs), working, options, NEITHER)
            moves.append(np.abs(outputs[number].exact - exact))
        least = np.minimum(*moves)
        total += np.where(np.isfinite(least), least, 0)
    return total
