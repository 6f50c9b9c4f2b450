"""The decorators that make an operator of a formula. Its docstring is the definition."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, TypedDict

from typing_extensions import Unpack

from xref.spec import accuracy as rules
from xref.spec.accuracy import Rule
from xref.spec.answer import Claim, Latitude
from xref.spec.draw import Domain
from xref.spec.families import elementwise_samples, long_samples, reduction_samples
from xref.spec.operator import Attrs, Convention, Example, Formula, Operator
from xref.spec.sample import Sample, Samples, samples_for
from xref.spec.signature import Signature
from xref.spec.tiling import Tiler, along_axis, by_elements

Declare: TypeAlias = Callable[[Formula], Operator]


class Traits(TypedDict, total=False):
    """The optional fields of `Operator`, which explains them."""

    name: str
    definition: str
    dtypes: Sequence[str]
    tolerates: Sequence[str]
    works_in: Callable[[str, Attrs], str] | None
    codes_in: Callable[[str], str]
    scales: Sequence[str]
    works_in_out_dtype: bool
    promotes: bool
    domain: Domain | Mapping[str, Domain] | None
    signed_zero: bool
    nonfinite: Latitude
    masked: Sequence[str]
    widens: bool
    passed_if_set: Sequence[str]
    conventions: Sequence[Convention]
    verify: Callable[..., Iterable[Claim]] | None
    tiling: Tiler | None
    with_scales_of: Callable[..., Any] | None
    open_points: str
    aliases: Sequence[str]
    examples: Sequence[Example]


def operator(
    accuracy: Rule,
    samples: Samples,
    *,
    long: Callable[..., Sample] | None = None,
    **traits: Unpack[Traits],
) -> Declare:
    """Any operator. Special values and strided views are derived from its first sample.

    `long(length, data)` gives a sample whose sums have that length, as `long_samples` explains.
    """
    more = long_samples(long) if long else []

    def all_samples(dtype: str) -> list[Sample]:
        return [*samples_for(samples, dtype), *more]

    return lambda formula: _declared(formula, accuracy, all_samples if more else samples, traits)


def elementwise(
    accuracy: Rule = rules.CONDITIONED,
    *,
    variants: Sequence[Attrs] = ({},),
    more: Sequence[Sample] = (),
    **traits: Unpack[Traits],
) -> Declare:
    """An operator whose formula sees its inputs broadcast and flattened, a chunk at a time.

    `variants` are the attributes to generate cases with, and `more` any further samples.
    """

    def declare(formula: Formula) -> Operator:
        samples = partial(elementwise_samples, Signature.of(formula), variants, more)
        usual = {"elementwise": True, "promotes": True, "tiling": by_elements}
        return _declared(formula, accuracy, samples, usual | traits)

    return declare


def reduction(
    accuracy: Rule,
    *,
    variants: Sequence[Attrs] = ({},),
    more: Sequence[Sample] = (),
    empty: bool = True,
    **traits: Unpack[Traits],
) -> Declare:
    """An operator on one tensor along `axis`: a reduction, a scan, a sort, a softmax.

    `empty` says whether an axis of size zero is valid.
    """

    def declare(formula: Formula) -> Operator:
        long = accuracy is not rules.SELECTED
        signature = Signature.of(formula)
        samples = partial(reduction_samples, signature, variants, more, empty, long)
        # Nothing else tells whether the output keeps the axis.
        tiling = along_axis if "keepdims" in signature.attributes else None
        return _declared(formula, accuracy, samples, {"tiling": tiling} | traits)

    return declare


def _declared(
    formula: Formula, accuracy: Rule, samples: Samples, traits: Mapping[str, Any]
) -> Operator:
    defaults: dict[str, Any] = {
        "name": formula.__name__.removesuffix("_"),  # `sum_` keeps the built-in within reach
        "definition": " ".join((inspect.getdoc(formula) or "").split()),
        "signed_zero": accuracy is rules.SELECTED,
    }
    return Operator(
        formula=formula,
        signature=Signature.of(formula),
        accuracy=accuracy,
        samples=samples,
        **{**defaults, **traits},
    )
