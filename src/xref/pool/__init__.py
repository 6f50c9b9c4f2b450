"""Finding the references, and keeping their worker processes."""

from xref.pool.process import Limits, Stopped, Unavailable, Worker
from xref.pool.registry import install_line, references_named

__all__ = ["Limits", "Stopped", "Unavailable", "Worker", "install_line", "references_named"]
