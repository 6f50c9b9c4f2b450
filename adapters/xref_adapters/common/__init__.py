"""Routes that read the same in several frameworks, given `xp`, a NumPy-like namespace."""
