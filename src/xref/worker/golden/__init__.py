"""The process that runs one golden script."""

from xref.worker.golden.session import serve

__all__ = ["serve"]
