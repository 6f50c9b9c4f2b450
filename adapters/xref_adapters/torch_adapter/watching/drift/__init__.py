"""Runs a model's operators again in float64, and with nothing but rounding errors."""
