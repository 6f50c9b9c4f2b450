"""The table of CANN's operators. A name alone never fixes a meaning: only an entry does."""

from collections.abc import Mapping
from functools import cache

from xref.errors import Unmapped
from xref.ttk.kernel import Kernel
from xref.ttk.table import (
    activations,
    elementwise,
    indexing,
    layout,
    lists,
    losses,
    norms,
    padding,
    products,
    reductions,
    windows,
)
from xref.ttk.table.uncertain import UNCERTAIN

_BASICS = elementwise, reductions, layout, padding, indexing, products
_FAMILIES = *_BASICS, activations, losses, windows, norms, lists
KERNELS: tuple[Kernel, ...] = tuple(kernel for family in _FAMILIES for kernel in family.KERNELS)


def _key(name: str) -> str:
    """`ReduceSum` is `reduce_sum`, but `aclnnAdd` and `torch.add` are not the kernel `add`."""
    return name.strip().lower().replace("_", "")


def lookup(name: str) -> list[Kernel]:
    """The entries of an operator, the usual one first. Raises `Unmapped`, with the reason."""
    key = _key(name)
    if kernels := _by_name().get(key):
        return list(kernels)
    for uncertain, reason in UNCERTAIN.items():
        if _key(uncertain) == key:
            raise Unmapped(f"the operator {name} is outside xref's catalogue: {reason}")
    raise Unmapped(f"the operator {name} is outside xref's catalogue")


def is_listed(name: str) -> bool:
    """Whether the table says what the operator is, or why it is none of the catalogue's."""
    return _key(name) in _by_name() or _key(name) in map(_key, UNCERTAIN)


def kernels_for(op: str) -> list[Kernel]:
    """The entries that map onto an operator of the catalogue."""
    return [kernel for kernel in KERNELS if kernel.op == op]


@cache
def _by_name() -> Mapping[str, list[Kernel]]:
    found: dict[str, list[Kernel]] = {}
    for kernel in KERNELS:
        found.setdefault(_key(kernel.name), []).append(kernel)
    return found
