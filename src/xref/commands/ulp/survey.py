"""Streams bit patterns through each reference, and keeps what a report or a resumed run needs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from xref.adapter import Reference
from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.engine import Engine
from xref.engine.reference_run import ReferenceRun
from xref.engine.task import Task
from xref.engine.user_files import changed_file
from xref.errors import XrefError
from xref.files.output import write_text
from xref.judge import Judge
from xref.judge.elements import Grade, ulps_apart
from xref.numerics.rounding import widest
from xref.records.literals import spell
from xref.runtime.pool import Unavailable, Worker
from xref.spec import Operator, probes
from xref.spec.problem import Problem

STATE_FORMAT = 1
BINS = 64  # of the number line, from the most negative input to the most positive
_CHUNK = 1 << 20
_SAMPLE_STEP = 4099  # a prime, so that a sample of float32 meets every pattern of low bits
_Number: TypeAlias = float | Literal["nan", "inf", "-inf"]


@dataclass
class UlpErrors:
    """One reference's errors so far. Answers that follow a convention count only as such."""

    version: str | None = None
    route: str | None = None
    failure: str | None = None
    max_ulp: float = 0
    worst_input: _Number | None = None
    counts: dict[str, int] = field(default_factory=dict)
    first_wrong_class: _Number | None = None
    wrong_class: int = 0
    by_bin: list[float] = field(default_factory=lambda: [0.0] * BINS)

    @property
    def has_finding(self) -> bool:
        """A refusal, a crash or an adapter's error is one too."""
        has_failed = self.version and self.failure not in (None, "no route")
        return bool(has_failed or self.counts.get("wrong") or self.counts.get("differs"))

    def to_json(self) -> dict[str, Any]:
        if self.failure:
            nothing = dict.fromkeys(("max_ulp", "worst_input", "beyond_bound"))
            return {"version": self.version, **nothing, "message": self.failure}
        beyond = self.counts.get("imprecise", 0) + self.counts.get("wrong", 0)
        kept = {
            name: value for name, value in vars(self).items() if name not in ("failure", "counts")
        }
        return {**kept, "beyond_bound": beyond, **self.counts}


@dataclass
class UlpSurvey:
    op: str
    dtype: str
    attrs: dict[str, Any]
    exhaustive: bool
    references: dict[str, UlpErrors]
    inputs: int = 0  # so far
    schema: int = STATE_FORMAT
    # It resumes only while these hold.
    setup: str = ""  # the references' versions and settings
    user_files: dict[str, str] = field(default_factory=dict)  # with their digests

    @property
    def step(self) -> int:
        return 1 if self.exhaustive or dtypes.bits_of(self.dtype) < 32 else _SAMPLE_STEP

    @property
    def total(self) -> int:
        return len(range(0, 2 ** dtypes.bits_of(self.dtype), self.step))

    @property
    def answered(self) -> dict[str, UlpErrors]:
        return {name: errors for name, errors in self.references.items() if not errors.failure}

    @property
    def is_sound(self) -> bool:
        """Whether the counts and errors of a stored survey fit together."""
        names = {grade.name.lower() for grade in Grade}
        return 0 < self.inputs <= self.total and all(
            errors.counts.keys() == names
            and sum(errors.counts.values()) == self.inputs
            and len(errors.by_bin) == BINS
            and 0 <= min(errors.by_bin) <= max(errors.by_bin) == errors.max_ulp < np.inf
            for errors in self.answered.values()
        )

    def bin_edges(self) -> Array:
        """The input at the start of each bin."""
        count = 2 ** dtypes.bits_of(self.dtype)
        if self.dtype in dtypes.RARE:
            return widest(self._as_inputs(self._in_order[np.arange(BINS) * count // BINS]))
        offsets = np.arange(BINS // 2) * (count // BINS)
        return widest(self._as_inputs(np.concatenate([count - 1 - offsets, offsets])))

    def _bins_of(self, patterns: Array) -> Array:
        bits = dtypes.bits_of(self.dtype)
        if self.dtype in dtypes.RARE:
            return np.asarray(np.argsort(self._in_order)[patterns] * BINS >> bits)
        top_bits = patterns >> (bits - BINS.bit_length() + 1)
        return np.where(top_bits < BINS // 2, top_bits + BINS // 2, BINS - 1 - top_bits)

    @property
    def _in_order(self) -> Array:
        """The patterns by value, for formats in which those are not a sign and a magnitude."""
        return np.argsort(widest(probes.codes(self.dtype)), kind="stable")

    def _as_inputs(self, patterns: Array) -> Array:
        return patterns.astype(dtypes.storage_of(self.dtype).unsigned).view(numpy_dtype(self.dtype))

    def proceed(
        self, engine: Engine, op: Operator, references: Sequence[Reference]
    ) -> Iterator[None]:
        """Works through the inputs that remain, and pauses after each chunk."""
        while self.inputs < self.total:
            patterns = np.arange(self.inputs, min(self.inputs + _CHUNK, self.total)) * self.step
            x = self._as_inputs(patterns)
            problem = Problem(op, (x,), op.signature.with_defaults(self.attrs))
            if not (task := Task.of(problem)).is_valid:
                raise XrefError(f"the case is invalid: {task.objection}")
            for worker in engine.started([r for r in references if r.name in self.answered]):
                name, (version, route, outputs) = worker.reference.name, _answer(worker, task)
                errors = self.references[name]
                if errors.version not in (None, version):
                    raise XrefError(
                        f"{name} was {errors.version} when this run began; start it anew"
                    )
                errors.version, errors.route = version, errors.route or route
                want = task.expected[0]
                if not outputs or (outputs[0].shape, outputs[0].dtype) != (want.shape, want.dtype):
                    errors.failure = route if outputs is None else "its output has another form"
                else:
                    self._count(errors, task.judge, patterns, outputs[0])
            self.inputs += len(patterns)
            yield

    def _count(self, errors: UlpErrors, judge: Judge, patterns: Array, actual: Array) -> None:
        expected = judge.expectation.outputs[0]
        grades = judge.grades(0, actual)
        for grade, count in zip(Grade, np.bincount(grades, minlength=len(Grade)), strict=True):
            name = grade.name.lower()
            errors.counts[name] = errors.counts.get(name, 0) + int(count)
        with np.errstate(all="ignore"):
            ulps = np.where(grades == Grade.DIFFERS, 0, ulps_apart(expected.array, actual))
        if expected.open_elements is not None:
            ulps[expected.open_elements] = 0

        def input_at(position: int) -> Any:
            return spell(float(widest(self._as_inputs(patterns[[position]]))[0]))

        other_class = np.isinf(ulps)
        if (wrong_class := other_class & (grades == Grade.WRONG)).any():
            if not errors.wrong_class:
                errors.first_wrong_class = input_at(int(wrong_class.argmax()))
            errors.wrong_class += int(wrong_class.sum())
        ulps[other_class] = 0
        if errors.worst_input is None or ulps.max() > errors.max_ulp:
            errors.max_ulp, errors.worst_input = float(ulps.max()), input_at(int(ulps.argmax()))
        worst = np.array(errors.by_bin)
        np.maximum.at(worst, self._bins_of(patterns), ulps)
        errors.by_bin = worst.tolist()

    def to_json(self) -> dict[str, Any]:
        described: Mapping[str, Any] = {name: e.to_json() for name, e in self.references.items()}
        facts = {k: value for k, value in vars(self).items() if k not in ("setup", "user_files")}
        return {**facts, "attrs": spell(self.attrs), "references": described}


def _answer(worker: Worker, task: Task) -> tuple[str | None, str, Sequence[Array] | None]:
    """The reference's version, its route or why it has none, and its outputs."""
    try:
        return worker.handshake().version, *ReferenceRun(worker, task).first_answer()
    except Unavailable as error:
        return None, f"unavailable: {error}", None


def save(survey: UlpSurvey, file: Path) -> None:
    write_text(file, json.dumps(asdict(survey)), replacing=True)


def resumed(fresh: UlpSurvey, file: Path) -> UlpSurvey:
    try:
        stored = msgspec.convert(json.loads(file.read_text()), UlpSurvey)
    except (OSError, RecursionError, ValueError, msgspec.ValidationError) as error:
        raise XrefError(f"{file}: not the progress of an xref ulp run: {error}") from None
    if _task_of(stored) != _task_of(fresh):
        raise XrefError(f"{file} belongs to another run; remove it, or name another --state")
    if not stored.is_sound:
        raise XrefError(f"{file} is damaged: its counts and errors do not fit together; remove it")
    return stored


def what_has_changed(stored: UlpSurvey, fresh: UlpSurvey) -> str | None:
    if stored.setup != fresh.setup:
        return "a reference's version or setting"
    return changed_file(stored.user_files)


def _task_of(survey: UlpSurvey) -> str:
    """As text, in which a NaN among the attributes equals itself."""
    asked = survey.schema, survey.op, survey.dtype, survey.attrs, survey.exhaustive
    return json.dumps([asked, list(survey.references)], sort_keys=True)
