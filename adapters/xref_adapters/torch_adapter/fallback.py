"""Stops a plugged-in backend, such as torch_npu, from running an operator on the CPU instead.

Its answer would come back on the device, and pass for the device's own. The backend says so only
on standard error, once for each operator, and PyTorch does not let its fallback be replaced.
"""

from functools import cache, partial
from typing import Any

import torch

_KEY = "PrivateUse1"
_KEYS_THAT_SERVE_IT = (
    _KEY,
    "CompositeExplicitAutograd",
    "CompositeExplicitAutogradNonFunctional",
    "CompositeImplicitAutograd",
)


@cache  # the kernels last as long as their library
def forbid_cpu_fallback(kind: str) -> Any:
    """Gives each operator that has no kernel for this backend one that raises."""
    if kind != torch._C._get_privateuse1_backend_name():
        return None
    library = torch.library.Library("aten", "IMPL", _KEY)
    for name in torch._C._dispatch_get_all_op_names():
        has_kernel = partial(torch._C._dispatch_has_kernel_for_dispatch_key, name)
        if name.startswith("aten::") and not any(map(has_kernel, _KEYS_THAT_SERVE_IT)):
            library.impl(name, partial(_refuse, name, kind))
    return library


def _refuse(name: str, kind: str, /, *arguments: Any, **keywords: Any) -> None:
    # PyTorch raises it, since a `raise` here would count as the adapter's own mistake.
    torch._check_not_implemented(False, lambda: f"{name} is not implemented for {kind}")
