"""The operators, in eight groups of families, and the catalogue that finds them by name."""
