"""A golden, and the harness that it is written for."""

from dataclasses import dataclass
from pathlib import Path

from xref.engine.golden.source import Hazard

PLAIN = "plain"


@dataclass(frozen=True)
class GoldenFunction:
    file: Path
    name: str  # `function` or `Class.member`


@dataclass(frozen=True)
class Harness:
    """What the program that uses a golden passes to it, and lets it get away with."""

    passes_torch: bool = False
    expects_refusals: bool = True  # of the cases that the specification forbids
    defines_empty_axes: bool = False  # it is settled what an empty list of axes means
    allows_writes: bool = False  # into the inputs
    is_loose_on_form: bool = False  # it drops surplus outputs, and ignores axes of size 1
    minds_dtypes: bool = False  # it does not convert a result to the output's dtype
    ignores_sign_of_zero: bool = False
    promotes: bool = False  # it also calls the golden with wider floats, and tells it so


@dataclass(frozen=True)
class Golden:
    function: GoldenFunction
    name: str  # of its operator, in the script's own spelling
    level: str = PLAIN  # or the level at which it is registered with its harness
    harness: Harness = Harness()
    op: str | None = None  # the catalogue's operator, where the user or a plain name tells
    make_inputs: GoldenFunction | None = None
    third_party: GoldenFunction | None = None  # another implementation, to be compared with
    sibling: "Golden | None" = None  # the same operator's golden at the kernel's level
    libraries: frozenset[str] = frozenset()  # that it imports, itself or through its project
    module: str | None = None  # imported by this name, not run from its path
    hazard: Hazard | None = None
    rejection: str | None = None  # why its harness does not load it
    obstacle: str | None = None  # why it cannot be tried at all

    @property
    def file(self) -> Path:
        return self.function.file

    @property
    def package(self) -> str:
        return (self.module or "").partition(".")[0]
