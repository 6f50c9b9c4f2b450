"""Finding the references, and keeping their worker processes."""

from xref.pool.process import Limits, Stopped
from xref.pool.registry import references_named
from xref.pool.workers import Unavailable, Worker, ask_all

__all__ = ["Limits", "Stopped", "Unavailable", "Worker", "ask_all", "references_named"]
