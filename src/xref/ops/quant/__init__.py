"""Casts and quantisation."""
