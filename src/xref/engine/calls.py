"""Callables outside the catalogue. There is no exact answer, so this is evidence and no verdict."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from xref.adapter import Reference
from xref.base import dtypes
from xref.base.arrays import Array
from xref.engine.engine import Engine
from xref.errors import XrefError
from xref.judge.elements import ulps_apart
from xref.judge.fingerprints import fingerprint_of
from xref.numerics.rounding import convert
from xref.records.literals import spell
from xref.records.result import Status, described_array, grouped
from xref.runtime.messages import Outcome, RunRoute
from xref.runtime.pool import Unavailable, Worker
from xref.runtime.wire import Tensor


@dataclass(frozen=True)
class UserCall:
    label: str
    reference: Reference  # whose worker and conversions it uses
    target: str


@dataclass(frozen=True)
class CallResult:
    target: str
    version: str | None
    status: str  # "answered", or why not
    message: str | None = None
    outputs: Sequence[Array] = ()
    in_float64: Sequence[Array] = ()  # rounded to the dtypes of `outputs`

    @property
    def moves(self) -> float | None:
        return distance(self.in_float64, self.outputs)

    def to_json(self) -> dict[str, Any]:
        return {
            "callable": self.target,
            "version": self.version,
            "status": self.status,
            "message": self.message,
            "outputs": [described_array(output, None) for output in self.outputs],
            "float64_ulp": spell(self.moves),
        }


@dataclass(frozen=True)
class Evidence:
    answers: Mapping[str, CallResult]

    @property
    def answered(self) -> dict[str, CallResult]:
        return {label: answer for label, answer in self.answers.items() if answer.outputs}

    @property
    def groups(self) -> list[list[str]]:
        return grouped({label: fingerprint_of(a.outputs) for label, a in self.answered.items()})

    def distances(self) -> Iterator[tuple[str, str, float | None, float | None]]:
        """For each pair, how far apart they are as they ran, and when both run in float64."""
        for (first, one), (second, other) in combinations(self.answered.items(), 2):
            wide = distance(one.in_float64, other.in_float64)
            yield first, second, distance(one.outputs, other.outputs), wide

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "is_verdict": False,
            "calls": {label: answer.to_json() for label, answer in self.answers.items()},
            "groups": self.groups,
            "distances": [
                {"between": [first, second], "max_ulp": spell(ulp), "float64_ulp": spell(wide)}
                for first, second, ulp, wide in self.distances()
            ],
        }


def distance(ours: Sequence[Array], theirs: Sequence[Array]) -> float | None:
    """In ULP of the narrower dtype. None where the two do not have the same form."""
    if not ours or [a.shape for a in ours] != [b.shape for b in theirs]:
        return None
    largest = 0.0
    for a, b in zip(ours, theirs, strict=True):
        names = a.dtype.name, b.dtype.name
        if not set(names) <= set(dtypes.ALL) or (names[0] != names[1] and not _are_alike(*names)):
            return None
        dtype = (min if names[0] in dtypes.INEXACT else max)(names, key=dtypes.bits_of)
        with np.errstate(all="ignore"):
            ulps = ulps_apart(convert(a, dtype).ravel(), convert(b, dtype).ravel())
        largest = max(largest, float(ulps.max(initial=0)))
    return round(largest, 2)


def compare_calls(
    engine: Engine, calls: Sequence[UserCall], inputs: Sequence[Array], attrs: Mapping[str, Any]
) -> Evidence:
    workers = engine.started([call.reference for call in calls])
    answers = {}
    for call, worker in zip(calls, workers, strict=True):
        try:
            answers[call.label] = _with_float64(worker, call.target, inputs, attrs)
        except Unavailable as error:
            answers[call.label] = CallResult(call.target, None, Status.UNAVAILABLE, str(error))
    return Evidence(answers)


def _with_float64(
    worker: Worker, target: str, inputs: Sequence[Array], attrs: Mapping[str, Any]
) -> CallResult:
    answer = _answer(worker, target, inputs, attrs)
    wide = [convert(x, dtypes.widened(dtypes.widened(x.dtype.name))) for x in inputs]
    if not answer.outputs or all(a is b for a, b in zip(wide, inputs, strict=True)):
        return answer
    again = _answer(worker, target, wide, attrs).outputs
    if len(again) != len(answer.outputs):
        return answer
    narrowed = [
        convert(a, b.dtype.name) if _are_alike(a.dtype.name, b.dtype.name) else a
        for a, b in zip(again, answer.outputs, strict=True)
    ]
    return replace(answer, in_float64=narrowed)


def _answer(
    worker: Worker, target: str, inputs: Sequence[Array], attrs: Mapping[str, Any]
) -> CallResult:
    handshake = worker.handshake()
    has_bits = any(array.dtype.name in dtypes.NOT_IN_NUMPY for array in inputs)
    request = RunRoute(
        function=[target, os.getcwd()],
        arguments=list(range(len(inputs))),
        attrs=dict(attrs),
        tensors=list(map(Tensor.of, inputs)),
        bit_view=has_bits and handshake.has_bit_view,
    )
    reply = worker.run(request)
    if reply.outcome is Outcome.NOT_FOUND:
        raise XrefError(f"--call {target}: {reply.message}")
    if reply.returned:
        return CallResult(target, handshake.version, "answered", outputs=reply.outputs)
    status = Status(reply.outcome) if reply.was_stopped else Outcome.RAISED.value
    return CallResult(target, handshake.version, status, reply.message or None)


def _are_alike(*names: str) -> bool:
    return any(set(names) <= set(sort) for sort in (dtypes.FLOATS, dtypes.COMPLEX, dtypes.SIGNED))
