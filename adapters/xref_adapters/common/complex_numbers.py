from typing import Any

from xref.adapter import Compute, Route, composite


def polar(xp: Any, join: Compute) -> Route:
    def compute(size: Any, angle: Any) -> Any:
        angle = angle * xp.ones_like(size)  # a narrower angle is promoted before its sine is taken
        return join(size * xp.cos(angle), size * xp.sin(angle))

    return composite(compute)
