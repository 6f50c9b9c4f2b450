"""The spellings of a qualified name."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from xref.ops.qualified.different import DIFFERENT
from xref.ops.qualified.function import Departure
from xref.ops.qualified.same import SAME

_SHORT_NAMESPACES = {
    "numpy.": "np.",
    "jax.numpy.": "jnp.",
    "jax.lax.": "lax.",
    "tensorflow.": "tf.",
    "torch.nn.functional.": "F.",
    "nn.functional.": "F.",
    "torch.nn.": "nn.",
    "torch.Tensor.": "Tensor.",
    "torch.ops.aten.": "aten.",
}
_PYTORCH = ("torch", "Tensor", "F", "nn", "aten", "aclnn")
_IN_PLACE = re.compile(r"((?:torch|Tensor|F|aten)\.\w*[^\W_])_(\.\w+)?")


def is_qualified(name: str) -> bool:
    return "." in name or "::" in name


def short_form(name: str) -> str:
    """As the tables spell it: `torch.ops.aten.add_.default` is `aten.add`."""
    name = name.strip().replace("::", ".")
    if long := next(filter(name.startswith, _SHORT_NAMESPACES), None):
        name = _SHORT_NAMESPACES[long] + name.removeprefix(long)
    if name.startswith("aten."):
        name = name.removesuffix(".default")
    return in_place.expand(r"\1\2") if (in_place := _IN_PLACE.fullmatch(name)) else name


@cache
def departures() -> Mapping[str, Departure]:
    """Every function that xref knows, by its short form."""
    found: dict[str, Departure] = {}
    for spaces, names, departure in [*((*row, Departure()) for row in SAME.items()), *DIFFERENT]:
        # Most of PyTorch's reductions read an empty list of axes as every axis.
        pytorchs = replace(
            departure, excludes={"axis": lambda axis: axis == [], **departure.excludes}
        )
        for space in spaces.split():
            own = pytorchs if space.partition(".")[0] in _PYTORCH else departure
            found |= {f"{space}.{name}": own for name in names.split()}
    return found
