"""The process that runs one golden script."""
