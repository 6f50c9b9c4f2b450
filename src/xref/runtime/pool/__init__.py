"""Finding the references, and keeping their worker processes."""

from xref.runtime.pool.batches import ask_all
from xref.runtime.pool.process import Limits, Stopped
from xref.runtime.pool.registry import references_named
from xref.runtime.pool.workers import UnattendedWorker, Unavailable, WatchedWorker, Worker

__all__ = [
    "Limits",
    "Stopped",
    "UnattendedWorker",
    "Unavailable",
    "WatchedWorker",
    "Worker",
    "ask_all",
    "references_named",
]
