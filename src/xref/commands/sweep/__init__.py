"""Sweeps: every generated case on every reference, stored, grouped by cause and compared."""
