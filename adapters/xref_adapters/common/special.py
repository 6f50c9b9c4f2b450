from typing import Any

from xref.adapter import Compute


def clamped_logit(xp: Any, logit: Compute) -> Compute:
    def route(x: Any, *, eps: float | None) -> Any:
        if eps is not None:
            low, high = (xp.zeros_like(x) + limit for limit in (eps, 1 - eps))
            x = xp.where(x < low, low, xp.where(x > high, high, x))
        return logit(x)

    return route


def xdivy(xp: Any) -> Compute:
    return lambda x, y: x / xp.where(x == 0, xp.ones_like(y), y)
