"""Arguments in the forms that MindSpore takes them."""

from typing import Any

import mindspore

from xref.adapter import need


def named(dtype: str | None) -> Any:
    need(dtype is None or hasattr(mindspore, dtype))
    return dtype and getattr(mindspore, dtype)
