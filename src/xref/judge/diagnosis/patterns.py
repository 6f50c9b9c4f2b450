"""The pattern that a wrong answer's errors form, which points at the kind of bug."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, permutations

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, is_plain
from xref.errors import Invalid
from xref.judge.diagnosis.diagnose import Diagnosis
from xref.judge.diagnosis.places import place_of
from xref.judge.elements import Grade
from xref.judge.form import Answer
from xref.judge.outputs import ExaminedOutput
from xref.judge.status import admits
from xref.numerics.mistakes import Cause
from xref.numerics.rounding import widest
from xref.oracle import Expectation, expect
from xref.oracle.evaluate import NEITHER
from xref.records.result import Status

_MOST_AXIS_ORDERS = 720
_SAMPLED, _SAMPLED_REGIONS = 256, 4


@dataclass(frozen=True)
class Pattern:
    name: str
    sentence: str
    output: int = 0
    off: Callable[[], Array] | None = None  # gives the mask of that output's wrong elements


def pattern_of(diagnosis: Diagnosis, expectation: Expectation, answer: Answer) -> Pattern | None:
    verdict, output = diagnosis.verdict, diagnosis.output
    if verdict.status is not Status.WRONG:
        return None
    if verdict.worst is None or output is None:
        return Pattern(verdict.kind or "scattered", verdict.message or "")
    with np.errstate(all="ignore"):
        name, sentence = next(_patterns(diagnosis, expectation, answer, output))
    return Pattern(name, sentence, verdict.worst.output, output.wrong_elements)


def _patterns(
    diagnosis: Diagnosis, expectation: Expectation, answer: Answer, output: ExaminedOutput
) -> Iterator[tuple[str, str]]:
    """The most specific first."""

    def where() -> str:
        place = place_of(output, only_wrong=True)
        return f", in {place.words}" if place else ""

    got, want = _wrong_values(output)
    is_overflow = diagnosis.cause is Cause.MISSING_CLAMP
    if got.size and not is_overflow and np.mean(~np.isfinite(got) | ~np.isfinite(want)) >= 0.9:
        if np.isfinite(want).all():
            yield "nan_inf_mismatch", f"NaN or infinity stands where a number belongs{where()}."
        yield (
            "nan_inf_mismatch",
            "A NaN or an infinity that belongs in the answer is lost or changed.",
        )
    is_rounding = diagnosis.cause is not None and got.size < 0.01 * output.expected.size
    if got.size and not got.any() and want.all() and not is_rounding:
        yield "zeros", f"Zeros stand where values belong{where()}, as if never written."
    if got.size and _reads_views_as_plain(expectation, answer):
        yield (
            "strided_layout",
            "It is the answer for a strided input whose memory was read as if contiguous.",
        )
    place = place_of(output)
    if diagnosis.cause:
        lies = f" The errors lie in {place.words}." if place else ""
        yield diagnosis.cause.value, f"{diagnosis.verdict.cause}{lies}"
    if got.size and (whose := _with_swapped_nibbles(expectation, answer, output)):
        yield (
            "swapped_nibbles",
            f"It is right with the two 4-bit codes in each byte of {whose} swapped. If the first "
            "is meant to be in the high nibble, give --nibbles high_first.",
        )
    if got.size and (order := _order_of_axes(output)):
        yield (
            "transposed_layout",
            f"The values are right, but laid out with the axes in the order {order}.",
        )
    if place:
        yield (
            "tail_block" if place.is_tail else "bad_channel",
            f"The errors lie in {place.words} alone.",
        )
    yield "scattered", "The errors form no known pattern."


def _wrong_values(output: ExaminedOutput) -> tuple[Array, Array]:
    """The answer's and the expected ones, in some of the regions that have any."""
    regions = [found for found in output.regions if found.wrong is not None]
    got, want = [np.zeros(0)], [np.zeros(0)]
    for found in regions[:: len(regions) // _SAMPLED_REGIONS + 1]:
        mask = found.wrong_elements()
        got.append(widest(np.asarray(output.actual[found.region])[mask]))
        want.append(widest(output.expected.piece(found.region, NEITHER).array[mask]))
    return np.concatenate(got), np.concatenate(want)


def _reads_views_as_plain(expectation: Expectation, answer: Answer) -> bool:
    problem = expectation.problem
    if all(is_plain(array) for _, array in problem.tensors()):
        return False

    def in_memory_order(view: Array) -> Array:
        forwards = np.flip(view, tuple(axis for axis, step in enumerate(view.strides) if step < 0))
        return forwards.ravel(order="K").reshape(view.shape)

    try:
        misread = problem.with_tensors(in_memory_order)
        return admits(expect(misread, expectation.options, lazily=True), answer)
    except Invalid:
        return False


def _with_swapped_nibbles(
    expectation: Expectation, answer: Answer, output: ExaminedOutput
) -> str | None:
    """Whether the output or the inputs were packed in the other order."""

    def swapped(array: Array) -> Array:
        if dtypes.bits_of(array.dtype.name) != 4 or array.size % 2:
            return array
        return array.reshape(-1, 2)[:, ::-1].reshape(array.shape)

    other, problem = swapped(output.actual), expectation.problem
    if other is not output.actual and ExaminedOutput.of(output.expected, other).grade < Grade.WRONG:
        return "the output"
    misread = problem.with_tensors(swapped)
    if all(a is b for (_, a), (_, b) in zip(problem.tensors(), misread.tensors(), strict=True)):
        return None
    with suppress(Invalid):
        if admits(expect(misread, expectation.options, lazily=True), answer):
            return "the inputs"
    return None


def _order_of_axes(output: ExaminedOutput) -> list[int] | None:
    actual, region = output.actual, output.worst.region
    expected = output.expected.piece(region, NEITHER).array
    sample = np.linspace(0, expected.size - 1, min(expected.size, _SAMPLED)).astype(np.int64)
    want = widest(expected.flat[sample])
    slack = 0.05 * np.abs(want[np.isfinite(want)]).max(initial=0)
    for order in islice(permutations(range(actual.ndim)), 1, _MOST_AXIS_ORDERS):
        stored = actual.reshape([actual.shape[axis] for axis in order])
        restored = stored.transpose(np.argsort(order))
        if np.allclose(widest(restored[region].flat[sample]), want, 0, slack, equal_nan=True):
            mended = ExaminedOutput.of(output.expected, restored)
            if mended.grade < Grade.WRONG:
                return list(order)
    return None
