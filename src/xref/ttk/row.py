"""`Row`: one of TTK's test cases, in CANN's own terms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from xref.ttk.context import Described, tensors_in

# The low and high ends, either of which may be None, and then further values to include.
Range: TypeAlias = tuple[Any, ...]


@dataclass(frozen=True)
class RowTensor(Described):
    range: Range | None = None
    file: Path | None = None
    strides: tuple[int, ...] | None = None
    # Of an aclnn or e2e view, where `file` holds the storage around it and not the view's values.
    storage_shape: tuple[int, ...] | None = None
    offset: int = 0
    shape_is_known: bool = True  # an output's may be left to be inferred

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Argument: TypeAlias = RowTensor | tuple[RowTensor, ...] | None


@dataclass(frozen=True)
class Row:
    file: Path
    line: int
    name: str
    op: str
    dialect: Literal["kernel", "legacy", "aclnn", "e2e"]
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    attrs: Mapping[str, Any]
    enabled: bool = True
    scalars: int = 0  # how many scalar arguments an aclnn row declares
    # For TTK's own comparison, as written: (rtol, ptol) for each output, and atol.
    precision_tolerances: Any = None
    absolute_precision: Any = None
    notes: tuple[str, ...] = ()

    @property
    def is_kernel(self) -> bool:
        return self.dialect in ("kernel", "legacy")

    @property
    def elements(self) -> int:
        """The size of its largest tensor."""
        tensors = tensors_in(self.inputs + self.outputs)
        return max((tensor.size for tensor in tensors if tensor), default=0)


@dataclass(frozen=True)
class BadRow:
    file: Path
    line: int
    name: str
    error: str
