from typing import Any

import torch

from xref.adapter import Bindings, composite, need
from xref_adapters.common.creation import fills
from xref_adapters.torch_adapter.casting import dtype_named


def _eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    need(k == 0)
    return torch.eye(n_rows, n_rows if n_cols is None else n_cols, dtype=dtype_named(dtype))


def _shifted_eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    columns = torch.arange(n_rows if n_cols is None else n_cols)
    return (columns - torch.arange(n_rows)[:, None] == k).to(dtype_named(dtype))


def _linspace(*, start: float, stop: float, num: int, endpoint: bool, dtype: str) -> Any:
    need(endpoint)
    return torch.linspace(start, stop, num, dtype=dtype_named(dtype))


def _without_endpoint(*, num: int, endpoint: bool, **attrs: Any) -> Any:
    need(not endpoint and num >= 0)
    return _linspace(num=num + 1, endpoint=True, **attrs)[:-1]


BINDINGS: Bindings = {
    **fills(torch, dtype_named),
    "eye": [_eye, composite(_shifted_eye, "its eye has only the main diagonal")],
    "linspace": [_linspace, composite(_without_endpoint, "its linspace includes the endpoint")],
}
