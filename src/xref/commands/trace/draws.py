"""Random numbers have no exact answer, but they must follow their distribution."""

import math

import numpy as np
from scipy.special import ndtr

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.base.calls import Draws
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict

_CHANCE = 1e-12  # that a sound generator is accused in one call
_MOST_SORTED = 1 << 18
_WIDEST_GAP = 0.5  # beyond it, even a constant would pass
_ROUNDINGS = 2  # a draw is scaled and shifted, perhaps in its own dtype
_FURTHEST = 40  # in deviations: float64 has no smaller chance


def verdict_on(draws: Draws) -> Verdict:
    """By the Dvoretzky-Kiefer-Wolfowitz inequality, on evenly spaced draws if there are many."""
    every, slack = draws.values.reshape(-1), _slack(draws)
    values = np.sort(every[:: every.size // _MOST_SORTED | 1].astype(np.float64))
    if every.size and (stray := _stray(draws, every, slack)) is not None:
        return _wrong(f"It drew {stray}, which {_name(draws)} cannot give.")
    allowed = math.sqrt(math.log(2 / _CHANCE) / (2 * max(values.size, 1)))
    ranks = np.arange(values.size) / max(values.size, 1)
    too_many = ranks + 1 / max(values.size, 1) - _share_up_to(draws, values + slack)
    too_few = _share_up_to(draws, np.nextafter(values - slack, -np.inf)) - ranks
    if (gap := np.maximum(too_many, too_few).max(initial=0)) > allowed:
        return _wrong(
            f"The share of its draws below some value is {gap:.3g} off that of {_name(draws)}, "
            f"where chance allows {allowed:.3g}."
        )
    return Verdict(Status.OK, conclusive=allowed < _WIDEST_GAP)


def _wrong(message: str) -> Verdict:
    return Verdict(Status.WRONG, Kind.PROPERTY, message)


def _name(draws: Draws) -> str:
    return f"{draws.distribution}({', '.join(f'{x:g}' for x in draws.parameters)})"


def _slack(draws: Draws) -> float:
    """How far rounding may move a draw."""
    dtype = dtype_of(draws.values)
    if dtype not in dtypes.FLOATS or draws.distribution == "bernoulli":
        return 0.0
    first, second = map(abs, draws.parameters)
    # Beyond four deviations lie too few draws for their rounding to show.
    largest = first + 4 * second if draws.distribution == "normal" else max(first, second)
    form = dtypes.format_of(dtype)
    return _ROUNDINGS * max(largest * 2.0 ** (1 - form.precision), form.smallest_normal)


def _stray(draws: Draws, values: Array, slack: float) -> float | None:
    first, second = (*draws.parameters, 0.0)[:2]
    if draws.distribution == "bernoulli":
        is_stray = ~(((values == 0) & (first < 1)) | ((values == 1) & (first > 0)))
        return float(values[is_stray][0]) if is_stray.any() else None
    if draws.distribution == "normal":
        first, second = first - _FURTHEST * second, first + _FURTHEST * second
    second -= draws.distribution == "integers"
    ends = float(values.min()), float(values.max())
    return next((x for x in ends if not first - slack <= x <= second + slack), None)


def _share_up_to(draws: Draws, x: Array) -> Array:
    first, second = (*draws.parameters, 0.0)[:2]
    if draws.distribution == "bernoulli":
        return np.where(x < 0, 0.0, np.where(x < 1, 1 - first, 1.0))
    width = second if draws.distribution == "normal" else second - first
    if not width:
        return np.asarray(x >= first, np.float64)
    if draws.distribution == "normal":
        return np.asarray(ndtr((x - first) / width))
    reached = np.floor(x) + 1 if draws.distribution == "integers" else x
    return np.asarray(np.clip((reached - first) / width, 0, 1))
