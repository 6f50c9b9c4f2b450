"""What scatters share: where each update goes, and what several in one place come to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xref.numerics.rounding import widest
from xref.ops.common.copying import flat, places
from xref.ops.common.groups import Reduce, reduced_by_target
from xref.ops.common.outputs import nonfinite_complex
from xref.spec import Array, Claim, Output, Value, m

DUPLICATE_INDICES = "Which of several updates to one element stays."


@dataclass(frozen=True)
class Writes:
    """Element sources[n] of the flattened updates goes to targets[n] of the flattened x."""

    targets: Array
    sources: Array

    @classmethod
    def of(cls, targets: Array, updates: tuple[int, ...]) -> "Writes":
        """From targets in a shape to which that of the updates broadcasts."""
        return cls(targets.ravel(), np.broadcast_to(places(updates), targets.shape).ravel())

    def reached(self, shape: tuple[int, ...]) -> Array:
        """Which elements of an x of this shape have an update."""
        return np.isin(places(shape), self.targets)

    def collide(self) -> bool:
        return len(np.unique(self.targets)) < len(self.targets)


def overwritten(x: Value, updates: Value, writes: Writes) -> Output:
    """x with the updates in place. Of several the last is shown, and `one_update_stays` judges."""
    sources = np.arange(x.size)
    np.maximum.at(sources, writes.targets, x.size + writes.sources)
    result = m.concat([flat(x), flat(updates)])[sources]
    return Output(result.reshape(*x.shape), by_property=writes.collide())


def _same(a: Array, b: Array) -> Array:
    if a.dtype.kind in "biu":
        return np.asarray(a == b)
    a, b = widest(a), widest(b)
    same = np.ones(a.shape, bool)
    for p, q in ((a.real, b.real), (a.imag, b.imag)):
        same &= ((p == q) & (np.signbit(p) == np.signbit(q))) | (np.isnan(p) & np.isnan(q))
    return same


def one_update_stays(locate: Callable[..., Writes]) -> Callable[..., Iterator[Claim]]:
    """The check of an overwriting scatter whose last input is the updates."""

    def verify(
        answer: Sequence[Array], expected: Sequence[Array], *inputs: Any, **attrs: Any
    ) -> Iterator[Claim]:
        writes, actual = locate(*inputs, **attrs), answer[0].ravel()
        right = _same(actual, expected[0].ravel())
        updates = inputs[-1].ravel()[writes.sources].astype(actual.dtype)
        right[writes.targets[_same(actual[writes.targets], updates)]] = True
        text = "each element is one of its updates, or unchanged if it has none"
        yield Claim(text, np.count_nonzero(~right))

    return verify


def combined(
    x: Value, updates: Value, writes: Writes, how: Reduce, include_self: bool = True
) -> Output:
    """x with each element that has updates replaced by their reduction."""
    own = np.arange(x.size)
    own = own if include_self else np.setdiff1d(own, writes.targets)
    terms = m.concat([flat(x)[own], flat(updates)[writes.sources]])
    targets = np.concatenate([own, writes.targets])
    result = reduced_by_target(terms, targets, x.size, how).reshape(*x.shape)
    return Output(result, limit=how in ("prod", "mean") and nonfinite_complex(result))
