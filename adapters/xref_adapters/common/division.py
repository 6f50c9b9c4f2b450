from typing import Any

from xref.adapter import Route, composite
from xref_adapters.common.scalars import is_whole


def truncate_divide(xp: Any) -> Route:
    def compute(x: Any, y: Any) -> Any:
        return (x - xp.fmod(x, y)) // y if is_whole(x) and is_whole(y) else xp.trunc(x / y)

    return composite(compute)
