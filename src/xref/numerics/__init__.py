"""Rounding, and arithmetic that carries its own error bounds."""
