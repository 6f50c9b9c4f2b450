"""Gathering and scattering by index, mask or segment."""
