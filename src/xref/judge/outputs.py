"""An answer's errors in one output, gathered over its regions and tested together."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.judge import statistics
from xref.judge.codes import bias_of
from xref.judge.elements import Grade
from xref.judge.errors import deviation_of, norm
from xref.judge.held import examine_held
from xref.judge.regions import EVIDENCE, ExaminedRegion, Explain, examine
from xref.judge.statistics import Moments, Sharing, Subset, alike_in
from xref.numerics.error_model import Steps
from xref.numerics.rounding import widest
from xref.oracle import ExpectedOutput, Tracks, parallel
from xref.oracle.evaluate import BOTH, NEITHER, VARIANCE
from xref.oracle.tiles import Region, holds, labelled, shape_of

# The elements of the steps that are run to see whether a convention predicts one element.
_NEAR = 1 << 12
# The worst of many rows is allowed to come nearer to the distance of zeros than the whole is.
_ROW_OF_ZEROS = 0.9
_MOST_SCALED = 0.025


@dataclass(frozen=True)
class FailedTest:
    sentence: str
    index: tuple[int, ...]  # of an element where it fails


@dataclass
class ExaminedOutput:
    expected: ExpectedOutput
    actual: Array
    regions: list[ExaminedRegion]

    @classmethod
    def of(
        cls, expected: ExpectedOutput, actual: Array, explain: Explain | None = None
    ) -> "ExaminedOutput":
        first, *rest = expected.regions
        if not rest:
            return cls(expected, actual, [examine(expected, first, actual, BOTH, explain=explain)])
        # A small sample tells what the regions will need, so that each is worked out once.
        near, _ = expected.grid.around([0] * actual.ndim, _NEAR * 8)
        lead = examine(expected, near, actual, NEITHER)
        may_be_ok = lead.rank[0] is Grade.OK
        tracks = Tracks(lead.needs.bound and may_be_ok, lead.needs.variance)
        one = partial(examine, expected, actual=actual, tracks=tracks, may_be_ok=may_be_ok)
        if expected.held and expected.solver.problem.op.elementwise and lead.needs == NEITHER:
            output = cls(expected, actual, examine_held(expected, actual, one))
        else:
            output = cls(expected, actual, list(parallel.each(one, expected.regions)))
        if explain:
            output._explain(explain)
        return output

    def _explain(self, explain: Explain) -> None:
        """Tries the conventions region by region, until an element is wrong by all of them."""
        expected, least = self.expected, Grade.IMPRECISE if self.is_elementwise else Grade.WRONG
        for old in sorted(self.regions, key=lambda found: found.rank, reverse=True):
            if old.rank[0] < least or not old.worst:
                return
            again = partial(examine, expected, actual=self.actual, tracks=BOTH, explain=explain)
            if old.rank[0] is Grade.WRONG:
                near, _ = expected.grid.around(old.worst.index, _NEAR)
                if again(near).rank[0] is Grade.WRONG:
                    return
            new = self.regions[self.regions.index(old)] = again(old.region)
            if new.rank[0] is Grade.WRONG:
                return

    @property
    def is_elementwise(self) -> bool:
        return self.expected.solver.problem.op.elementwise

    @property
    def is_judged_by_model(self) -> bool:
        is_modelled = self.expected.solver.rule.is_modelled
        return is_modelled and not self.is_elementwise and bool(self.moments.count)

    @property
    def grade(self) -> Grade:
        return Grade.WRONG if self.severity < Grade.WRONG and self.failure else self.severity

    @property
    def focus(self) -> tuple[int, ...]:
        """The index of an element where it fares worst."""
        if self.severity < Grade.WRONG and self.failure:
            return self.failure.index
        return self.worst.worst.index if self.worst.worst else (0,) * self.actual.ndim

    @property
    def worst(self) -> ExaminedRegion:
        return max(self.regions, key=lambda found: found.rank)

    @property
    def severity(self) -> Grade:
        """That of its worst element."""
        return self.worst.rank[0]

    @property
    def unrounded(self) -> int:
        return sum(found.unrounded for found in self.regions)

    @cached_property
    def moments(self) -> Moments:
        return reduce(add, (found.moments for found in self.regions))

    @cached_property
    def along(self) -> list[Array]:
        """The sums of the squared errors, in deviations, at each index of each axis."""
        totals = [np.zeros(size) for size in self.expected.shape]
        for found in self.regions:
            for axis, sums in enumerate(found.spread.along if found.spread else ()):
                totals[axis][found.region[axis]] += sums
        return totals

    @cached_property
    def names(self) -> list[str]:
        """A word for the places on each axis."""
        labels = dict(labelled(self.expected.grid.labels, len(self.expected.shape)))
        return [labels.get(axis, f"axis {axis}") for axis in range(len(self.expected.shape))]

    def holder(self, index: tuple[int, ...]) -> ExaminedRegion:
        return next(found for found in self.regions if holds(found.region, index))

    def wrong_elements(self) -> Array:
        mask = np.zeros(self.expected.shape, bool)
        for found in self.regions:
            if found.wrong is not None:
                mask[found.region] = found.wrong_elements()
        return mask

    @cached_property
    def failure(self) -> FailedTest | None:
        """The first of the tests of many elements that fails."""
        if self.expected.holds_codes:
            return self._bias_of_codes()
        if not self.moments.zz:
            return None
        borrowed = None
        for subset in self._subsets():
            # Sharing only raises a limit, takes work to find, and is much the same everywhere.
            if subset.failure(Sharing()) and (borrowed is None or subset.failure(borrowed)):
                borrowed = self.sharing(subset.index)
                if failure := subset.failure(borrowed):
                    return FailedTest(failure, subset.index)
        form = dtypes.format_of(self.expected.dtype.name)
        if form.bits < 32:  # in a wider dtype a library's bias is a large part of the deviation
            whole, moments = self._whole, self.moments
            bias = partial(moments.bias, form.roundoff, self.is_elementwise)
            if bias(1 / moments.count):
                sharing = self.sharing(whole.index)
                if failure := bias(sharing.dependence(whole.count, whole.alike)):
                    return FailedTest(failure, whole.index)
        return None

    def _bias_of_codes(self) -> FailedTest | None:
        """In the region where most have moved."""
        found = max(self.regions, key=lambda found: found.counts[Grade.IMPRECISE])
        if not (found.worst and found.counts[Grade.IMPRECISE]):
            return None
        stored = self.expected.piece(found.region, BOTH).stored
        assert stored.codes
        got = widest(np.asarray(self.actual[found.region]))
        fixed = np.isfinite(got) & (True if stored.latitude is None else ~stored.latitude.any(-1))
        bias = partial(bias_of, stored.codes[fixed], got[fixed])
        if not bias(0.0):  # sharing only raises the limit, and takes work to find
            return None
        sentence = bias(self.sharing(found.worst.index).dependence(got.size, 0.0))
        return FailedTest(sentence, found.worst.index) if sentence else None

    @cached_property
    def _whole(self) -> Subset:
        most = max(self.regions, key=lambda found: found.moments.zz)
        index = most.worst.index if most.worst else tuple(part.start for part in most.region)
        alike, moments = alike_in(self._exact(most.region), self.expected.dtype.name), self.moments
        return Subset("as a whole", moments.mean_square, moments.count, 1, alike, index)

    def _subsets(self) -> Iterator[Subset]:
        if self.moments.mean_square > statistics.LIMIT**2:
            yield self._whole
        local = [
            subset for found in self.regions if found.spread for subset in found.spread.subsets
        ]
        yield from sorted(local, key=lambda subset: -subset.mean_square)
        nouns = [f"slice along {name}" if name.startswith("axis") else name for name in self.names]
        for axis, place, subset in statistics.slices(self.along, nouns) if local else ():
            if subset.failure(Sharing()):
                region = self.holder(subset.index).region
                values = self._exact(region).take(place - region[axis].start, axis)
                yield replace(subset, alike=alike_in(values, self.expected.dtype.name))

    def _exact(self, region: Region) -> Array:
        return self.expected.piece(region, VARIANCE).unrounded

    def sharing(self, index: tuple[int, ...]) -> Sharing:
        """Around an element. It takes several rows to tell a row's errors from those of all."""
        region = self.holder(index).region
        if len(self.regions) > 1:
            near, _ = self.expected.grid.around(index, _NEAR * 8, region)
            region = near if math.prod(shape_of(near)[:-1]) >= 8 else region
        piece = self.expected.piece(region, VARIANCE)
        deviation = deviation_of(
            self.expected.dtype.name,
            piece.rule,
            piece.stored.deviation,
            widest(piece.array).reshape(-1),
        )
        deviation = piece.stored.codes.deviation.reshape(-1) if piece.stored.codes else deviation

        def share(steps: Steps) -> float:
            stored = self.expected.piece(region, Tracks(False, True, steps)).stored
            part = stored.codes.deviation if stored.codes else stored.deviation
            if part is None or not piece.rule.is_modelled:
                return 0.0
            ratios = np.nan_to_num((part.reshape(-1) / deviation) ** 2)
            return float(np.minimum(ratios, 1).sum() / max(np.count_nonzero(part), 1))

        return Sharing(
            share(Steps.PER_VALUE) * deviation.size,
            share(Steps.SCALAR),
            self.expected.dtype.itemsize < 4,
        )

    def scaled_by(self) -> float | None:
        """The share by which a function's answer is too large as a whole, if that is plain to see.

        Through many steps in 16 bits a sound error can be as large, but no test should pass on it.
        """
        moments, expected = self.moments, self.expected
        if not (expected.solver.problem.op.graph and moments.hh) or expected.dtype.itemsize < 2:
            return None
        share = moments.zh / moments.hh
        return share if abs(share) > _MOST_SCALED and not self._is_zero(self._size()) else None

    def distance_from_exact(self) -> tuple[float, str] | None:
        """The answer's, over that of zeros, if it is not clearly less; and where that is so."""
        known = [found.norms for found in self.regions if found.norms]
        error, size = (math.hypot(*norms) for norms in zip((0, 0), *known, strict=True))
        in_a_row = max(found.row_distance for found in self.regions)
        if self.expected.size < EVIDENCE or (2 * error <= size and in_a_row < _ROW_OF_ZEROS):
            return None
        if self._is_zero(size := self._size()):
            return None
        if 2 * error > size:
            return error / size, "the answer"
        return (in_a_row, "the answer in one of its rows") if in_a_row >= _ROW_OF_ZEROS else None

    def _size(self) -> float:
        """The norm of the exact answer."""

        def of(found: ExaminedRegion) -> float:
            if found.norms:
                return found.norms[1]
            want = widest(self.expected.piece(found.region, NEITHER).array)
            return norm(want[np.isfinite(want)])

        return math.hypot(*map(of, self.regions))

    def _is_zero(self, size: float) -> bool:
        """What the exact answer's own arithmetic leaves of a zero is no answer to be close to."""
        stored = self.expected.piece(self.worst.region, BOTH).stored
        errors, roundoff = stored.tight, 2.0**-24
        if self.expected.solver.problem.op.graph:  # whose bound may leave steps out
            errors = None if stored.deviation is None else stored.deviation * 64
            roundoff = 2.0**-24 if stored.array.itemsize >= 4 else 2.0**-40
        noise = 0.0 if errors is None else norm(np.nan_to_num(errors, posinf=0))
        return size <= noise * math.sqrt(len(self.regions)) * roundoff
