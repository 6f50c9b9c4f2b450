"""The cases that are tried, in their order, and the simpler forms of one that fails."""

import random
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, product, zip_longest
from typing import TypeAlias, TypeVar

from typing_extensions import Self

from xref.base import dtypes
from xref.base.layouts import CONTIGUOUS, LAYOUTS
from xref.commands.fuzz.data import DATA, USUAL
from xref.commands.fuzz.shapes import Shapes, Sizes
from xref.errors import XrefError

_T = TypeVar("_T")
Cost: TypeAlias = Callable[[str, Sizes], float]  # of a case with this dtype and these sizes

_POWERS = [2**exponent for exponent in range(1, 17)]
# Primes that are far from a power of two, and sizes that real models have.
_OTHER_SIZES = (1, 11, 23, 47, 97, 191, 383, 769, 1531, 3067, 6143, 96, 768, 1000, 5120, 50257)
_SMALL_SIZES = (1, 2, 2, 3, 3, 4, 5, 7, 8)
_OTHER_SEEDS, _TELLING_DATA = 3, ("outliers", "rising", "small_rows")
_MOST_CHOICES = 64  # a longer list is treated as a range

# The limits on a case's cost, in elements. Most cases are to be quick, so that there are many.
_QUICK, _ROOMY, _LIMIT = 1 << 19, 1 << 23, 1 << 25
# One case in so many goes to a size that was put off for its cost, and may cost this much.
_CASES_BETWEEN_COSTLY, _COSTLY = 60, 5 << 26


@dataclass(frozen=True)
class FuzzCase:
    """With the shapes, it fixes every bit of the inputs."""

    dtype: str
    sizes: Sizes
    layouts: tuple[str, ...]  # of each input
    data: tuple[str, ...]
    seed: int

    def __str__(self) -> str:
        words = [self.dtype, *(f"{name}={size}" for name, size in self.sizes.items())]
        for number, pair in enumerate(zip(self.layouts, self.data, strict=True)):
            words += [f"{number}:{word}" for word in pair if word not in (CONTIGUOUS, USUAL)]
        return " ".join([*words, f"seed:{self.seed}"])

    @classmethod
    def parse(cls, text: str, shapes: Shapes) -> Self:
        ranks = [len(form.axes) for form in shapes.inputs]
        layouts, data, sizes, seed = [CONTIGUOUS] * len(ranks), [USUAL] * len(ranks), {}, 0
        dtype, *words = text.split() or [""]
        for word in words:
            key, sign, value = word.partition("=" if "=" in word else ":")
            number = int(value) if value.isdecimal() and len(value) < 20 else None
            place = int(key) if key in map(str, range(len(ranks))) and sign == ":" else None
            if sign == "=" and key in shapes.choices and number:
                sizes[key] = number
            elif key == "seed" and sign == ":" and number is not None:
                seed = number
            elif place is not None and value in LAYOUTS and LAYOUTS[value] <= ranks[place]:
                layouts[place] = value
            elif place is not None and value in DATA:
                data[place] = value
            else:
                raise XrefError(f"{word!r:.60} in the case does not fit these shapes")
        if lacking := [name for name in shapes.choices if name not in sizes]:
            raise XrefError(f"the case gives no size for {', '.join(lacking)}")
        if not shapes.admits(sizes):
            raise XrefError("the case leaves an input without elements")
        return cls(dtypes.canonical(dtype), sizes, tuple(layouts), tuple(data), seed)

    def resized(self, name: str, size: int) -> Self:
        return replace(self, sizes={**self.sizes, name: size})


@dataclass(frozen=True)
class Space:
    """All the cases that may be tried."""

    shapes: Shapes
    dtypes: Sequence[str]
    layouts: Sequence[str]
    data: Sequence[str]
    free: Sequence[int]  # the inputs that may have any data

    def nearest(self, name: str, size: int) -> int:
        """The least choice that is no smaller, or else the largest."""
        choices = self.shapes.choices[name]
        return choices[min(bisect_left(choices, size), len(choices) - 1)]

    def plain(self, dtype: str, sizes: Sizes, seed: int = 0) -> FuzzCase:
        inputs = range(len(self.shapes.inputs))
        layouts = tuple(self._layout_of(number, self.layouts[0]) for number in inputs)
        data = tuple(self.data[0] if number in self.free else USUAL for number in inputs)
        return FuzzCase(dtype, sizes, layouts, data, seed)

    def small_sizes(self) -> Sizes:
        """Even, as references often need, and no two alike, so that swapped axes show."""
        for scale in (1, 4, 16, 64, 256):
            names = enumerate(self.shapes.choices)
            sizes = {name: self.nearest(name, (4 + 2 * n) * scale) for n, name in names}
            if self.shapes.admits(sizes):
                return sizes
        raise XrefError("no sizes were found at which every input has elements")

    def cases(self, seed: int, cost: Cost) -> Iterator[FuzzCase]:
        """Without end. Each round gives each name all its edge sizes."""
        chance, small = random.Random(seed), self.small_sizes()
        yield from (self.plain(dtype, small, seed) for dtype in self.dtypes)
        # Half of the cases are contiguous, since a kernel often has a path of its own for those.
        layouts = _dealt([*[self.layouts[0]] * (len(self.layouts) - 2), *self.layouts], chance)
        data = _dealt([self.data[0], *self.data], chance)
        for dtype, sizes in self._sized(chance, cost):
            case = self.plain(dtype, sizes or small, chance.randrange(1000))
            yield self._varied(case, next(layouts), next(data), chance)

    def _sized(self, chance: random.Random, cost: Cost) -> Iterator[tuple[str, Sizes | None]]:
        put_off: deque[tuple[str, Sizes]] = deque()
        turns = chain.from_iterable(self._round(chance) for _ in count())
        for number, (dtype, fixed) in enumerate(turns, 1):
            within = partial(self._sizes_around, fixed, chance, partial(cost, dtype))
            if not (sizes := within(_LIMIT)) and (costly := within(_COSTLY)):
                put_off.append((dtype, costly))
            yield dtype, sizes
            if put_off and number % _CASES_BETWEEN_COSTLY == 0:
                yield put_off.popleft()

    def _round(self, chance: random.Random) -> Iterator[tuple[str, Sizes]]:
        """The names and the dtypes take turns."""
        turns = [
            [(dtype, {name: size}) for size in self._edge_sizes(name, chance)]
            for name in self.shapes.choices
            for dtype in self.dtypes
        ] or [[(dtype, {})] for dtype in self.dtypes]
        return (one for turn in zip_longest(*turns) for one in turn if one)

    def _edge_sizes(self, name: str, chance: random.Random) -> list[int]:
        """A size just past a power of two is both beyond a limit and ragged, so those lead."""
        choices = self.shapes.choices[name]
        if len(choices) <= _MOST_CHOICES:
            return chance.sample(choices, len(choices))
        first = [1, *(power + 1 for power in _POWERS if power <= 4096)]
        rest = [*(p + step for p in _POWERS for step in (-1, 0, 1)), *_OTHER_SIZES]
        rest += [choices[-1], *(chance.randrange(1, 2 * power) for power in _POWERS[4:12])]
        wanted = [size for sizes in (first, rest) for size in chance.sample(sizes, len(sizes))]
        return [*dict.fromkeys(self.nearest(name, size) for size in wanted)]

    def _sizes_around(
        self, fixed: Sizes, chance: random.Random, cost: Callable[[Sizes], float], limit: int
    ) -> Sizes | None:
        """The other sizes are small, but often one is not. They give way until it is affordable."""
        choices = self.shapes.choices
        sizes = {name: self._small_size(name, chance) for name in choices} | {**fixed}
        others = [name for name in choices if name not in fixed]
        if others and chance.random() < 0.5:
            second = chance.choice(others)
            sizes[second] = chance.choice(self._edge_sizes(second, chance))
        target = _ROOMY if chance.random() < 0.1 else _QUICK
        # Two rows show more than one does, so a size falls to 1 only if it must.
        for least, most in ((2, target), (1, _ROOMY)):
            while self.shapes.admits(sizes) and cost(sizes) > most:
                if not (large := [n for n in others if sizes[n] > self.nearest(n, least)]):
                    break
                name = max(large, key=sizes.__getitem__)
                half = self.nearest(name, max(sizes[name] // 2 + sizes[name] % 2, least))
                sizes[name] = half if half < sizes[name] else self.nearest(name, least)
        is_asked_for = all(isinstance(choices[name], list) for name in fixed)
        if self.shapes.admits(sizes) and (is_asked_for or cost(sizes) <= limit):
            return sizes
        return None

    def _small_size(self, name: str, chance: random.Random) -> int:
        choices = self.shapes.choices[name]
        if len(choices) <= len(_SMALL_SIZES):
            return chance.choice(choices)
        return choices[chance.choice(_SMALL_SIZES) - 1]

    def _varied(self, case: FuzzCase, layout: str, data: str, chance: random.Random) -> FuzzCase:
        """A view goes to all inputs or to one, and unusual data to one, most often the first."""
        inputs = range(len(case.layouts))
        viewed = inputs if chance.random() < 0.5 else [chance.choice(inputs)]
        layouts = [self._layout_of(n, layout) if n in viewed else case.layouts[n] for n in inputs]
        chosen = chance.choice([*self.free[:1], *self.free]) if self.free else None
        kinds = [data if number == chosen else case.data[number] for number in inputs]
        return replace(case, layouts=tuple(layouts), data=tuple(kinds))

    def _layout_of(self, number: int, layout: str) -> str:
        form = self.shapes.inputs[number]
        return CONTIGUOUS if form.is_contiguous or len(form.axes) < LAYOUTS[layout] else layout

    def simpler(self, case: FuzzCase, with_other_values: bool) -> Iterator[FuzzCase]:
        """The boldest first. Unusual data goes last, as it may be what lets a small case fail."""
        plain = self.plain(case.dtype, case.sizes)
        for layouts in _towards(case.layouts, plain.layouts):
            yield replace(case, layouts=layouts)
        names = sorted(case.sizes, key=case.sizes.__getitem__, reverse=True)
        for smaller, name in product((self._least, self._past_powers, self._bisected), names):
            yield from (case.resized(name, size) for size in smaller(name, case.sizes[name]))
        for name in names if with_other_values else ():
            now = case.sizes[name]
            for size in (*self._least(name, now)[:1], *self._past_powers(name, now)[-1:]):
                yield from self._revalued(case.resized(name, size))
        for data in _towards(case.data, plain.data):
            yield replace(case, data=data)

    def _revalued(self, case: FuzzCase) -> Iterator[FuzzCase]:
        """Near its boundary a fault touches few elements, and shows only if they matter."""
        yield from (replace(case, seed=seed) for seed in range(_OTHER_SEEDS))
        for kind, number in product(_TELLING_DATA, self.free):
            if kind in self.data:
                yield replace(case, data=(*case.data[:number], kind, *case.data[number + 1 :]))

    def _least(self, name: str, size: int) -> Sequence[int]:
        return [least for least in self.shapes.choices[name][:2] if least < size]

    def _past_powers(self, name: str, size: int) -> Sequence[int]:
        """Halving alone would stall where a failure needs a ragged size."""
        return [past for power in _POWERS if (past := self.nearest(name, power + 1)) < size]

    def _bisected(self, name: str, size: int) -> Sequence[int]:
        choices = self.shapes.choices[name]
        place = bisect_left(choices, size)
        return [choices[place - max(place >> n, 1)] for n in range(1, place.bit_length() + 1)]

    def neighbours(self, case: FuzzCase) -> Mapping[str, FuzzCase]:
        """The cases that are one step simpler, each by what is changed."""
        plain, found = self.plain(case.dtype, case.sizes), {}
        for name, size in case.sizes.items():
            for below in self._bisected(name, size)[-1:]:
                found[f"{name}={below}"] = case.resized(name, below)
        found[f"{self.layouts[0]} inputs"] = replace(case, layouts=plain.layouts)
        found[f"{self.data[0]} data"] = replace(case, data=plain.data)
        return found


def _towards(now: tuple[str, ...], plain: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """All made plain, and then each alone."""
    yield plain
    yield from ((*now[:n], plain[n], *now[n + 1 :]) for n in range(len(now)))


def _dealt(cards: Sequence[_T], chance: random.Random) -> Iterator[_T]:
    """Each comes once before any comes again."""
    while True:
        yield from chance.sample(cards, len(cards))
