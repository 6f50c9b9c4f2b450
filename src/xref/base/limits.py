"""How large a tensor or a file may be, and how much memory there is.

An environment variable moves each `Limit`.
"""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from xref.errors import XrefError

if TYPE_CHECKING:
    from zipfile import ZipFile

DEEPEST = 100  # Python's own parsers give out not far above this
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Limit:
    variable: str
    default: int
    highest: int = 2**40

    @property
    def value(self) -> int:
        if not (text := os.environ.get(self.variable, "").strip()):
            return self.default
        if not (text.isdecimal() and len(text) < 20 and 0 < int(text) <= self.highest):
            raise XrefError(f"{self.variable} must be from 1 to {self.highest}, not {text!r:.40}")
        return int(text)


class SizeLimit(Limit):
    """In MiB."""

    @property
    def bytes(self) -> int:
        return self.value * 2**20

    def check(self, size: int, verb: str = "is") -> None:
        if size > self.bytes:
            raise XrefError(f"it {verb} above the limit of {self.value} MiB; see {self.variable}")

    def check_unpacked(self, archive: "ZipFile") -> None:
        """A member is never read beyond the size that the archive states for it."""
        self.check(sum(member.file_size for member in archive.infolist()), "unpacks to a size")


CASE_FILE = SizeLimit("XREF_MAX_CASE_FILE_MIB", 128)
TENSOR_FILE = SizeLimit("XREF_MAX_TENSOR_FILE_MIB", 8192)
ELEMENTS = Limit("XREF_MAX_ELEMENTS", 2**31)
RANK = Limit("XREF_MAX_RANK", 32, 60)  # NumPy holds 64 dimensions, and some formulas add a few
NODES = Limit("XREF_MAX_GRAPH_STEPS", 100_000)
NESTING = Limit("XREF_MAX_NESTING", 16, DEEPEST)


def check_rank(rank: int) -> None:
    if rank > RANK.value:
        raise XrefError(f"rank {rank} is above the limit of {RANK.value}; see {RANK.variable}")


def too_deep() -> XrefError:
    return XrefError(f"it is nested more than {NESTING.value} deep; see {NESTING.variable}")


def check_nesting(document: object) -> None:
    """For the lists and tables of a parsed document."""
    level = [document]
    for _ in range(NESTING.value + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [x for c in containers for x in (c.values() if isinstance(c, dict) else c)]
    raise too_deep()


def total_memory() -> int:
    """In bytes: the machine's, or less where a cgroup says so."""
    import psutil

    return min([psutil.virtual_memory().total, *(limit for limit, _ in _cgroup_memory())])


def available_memory() -> int:
    """The bytes that this process can take now, of the machine's and within each of its cgroups."""
    import psutil

    left = (max(limit - used, 0) for limit, used in _cgroup_memory())
    return min([psutil.virtual_memory().available, *left])


def _cgroup_memory() -> Iterator[tuple[int, int]]:
    """The limit and the use of each cgroup, from this process's own up to the root.

    A container may see its cgroup's path on the host, with only the cgroup itself mounted.
    """
    try:
        lines = _OWN_CGROUPS.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            limit_file, use_file, prefix = "memory.max", "memory.current", ""
        elif "memory" in controllers.split(","):
            limit_file, use_file, prefix = (
                "memory.limit_in_bytes",
                "memory.usage_in_bytes",
                "total_",
            )
        else:
            continue
        own = PurePosixPath(path.lstrip("/"))
        for folder in (_CGROUP_ROOT / controllers / group for group in (own, *own.parents)):
            try:
                limit = int((folder / limit_file).read_text())
            except (OSError, ValueError):  # "max" is no limit
                continue
            used = 0
            with contextlib.suppress(OSError, ValueError):
                used = int((folder / use_file).read_text())
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # The kernel drops cached files before it kills.
                used -= sum(int(stat.get(f"{prefix}{s}_file", 0)) for s in ("active", "inactive"))
            yield limit, max(used, 0)
