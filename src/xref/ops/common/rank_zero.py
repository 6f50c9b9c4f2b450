"""Operators that let a scalar have the axis 0 or -1, as PyTorch's and NumPy's do."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from xref.spec import Array, Axis, Claim, Operator, Output, Value, require
from xref.spec.answer import Marks, outputs_of
from xref.spec.operator import Formula


def scalar_has_an_axis(op: Operator) -> Operator:
    """Lets an operator along `axis` read a scalar as a vector of one element, and give scalars."""

    def verify(
        answer: Sequence[Array], expected: Sequence[Array], x: Array, **attrs: Any
    ) -> Iterable[Claim]:
        assert op.verify
        if not x.ndim:
            answer, expected = ([part.reshape(1) for part in parts] for parts in (answer, expected))
            attrs |= {"keepdims": True} if "keepdims" in attrs else {}
        return op.verify(answer, expected, np.atleast_1d(x), **attrs)

    conventions = [replace(c, formula=c.formula and _lifted(c.formula)) for c in op.conventions]
    return replace(
        op, formula=_lifted(op.formula), verify=op.verify and verify, conventions=conventions
    )


def _lifted(formula: Formula) -> Formula:
    @wraps(formula)
    def lifted(x: Value, *, axis: Axis, **attrs: Any) -> Any:
        if x.ndim or axis is None:
            return formula(x, axis=axis, **attrs)
        for one in axis if isinstance(axis, list) else [axis]:
            require(one in (0, -1), f"axis {one} is out of range for rank 0")
        return list(map(_scalar, outputs_of(formula(x.reshape(1), axis=axis, **attrs))))

    return lifted


def _scalar(output: Output) -> Output:
    def of(marks: Marks) -> Any:
        if isinstance(marks, tuple):
            return tuple(map(of, marks))
        return marks.reshape(()) if isinstance(marks, np.ndarray) else marks

    value = output.value
    require(value.size == 1, "the result for a scalar must have one element")
    marks = {name: of(getattr(output, name)) for name in ("open", "limit", "customary", "any_sign")}
    scalar = value.reshape() if isinstance(value, Value) else value.reshape(())
    return replace(output, value=scalar, **marks)
