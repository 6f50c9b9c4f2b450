"""Shared routes for special functions."""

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


def log_beta(lgamma: Compute) -> Compute:
    return lambda a, b: lgamma(a) + lgamma(b) - lgamma(a + b)


def spherical_j0(xp: Any, sin: Compute) -> Compute:
    def route(x: Any) -> Any:
        one = xp.ones_like(x)
        return xp.where(x == 0, one, sin(x) / xp.where(x == 0, one, x))

    return route


def signed_gamma(xp: Any, lgamma: Compute) -> Compute:
    def route(x: Any) -> Any:
        size = xp.exp(lgamma(x))
        return xp.where((x < 0) & (x % 2 >= 1), -size, size)

    return route
