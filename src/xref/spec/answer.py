"""What a formula returns, and how it marks what its source leaves open."""

from dataclasses import dataclass, replace
from enum import IntFlag
from typing import Any, SupportsFloat, TypeAlias

import numpy as np

from xref.base.arrays import Array
from xref.numerics.codes import Coding
from xref.numerics.value import Value

# A mask of elements; for a complex output also a pair, of real parts and of imaginary parts.
_Mask: TypeAlias = bool | np.bool_ | Array
Marks: TypeAlias = _Mask | tuple[_Mask, _Mask]


class Latitude(IntFlag):
    """How far an element's expected value binds."""

    FIXED = 0
    LIMIT = 1  # a limit that no standard fixes: a NaN or an infinity in its place differs
    CUSTOMARY = 2  # the usual choice: any other differs
    OPEN = 4  # unspecified: anything is ok
    ANY_SIGN = 8  # only the magnitude is specified


@dataclass(frozen=True)
class Output:
    """An output with remarks. A bare `Value` or array is one without any."""

    value: Value | Array
    open: Marks = False
    limit: Marks = False
    customary: Marks = False
    any_sign: Marks = False
    dtype: str | None = None  # of a Value, where it is not the dtype that the kernel works in
    is_index: bool = False  # its integer width is not judged
    by_property: bool = False  # one right answer of many, judged by the operator's `verify`
    coding: Coding | None = None  # the output holds the codes that this rounds the value to

    def with_marks_of(self, other: "Output") -> "Output":
        def either(ours: Marks, theirs: Marks) -> Any:
            if ours is False or theirs is False:
                return theirs if ours is False else ours
            if isinstance(ours, tuple) or isinstance(theirs, tuple):
                pairs = (
                    marks if isinstance(marks, tuple) else (marks,) * 2 for marks in (ours, theirs)
                )
                return tuple(map(either, *pairs))
            return ours is True or theirs is True or ours | theirs

        names = ("open", "limit", "customary", "any_sign")
        return replace(self, **{n: either(getattr(self, n), getattr(other, n)) for n in names})


@dataclass(frozen=True)
class Claim:
    """A property of an answer, such as "U is orthogonal", and by how much the answer misses it."""

    text: str
    error: SupportsFloat
    tight: float = 0.0
    loose: float = 0.0


def outputs_of(returned: Any) -> list[Output]:
    if isinstance(returned, list | tuple):
        return [output for part in returned for output in outputs_of(part)]
    return [returned if isinstance(returned, Output) else Output(returned)]
