"""The exact answer rounded once, with the bounds of any element on request."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xref import dtypes
from xref.errors import XrefError
from xref.numerics.rounding import Array, convert, host_flushes_subnormals, ulp, widest
from xref.numerics.value import check_size
from xref.oracle.evaluate import Evaluated, Reading, evaluate
from xref.spec import accuracy
from xref.spec.accuracy import Estimate
from xref.spec.answer import Latitude
from xref.spec.checks import broadcast, require
from xref.spec.problem import Problem, Typing
from xref.wire import dtype_of, numpy_dtype

CHUNK = 1 << 16


@dataclass(frozen=True)
class Detail:
    """Some elements of an output, before rounding, with their bounds."""

    exact: Array
    tight: Array
    loose: Array
    latitude: Array


@dataclass(frozen=True)
class Expected:
    array: Array
    open_elements: Array | None
    has_latitude: bool
    is_index: bool
    by_property: bool
    signed_zero: bool
    free_ulps: int
    longest_sum: int
    detail: Callable[[Array], Detail]  # of the elements at these flat positions
    # If elementwise: the problem that some elements pose alone, and this output's number in it.
    part: Callable[[Array], Problem] | None = None
    number: int = 0

    def operands(self, position: int) -> dict[str, Array]:
        """The input elements behind one element, if the operator is elementwise."""
        tensors = self.part(np.array([position])).tensors() if self.part else ()
        return {parameter.name: array for parameter, array in tensors}


@dataclass(frozen=True)
class Expectation:
    problem: Problem
    typing: Typing
    outputs: Sequence[Expected]
    working: str | None = None  # where it was read in another dtype than the specified one


def expect(problem: Problem, reading: Reading | None = None) -> Expectation:
    """Raises `Invalid` if the specification forbids the problem."""
    if host_flushes_subnormals():
        raise XrefError("this thread flushes subnormal numbers, so no exact answer is possible")
    reading = reading or Reading()
    typing = problem.typing()
    op = problem.op
    if op.is_foreach:
        rows = [expect(row, reading) for row in _rows(problem)]
        is_open = typing.is_open or any(row.typing.is_open for row in rows)
        outputs = [output for row in rows for output in row.outputs]
        return Expectation(problem, replace(typing, is_open=is_open), outputs, reading.working)
    solve = _chunk_by_chunk if op.elementwise else _all_at_once
    with np.errstate(all="ignore"):
        outputs = solve(problem, reading.working or typing.working, reading)
    return Expectation(problem, typing, outputs, reading.working)


def _rows(problem: Problem) -> list[Problem]:
    assert problem.op.derivation
    lists = [given for given in problem.inputs if isinstance(given, list)]
    require(len(set(map(len, lists))) == 1, "the tensor lists differ in length")
    base = problem.op.derivation.base
    return [Problem(base, row, problem.attrs) for row in zip(*lists, strict=True)]


def _at(array: Array, positions: Array | slice) -> Array:
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    return np.asarray(flat[positions])


def _all_at_once(problem: Problem, working: str, reading: Reading) -> list[Expected]:
    def detail(whole: Evaluated, positions: Array) -> Detail:
        def pick(array: Array | None) -> Array | None:
            return None if array is None else _at(array, positions)

        part = replace(
            whole,
            exact=_at(whole.exact, positions),
            tight=pick(whole.tight),
            loose=pick(whole.loose),
            latitude=whole.latitude.reshape(-1, whole.latitude.shape[-1])[positions],
        )
        return _bounded(problem, working, part, lambda: np.zeros(len(positions)))

    outputs = evaluate(problem, working, reading)
    unfixed = any(_beyond_the_source(problem, array).any() for array in problem.data())
    expected = []
    for output in outputs:
        _widen_latitude(problem, output, np.asarray(unfixed))
        array = np.ascontiguousarray(convert(output.exact, output.dtype)).reshape(
            output.exact.shape
        )
        details = partial(detail, output)
        expected.append(_described(problem, working, output, array, output.latitude, details))
    return expected


def _chunk_by_chunk(problem: Problem, working: str, reading: Reading) -> list[Expected]:
    shapes = [array.shape for _, array in problem.tensors()]
    if problem.op.is_backward:
        require(shapes[0] == shapes[1], f"grad must have the output's shape, {list(shapes[1])}")
    shape = broadcast(*shapes)
    check_size(shape)
    spread = problem.with_tensors(lambda x: x if x.shape == shape else np.broadcast_to(x, shape))

    def elements(positions: Array | slice) -> Problem:
        return spread.with_tensors(lambda array: _at(array, positions))

    def solved(part: Problem) -> list[Evaluated]:
        outputs = evaluate(part, working, reading)
        unfixed = np.any([_beyond_the_source(problem, array) for array in part.data()], axis=0)
        for output in outputs:
            _widen_latitude(problem, output, unfixed)
        return outputs

    def detail(number: int, positions: Array) -> Detail:
        with np.errstate(all="ignore"):
            part = elements(positions)
            output = solved(part)[number]
            sensitivity = partial(_sensitivity, part, working, reading, number, output.exact)
            return _bounded(problem, working, output, sensitivity)

    size = math.prod(shape)
    results: list[tuple[Array, Array]] = []
    for start in range(0, max(size, 1), CHUNK):
        chunk = slice(start, start + CHUNK)
        outputs = solved(elements(chunk))
        results = results or [
            (np.empty(size, numpy_dtype(out.dtype)), np.zeros((size, 1), np.uint8))
            for out in outputs
        ]
        for output, (array, latitude) in zip(outputs, results, strict=True):
            array[chunk] = convert(output.exact, output.dtype)
            if output.latitude.any():  # pages that are never written take no memory
                latitude[chunk, 0] = _of_whole_elements(output.latitude)
    expected = []
    for number, (output, (array, latitude)) in enumerate(zip(outputs, results, strict=True)):
        details = partial(detail, number)
        described = _described(problem, working, output, array.reshape(shape), latitude, details)
        expected.append(replace(described, part=elements, number=number))
    return expected


def _of_whole_elements(latitude: Array) -> Array:
    """Any part's latitude, except that an element is open only if all its parts are."""
    some, every = np.bitwise_or.reduce(latitude, -1), np.bitwise_and.reduce(latitude, -1)
    return np.asarray((some & ~np.uint8(Latitude.OPEN)) | every)


def _described(
    problem: Problem,
    working: str,
    output: Evaluated,
    array: Array,
    latitude: Array,
    detail: Callable[[Array], Detail],
) -> Expected:
    present = Latitude(int(np.bitwise_or.reduce(latitude, axis=None)))
    open_elements = None
    if Latitude.OPEN in present:
        open_elements = (_of_whole_elements(latitude) & Latitude.OPEN != 0).reshape(array.shape)
    rule = accuracy.for_dtype(problem.op.accuracy, working)
    inexact = output.dtype in dtypes.INEXACT
    is_all_customary = output.output.customary is True  # which shows in no element of an empty one
    return Expected(
        array=array,
        open_elements=open_elements,
        has_latitude=bool(present & (Latitude.OPEN | Latitude.CUSTOMARY)) or is_all_customary,
        is_index=output.output.is_index,
        by_property=output.output.by_property,
        signed_zero=problem.op.signed_zero,
        free_ulps=rule.free_ulps(dtypes.format_of(output.dtype).bits) if inexact else 0,
        longest_sum=output.longest_sum,
        detail=detail,
    )


def _beyond_the_source(problem: Problem, array: Array) -> Array:
    """The input elements at which the operator's source stops fixing the result."""
    if problem.op.nonfinite is Latitude.FIXED or dtype_of(array) not in dtypes.INEXACT:
        return np.zeros(array.shape if problem.op.elementwise else (), bool)
    only_limits = problem.op.nonfinite is Latitude.LIMIT
    return np.asarray(np.isinf(array) if only_limits else ~np.isfinite(array))


def _widen_latitude(problem: Problem, output: Evaluated, unfixed: Array) -> None:
    if unfixed.any():
        output.latitude |= unfixed[..., None] * np.uint8(problem.op.nonfinite)
    if output.dtype in dtypes.FLOATS and not (form := dtypes.format_of(output.dtype)).has_infinity:
        # Past the largest number such a format gives NaN or saturates, and both are in use.
        beyond = np.abs(widest(output.exact)) > form.largest
        output.latitude |= np.asarray(beyond)[..., None] * np.uint8(Latitude.CUSTOMARY)


def size_of(values: Array) -> Array:
    """The magnitude of each number's larger finite part, by which its ULP goes."""
    parts = np.abs([values.real, values.imag] if values.dtype.kind == "c" else [values])
    return np.asarray(np.where(np.isfinite(parts), parts, 0.0).max(axis=0))


def _bounded(
    problem: Problem, working: str, output: Evaluated, sensitivity: Callable[[], Array]
) -> Detail:
    nothing = np.zeros(output.exact.shape)
    tight, loose = (nothing if e is None else e for e in (output.tight, output.loose))
    if output.dtype not in dtypes.INEXACT:
        return Detail(output.exact, tight, loose, output.latitude)
    exact = widest(output.exact)
    size = size_of(exact)
    # A first-order bound is infinite beside a singularity, where it says nothing.
    tight, loose = np.where(tight < np.inf, tight, 0), np.where(loose < np.inf, loose, size / 4)
    estimate = Estimate(output.dtype, size, ulp(size, output.dtype), tight, loose, sensitivity)
    tight, loose = accuracy.for_dtype(problem.op.accuracy, working).bounds(estimate)
    if dtypes.real_part(output.dtype) == "float64":  # `exact` has had its one rounding already
        tight = np.where(tight > 0, tight + estimate.ulp / 2, 0)
    return Detail(exact, tight, np.maximum(tight, loose), output.latitude)


def _sensitivity(part: Problem, working: str, reading: Reading, number: int, exact: Array) -> Array:
    """How far the result moves with 1 ULP of each input, on the side where it moves less."""
    total = np.zeros(exact.shape)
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
            outputs = evaluate(replace(part, inputs=inputs), working, reading)
            moves.append(np.abs(outputs[number].exact - exact))
        least = np.minimum(*moves)
        total += np.where(np.isfinite(least), least, 0)
    return total
