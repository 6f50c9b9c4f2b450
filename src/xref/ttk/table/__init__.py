"""The table of CANN's operators. A name alone never fixes a meaning: only an entry does."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from xref.base import config
from xref.errors import Unmapped, XrefError
from xref.runtime import plugins
from xref.ttk.kernel import Kernel
from xref.ttk.table import (
    activations,
    elementwise,
    indexing,
    layout,
    lists,
    losses,
    norms,
    own,
    padding,
    products,
    quantization,
    reductions,
    windows,
)
from xref.ttk.table.uncertain import UNCERTAIN

_FAMILIES = (
    elementwise,
    reductions,
    layout,
    padding,
    indexing,
    products,
    activations,
    losses,
    windows,
    norms,
    lists,
    quantization,
    own,
)
KERNELS: tuple[Kernel, ...] = tuple(kernel for family in _FAMILIES for kernel in family.KERNELS)


def _key(name: str) -> str:
    """`ReduceSum` is `reduce_sum`, but `aclnnAdd` and `torch.add` are not the kernel `add`."""
    return name.strip().lower().replace("_", "")


def lookup(name: str) -> list[Kernel]:
    """The entries of an operator, the usual one first. Raises `Unmapped`, with the reason."""
    key = _key(name)
    if kernels := _by_name(config.active().plugins).get(key):
        return list(kernels)
    for uncertain, reason in UNCERTAIN.items():
        if _key(uncertain) == key:
            raise Unmapped(f"the operator {name} is outside xref's catalogue: {reason}")
    raise Unmapped(f"the operator {name} is outside xref's catalogue")


def is_listed(name: str) -> bool:
    """Whether the table says what the operator is, or why it is none of the catalogue's."""
    return _key(name) in {*_by_name(config.active().plugins), *map(_key, UNCERTAIN)}


def kernels_for(op: str) -> list[Kernel]:
    """The entries that map onto an operator of the catalogue."""
    return [kernel for kernel in KERNELS if kernel.op == op]


@cache
def _by_name(files: tuple[Path, ...]) -> Mapping[str, list[Kernel]]:
    """A plugin's entries for an operator take the place of the table's."""
    found: dict[str, list[Kernel]] = {}
    added: dict[str, list[Kernel]] = {}
    for kernel in KERNELS:
        found.setdefault(_key(kernel.name), []).append(kernel)
    for plugin, kernel in plugins.members(Kernel, files):
        try:
            _check(kernel)
            added.setdefault(_key(kernel.name), []).append(kernel)
        except XrefError as error:
            plugins.warn(plugin, f"cannot map {kernel.name}: {error}")
    return found | added


def _check(kernel: Kernel) -> None:
    tensors = kernel.operator.signature.tensors
    needed = {number for number, tensor in enumerate(tensors) if not tensor.optional}
    if not needed <= kernel.positions <= set(range(len(tensors))):
        raise XrefError(f"its inputs are not those of {kernel.op}, {kernel.operator.signature}")
