"""Which cases a sweep runs, and in what order. The same settings give the same plan anywhere."""

import json
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice

from xref import catalogue, dtypes
from xref.model.case import Case
from xref.spec import Operator
from xref.spec.cases import Generated, generate, usual_dtype
from xref.spec.sample import Sort

_SEEDS = 3  # for each ordinary case
_LONG = 4000


@dataclass(frozen=True)
class Settings:
    """All that decides a sweep's results. A run is resumed only under equal settings."""

    references: tuple[str, ...]
    ops: tuple[str, ...] | None = None
    dtypes: tuple[str, ...] | None = None
    every_shape: bool = False
    explore_seed: int | None = None
    repeat: int = 1
    threads: tuple[int, ...] = ()
    shard: tuple[int, int] | None = None


class Stage(IntEnum):
    FIRST_CASE = 0
    THE_REST = 1
    EXPLORING = 2


@dataclass(frozen=True, order=True)
class Unit:
    """The piece of work that is stored whole or not at all."""

    op: str
    dtype: str
    stage: Stage


def units_of(settings: Settings) -> list[Unit]:
    """Breadth first: one case of every operator and dtype, then the rest, dtype by dtype."""
    ops = [catalogue.find(name) for name in settings.ops or catalogue.operators()]
    cells = [
        (op, dtype)
        for op in ops
        for dtype in op.dtypes
        if dtype in (settings.dtypes or dtypes.ALL) and _in_shard(op, dtype, settings.shard)
    ]
    cells.sort(key=lambda cell: (cell[1] != usual_dtype(cell[0]), dtypes.ALL.index(cell[1])))
    stages = list(Stage)[: 2 if settings.explore_seed is None else 3]
    return [Unit(op.name, dtype, stage) for stage in stages for op, dtype in cells]


def cases_of(unit: Unit, settings: Settings) -> list[Generated]:
    op = catalogue.find(unit.op)
    if unit.stage is Stage.FIRST_CASE:
        return list(islice(generate(op, unit.dtype), 1))
    every_shape = settings.every_shape or unit.dtype == usual_dtype(op)
    if unit.stage is Stage.EXPLORING:
        chosen = _chosen(list(generate(op, unit.dtype, settings.explore_seed or 0)), every_shape)
        return [made for made in chosen if _depends_on_seed(made.case)]
    chosen = _chosen(list(generate(op, unit.dtype)), every_shape)
    return [*chosen[1:], *_reseeded(chosen)]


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
        "broadcast": len(shapes) > 1 and catalogue.find(case.op).elementwise,
    }
    return next((kind for kind, holds in traits.items() if holds), "plain")


def _in_shard(op: Operator, dtype: str, shard: tuple[int, int] | None) -> bool:
    return shard is None or zlib.crc32(f"{op.name} {dtype}".encode()) % shard[1] == shard[0] - 1


def _chosen(generated: list[Generated], every_shape: bool) -> list[Generated]:
    """Each new shape costs JAX a compilation, and how shapes are handled seldom goes by dtype.

    So outside its usual dtype an operator keeps only the shapes that carry several sets of values,
    the long ones, and the empty ones of operators that are not elementwise.
    """
    if every_shape:
        return generated
    sharing = Counter(_signature(made.case) for made in generated)

    def is_kept(made: Generated) -> bool:
        kind = shape_kind(made.case)
        by_dtype = kind == "long" or (
            kind == "empty" and not catalogue.find(made.case.op).elementwise
        )
        return made is generated[0] or by_dtype or sharing[_signature(made.case)] > 1

    return list(filter(is_kept, generated))


def _signature(case: Case) -> str:
    return json.dumps([[t.view_shape for t in case.tensors()], case.attrs], sort_keys=True)


def _reseeded(generated: list[Generated]) -> Iterator[Generated]:
    for made in generated:
        if made.sort is Sort.ORDINARY and _depends_on_seed(made.case):
            for seed in range(1, _SEEDS):
                yield replace(made, case=replace(made.case, seed=seed))


def _depends_on_seed(case: Case) -> bool:
    return any(tensor.is_seeded or tensor.range for tensor in case.tensors())
