"""An operator, with the defaults and the keywords of the name that it was given by."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from xref.base.dtypes import INEXACT
from xref.errors import XrefError
from xref.records.case import Case
from xref.spec import Operator, cases
from xref.spec.signature import REQUIRED

# The frameworks' keywords, and the operators' names for them.
KEYWORDS = {
    "ddof": "correction",
    "diagonal": "k",
    "dim1": "axis1",
    "dim2": "axis2",
    "dims": "axes",
    "multiples": "repetitions",
    "perm": "axes",
    "reps": "repetitions",
    "shifts": "shift",
}


@dataclass(frozen=True)
class Departure:
    """How a function departs from the operator that its last name spells."""

    op: str | None = None  # the operator that it is instead
    with_axis: str | None = None  # the one that it becomes when it is given an axis
    defaults: Mapping[str, Any] = field(default_factory=dict)  # REQUIRED where none would be true
    keywords: Mapping[str, str] = field(default_factory=dict)  # its own, and the operator's
    flags: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)  # keyword: (false, true)
    # It computes something else with such an attribute, in these dtypes, and above this rank.
    excludes: Mapping[str, Callable[[Any], bool]] = field(default_factory=dict)
    other_dtypes: Sequence[str] = ()
    max_rank: int | None = None
    promoted_by: Sequence[str] = ()  # attributes that, as floats, make floats of its integers
    refusal: str | None = None  # why it never is the operator

    @property
    def settled(self) -> set[str]:
        """The attributes that an example must leave to the function."""
        own = {name for name, default in self.defaults.items() if default is not REQUIRED}
        return own | {*self.excludes, *["axis"] * bool(self.with_axis)}

    def departs_from(self, op: Operator) -> bool:
        """Whether its defaults are others, or it is the operator only for some inputs."""
        own = op.signature.with_defaults({})
        is_partial = bool(self.with_axis or self.other_dtypes or self.max_rank)
        return is_partial or any(own.get(k) != v for k, v in self.defaults.items())


@dataclass(frozen=True)
class FrameworkFunction:
    name: str
    op: Operator
    departure: Departure = field(default_factory=Departure)

    def own_name(self, keyword: str) -> str:
        signature = self.op.signature
        name = self.departure.keywords.get(keyword) or signature.own_name(keyword)
        is_theirs = name not in signature.attributes and KEYWORDS.get(name) in signature.attributes
        return KEYWORDS[name] if is_theirs else name

    def attributes(self, written: Mapping[str, Any]) -> dict[str, Any]:
        """What is written, over the function's own defaults, as the operator takes it."""
        attrs: dict[str, Any] = {}
        for keyword, value in written.items():
            if (name := self.own_name(keyword)) in attrs:
                raise XrefError(f"an attribute is given twice among {', '.join(written)}")
            is_flag = keyword in self.departure.flags and not isinstance(value, str)
            attrs[name] = self.departure.flags[keyword][bool(value)] if is_flag else value
        for name, default in self.departure.defaults.items():
            if attrs.get(name) is None:  # to the function, None asks for its default
                if default is REQUIRED:
                    raise self.not_the_operator(f"without the attribute {name}")
                attrs[name] = default
        attrs = self.op.signature.read_attributes(attrs)
        for name, is_excluded in self.departure.excludes.items():
            if attrs.get(name) is not None and is_excluded(attrs[name]):
                raise self.not_the_operator(f"with {name}={attrs[name]}")
        return attrs

    def completed(self, case: Case, dtype: str | None = None) -> Case:
        """The operator's case that a call of the function is. Raises `XrefError` if none is."""
        case = cases.with_dtype_attribute(self.op, case)
        floats = {self.own_name(key) for key, v in case.attrs.items() if isinstance(v, float)}
        promoting = floats.intersection(self.departure.promoted_by)
        case = cases.completed(self.op, replace(case, attrs=self.attributes(case.attrs)), dtype)
        limit = self.departure.max_rank
        for parameter, tensor in cases.inputs_of(self.op, case):
            if parameter.role.is_data and tensor.dtype in self.departure.other_dtypes:
                raise self.not_the_operator(f"for {tensor.dtype}")
            if promoting and tensor.dtype not in INEXACT:
                raise self.not_the_operator(f"for {tensor.dtype} and a float {min(promoting)}")
            if limit is not None and len(tensor.shape) > limit:
                raise self.not_the_operator(f"above rank {limit}")
        return case

    def not_the_operator(self, when: str) -> XrefError:
        name = self.op.name
        return XrefError(f"{self.name} is not xref's {name} {when}; write {name} to mean that")
