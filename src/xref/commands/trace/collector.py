"""Chooses the calls to judge, judges each as it comes, and groups what fails by cause."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import dtype_of
from xref.base.calls import Draws, RecordedCall, Site
from xref.base.progress import Progress
from xref.commands.check.blame import JudgedAnswer, as_it_is
from xref.commands.trace.draws import verdict_on
from xref.commands.trace.relative_error import relative_error
from xref.commands.trace.results import Finding, Tally, TraceResult
from xref.commands.trace.saving import save_call
from xref.engine import checked, materialise
from xref.errors import Invalid, XrefError
from xref.files.output import check_can_fill
from xref.graph.gradient import with_gradients
from xref.graph.tracing import case_of
from xref.judge import Answer, Judge
from xref.numerics.rounding import widest
from xref.oracle import EvalOptions, expect
from xref.records.case import Case, Input
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict

_FEW_DRAWS = "it drew too few random numbers to show their distribution"
_INHERITED = "it was given wrong results of its forward call"
_BLOWN_UP = "it fails on NaNs or huge numbers that came after another operator's wrong call"
CANNOT_TELL = "on these inputs a sound kernel's error may hide a fault"


@dataclass(slots=True)
class _Repeats:
    """Of one signature at one site."""

    count: int = 0
    reason: str = ""  # why the last one that was due was not judged
    saved: frozenset[Status] = frozenset()


@dataclass
class Collector:
    every_call: bool = False
    save: Path | None = None
    save_all: bool = False  # each distinct call, and not only the failures
    precision: str | None = None
    measures: bool = False  # each call's relative error, which takes time
    result: TraceResult = field(default_factory=TraceResult)
    progress: Progress = field(default_factory=Progress)
    _repeats: dict[int, _Repeats] = field(default_factory=dict)
    _findings: dict[Hashable, Finding] = field(default_factory=dict)
    _calls: int = 0
    _lock: RLock = field(default_factory=RLock)

    def __post_init__(self) -> None:
        if self.save:
            check_can_fill(self.save)
        elif self.save_all:
            raise XrefError("saving every distinct call needs a folder to save them in")

    def is_due(self, site: Site, signature: Hashable) -> bool:
        """Counts a call. Of those with one signature, the 1st, 2nd, 4th, 8th and so on are due."""
        with self._lock:
            tally, repeats = self._tally(site), self._of(site, signature)
            tally.calls += 1
            repeats.count += 1
            self._calls += 1
            text = f"{self._calls} calls, {len(self.result.findings)} findings"
            self.progress.update(self._calls, text)
            if self.every_call or repeats.count.bit_count() == 1:
                return True
            if repeats.reason:
                tally.unjudged[repeats.reason] += 1
            return False

    def pass_over(self, site: Site) -> None:
        with self._lock:
            self._tally(site).calls += 1

    def make_due(self, site: Site, signature: Hashable) -> None:
        with self._lock:
            if reason := self._of(site, signature).reason:
                self._tally(site).unjudged -= Counter([reason])

    def leave(self, site: Site, signature: Hashable, reason: str) -> None:
        """A call that was due cannot be judged."""
        with self._lock:
            self._tally(site).unjudged[reason] += 1
            self._of(site, signature).reason = reason

    def judge_call(self, site: Site, signature: Hashable, call: RecordedCall) -> None:
        try:
            case, answer = self._judged(call)
            forward = call.forward() if answer.at_fault and call.forward else None
            if forward and self._judged(forward)[1].at_fault:
                return self.leave(site, signature, _INHERITED)
        except (Invalid, XrefError) as error:
            return self.leave(site, signature, str(error))
        except Exception as error:  # no failure of xref's may end the program
            return self.leave(site, signature, f"xref failed: {error!r:.200}")
        if call.mask and (verdict := verdict_on(call.mask)).status is Status.WRONG:
            answer = JudgedAnswer(answer.outputs, verdict, None)
        if call.changed_inputs:
            message = f"It wrote to {' and '.join(call.changed_inputs)}, which it must only read."
            verdict = Verdict(Status.WRONG, Kind.INPUT_CHANGED, message)
            answer = JudgedAnswer(answer.outputs, verdict, None)
        return self.add(site, signature, case, answer)

    def _judged(self, call: RecordedCall) -> tuple[Case, JudgedAnswer]:
        recording = call.recording
        if call.upstream is not None:
            recording = with_gradients(recording, call.upstream)
        case = checked(case_of(recording))
        return case, self.answer_to(case, [*call.outputs], call.precision)

    def judge_draws(self, site: Site, signature: Hashable, draws: Draws) -> None:
        with np.errstate(all="ignore"):
            verdict = verdict_on(draws)
        if not verdict.conclusive:
            return self.leave(site, signature, _FEW_DRAWS)
        form = Case(site.op, (Input(draws.values.shape, dtype_of(draws.values)),))
        return self.add(site, signature, form, JudgedAnswer([draws.values], verdict, None))

    def answer_to(self, case: Case, outputs: Answer, precision: str | None = None) -> JudgedAnswer:
        """The case is checked, and holds its data. Raises `Invalid` or `XrefError`."""
        options = EvalOptions(precision=self.precision or precision, only_to_judge=True)
        return self.answer_by(Judge(expect(materialise(case), options, lazily=True)), outputs)

    def answer_by(self, judge: Judge, outputs: Answer) -> JudgedAnswer:
        answer = as_it_is(judge, outputs, of_function=False)
        error = relative_error(judge.expectation, answer) if self.measures else None
        return replace(answer, relative_error=error)

    def add(self, site: Site, signature: Hashable, case: Case, answer: JudgedAnswer) -> None:
        """A call that was due has been judged."""
        verdict = answer.verdict
        if not (verdict.conclusive or answer.at_fault):
            return self.leave(site, signature, CANNOT_TELL)
        if verdict.status.is_finding and self._follows_a_fault(site) and _has_blown_up(case):
            return self.leave(site, signature, _BLOWN_UP)
        with self._lock:
            tally, repeats, status = self._tally(site), self._of(site, signature), verdict.status
            tally.statuses[status] += 1
            tally.max_ulp = _larger(tally.max_ulp, verdict.max_ulp)
            tally.bound_share = _larger(tally.bound_share, verdict.bound_share)
            tally.relative_error = _larger(tally.relative_error, answer.relative_error)
            repeats.reason = ""
            finding = None if status is Status.OK else self._finding(site, case, answer)
            is_wanted = status.is_finding or (self.save_all and not repeats.saved)
            is_wanted &= not any(x.is_seeded for x in case.tensors())  # draws have no case
            if self.save and is_wanted and (status not in repeats.saved or _is_unsaved(finding)):
                repeats.saved |= {status}
                folder = save_call(self.save, site, case, answer.outputs)
                self.result.saved += 1
                if finding:
                    finding.saved = finding.saved or folder
        return None

    def _follows_a_fault(self, site: Site) -> bool:
        """Of another operator, where its own has shown none."""
        wrong = {x.op for x in self.result.failing() if x.site.reference == site.reference}
        return bool(wrong) and site.op not in wrong

    def _finding(self, site: Site, case: Case, answer: JudgedAnswer) -> Finding:
        verdict = answer.verdict
        key = site.reference, site.op, verdict.status, verdict.kind
        if key not in self._findings:
            self._findings[key] = Finding(site, _without_data(case), _bare(answer), Counter())
            listed = self.result.findings if verdict.status.is_finding else self.result.imprecise
            listed.append(self._findings[key])
        self._findings[key].sites[site] += 1
        return self._findings[key]

    def _tally(self, site: Site) -> Tally:
        return self.result.tallies.get(site) or self.result.tallies.setdefault(site, Tally())

    def _of(self, site: Site, signature: Hashable) -> _Repeats:
        return self._repeats.setdefault(hash((site, signature)), _Repeats())


def _has_blown_up(case: Case) -> bool:
    """Whether an input is NaN, or so large that its square overflows. A mask is neither."""
    for tensor in case.tensors():
        if tensor.array is not None and tensor.dtype in dtypes.FLOATS:
            x, form = widest(tensor.array), dtypes.format_of(tensor.dtype)
            most = max(form.largest, dtypes.format_of("float32").largest) ** 0.5
            if not ((np.abs(x) <= most) | (x <= form.lowest / 2)).all():
                return True
    return False


def _is_unsaved(finding: Finding | None) -> bool:
    return finding is not None and finding.saved is None


def _larger(*numbers: float | None) -> float | None:
    return max((x for x in numbers if x is not None), default=None)


def _without_data(case: Case) -> Case:
    def form(x: Any) -> Any:
        return tuple(map(form, x)) if isinstance(x, tuple) else x and Input(x.view_shape, x.dtype)

    return replace(case, inputs=form(case.inputs))


def _bare(answer: JudgedAnswer) -> JudgedAnswer:
    """With the map of its errors, but none of the tensors that it came from."""
    forms = [
        None if x is None else np.broadcast_to(np.zeros((), x.dtype), x.shape)
        for x in answer.outputs
    ]
    pattern = answer.pattern
    if pattern and pattern.off:
        off = np.array(pattern.off())
        pattern = replace(pattern, off=lambda: off)
    return JudgedAnswer(forms, answer.verdict, pattern)
