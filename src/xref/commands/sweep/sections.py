"""The section of a report in which a failure belongs."""

import math

from xref.base.backports import StrEnum
from xref.base.dtypes import SMALL_FLOATS
from xref.commands.sweep.ordinary import is_composed
from xref.commands.sweep.records import LOST, Json, Occurrence
from xref.records.kinds import OF_THE_ARITHMETIC, Kind
from xref.records.literals import parse_scalar
from xref.records.result import Status


class Section(StrEnum):
    """In the order of a report. A finding stands in the first that any of its cases belongs in."""

    ORDINARY = "ordinary"  # the framework's own function is wrong on ordinary input
    CRASH = "crash"  # or hangs, or runs out of memory, on any input
    NARROW = "narrow"  # as ORDINARY, but by the usual limits of 16 bits, which few call a bug
    EXTREME = "extreme"
    DOCUMENTED = "documented"
    REFUSAL = "refusal"
    CONVENTION = "convention"
    COMPOSITION = "composition"
    IMPRECISE = "imprecise"

    @property
    def position(self) -> int:
        return _POSITIONS[self]

    @property
    def is_folded(self) -> bool:
        return self not in (Section.ORDINARY, Section.CRASH, Section.NARROW)


_POSITIONS = {section: position for position, section in enumerate(Section)}
_OF_16_BITS = (*OF_THE_ARITHMETIC, Kind.OUTPUT_DTYPE, Kind.ROUNDING_MODE)
_A_FEW_ROUNDINGS = 0.1  # in 16 bits, of the answer or of the terms near 1 that cancel in it


def section_of(seen: Occurrence, dtype: str, *, ordinary: bool, documented: bool) -> Section:
    status = Status(seen.status)
    if status is Status.IMPRECISE:
        return Section.IMPRECISE
    if is_composed(seen.route):
        return Section.COMPOSITION
    if documented:
        return Section.DOCUMENTED
    if status in LOST:
        return Section.CRASH
    if status is not Status.WRONG:
        return Section.REFUSAL if status is Status.UNSUPPORTED else Section.CONVENTION
    if not ordinary or dtype in SMALL_FLOATS:  # there nearly every value is near an end
        return Section.EXTREME
    is_near = seen.kind == Kind.WRONG_VALUE and relative_error(seen.verdict, 1) < _A_FEW_ROUNDINGS
    is_narrow = dtype in ("float16", "bfloat16") and (is_near or seen.kind in _OF_16_BITS)
    return Section.NARROW if is_narrow else Section.ORDINARY


def relative_error(verdict: Json, least_size: float = 0) -> float:
    """Of its worst element. It is infinite where no element is at fault."""
    if not (worst := verdict.get("worst")):
        return math.inf
    size, error = (abs(parse_scalar(worst[name])) for name in ("expected", "error"))
    size = max(size, least_size)
    return error / size if 0 < size < math.inf and error < math.inf else math.inf
