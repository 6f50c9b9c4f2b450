"""Watches the operators that a PyTorch program runs, and leaves its results as they are."""

from xref_adapters.torch_adapter.watching.watcher import watching

__all__ = ["watching"]
