"""The number, shapes and dtypes of an answer's outputs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.judge.statistics import worst_limit
from xref.numerics.rounding import widest
from xref.oracle import Expectation, ExpectedOutput, expect
from xref.oracle.evaluate import BOTH
from xref.oracle.tiles import whole
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict, Worst

Answer: TypeAlias = Sequence[Array | None]  # None is an output that is left out


def given_outputs(expectation: Expectation, answer: Answer) -> list[tuple[ExpectedOutput, Array]]:
    pairs = zip(expectation.outputs, answer, strict=True)
    return [(expected, actual) for expected, actual in pairs if actual is not None]


def fault_of_form(expectation: Expectation, answer: Answer) -> Verdict | None:
    def fault(kind: Kind, message: str) -> Verdict:
        return Verdict(Status.WRONG, kind, message, kind.sentence, mismatches=0)

    if len(answer) != len(expectation.outputs):
        return fault(Kind.OUTPUT_COUNT, f"{len(answer)} outputs, not {len(expectation.outputs)}")
    pairs = given_outputs(expectation, answer)
    for expected, actual in pairs:
        if actual.shape != expected.shape:
            return fault(Kind.OUTPUT_SHAPE, f"shape {actual.shape}, not {expected.shape}")
    for expected, actual in pairs:
        if not _same_dtype(expected, actual):
            return fault(Kind.OUTPUT_DTYPE, f"dtype {actual.dtype}, not {expected.dtype}")
    return None


def with_its_scales(expectation: Expectation, answer: Answer) -> Expectation:
    """A scale that is off by a rounding moves the codes, so those go by the answer's own."""
    pose = expectation.problem.op.with_scales_of
    if not pose or fault_of_form(expectation, answer):
        return expectation
    problem = pose(expectation.problem, answer)
    return expect(problem, expectation.options, lazily=True) if problem else expectation


def in_own_dtype(
    expectation: Expectation, answer: Answer, working_in: Callable[[str], Expectation]
) -> Expectation | Verdict | None:
    """Where the specification leaves the dtype open: what to judge an answer in another one
    against, or the verdict on integers. None if that dtype will not do."""
    expected, actual = next(p for p in given_outputs(expectation, answer) if not _same_dtype(*p))
    dtype, wanted = dtype_of(actual), expected.dtype.name
    if dtype not in dtypes.ALL:
        return None
    if wanted in dtypes.FLOATS and dtype not in dtypes.INEXACT:
        is_truncated = expectation.typing.common not in dtypes.INEXACT and len(answer) == 1
        return _as_integers(expected, actual) if is_truncated else None
    if wanted in dtypes.INEXACT and (dtype in dtypes.COMPLEX) != (wanted in dtypes.COMPLEX):
        return None

    def output_for(number: int, given: Array | None) -> ExpectedOutput:
        """Each output is judged in its own dtype: gradients have those of their inputs."""
        if given is None or _same_dtype(expectation.outputs[number], given):
            return expectation.outputs[number]
        both_real = {dtype, dtype_of(given)} <= set(dtypes.FLOATS)
        return working_in(dtype_of(given) if both_real else dtype).outputs[number]

    other = replace(working_in(dtype), outputs=[output_for(*each) for each in enumerate(answer)])
    return None if fault_of_form(other, answer) else other


def _same_dtype(expected: ExpectedOutput, actual: Array) -> bool:
    return (
        dtype_of(actual) in dtypes.INTEGERS if expected.is_index else actual.dtype == expected.dtype
    )


def _as_integers(expected: ExpectedOutput, actual: Array) -> Verdict:
    """The verdict on an integer answer to integer inputs, where a float was expected."""
    want, got = widest(expected.array).reshape(-1), actual.astype(np.float64).reshape(-1)
    # Beyond 2^53 the expected value is itself rounded, and says nothing about the low bits.
    is_whole = (want == np.trunc(want)) & (np.abs(want) < 2**53)
    wrapped = np.where(is_whole, want, 0).astype(np.int64).astype(actual.dtype)
    is_kept = (got == want) | (is_whole & (wrapped == actual.reshape(-1)))
    if (large := np.flatnonzero(np.isfinite(want) & (np.abs(want) >= 2**53))).size:
        elements = expected.piece(whole(expected.shape), BOTH).elements(large)
        loose = np.maximum(elements.tight, elements.loose(worst_limit(want.size)))
        is_kept[large] = np.abs(got[large] - want[large]) <= loose
    bad = np.flatnonzero(~is_kept & (got != np.trunc(want)) & (got != np.floor(want)))
    message = f"dtype {actual.dtype}, not {expected.array.dtype}"
    if not bad.size:
        kind, how = Kind.TRUNCATION, "with the fraction cut off"
        if is_kept.all():
            kind, how = Kind.OUTPUT_DTYPE, "which wraps where it does not fit"
        cause = f"It follows another convention: integers give an integer, {how}."
        return Verdict(Status.DIFFERS, kind, message, cause, mismatches=int((got != want).sum()))
    first = int(bad[0])
    index = tuple(map(int, np.unravel_index(first, actual.shape)))
    error = float(np.nan_to_num(abs(got[first] - want[first]), nan=math.inf, posinf=math.inf))
    worst = Worst(0, index, {}, float(want[first]), actual.flat[first].item(), error, 0.0)
    verdict = Verdict(Status.WRONG, message=message, mismatches=len(bad), worst=worst)
    return verdict.of_kind(Kind.WRONG_VALUE if math.isfinite(want[first]) else Kind.NAN_HANDLING)
