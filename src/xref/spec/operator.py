"""`Operator`: everything that xref holds true about one operator."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from xref.base.dtypes import ALL, FLOATS
from xref.base.graph import Graph
from xref.spec.accuracy import Rule
from xref.spec.answer import Claim, Latitude
from xref.spec.draw import Domain
from xref.spec.sample import Samples
from xref.spec.signature import Signature
from xref.spec.tiling import Tiler

if TYPE_CHECKING:
    from xref.spec.problem import Problem

Formula: TypeAlias = Callable[..., Any]
Attrs: TypeAlias = Mapping[str, Any]


class Example:
    """Inputs and the answer that the definition gives for them, worked out without xref.

    Inputs are numbers or nested lists, and a tuple is a tensor list. `gives` is a tuple where there
    are several outputs, and holds None for an open element. Inexact values are good to 7 digits.
    """

    def __init__(self, *inputs: Any, gives: Any, of: str | None = None, **attrs: Any) -> None:
        self.inputs, self.gives, self.dtype, self.attrs = inputs, gives, of, attrs


@dataclass(frozen=True)
class Convention:
    """Another meaning that is in honest use. An answer that it predicts `differs`."""

    kind: str
    meaning: str  # completes "It follows another convention: "
    formula: Formula | None = None
    works_in: Callable[[str, Attrs], str] | None = None
    dtypes: Sequence[str] = ALL  # of the inputs that it concerns


@dataclass(frozen=True)
class Derivation:
    """How adapters can get an operator's routes from those of another."""

    way: Literal["backward", "foreach"]
    base: "Operator"
    differentiable: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    definition: str
    formula: Formula
    signature: Signature
    accuracy: Rule
    samples: Samples
    # Each output element follows from the inputs' elements at its place, after broadcasting.
    elementwise: bool = False
    # The dtypes that the source specifies. Integers and bool are tolerated besides, wherever floats
    # are specified: there is an answer, but its dtype is open and a refusal only differs.
    dtypes: Sequence[str] = FLOATS
    tolerates: Sequence[str] = ()  # further dtypes that the source neither specifies nor forbids
    # The dtype of the result, from the inputs' common dtype, where the two are not the same.
    works_in: Callable[[str, Attrs], str] | None = None
    # The dtype of `Codes` that a case does not type, from the dtype that the case is made in.
    codes_in: Callable[[str], str] = lambda dtype: "int64"
    scales: Sequence[str] = ()  # the inputs that count as codes if they are of a small float
    works_in_out_dtype: bool = False  # even in a narrower one, as its operands are all codes
    promotes: bool = False  # the source specifies the array API's promotion of mixed dtypes
    domain: Domain | Mapping[str, Domain] | None = None
    signed_zero: bool = False  # the source specifies the sign of a zero result
    # What the source fixes once an input is infinite (LIMIT), or infinite or NaN (CUSTOMARY).
    nonfinite: Latitude = Latitude.FIXED
    # The inputs in which -inf is a mask. It excuses nothing, unless it leaves no finite result.
    masked: Sequence[str] = ()
    widens: bool = True  # a wider dtype gives the same function, only more precisely
    # Attributes that few frameworks have. A route gets them only where they are not the default.
    passed_if_set: Sequence[str] = ()
    conventions: Sequence[Convention] = ()
    # verify(answer, expected, *inputs, **attrs), all plain arrays, judges `by_property` outputs.
    verify: Callable[..., Iterable[Claim]] | None = None
    tiling: Tiler | None = None  # how a large problem is cut
    open_points: str = ""
    aliases: Sequence[str] = ()
    examples: Sequence[Example] = field(default=(), repr=False)
    derivation: Derivation | None = None
    graph: Graph | None = None  # if it is a traced function
    # Problems whose outputs, one after another, are those of the problem that it is given.
    split: "Callable[[Problem], Sequence[Problem] | None] | None" = None
    # The problem with its ties broken as in an answer, and whether every way was considered.
    with_ties_of: "Callable[[Problem, Sequence[Any]], tuple[Problem, bool] | None] | None" = None
    # sound_runs(problem, answer, precision) simulates sound kernels, if they are as far off.
    sound_runs: "Callable[[Problem, Sequence[Any], str | None], list[list[Any]]] | None" = None
    # The problem in which codes go with an answer's own scales, which are judged as before.
    with_scales_of: "Callable[[Problem, Sequence[Any]], Problem | None] | None" = None

    def domain_of(self, parameter: str) -> Domain | None:
        return self.domain.get(parameter) if isinstance(self.domain, Mapping) else self.domain

    @property
    def is_foreach(self) -> bool:
        return self.derivation is not None and self.derivation.way == "foreach"

    @property
    def is_backward(self) -> bool:
        return self.derivation is not None and self.derivation.way == "backward"

    @property
    def module(self) -> str:
        """Where its formula is written."""
        return self.derivation.base.module if self.derivation else self.formula.__module__
