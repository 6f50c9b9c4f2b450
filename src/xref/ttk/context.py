"""The keywords that TTK passes to a kernel golden besides the operator's attributes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from xref.ttk.dtypes import spelled

SOC_VERSION = "Ascend950"


@dataclass(frozen=True)
class Described:
    """A tensor without its values. The `ori` fields give its logical layout, if that is another."""

    shape: tuple[int, ...]
    dtype: str
    format: str = "ND"
    ori_shape: tuple[int, ...] | None = None
    ori_format: str | None = None


def each_tensor(arguments: Sequence[Any], change: Callable[[Any], Any]) -> tuple[Any, ...]:
    """The arguments in their nesting, each tensor changed. Absent ones stay None."""

    def changed(given: Any) -> Any:
        if isinstance(given, list | tuple):
            return tuple(map(changed, given))
        return None if given is None else change(given)

    return tuple(map(changed, arguments))


def tensors_in(arguments: Sequence[Any]) -> list[Any]:
    """The arguments with tensor lists spread out. An absent input keeps its place."""
    nested = (given if isinstance(given, list | tuple) else [given] for given in arguments)
    return [tensor for tensors in nested for tensor in tensors]


def context_keywords(name: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> dict[str, Any]:
    fields: dict[str, Callable[[Described], Any]] = {
        "dtypes": lambda tensor: spelled(tensor.dtype),
        "formats": attrgetter("format"),
        "ori_formats": lambda tensor: tensor.ori_format or tensor.format,
        "ori_shapes": lambda tensor: tensor.shape if tensor.ori_shape is None else tensor.ori_shape,
    }
    return {
        "testcase_name": name,
        "short_soc_version": SOC_VERSION,
        "full_soc_version": SOC_VERSION,
        "golden_mode": "Enable",
        **{
            f"{side}_{field}": each_tensor(tensors, value)
            for side, tensors in (("input", inputs), ("output", outputs))
            for field, value in fields.items()
        },
    }
