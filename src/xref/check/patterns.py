"""The pattern that a wrong answer's errors form, which points at the kind of bug."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, permutations

import numpy as np

from xref import dtypes
from xref.diff import Judge
from xref.errors import Invalid
from xref.model.result import Status, Verdict
from xref.numerics.rounding import Array, convert, widest
from xref.oracle import Reading, expect
from xref.wire import is_plain

_MOST_AXIS_ORDERS = 720
_SAMPLED = 4096


@dataclass(frozen=True)
class Pattern:
    name: str
    sentence: str
    output: int = 0
    off: Array | None = None  # the mask of that output's wrong elements


@dataclass(frozen=True)
class _Evidence:
    judge: Judge
    verdict: Verdict
    answer: Sequence[Array]
    number: int
    off: Array

    @property
    def actual(self) -> Array:
        return self.answer[self.number]

    @property
    def expected(self) -> Array:
        return self.judge.expectation.outputs[self.number].array

    def is_mended_by(self, output: Array) -> bool:
        return not self.judge.off_elements(self.number, output).any()


def pattern_of(judge: Judge, answer: Sequence[Array], verdict: Verdict) -> Pattern | None:
    if verdict.status is not Status.WRONG:
        return None
    number = verdict.worst.output if verdict.worst else 0
    outputs = judge.expectation.outputs
    if verdict.worst is None or answer[number].dtype.kind != outputs[number].array.dtype.kind:
        return Pattern(verdict.kind or "scattered", verdict.message or "")
    if answer[number].dtype != outputs[number].array.dtype:
        answer = [convert(a, out.array.dtype.name) for a, out in zip(answer, outputs, strict=True)]
    evidence = _Evidence(judge, verdict, answer, number, judge.off_elements(number, answer[number]))
    with np.errstate(all="ignore"):
        for name, find in _FINDERS if evidence.off.any() else ():
            if sentence := find(evidence):
                return Pattern(name, sentence, number, evidence.off)
    return Pattern("scattered", "The wrong elements form no known pattern.", number, evidence.off)


def _nonfinite(evidence: _Evidence) -> str | None:
    got, want = (widest(array[evidence.off]) for array in (evidence.actual, evidence.expected))
    if np.mean(~np.isfinite(got) | ~np.isfinite(want)) < 0.9:
        return None
    if np.isfinite(want).all():
        return f"NaN or infinity stands where a number belongs{_where(evidence.off)}."
    return "A NaN or an infinity that belongs in the answer is lost or changed."


def _zeros(evidence: _Evidence) -> str | None:
    got, want = (widest(array[evidence.off]) for array in (evidence.actual, evidence.expected))
    if got.any() or not want.all():
        return None
    return f"Zeros stand where values belong{_where(evidence.off)}, as if never written."


def _strided_input(evidence: _Evidence) -> str | None:
    problem = evidence.judge.expectation.problem
    if all(is_plain(array) for _, array in problem.tensors()):
        return None

    def in_memory_order(view: Array) -> Array:
        forwards = np.flip(view, tuple(axis for axis, step in enumerate(view.strides) if step < 0))
        return forwards.ravel(order="K").reshape(view.shape)

    try:
        misread = Judge(expect(problem.with_tensors(in_memory_order)))
    except Invalid:
        return None
    if misread.verdict(evidence.answer).status is Status.WRONG:
        return None
    return "It is the answer for a strided input whose memory was read as if contiguous."


def _transposed_output(evidence: _Evidence) -> str | None:
    actual, expected = evidence.actual, evidence.expected
    sample = np.linspace(0, actual.size - 1, min(actual.size, _SAMPLED)).astype(np.int64)
    want = widest(expected.flat[sample])
    slack = 0.05 * np.abs(want[np.isfinite(want)]).max(initial=0)
    for order in islice(permutations(range(actual.ndim)), 1, _MOST_AXIS_ORDERS):
        stored = actual.reshape([actual.shape[axis] for axis in order])
        restored = stored.transpose(np.argsort(order))
        near = np.allclose(widest(restored.flat[sample]), want, 0, slack, equal_nan=True)
        if near and evidence.is_mended_by(restored):
            return f"The values are right, but laid out with the axes in the order {list(order)}."
    return None


def _constant_factor(evidence: _Evidence) -> str | None:
    got, want = (widest(array[evidence.off]) for array in (evidence.actual, evidence.expected))
    ratios = (got / want).real[np.isfinite(got / want)]
    factor = float(np.median(ratios)) if ratios.size else 0
    # Any one value is some multiple of another, so equal values prove little.
    varied = len(np.unique(want[:_SAMPLED])) > 2
    if not factor or not (
        varied or (evidence.off.all() and evidence.verdict.kind == "wrong_value")
    ):
        return None
    dtype = evidence.actual.dtype.name
    spread = max(8 * dtypes.format_of(dtype).roundoff, 1e-4) if dtype in dtypes.INEXACT else 1e-9
    if abs(factor - 1) < 2 * spread or np.mean(np.abs(ratios / factor - 1) < spread) < 0.9:
        return None
    fraction = Fraction(factor).limit_denominator(100)
    shown = (
        str(fraction)
        if abs(fraction - Fraction(factor)) < spread / 8 * abs(factor)
        else f"{factor:.6g}"
    )
    where = "" if evidence.off.mean() > 0.9 else _where(evidence.off)
    return f"The wrong values are {shown} times the right ones{where}, as with a wrong divisor."


def _half_precision(evidence: _Evidence) -> str | None:
    expectation = evidence.judge.expectation
    dtype = evidence.expected.dtype.name
    if dtype not in dtypes.FLOATS or expectation.outputs[evidence.number].longest_sum < 2:
        return None
    sentence = "The errors are those of a sum that is accumulated in {}."
    if dtypes.bits_of(dtype) < 32:
        blocky = evidence.actual.size > 1 and _in_few_places(evidence.off)
        return (
            sentence.format(dtype)
            if evidence.verdict.kind == "accumulation" and not blocky
            else None
        )
    for half in ("float16", "bfloat16"):
        narrowed = convert(evidence.actual, half)
        held = np.array_equal(widest(narrowed), widest(evidence.actual), equal_nan=True)
        if not held and (
            evidence.off.mean() < 0.5 or expectation.outputs[evidence.number].longest_sum > 64
        ):
            continue
        narrow = Judge(expect(expectation.problem, Reading(half, narrow_accumulator=True)))
        if not narrow.off_elements(evidence.number, narrowed).any():
            return sentence.format(half)
    return None


def _in_few_places(off: Array) -> bool:
    return off.mean() < 0.5 and bool(_tail_of(off) or _slices_of(off))


def _tail_of(off: Array) -> str | None:
    first, count = int(off.argmax()), int(off.sum())
    if first >= off.size / 2 and count >= 0.75 * (off.size - first):
        return f"the last {off.size - first} of {off.size} elements"
    for axis in reversed(range(off.ndim)):
        hit, share = _along(off, axis)
        size = off.shape[axis]
        is_tail = hit[0] >= size / 2 and len(hit) == size - hit[0] and share > 0.75
        if is_tail and (len(hit) > 1 or axis == off.ndim - 1):
            return f"the last {len(hit)} of {size} places on axis {axis}"
    return None


def _slices_of(off: Array) -> str | None:
    for axis in range(off.ndim) if off.ndim > 1 else ():
        hit, share = _along(off, axis)
        if len(hit) <= off.shape[axis] / 2 and share > 0.75:
            listed = ", ".join(map(str, hit[:8])) + ", ..." * (len(hit) > 8)
            return f"index {listed} of axis {axis}"
    return None


def _along(off: Array, axis: int) -> tuple[Array, float]:
    """The indices on an axis that hold wrong elements, and how much of their slices is wrong."""
    shares = off.mean(axis=tuple(other for other in range(off.ndim) if other != axis))
    hit = np.flatnonzero(shares)
    return hit, float(shares[hit].mean())


def _where(off: Array) -> str:
    place = None if off.all() else _tail_of(off) or _slices_of(off)
    return f", in {place}" if place else ""


def _located(locate: Callable[[Array], str | None]) -> Callable[[_Evidence], str | None]:
    def find(evidence: _Evidence) -> str | None:
        place = None if evidence.off.all() else locate(evidence.off)
        return place and f"The errors lie in {place} alone."

    return find


# The most specific explanation first.
_FINDERS: Sequence[tuple[str, Callable[[_Evidence], str | None]]] = (
    ("nan_inf_mismatch", _nonfinite),
    ("zeros", _zeros),
    ("strided_layout", _strided_input),
    ("transposed_layout", _transposed_output),
    ("constant_factor", _constant_factor),
    ("half_precision_accumulation", _half_precision),
    ("tail_block", _located(_tail_of)),
    ("bad_channel", _located(_slices_of)),
)
