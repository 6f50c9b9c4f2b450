"""Where runners run: in processes of this machine, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import islice
from typing import Any, NoReturn, TypeVar

from xref.errors import XrefError

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_MOST_RESTARTS = 5
_KEEP_DYING = "the sweep's own processes keep dying; is memory short?"


class Runners:
    """Runs jobs as runners come free, and takes a job only when one has, so that a budget holds."""

    def __init__(
        self,
        start: Callable[[], futures.Executor],
        count: Callable[[], int],
        gave_up: tuple[type[Exception], ...] = (),
    ) -> None:
        """`gave_up` is what the executor raises for a job whose workers kept dying."""
        self._start, self._count, self._gave_up = start, count, gave_up
        self._executor = start()

    def result(self, work: Callable[[_Job], _Result], job: _Job) -> _Result:
        def lost(job: _Job) -> NoReturn:
            raise XrefError(_KEEP_DYING)

        ((_, result),) = self.results(work, [job], lost)
        return result

    def results(
        self,
        work: Callable[[_Job], _Result],
        jobs: Iterable[_Job],
        if_lost: Callable[[_Job], _Result],
    ) -> Iterator[tuple[_Job, _Result]]:
        waiting, running = iter(jobs), dict[futures.Future[_Result], _Job]()
        again: deque[_Job] = deque()
        restarts = 0
        while True:
            try:
                while len(running) < 2 * self._count():
                    again.extend(() if again else islice(waiting, 1))
                    if not again:
                        break
                    running[self._executor.submit(work, again[0])] = again[0]
                    again.popleft()
                if not running:
                    return
                for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                    job, is_lost = running[future], isinstance(future.exception(), self._gave_up)
                    yield job, if_lost(job) if is_lost else future.result()
                    del running[future]
                    restarts = 0
            except BrokenProcessPool:
                if (restarts := restarts + 1) > _MOST_RESTARTS:
                    raise XrefError(_KEEP_DYING) from None
                again.extend(running.values())
                running.clear()
                self._executor = self._start()


def _as_a_runner() -> None:
    """Ends with the sweep, however that ends. The runner's workers then end with the runner."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def local_runners(count: int) -> Iterator[Runners]:
    context, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    pools: list[futures.Executor] = []

    def start() -> futures.Executor:
        pools.append(futures.ProcessPoolExecutor(count, context, _as_a_runner))
        return pools[-1]

    try:
        yield Runners(start, lambda: count)
    finally:
        for runner in set(multiprocessing.active_children()) - others:
            runner.kill()
        for pool in pools:  # left to the interpreter's exit, it would race with its own thread
            pool.shutdown()


@contextmanager
def dask_runners(address: str, afterwards: Callable[[], Any]) -> Iterator[Runners]:
    """Dask runs a job again if its worker is lost. A framework's crash never reaches it."""
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError
    except ImportError:
        raise XrefError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    # It would log a traceback for a lost scheduler, which is reported below.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=30, set_as_default=False)
    except (OSError, ValueError) as error:
        raise XrefError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            yield Runners(
                lambda: client.get_executor(pure=False),
                lambda: len(client.nthreads()) or 1,
                (KilledWorker,),
            )
        except (futures.CancelledError, ClosedClientError, CommClosedError):
            raise XrefError(
                f"the Dask scheduler at {address} was lost; the same command resumes the sweep"
            ) from None
        client.run(afterwards, on_error="ignore")
