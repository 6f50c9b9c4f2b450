"""Judging a device's output, and the golden that it was tested against."""
