"""Sums of exponentials: the softmax, and the logarithm of its denominator."""

from math import inf
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.numerics import arrays, mistakes
from xref.numerics import maths as m
from xref.numerics.arithmetic import Tier, current
from xref.numerics.error_model import EXACT
from xref.numerics.mistakes import Mistake
from xref.numerics.totals import goes_in_blocks, sum_of_rows
from xref.numerics.value import Value, chain, flushed


def peak_of(x: Value, axis: int) -> Value:
    """The largest element along an axis. Any number near it serves as well, so it has no error."""
    if current().tier is Tier.FLOAT64:
        return Value(x.data.max(axis, keepdims=True))
    return Value(m.amax(x, axis).data)


def softmax(x: Value, axis: int, visible: Array | None = None) -> tuple[Value, Value]:
    """The softmax of the visible elements along an axis, with zeros elsewhere; and their peak."""
    arithmetic, count = current(), x.shape[axis]
    arithmetic.trace.has_library_calls = True
    arithmetic.note_sum(count)
    given = x.data if visible is None else np.where(visible, x.data, m.lift(-inf).data)
    peak = peak_of(Value(given), axis)
    is_blind = False if visible is None else ~visible.any(axis, keepdims=True)
    shifted = given - np.where(is_blind, 0, peak.data)
    weights, total = _exponentials(shifted, peak.data, axis)
    if arithmetic.flushes_subnormals:
        weights = flushed(weights, False)
    shares = np.divide(weights, np.where(is_blind, 1, total), out=weights)
    if arithmetic.flushes_subnormals:
        shares = flushed(shares, False)
    error = EXACT
    if arithmetic.model:
        of_x = x.error if visible is None else x.error.map(lambda e: np.where(visible, e, 0.0))
        error = arithmetic.model.shares(shifted, of_x, shares, peak.data, axis)
    plain = Value(shares, error)

    def pullback(g: Value) -> Value:
        g = g if visible is None else m.where(visible, g, 0)
        return plain * (g - chain(g, plain).sum(axis, keepdims=True))

    return plain.with_gradient((x, pullback)), peak


def log_of_total(shifted: Value, peak: Value, axis: int, *, stable: bool = True) -> Value:
    """log(sum(exp(shifted))), where `shifted` is x less its `peak`.

    The textbook form adds the peak's 1 to the rest, and so loses a small rest. If `stable`, the
    value and the bound are those of log1p(rest).
    """
    arithmetic = current()
    weights = m.exp(shifted)
    total = weights.sum(axis, keepdims=True)
    if arithmetic.mistake:
        return m.log(total.with_data(_exponentials(shifted.data, peak.data, axis)[1]))
    textbook = _textbook_log(total, peak)
    if not stable:
        return textbook
    positions = np.arange(shifted.shape[axis]).reshape(-1, *[1] * (shifted.ndim - axis - 1))
    is_peak = (positions == m.argmax(shifted, axis, keepdims=True)) & (shifted == 0)
    rest = m.where(is_peak, 0, weights.constant())
    return m.as_written(m.log1p(rest.sum(axis, keepdims=True)), textbook)


def log_of_row_totals(rows: Value, peak: Value) -> Value:
    """The same for rows as they are given, which may be too long to take at once."""

    def shifted(x: Value) -> Value:
        return m.where(m.isinf(peak), 0, x - peak)

    if not goes_in_blocks(rows):
        return log_of_total(shifted(rows), peak, 1)
    first = m.argmax(rows, 1, keepdims=True)

    def beside_peak(columns: slice) -> Value:
        x = shifted(rows[:, columns])
        is_peak = (np.arange(*columns.indices(rows.shape[1])) == first) & (x == 0)
        return m.where(is_peak, 0, m.exp(x))

    total = sum_of_rows(lambda columns: m.exp(shifted(rows[:, columns])), rows)
    return m.as_written(m.log1p(sum_of_rows(beside_peak, rows)), _textbook_log(total, peak))


def _textbook_log(total: Value, peak: Value) -> Value:
    # Kernels that use exp2 scale x and its peak before they subtract.
    size = np.minimum(arrays.magnitude(peak.data), 2**10) / 8
    return m.through(m.log(total), Value(size), in_registers=True)


def _exponentials(shifted: Array, peak: Array, axis: int) -> tuple[Array, Any]:
    arithmetic = current()
    mistake: Mistake | None = None
    if arithmetic.mistake:
        mistake = arithmetic.mistaken(mistakes.of_exponentials(shifted.shape[axis]))
    if mistake:
        rows = (np.moveaxis(array, axis, -1) for array in (shifted, peak))
        weights, total = mistakes.mistaken_exponentials(mistake, *rows)
        return np.moveaxis(weights, -1, axis), np.moveaxis(total, -1, axis)
    weights = m.exp.of_numbers(shifted)
    if arithmetic.mistake:
        return weights, Value(weights).sum(axis, keepdims=True).data
    return weights, weights.sum(axis, keepdims=True)
