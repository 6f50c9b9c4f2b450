"""Runs the tiles of a problem on all cores, in order, and shows the progress of long work."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from xref.adapter import usable_cpus
from xref.base.progress import Progress

_T = TypeVar("_T")
_R = TypeVar("_R")
# Each thread holds a tile of up to 150 MB, and more would wait for the interpreter's lock.
_MOST_THREADS = 4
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
        progress = stack.enter_context(Progress(len(items), in_logs=False))
        # Only a few tiles are started ahead, as each result waits in memory for its turn.
        futures = (pool.submit(run, item) for item in items)
        pending = deque(islice(futures, 2 * threads))
        for done in range(1, len(items) + 1):
            pending.extend(islice(futures, 1))
            wait([pending[0]])
            progress.update(done, f"{100 * done // len(items)}% of the tiles")
            yield pending.popleft().result()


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
