"""`Solver`: the exact answer to one problem under one reading, for any region of any output."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.errors import Invalid, XrefError
from xref.numerics.arithmetic import Arithmetic, Tier, without_errors
from xref.numerics.error_model import Steps
from xref.numerics.mistakes import Cause, Mistake
from xref.numerics.rounding import convert, widest
from xref.numerics.value import check_size
from xref.oracle import parallel, tiles
from xref.oracle.evaluate import (
    BOTH,
    NEITHER,
    EvalOptions,
    MakePart,
    Tracks,
    evaluate,
    evaluate_parts,
    itself,
    starts_in_mpfr,
    widened,
)
from xref.oracle.memory import Memory
from xref.oracle.piece import Numbers, Piece, elements_of, piece_of
from xref.oracle.tiles import Cutter, Extents, Region, labelled, shape_of, whole
from xref.spec.accuracy import Rule, for_dtype
from xref.spec.checks import broadcast, require
from xref.spec.operator import Attrs
from xref.spec.problem import Problem
from xref.spec.tiling import Spans

# A tile is this much smaller where each element is a Python object, or takes many steps.
_OF_OBJECTS, _ELEMENTWISE = 16, 4


class Solver:
    def __init__(
        self, problem: Problem, working: str, options: EvalOptions, memory: Memory
    ) -> None:
        self.problem, self.working, self.options, self.memory = problem, working, options, memory
        self._key = (problem.op, working, options, repr(problem.attrs))
        self._whole: list[Numbers] | None = None
        self._reads_errors = False
        self._extents_for: dict[int, Extents] = {}
        self._widened: dict[Hashable, Problem] = {}

    @property
    def rule(self) -> Rule:
        return for_dtype(self.problem.op.accuracy, self.working)

    @cached_property
    def forms(self) -> list[tuple[tuple[int, ...], Numbers]]:
        """Each output's shape, and some of its numbers. Raises `Invalid` for wrong shapes."""
        if self.problem.op.elementwise:
            shapes = [array.shape for _, array in self.problem.tensors()]
            if self.problem.op.is_backward:
                wanted = list(shapes[1])
                require(shapes[0] == shapes[1], f"grad must have the output's shape, {wanted}")
            check_size(broadcast(*shapes))
        if not self.is_tiled:
            return [(numbers.array.shape, numbers) for numbers in self._all(BOTH)]
        assert self._cutter
        least = self._cutter.least()
        try:
            with parallel.blas_in_one_thread():
                probed = self._numbers(least, None, NEITHER)
        except Invalid as invalid:
            raise self._in_full(invalid) from None
        self._reads_errors = any(numbers.trace.reads_errors for numbers in probed)
        forms = []
        for number, numbers in enumerate(probed):
            shape = [*numbers.array.shape]
            for axis, label in labelled(self._cutter.tiling.of_output(number), len(shape)):
                if label in least:
                    shape[axis] = shape[axis] // least[label].stop * self._cutter.lengths[label]
            check_size(shape)
            forms.append((tuple(shape), numbers))
        return forms

    def _in_full(self, invalid: Invalid) -> Invalid:
        """The same objection with the problem's own shapes in it, if memory allows."""
        try:
            evaluate(self.problem, self.working, self.options, NEITHER)
        except Invalid as in_full:
            return in_full
        except XrefError:
            pass
        return invalid

    @cached_property
    def _cutter(self) -> Cutter | None:
        return Cutter.of(self.problem)

    @cached_property
    def _budget(self) -> int:
        of_objects = self.working not in dtypes.INEXACT or starts_in_mpfr(
            self.problem, self.working
        )
        share = _OF_OBJECTS if of_objects else _ELEMENTWISE if self.problem.op.elementwise else 1
        return max(tiles.TILE // share, 1)

    @cached_property
    def _extents(self) -> Extents:
        """Along the labels that are cut."""
        size = sum(array.size for _, array in self.problem.tensors())
        if size * size <= self._budget or not (cutter := self._cutter):
            return {}
        extents = cutter.extents(self._budget)
        return {label: n for label, n in extents.items() if n < cutter.lengths[label]}

    @property
    def is_tiled(self) -> bool:
        return bool(self._extents)

    def labels(self, number: int) -> dict[int, str]:
        """The words for an output's axes."""
        labels = self._cutter.tiling.of_output(number) if self._cutter else ()
        return dict(labelled(labels, len(self.forms[number][0])))

    def regions(self, number: int) -> list[Region]:
        shape = self.forms[number][0]
        if not self.is_tiled:
            return [whole(shape)]
        assert self._cutter
        labels = self._cutter.tiling.of_output(number)
        own = {label: extent for label, extent in self._extents.items() if label in labels}
        return [self._cutter.region(spans, labels, shape) for spans in self._cutter.grid(own)]

    def around(
        self, number: int, index: Sequence[int], budget: int, inside: Region | None = None
    ) -> tuple[Region, float]:
        """A cheap region that holds one element, and the elements of its largest step."""
        shape = self.forms[number][0]
        size = sum(array.size for _, array in self.problem.tensors())
        if size * size <= budget or not (cutter := self._cutter):
            return whole(shape), size
        if budget not in self._extents_for:
            self._extents_for[budget] = cutter.extents(budget)
        labels = cutter.tiling.of_output(number)
        outer, spans = cutter.spans(inside or whole(shape), labels, shape), {}
        for axis, label in self.labels(number).items():
            if extent := self._extents_for[budget].get(label):
                length = cutter.lengths[label]
                of = outer.get(label, slice(0, length))
                start = index[axis] * length // shape[axis] - extent // 2
                start = max(min(start, of.stop - extent), of.start)
                spans[label] = slice(start, min(start + extent, of.stop))
        work = cutter.steps({label: span.stop - span.start for label, span in spans.items()})
        return cutter.region(spans, labels, shape), work

    def inputs_behind(self, number: int, region: Region) -> list[Array]:
        assert self._cutter
        labels, shape = self._cutter.tiling.of_output(number), self.forms[number][0]
        with Arithmetic(Tier.FLOAT64, without_errors(self.working)).active():
            return self._cutter.cut(self._cutter.spans(region, labels, shape))[0].data()

    def tiles(self) -> Iterator[tuple[Problem, list[Region]]]:
        """Each tile's problem and its region of each output, for outputs that are not summed."""
        if not (self.is_tiled and self._cutter):
            yield self.problem, [whole(shape) for shape, _ in self.forms]
            return
        cutter = self._cutter
        for spans in cutter.grid(self._extents):
            labelled_ = (
                (cutter.tiling.of_output(n), shape) for n, (shape, _) in enumerate(self.forms)
            )
            yield cutter.cut(spans)[0], [cutter.region(spans, *output) for output in labelled_]

    def piece(self, number: int, region: Region, tracks: Tracks) -> Piece:
        return self._piece(number, self.forms[number][0], region, tracks)

    def varied(
        self, number: int, region: Region, options: EvalOptions, attrs: Attrs | None = None
    ) -> tuple[Array, list[Mistake]] | None:
        """A region's rounded answer under another reading or other attributes, flat and in float64,
        if it has the same form; and the mistakes that its steps offer."""
        key = (
            self._key,
            number,
            tuple((part.start, part.stop) for part in region),
            options,
            repr(attrs),
        )
        if (kept := self.memory.get(key)) is None:
            try:
                kept = [self._varied(number, region, options, attrs)]
            except (Invalid, IndexError):
                kept = [None]
            self.memory.keep(key, kept, kept[0][0].nbytes if kept[0] else 0)
        found: tuple[Array, list[Mistake]] | None = kept[0]
        return found

    def _varied(
        self, number: int, region: Region, options: EvalOptions, attrs: Attrs | None
    ) -> tuple[Array, list[Mistake]] | None:
        shape, cutter = self.forms[number][0], self._cutter
        problem = self.problem if attrs is None else replace(self.problem, attrs=attrs)
        if cutter and region != whole(shape):
            labels = cutter.tiling.of_output(number)
            other = cutter if attrs is None else Cutter.of(problem)
            if not other or (other.tiling.of_output(number), other.lengths) != (
                labels,
                cutter.lengths,
            ):
                return None
            spans = cutter.spans(region, labels, shape)
            make_part: MakePart = partial(other.cut, spans)
        else:
            spans, make_part = {}, partial(itself, problem)
        if attrs is None and not (
            spans and self.problem.op.is_backward
        ):  # many are run on one part
            if (place := _place(spans)) not in self._widened:
                self._widened[place] = widened(make_part()[0], self.working)
            make_part = partial(itself, self._widened[place])
        parts = [make_part]
        wanted = shape_of(region)
        if problem.op.elementwise:
            problem = elements_of(parts[0]()[0], wanted, slice(None))
            parts, wanted = [partial(itself, problem)], (math.prod(wanted),)
        (found,) = evaluate_parts(problem, parts, self.working, options, NEITHER, [number])
        if (found.exact.shape, found.dtype) != (wanted, self.forms[number][1].array.dtype.name):
            return None
        offers = found.trace.offers if options.mistake and not options.mistake.sentence else ()
        offered = [*dict.fromkeys(chain.from_iterable(offers))]
        if found.trace.has_products and found.trace.has_library_calls:
            # Among so many other roundings, a total's are not recognised unless they stand out.
            offered = [
                replace(m, is_subtle=m.is_subtle and m.cause is not Cause.NARROW_TOTAL)
                for m in offered
            ]
        return widest(convert(found.exact, found.dtype)).reshape(-1), offered

    def _piece(self, number: int, shape: tuple[int, ...], region: Region, tracks: Tracks) -> Piece:
        problem = self.problem
        if region == whole(shape) and not self.is_tiled:
            numbers = self._all(tracks)[number]
        else:
            assert self._cutter
            spans = self._cutter.spans(region, self._cutter.tiling.of_output(number), shape)
            tracks = replace(BOTH, steps=tracks.steps) if self._reads_errors else tracks
            numbers = self._numbers(spans, number, tracks)[0]
            problem = self._cutter.cut(spans)[0] if problem.op.elementwise else problem
        return piece_of(numbers, problem, self.working, self.options, number)

    def shelve(self, number: int, region: Region, piece: Piece, array: Array) -> None:
        """Keeps an elementwise region as a view of the whole output, which takes no room."""
        if self.problem.op.elementwise and self._cutter and piece.numbers.exact is None:
            spans = self._cutter.spans(region, self._cutter.tiling.of_output(number), array.shape)
            numbers = replace(piece.numbers, array=array[region])
            self.memory.keep((self._key, _place(spans), number, Steps.ALL), [numbers], 0)

    def _all(self, tracks: Tracks) -> list[Numbers]:
        if tracks.steps is not Steps.ALL:
            return self._numbers({}, None, tracks)
        if self._whole is None:
            self._whole = self._numbers({}, None, BOTH)
        return self._whole

    def _numbers(self, spans: Spans, number: int | None, tracks: Tracks) -> list[Numbers]:
        """All outputs of a tile; or one, summed along the labels that it lacks."""
        place = _place(spans)
        key = (self._key, place, number, tracks.steps)
        kept: list[Numbers] | None = self.memory.get(key)
        if kept is not None and (not kept or kept[0].tracks.covers(tracks)):
            return kept
        tracks = tracks | kept[0].tracks if kept else tracks
        outputs = self._evaluated(spans, number, tracks)
        for other, numbers in outputs.items():
            size = sum(one.nbytes for one in numbers)
            self.memory.keep((self._key, place, other, tracks.steps), numbers, size)
        return outputs[number]

    def _evaluated(
        self, spans: Spans, number: int | None, tracks: Tracks
    ) -> dict[int | None, list[Numbers]]:
        """That output, with any others that come of the same work."""
        cutter, problem = self._cutter if spans or number is not None else None, self.problem
        numbers = None
        if problem.op.elementwise:
            problem = cutter.cut(spans)[0] if cutter else problem
            shape = broadcast(*(array.shape for _, array in problem.tensors()))
            flat = elements_of(problem, shape, slice(None))
            found = evaluate(flat, self.working, self.options, tracks)
        elif cutter is None:
            found, shape = evaluate(problem, self.working, self.options, tracks), None
        else:
            lacking = {} if number is None else self._lacking(number)
            if number is not None:
                cut = {*spans, *self._extents}
                known = len(self.__dict__.get("forms", ()))
                alike = {
                    n
                    for n in range(known)
                    if self._labels_of(n) & cut == self._labels_of(number) & cut
                }
                numbers = sorted(alike | {number})
            parts = [partial(cutter.cut, {**spans, **inner}) for inner in cutter.grid(lacking)]
            count = math.prod(cutter.lengths[label] for label in lacking)
            found = evaluate_parts(
                problem, parts, self.working, self.options, tracks, numbers, count
            )
            shape = None
        with np.errstate(all="ignore"):
            kept = [Numbers.of(one, tracks, shape, is_tile=self.is_tiled) for one in found]
        if number is None:
            return {None: kept}
        return {n: [one] for n, one in zip(numbers or range(len(kept)), kept, strict=True)}

    def _labels_of(self, number: int) -> set[str]:
        assert self._cutter
        return {a for a in self._cutter.tiling.of_output(number) if a and a in self._cutter.lengths}

    def _lacking(self, number: int) -> Extents:
        own = self._labels_of(number)
        return {label: extent for label, extent in self._extents.items() if label not in own}


def _place(spans: Spans) -> Hashable:
    return tuple((label, span.start, span.stop) for label, span in spans.items())
