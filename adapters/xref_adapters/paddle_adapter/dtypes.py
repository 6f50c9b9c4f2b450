"""Paddle's dtypes. It has no uint16, and reads that name, or such an array, as bfloat16."""

from typing import Any

import paddle

from xref.adapter import need


def named(dtype: str | None) -> Any:
    need(dtype != "uint16" and (not dtype or hasattr(paddle, dtype)))
    return dtype and getattr(paddle, dtype)


def name_of(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("paddle.")
