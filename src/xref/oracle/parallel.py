"""Runs the tiles of a problem on all cores, in order, and shows the progress of long work."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

from xref.adapter import usable_cpus

_T = TypeVar("_T")
_R = TypeVar("_R")
# Each thread holds a tile of up to 150 MB, and more would wait for the interpreter's lock.
_MOST_THREADS = 4
_PATIENCE = 2.0
_inside = threading.local()


def each(work: Callable[[_T], _R], items: Sequence[_T]) -> Iterator[_R]:
    """`map`, by several threads. Work that is itself a tile's goes on in its own thread."""
    if len(items) < 2 or getattr(_inside, "is_tile", False):
        yield from map(work, items)
        return
    _keep_freed_memory()
    threads = min(usable_cpus(), _MOST_THREADS, len(items))

    def run(item: _T) -> _R:
        _inside.is_tile = True
        with np.errstate(all="ignore"):
            return work(item)

    with ExitStack() as stack:
        stack.enter_context(_blas().limit(limits=max(usable_cpus() // threads, 1), user_api="blas"))
        pool = ThreadPoolExecutor(threads)
        stack.callback(pool.shutdown, cancel_futures=True)
        progress = _Progress(len(items))
        stack.callback(progress.close)
        pending: deque[Future[_R]] = deque()
        for item in items:
            pending.append(pool.submit(run, item))
            if len(pending) > 2 * threads:
                yield progress.counting(pending.popleft().result())
        while pending:
            yield progress.counting(pending.popleft().result())


@contextmanager
def blas_in_one_thread() -> Iterator[None]:
    """For small steps beside the tiles, after which BLAS's threads would spin and take a core."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _keep_freed_memory() -> None:
    """glibc returns a large block to the system until it has seen one of that size freed. Each
    step of each tile would otherwise fault its pages in again."""
    np.empty(31 << 20, np.uint8)


class _Progress:
    def __init__(self, total: int) -> None:
        self._total, self._done, self._shown = total, 0, ""
        self._started = time.monotonic()

    def counting(self, result: _R) -> _R:
        self._done += 1
        spent = time.monotonic() - self._started
        if spent > _PATIENCE and sys.stderr and sys.stderr.isatty():
            left = spent * (self._total / self._done - 1)
            self._show(f"{100 * self._done // self._total}% of the tiles, {left:.0f} s left")
        return result

    def close(self) -> None:
        if self._shown:
            self._show("")

    def _show(self, text: str) -> None:
        if text != self._shown:
            print(f"\r{text.ljust(len(self._shown))}\r{text}", end="", file=sys.stderr, flush=True)
            self._shown = text
