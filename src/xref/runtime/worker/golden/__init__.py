"""The process that runs one golden script."""

from xref.runtime.worker.golden.session import serve

__all__ = ["serve"]
