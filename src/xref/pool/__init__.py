"""Finding the references, and keeping their worker processes."""

from xref.pool.batches import ask_all
from xref.pool.process import Limits, Stopped
from xref.pool.registry import references_named
from xref.pool.unattended import UnattendedWorker
from xref.pool.watched import WatchedWorker
from xref.pool.workers import Unavailable, Worker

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
