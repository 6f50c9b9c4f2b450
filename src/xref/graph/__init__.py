"""A user's function as an operator: traced once, and replayed in xref's own arithmetic."""

from xref.graph.operator import checked_graph, operator_of

__all__ = ["checked_graph", "operator_of"]
