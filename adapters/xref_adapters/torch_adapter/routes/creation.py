from functools import partial
from typing import Any

import torch

from xref.adapter import Bindings, composite, need
from xref_adapters.common.creation import fills

_named = partial(getattr, torch)


def _eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    need(k == 0)
    return torch.eye(n_rows, n_rows if n_cols is None else n_cols, dtype=_named(dtype))


def _shifted_eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    columns = torch.arange(n_rows if n_cols is None else n_cols)
    return (columns - torch.arange(n_rows)[:, None] == k).to(_named(dtype))


def _linspace(*, start: float, stop: float, num: int, endpoint: bool, dtype: str) -> Any:
    need(endpoint or num >= 0)
    return torch.linspace(start, stop, num + (not endpoint), dtype=_named(dtype))[:num]


BINDINGS: Bindings = {
    **fills(torch, _named),
    "eye": [_eye, composite(_shifted_eye, "its eye has only the main diagonal")],
    "linspace": _linspace,
}
