"""Limits and dtype rules that several entries have."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from xref.base.dtypes import INTEGERS
from xref.numerics.rounding import widest
from xref.spec.operator import Attrs
from xref.spec.problem import Problem
from xref.ttk.kernel import Kernel, Remark


def _shapes_differ(problem: Problem) -> bool:
    return len({array.shape for _, array in problem.tensors()}) > 1


ONE_SHAPE = Remark("inputs of different shapes", _shapes_differ)
NOT_EMPTY = Remark("an empty tensor", lambda problem: any(a.size == 0 for a in problem.data()))


NO_NAN = Remark(
    "a NaN, on which its published goldens disagree",
    lambda problem: any(np.isnan(widest(array)).any() for array in problem.data()),
)


def plain(names: str, inputs: str, **fields: Any) -> list[Kernel]:
    """Operators that are declared alike, each written `name` or `name:catalogue_name`."""
    pairs = (written.partition(":") for written in names.split())
    return [Kernel(name, op or name, inputs, **fields) for name, _, op in pairs]


def unconfirmed(name: str, op: str, *described: Any, **fields: Any) -> Kernel:
    """An entry from an operator's published name and attributes, without its definition."""
    return replace(Kernel(name, op, *described, **fields), confirmed=False)


def in_dtypes(*names: str) -> Callable[[Problem], bool]:
    return lambda problem: problem.data()[0].dtype.name in names


THROUGH_FLOAT32 = Remark("the device takes integers through float32", in_dtypes(*INTEGERS))


def rank(*allowed: int) -> Remark:
    text = f"a rank other than {' or '.join(map(str, allowed))}"
    return Remark(text, lambda problem: problem.data()[0].ndim not in allowed)


def keeps_dtype(common: str, attrs: Attrs) -> str:
    return common
