"""Many requests to many workers at once."""

import select
from collections.abc import Callable, Mapping, Sequence

from xref.runtime.messages import Reply, RunRoute
from xref.runtime.pool.process import POLL_SECONDS, Stopped
from xref.runtime.pool.workers import Worker


def ask_all(
    batches: Mapping[Worker, Sequence[RunRoute]],
    take: Callable[[Worker, int, Reply], None],
    meanwhile: Callable[[], object],
) -> None:
    """Hands on each reply as it comes, with its request's number, while the others still work.

    `meanwhile` runs once all are sent, and must be quick: no worker is watched until it returns.
    A lost worker's replies end with the request in hand, or before it if that is worth repeating.
    """
    busy: dict[Worker, int] = {}
    answered = dict.fromkeys(batches, 0)
    channels = select.poll()

    def lost(worker: Worker, stopped: Stopped) -> None:
        if not worker.would_retry(stopped):
            take(worker, answered[worker], stopped.reply)

    try:
        for worker, batch in batches.items():
            try:
                if batch:
                    worker.send(batch)
                    busy[worker] = worker.process.channel.fileno()
                    channels.register(busy[worker], select.POLLIN)
            except Stopped as stopped:
                lost(worker, stopped)
        meanwhile()
        while busy:
            ready = {channel for channel, _ in channels.poll(POLL_SECONDS * 1000)}
            for worker in [w for w, fd in busy.items() if fd in ready or w.process.is_in_trouble()]:
                try:
                    reply = worker.receive()
                except Stopped as stopped:
                    channels.unregister(busy.pop(worker))
                    lost(worker, stopped)
                    continue
                number = answered[worker]
                answered[worker] += 1
                if answered[worker] == len(batches[worker]) or not worker.has_process:
                    channels.unregister(busy.pop(worker))
                take(worker, number, reply)
    finally:
        for worker in busy:
            worker.discard()  # its replies must not meet the next requests
