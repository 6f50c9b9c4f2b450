"""The section of a report in which a failure belongs."""

from xref.base.backports import StrEnum
from xref.base.dtypes import SMALL_FLOATS
from xref.commands.sweep.records import LOST
from xref.records.result import Status


class Section(StrEnum):
    """In the order of a report. A finding stands in the first that any of its cases belongs in."""

    ORDINARY = "ordinary"  # the framework's own function is wrong on ordinary input
    CRASH = "crash"  # or hangs, or runs out of memory, on any input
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
        return self not in (Section.ORDINARY, Section.CRASH)


_POSITIONS = {section: position for position, section in enumerate(Section)}


def section_of(
    status: Status, dtype: str, *, composed: bool, ordinary: bool, documented: bool
) -> Section:
    if status is Status.IMPRECISE:
        return Section.IMPRECISE
    if composed:
        return Section.COMPOSITION
    if documented:
        return Section.DOCUMENTED
    if status in LOST:
        return Section.CRASH
    if status is Status.WRONG:
        # In so narrow a dtype, nearly every value is near an end of the range.
        return Section.ORDINARY if ordinary and dtype not in SMALL_FLOATS else Section.EXTREME
    return Section.REFUSAL if status is Status.UNSUPPORTED else Section.CONVENTION
