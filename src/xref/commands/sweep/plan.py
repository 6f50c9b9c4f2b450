"""Which cases a sweep runs, and in what order. The same settings give the same plan anywhere."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache, lru_cache
from statistics import fmean
from typing import Any

from xref.base import dtypes
from xref.ops import catalogue
from xref.records.case import Case
from xref.spec import Operator
from xref.spec.cases import Generated, default_dtypes, generate, usual_dtype
from xref.spec.sample import Sort

FUNCTION = "()"  # after the name of a traced function, which a batch has for its operator
# For each ordinary case. Fewer where the exact answer needs MPFR, or most answers a workaround.
_SEEDS = dict.fromkeys(("float64", "complex64", "complex128", *dtypes.SMALL_FLOATS), 2)
_SEEDS_OTHERWISE = 6
_LONG = 4000
_SAMPLE_STEP = 40
_SECOND_OF_ITS_SORT = ("int16", "uint16", "uint32", "uint64", "float8_e5m2", "complex128")
_COMMON = ("float16", "bfloat16", "float64", "int32", "int64", "complex64")


@dataclass(frozen=True)
class SweepSettings:
    """All that decides a sweep's results. A run is resumed only under equal settings."""

    references: tuple[str, ...]
    ops: tuple[str, ...] | None = None
    dtypes: tuple[str, ...] | None = None
    every_shape: bool = False
    explore_seed: int | None = None
    repeat: int = 1
    threads: tuple[int, ...] = ()
    shard: tuple[int, int] | None = None
    references_were_named: bool = False  # so that each must be available
    cases: str | None = None  # the digest of the cases that files give, in place of generated ones
    max_elements: int | None = None  # for those

    @property
    def stages(self) -> "list[Stage]":
        return list(Stage)[: 2 if self.explore_seed is None else 3]


class Stage(IntEnum):
    FIRST_CASE = 0
    THE_REST = 1
    EXPLORING = 2
    MORE = 3  # a part of the cases that files give, between the first case and the rest


@dataclass(frozen=True, order=True)
class Batch:
    """The piece of work that is stored whole or not at all."""

    op: str
    dtype: str
    stage: Stage
    part: int = 0  # of the stage MORE
    cases: tuple[Case, ...] | None = field(default=None, compare=False, repr=False)  # from files

    @property
    def number(self) -> int:
        """Among those of its operator and dtype, as a database holds it."""
        return self.stage + self.part

    @classmethod
    def numbered(cls, op: str, dtype: str, number: int) -> "Batch":
        return cls(op, dtype, Stage(min(number, Stage.MORE)), max(number - Stage.MORE, 0))


class Plan:
    """The generated cases."""

    def facts(self, settings: SweepSettings) -> dict[str, Any]:
        """What a run records of it."""
        return {}

    def batches(self, settings: SweepSettings) -> list[Batch]:
        return batches_of(settings)

    def jobs(self, batches: list[Batch], breadth_first: bool) -> Iterable[list[Batch]]:
        return jobs_of(batches, breadth_first)

    def sizes(self, batches: list[Batch], settings: SweepSettings) -> dict[Batch, float]:
        return likely_sizes(batches, settings)


def batches_of(settings: SweepSettings) -> list[Batch]:
    """Breadth first: one case of every operator and dtype, then the rest, dtype by dtype."""
    ops = [catalogue.find(name) for name in settings.ops or catalogue.operators()]
    cells = [
        (op, dtype)
        for op in ops
        for dtype in _dtypes_of(op, settings.dtypes)
        if _in_shard(op, settings.shard)
    ]
    cells.sort(key=lambda cell: (cell[1] != usual_dtype(cell[0]), dtypes.ALL.index(cell[1])))
    return [Batch(op.name, dtype, stage) for stage in settings.stages for op, dtype in cells]


def jobs_of(batches: list[Batch], breadth_first: bool) -> list[list[Batch]]:
    """The batches that one runner runs together. Those of one cell share what has been compiled."""
    jobs = defaultdict(list)
    for batch in batches:
        jobs[batch.op, batch.dtype, batch.stage if breadth_first else None].append(batch)
    return list(jobs.values())


def likely_sizes(batches: list[Batch], settings: SweepSettings) -> dict[Batch, float]:
    """About how many cases each has, from a sample: to make them all would take long."""
    alike = defaultdict(list)
    for batch in batches:
        is_usual = batch.dtype == usual_dtype(catalogue.find(batch.op))
        alike[batch.stage, batch.dtype, is_usual].append(batch)
    sizes: dict[Batch, float] = {}
    for group in alike.values():
        sample = [len(cases_of(batch, settings)) for batch in group[::_SAMPLE_STEP]]
        sizes |= dict.fromkeys(group, max(1, fmean(sample)))
    return sizes


@lru_cache(1)
def _groups(op: Operator, dtype: str, seed: int, every_shape: bool) -> list[list[Generated]]:
    groups = _by_signature(generate(op, dtype, seed))
    return groups if every_shape else _worth_compiling(op, dtype, groups)


def cases_of(batch: Batch, settings: SweepSettings) -> list[Generated]:
    if batch.cases is not None:
        return [Generated(case, Sort.EDGE, "from a file") for case in batch.cases]
    seed = settings.explore_seed or 0 if batch.stage is Stage.EXPLORING else 0
    groups = _groups(catalogue.find(batch.op), batch.dtype, seed, settings.every_shape)
    if batch.stage is Stage.EXPLORING:
        return [made for group in groups for made in group if _depends_on_seed(made.case)]
    cases = [made for group in groups for made in (*group, *_reseeded(group, batch.dtype))]
    return cases[:1] if batch.stage is Stage.FIRST_CASE else cases[1:]


def shape_kind(case: Case) -> str:
    """What is most likely to trouble a framework in a case's shapes."""
    tensors = list(case.tensors())
    shapes = {tensor.view_shape for tensor in tensors}
    traits = {
        "empty": any(tensor.size == 0 for tensor in tensors),
        "rank 6 and above": any(len(shape) > 5 for shape in shapes),
        "strided view": any(tensor.permute or tensor.flip for tensor in tensors),
        "long": any(tensor.size > _LONG for tensor in tensors),
        "scalar": shapes == {()},
        "broadcast": len(shapes) > 1 and not case.graph and catalogue.find(case.op).elementwise,
    }
    return next((kind for kind, holds in traits.items() if holds), "plain")


def _dtypes_of(op: Operator, named: tuple[str, ...] | None) -> list[str]:
    """Goldens take the mean of integers too, although its source leaves that open."""
    tolerated = ("int32", "int64") if _is_reduction(op) and "float32" in op.dtypes else ()
    own = op.dtypes if named else default_dtypes(op)
    return [name for name in dict.fromkeys([*own, *tolerated]) if name in (named or dtypes.ALL)]


def _in_shard(op: Operator, shard: tuple[int, int] | None) -> bool:
    """An operator stays in one shard, or each would shrink its findings."""
    base = op.derivation.base if op.derivation else op
    return shard is None or zlib.crc32(base.name.encode()) % shard[1] == shard[0] - 1


def _by_signature(generated: Iterable[Generated]) -> list[list[Generated]]:
    """Cases that differ only in their values, and so share what a compiler makes for the first."""
    groups = defaultdict(list)
    for made in generated:
        forms = [(tensor.view_shape, tensor.dtype) for tensor in made.case.tensors()]
        groups[json.dumps([forms, made.case.attrs], sort_keys=True)].append(made)
    return list(groups.values())


def _worth_compiling(
    op: Operator, dtype: str, groups: list[list[Generated]]
) -> list[list[Generated]]:
    """Each new shape costs JAX a compilation, and how shapes are handled seldom goes by dtype."""
    base = op.derivation.base if op.derivation else op
    if dtype == usual_dtype(op) and op is base:
        return groups
    richest = max(groups, key=len, default=[])
    if dtype in dtypes.SMALL_FLOATS and (op is not base or not op.elementwise):
        return [richest[:2]]  # nearly every value is an extreme one there
    is_slow = op.is_backward and not op.elementwise and dtype in ("float64", *dtypes.COMPLEX)
    if dtype != usual_dtype(op) and (op.is_foreach or is_slow):
        return [richest[:4]]

    def is_kept(group: list[Generated]) -> bool:
        kind = shape_kind(group[0].case)
        if group is richest or (base.elementwise and len(group) > 3):
            return True
        if dtype == usual_dtype(op):  # the other shapes are tried on the operator behind this one
            return group[0].sort is Sort.ORDINARY or kind in ("empty", "scalar")
        if kind == "long" and dtype in ("float16", "bfloat16"):
            return op is base
        is_its_own = any(made.label not in _usual_labels(op) for made in group)
        if op.name == "cast" and dtype in dtypes.NOT_IN_NUMPY and is_its_own:
            return True  # the casts to that dtype
        return dtype in _COMMON and ((kind == "empty" and _is_reduction(op)) or is_its_own)

    return list(filter(is_kept, groups))


@cache
def _usual_labels(op: Operator) -> set[str]:
    return {made.label for made in generate(op, usual_dtype(op))}


def _is_reduction(op: Operator) -> bool:
    return "keepdims" in op.signature.attributes and not op.derivation


def _reseeded(generated: list[Generated], dtype: str) -> Iterator[Generated]:
    for made in generated:
        if made.sort is Sort.ORDINARY and _depends_on_seed(made.case):
            for seed in range(1, _SEEDS.get(dtype, _SEEDS_OTHERWISE)):
                yield replace(made, case=replace(made.case, seed=seed))


def _depends_on_seed(case: Case) -> bool:
    return any(tensor.is_seeded or tensor.range for tensor in case.tensors())
