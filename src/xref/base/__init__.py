"""Dtypes, configuration and limits. All but `arrays` load without NumPy."""
