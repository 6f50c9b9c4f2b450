"""Failures that a framework's own documentation announces.

They keep their status, and count against a baseline. A report only lists them further down.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from xref.base.dtypes import NOT_IN_NUMPY
from xref.records.kinds import Kind


@dataclass(frozen=True, eq=False)
class Documented:
    framework: str  # a reference's title
    source: str  # the function whose docstring says so, or the title of a page
    says: str
    ops: str  # a regular expression
    kinds: Sequence[str]
    dtypes: Sequence[str] = ()  # all, if it names none
    covers_ordinary: bool = True  # or it speaks of extreme input only


_NUMPYS_OWN = ("float16", "float32", "float64", "complex64", "complex128")
_SERIES = "below -20 it takes an asymptotic series, by default of only three terms."
_LOG_NDTR = "log_ndtr(_backward)?"
_ACCURACY = "its page Numerical accuracy"
_LINALG = r"(cholesky|det|eig|inv|logdet|matrix_(norm|power|rank)|pinv|qr|slogdet|solve|svd)\w*"
NOTES = (
    Documented(
        "NumPy",
        "numpy.sum",
        "except along the fast axis, terms are added one by one, and each step rounds.",
        "(nan)?sum",
        [Kind.ACCUMULATION],
        _NUMPYS_OWN,
    ),
    Documented(
        "NumPy",
        "numpy.mean",
        "it computes in the input's own precision, which may be inaccurate. So do var and std.",
        "(nan)?(mean|var|std)",
        [Kind.ACCUMULATION],
        _NUMPYS_OWN,
    ),
    Documented(
        "NumPy",
        "numpy.cumulative_sum, numpy.cumulative_prod and numpy.prod",
        "the accumulator has the dtype of the result.",
        "cumulative_(sum|prod)|(nan)?prod",
        [Kind.ACCUMULATION],
    ),
    Documented(
        "NumPy",
        "numpy.nan_to_num",
        "it replaces nothing unless the dtype is inexact, which those of ml_dtypes are not.",
        "nan_to_num",
        [Kind.NAN_HANDLING],
        NOT_IN_NUMPY,
    ),
    Documented(
        "JAX", "jax.scipy.special.log_ndtr", _SERIES, _LOG_NDTR, [Kind.WRONG_VALUE], ["float64"]
    ),
    Documented("TensorFlow", "its log_ndtr", _SERIES, _LOG_NDTR, [Kind.WRONG_VALUE], ["float64"]),
    Documented(
        "JAX",
        "its page The Sharp Bits",
        "subnormal numbers may be flushed to zero.",
        ".*",
        [Kind.SUBNORMAL_FLUSH],
    ),
    Documented(
        "PyTorch",
        _ACCURACY,
        "torch.linalg promises nothing for an infinity or a NaN, and may even crash.",
        _LINALG,
        [Kind.CRASH, Kind.NAN_HANDLING],
        covers_ordinary=False,
    ),
    Documented(
        "PyTorch",
        _ACCURACY,
        "on large inputs a result may overflow although it fits its dtype.",
        ".*",
        [Kind.OVERFLOW],
        covers_ordinary=False,
    ),
)


def note_on(framework: str, op: str, dtype: str, kind: str, ordinary: bool) -> Documented | None:
    for note in NOTES:
        is_alike = note.framework == framework and kind in note.kinds
        is_covered = dtype in (note.dtypes or [dtype]) and (note.covers_ordinary or not ordinary)
        if is_alike and is_covered and re.fullmatch(note.ops, op):
            return note
    return None
