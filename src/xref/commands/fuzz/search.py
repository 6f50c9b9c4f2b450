"""Tries cases until one fails or the budget is spent, and shrinks the one that fails."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from xref.base import dtypes as known
from xref.base.layouts import CONTIGUOUS, LAYOUTS
from xref.base.progress import Progress
from xref.commands.fuzz.cases import FuzzCase, Space
from xref.commands.fuzz.cost import cost_in, steps_of
from xref.commands.fuzz.data import DATA
from xref.commands.fuzz.results import Failure, Finding, FuzzResult, Pass
from xref.commands.fuzz.shapes import Sizes
from xref.commands.fuzz.trial import Trial
from xref.engine.shrink import shrink
from xref.errors import Invalid, XrefError, unknown

BUDGET = 30.0
_SHARE_FOR_SHRINKING = 0.2
_MOST_SHRINKING_RUNS = 300
_PATIENCE = 200  # a search that has judged none of so many cases ends
_LEAST_TIMED = 1 << 22  # in elements; the time of a cheaper case is mostly overhead


@dataclass(frozen=True)
class Effort:
    budget: float = BUDGET  # in seconds
    max_cases: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.budget, int | float) and self.budget > 0):
            raise XrefError(f"the budget must be a positive number of seconds, not {self.budget!r}")
        if not (self.max_cases is None or (isinstance(self.max_cases, int) and self.max_cases > 0)):
            raise XrefError(f"max_cases must be a positive whole number, not {self.max_cases!r}")
        if not (isinstance(self.seed, int) and self.seed >= 0):
            raise XrefError(f"the seed must be a whole number from 0, not {self.seed!r}")


def space_of(
    trial: Trial, dtypes: Sequence[str], layouts: Sequence[str] | None, data: Sequence[str] | None
) -> Space:
    if not dtypes:
        raise XrefError("give at least one dtype")
    layouts = _chosen("layout", layouts, LAYOUTS)
    return Space(
        trial.shapes,
        [*dict.fromkeys(map(known.canonical, dtypes))],
        layouts if trial.has_views else [CONTIGUOUS],
        _chosen("kind of data", data, DATA),
        trial.free_inputs,
    )


def _chosen(what: str, names: Sequence[str] | None, among: Iterable[str]) -> list[str]:
    for name in names or ():
        if name not in among:
            raise unknown(what, str(name), among)
    return [name for name in among if not names or name in names]


def repeat(trial: Trial, written: str) -> FuzzResult:
    """Runs the one case that a failure has named."""
    case, began = FuzzCase.parse(written, trial.shapes), time.monotonic()
    result, outcome = _empty_result(trial, [case.dtype]), trial.run(case)
    if isinstance(outcome, Failure):
        result.finding = Finding(case, outcome, _inputs_of(trial, case), case)
    else:
        result.count(case, outcome)
    result.cases = 1
    return _finished(result, began)


def search(trial: Trial, space: Space, effort: Effort) -> FuzzResult:
    began, result = time.monotonic(), _empty_result(trial, space.dtypes)
    seconds, most = effort.budget * (1 - _SHARE_FOR_SHRINKING), effort.max_cases or math.inf

    def measure(sizes: Sizes) -> list[float] | None:
        for dtype in space.dtypes:
            try:
                return steps_of(trial.problem(trial.inputs(space.plain(dtype, sizes)))[0])
            except (Invalid, XrefError):
                continue
        return None

    cost, pace = cost_in(space, measure), _Pace()
    with Progress(1) as progress:
        for case in space.cases(effort.seed, cost):
            spent, price = time.monotonic() - began, cost(case.dtype, case.sizes)
            is_over = spent + pace.seconds_for(price) > seconds or result.cases >= most
            is_hopeless = result.cases >= _PATIENCE and not result.passed
            # Every dtype gets a case, however little time there is.
            if (is_over or is_hopeless) and result.cases >= len(space.dtypes):
                break
            done = max(spent / seconds, result.cases / most)
            progress.update(done, f"{result.cases} cases tried")
            outcome = trial.run(case)
            pace.note(price, time.monotonic() - began - spent)
            result.cases += 1
            if isinstance(outcome, Failure):
                # A hang may have used up the budget, and is still shrunk.
                least = time.monotonic() + effort.budget * _SHARE_FOR_SHRINKING
                deadline = max(began + effort.budget, least)
                result.finding = _shrunk(trial, space, case, outcome, deadline)
                break
            result.count(case, outcome)
    return _finished(result, began)


def _finished(result: FuzzResult, began: float) -> FuzzResult:
    """A reference that xref cannot follow is bad input, and no verdict on the kernel."""
    skips = result.reasons.values()
    if not (result.finding or result.passed) and all(skip.is_beyond_xref for skip in skips):
        raise XrefError(next(iter(skips)).why)
    result.seconds = time.monotonic() - began
    return result


@dataclass
class _Pace:
    """That of the costliest case so far, so that none is begun which would overrun the budget."""

    cost: float = 0.0
    seconds: float = 0.0

    def note(self, cost: float, seconds: float) -> None:
        if cost >= max(self.cost, _LEAST_TIMED):
            self.cost, self.seconds = cost, seconds

    def seconds_for(self, cost: float) -> float:
        return self.seconds * cost / self.cost if self.cost else 0.0


def _shrunk(
    trial: Trial, space: Space, first: FuzzCase, failure: Failure, deadline: float
) -> Finding:
    passing: set[str] = set()
    runs, is_of_values = 0, failure.answer is not None

    def admits(case: FuzzCase) -> bool:
        return space.shapes.admits(case.sizes) and time.monotonic() < deadline

    def reproduce(trial: Trial, case: FuzzCase) -> Failure | None:
        nonlocal runs
        runs += 1
        progress.update(0, f"shrinking a failure: {runs} cases tried")
        if isinstance(outcome := trial.run(case), Pass):
            passing.add(str(case))
        return outcome if isinstance(outcome, Failure) and outcome.is_like(failure) else None

    def smallest(trial: Trial) -> tuple[FuzzCase, Failure]:
        return shrink(
            first,
            failure,
            lambda case, _: space.simpler(case, with_other_values=is_of_values),
            partial(reproduce, trial),
            _MOST_SHRINKING_RUNS,
            admits=admits,
            key=str,
        )

    with Progress(1) as progress:
        # A diagnosis costs far more than a verdict, so only the last case gets one if it can.
        case, last = smallest(replace(trial, is_hasty=is_of_values))
        is_shrunk = time.monotonic() < deadline and runs < _MOST_SHRINKING_RUNS
        if is_of_values and last is not failure:
            confirmed = reproduce(trial, case)
            case, last = (case, confirmed) if confirmed else smallest(trial)
            is_shrunk &= bool(confirmed) or time.monotonic() < deadline
        if last is failure and time.monotonic() < deadline:
            reproduce(trial, first)
    changes = [
        change
        for change, near in space.neighbours(case).items()
        if near != case and str(near) in passing
    ]
    repeats = str(case) not in passing
    return Finding(case, last, _inputs_of(trial, case), first, changes, is_shrunk, repeats)


def _empty_result(trial: Trial, dtypes: Sequence[str]) -> FuzzResult:
    sizes: dict[str, set[int]] = {name: set() for name in trial.shapes.choices}
    return FuzzResult(trial.framework, Counter(dict.fromkeys(dtypes, 0)), sizes)


def _inputs_of(trial: Trial, case: FuzzCase) -> list[str]:
    return [f"{form.dtype}{list(form.shape)}" for form in trial.forms(case)]
